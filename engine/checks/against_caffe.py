"""Ways of joining layers that work here, but that Caffe 1.0 refuses or gets silently wrong."""

from ...proto.messages import TEST
from ..problems import Edit, Fix, Problem, Severity
from ..reports import Analysis, Findings, LayerReport, Top
from .wiring import own_top_fix


def check_against_caffe(analysis: Analysis) -> Findings:
    wanted = _wanted_gradients(analysis) if analysis.trains or analysis.force_backward else {}
    broken = {problem.index for problem in analysis.problems if problem.severity is Severity.ERROR}
    for report in analysis.layers.values():
        if report.layer is None or report.index in broken:
            continue
        for position in report.in_place:
            if reason := _in_place_fault(analysis, report, position, wanted):
                fix = own_top_fix(analysis, Top(report.index, position))
                message = f"It works in place, which is right here, but in Caffe {reason}."
                yield report, Problem(Severity.NOT_IN_CAFFE, message, ("top", position), fix)
        if report.spec.type == "Flatten" and (starved := _starved_by_flatten(analysis, report, wanted)):
            message = f'In Caffe, no gradient would get from this Flatten through "{starved.spec.name}". Use a Reshape.'
            yield report, Problem(Severity.NOT_IN_CAFFE, message, ("type",))
        if report.layer.caffe_refuses_gradients:
            yield from _refused_gradients(analysis, report, wanted)
        if report.layer.is_loss and report.loss_weights[0] and Top(report.index, 0) in analysis.readers:
            message = "Another layer reads this loss, and Caffe then weights it wrongly. Set its loss_weight to 0."
            fix = Fix("Set loss_weight to 0", (Edit(("loss_weight",), [0] * len(report.tops)),))
            yield report, Problem(Severity.NOT_IN_CAFFE, message, ("top", 0), fix)


def _wanted_gradients(analysis: Analysis) -> dict[int, list[int]]:
    """For each layer that Caffe would run backward, the bottoms whose gradients it would ask for."""
    above_learning: set[int] = set()
    for index, report in analysis.layers.items():
        if report.learns or any(top and top.layer in above_learning for top in report.sources):
            above_learning.add(index)
    wanted: dict[int, list[int]] = {}
    under_loss: set[int] = set()
    for index, report in reversed(analysis.layers.items()):
        if analysis.force_backward or (index in above_learning and (index in under_loss or any(report.loss_weights))):
            given = report.spec.propagate_down
            wanted[index] = [
                position
                for position, top in enumerate(report.sources)
                if top and (given[position] if position < len(given) else top.layer in above_learning)
            ]
            under_loss.update(top.layer for n, top in enumerate(report.sources) if top and n in wanted[index])
    return wanted


def _in_place_fault(analysis: Analysis, report: LayerReport, position: int, wanted: dict[int, list[int]]) -> str:
    source, layer = report.sources[position], report.layer
    assert source is not None and layer is not None
    maker = analysis.layers[source.layer]
    if analysis.readers[source][0] is not report or report.sources.count(source) > 1:
        return f'it stops, because "{analysis.readers[source][0].spec.name}" also reads that blob'
    if source.position < len(maker.loss_weights) and maker.loss_weights[source.position]:
        return "it stops, because that blob has a loss weight"
    if not (layer.safe_in_place or layer.safe_in_place_forward):
        return f"{layer.type_name} needs a top of its own"
    if not layer.safe_in_place and report.index in wanted:
        return "its gradient comes out wrong"
    if maker.layer is None or _changes_nothing(report):
        return ""
    if wanted and (spoiled := _spoiled_by(analysis, report, maker)) and spoiled.index in wanted:
        return f'it spoils the gradient of "{spoiled.spec.name}"'
    if sibling := _reader_of_same_memory(analysis, maker, report):
        return f'it also changes the input of "{sibling.spec.name}"'
    return ""


def _changes_nothing(report: LayerReport) -> bool:
    layer = report.layer
    return layer is not None and (layer.shares_memory or (layer.type_name == "Dropout" and layer.phase == TEST))


def _keeps_sign(report: LayerReport) -> bool:
    """The sign is all that the backward pass of an in-place ReLU needs of its blob."""
    return report.spec.type in ("ReLU", "PReLU", "ELU", "TanH", "Dropout")


def _spoiled_by(analysis: Analysis, writer: LayerReport, maker: LayerReport) -> LayerReport | None:
    """The layer whose backward pass needs memory that `writer` is the first to overwrite."""
    is_first = True
    while maker.layer is not None:
        if maker.layer.caffe_reads_top:
            return maker if is_first else None
        if maker.spec.type == "ReLU" and maker.in_place and not _keeps_sign(writer):
            return maker
        passes_on = _changes_nothing(maker) and (maker.in_place or maker.layer.shares_memory)
        if not (passes_on or (maker.in_place and _keeps_sign(maker))) or maker.sources[0] is None:
            break
        is_first = is_first and bool(passes_on)
        maker = analysis.layers[maker.sources[0].layer]
        if _keeps_sign(writer) and not is_first:
            break
    return None


def _reader_of_same_memory(analysis: Analysis, maker: LayerReport, writer: LayerReport) -> LayerReport | None:
    """Flatten and its like hand on their bottom's memory, which other layers may read."""
    while maker.layer is not None and maker.layer.shares_memory and (source := maker.sources[0]):
        others = [reader for n in range(len(maker.tops)) for reader in analysis.readers.get(Top(maker.index, n), ())]
        for reader in (*others, *analysis.readers[source]):
            if reader is not maker and reader is not writer:
                return reader
        writer, maker = maker, analysis.layers[source.layer]
    return None


def _starved_by_flatten(analysis: Analysis, report: LayerReport, wanted: dict[int, list[int]]) -> LayerReport | None:
    """Reshape and its like have no backward pass, and count on sharing their top's diff, which Flatten swaps."""
    while (source := report.sources[0]) and len(analysis.readers[source]) == 1 and wanted.get(report.index):
        report = analysis.layers[source.layer]
        if report.layer is None or any(report.loss_weights):
            break
        if not report.in_place:
            is_passive = report.layer.shares_memory and report.spec.type not in ("Flatten", "Split")
            return report if is_passive and wanted.get(report.index) else None
    return None


def _refused_gradients(analysis: Analysis, report: LayerReport, wanted: dict[int, list[int]]) -> Findings:
    assert report.layer is not None
    refused = [position for position in range(len(report.sources)) if not report.layer.differentiable(position)]
    if asked := [position for position in refused if position in wanted.get(report.index, ())]:
        message = f'Caffe would stop, asking it for the gradient of "{report.spec.bottom[asked[0]]}", which has none.'
        flags = [
            position in wanted[report.index] and position not in refused for position in range(len(report.sources))
        ]
        fix = None if analysis.force_backward else Fix("Set propagate_down", (Edit(("propagate_down",), flags),))
        yield report, Problem(Severity.NOT_IN_CAFFE, message, ("bottom", asked[0]), fix)
