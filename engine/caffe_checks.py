"""Ways of joining layers that work here, but that Caffe 1.0 refuses or gets silently wrong."""

from ..proto.messages import TEST
from .problems import Edit, Fix, Problem, Severity
from .reports import Analysis, Findings, LayerReport, Top
from .wiring_checks import own_top_fix

_KEEPS_SIGN = ("ReLU", "Dropout")  # all that the backward pass of an in-place ReLU needs of its blob


def check_against_caffe(analysis: Analysis) -> Findings:
    wanted = _wanted_gradients(analysis) if analysis.trains or analysis.force_backward else {}
    for report in analysis.layers.values():
        if report.layer is None:
            continue
        for position in report.in_place:
            if reason := _in_place_fault(analysis, report, position, wanted):
                fix = own_top_fix(analysis, Top(report.index, position))
                message = f"It works in place, which is right here, but in Caffe {reason}."
                yield report, Problem(Severity.NOT_IN_CAFFE, message, ("top", position), fix)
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
    if maker.layer is None or (layer.type_name == "Dropout" and layer.phase == TEST):
        return ""
    if maker.index in wanted and (
        maker.layer.caffe_reads_top
        or (maker.spec.type == "ReLU" and maker.in_place and layer.type_name not in _KEEPS_SIGN)
    ):
        return f'it spoils the gradient of "{maker.spec.name}"'
    if sibling := _reader_of_same_memory(analysis, maker, report):
        return f'it also changes the input of "{sibling.spec.name}"'
    return ""


def _reader_of_same_memory(analysis: Analysis, maker: LayerReport, writer: LayerReport) -> LayerReport | None:
    """Flatten and its like hand on their bottom's memory, which other layers may read."""
    while maker.layer is not None and maker.layer.caffe_shares_memory and (source := maker.sources[0]):
        others = [reader for n in range(len(maker.tops)) for reader in analysis.readers.get(Top(maker.index, n), ())]
        for reader in (*others, *analysis.readers[source]):
            if reader is not maker and reader is not writer:
                return reader
        writer, maker = maker, analysis.layers[source.layer]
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
