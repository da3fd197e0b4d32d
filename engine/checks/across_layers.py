"""Problems that involve several layers: shared parameters, labels and memory."""

import math

from ...proto.messages import ParamSpec
from ..layer import Family, SourceLayer
from ..memory_limit import memory_limit
from ..problems import Edit, Fix, Problem, Severity, format_shape, setting_fix
from ..reports import Analysis, Findings, LayerReport, Top


def check_net(analysis: Analysis) -> Findings:
    yield from _sharing(analysis)
    yield from _label_ranges(analysis)
    yield from _memory(analysis)


def _sharing(analysis: Analysis) -> Findings:
    owners: dict[str, tuple[LayerReport, int]] = {}
    multipliers: dict[tuple[str, str], float] = {}
    for report in analysis.layers.values():
        for position, spec in enumerate(report.spec.param if report.parameters else ()):
            if not (name := spec.name) or position >= len(report.parameters):
                continue
            owner, owned = owners.setdefault(name, (report, position))
            own, first = report.parameters[position].shape, owner.parameters[owned].shape
            if own != first and not (spec.share_mode == ParamSpec.PERMISSIVE and math.prod(own) == math.prod(first)):
                message = (
                    f'The shared parameter "{name}" is {format_shape(own)} here, '
                    f'but {format_shape(first)} in "{owner.spec.name}".'
                )
                yield report, Problem(Severity.ERROR, message, ("param", position, "name"))
            for described, value in spec.ListFields():
                path = ("param", position, described.name)
                if described.name.endswith("_mult") and multipliers.setdefault((name, described.name), value) != value:
                    message = f'The shared parameter "{name}" has another {described.name} in an earlier layer.'
                    yield report, Problem(Severity.ERROR, message, path, setting_fix(path, None))


def _label_ranges(analysis: Analysis) -> Findings:
    blamed = set()
    for report in analysis.layers.values():
        if len(report.sources) < 2 or report.layer is None or report.tops[:1] in ([], [None]):
            continue
        bottoms = [shape for shape in report.bottoms if shape is not None]
        scores, labels = report.sources[:2]
        classes = report.layer.classes(bottoms)
        if classes is None or scores is None or labels is None or labels.position != 1 or scores in blamed:
            continue
        source = analysis.layers[labels.layer].layer
        if not isinstance(source, SourceLayer) or source.facts.labels is None:
            continue
        (count, ignored), (lowest, highest) = classes, source.facts.labels
        if (lowest < 0 and lowest != ignored) or (highest >= count and highest != ignored):
            blamed.add(scores)
            message = (
                f'The labels from "{source.name}" run from {lowest} to {highest}, '
                f"but the scores have {count} classes, numbered 0 to {count - 1}."
            )
            fix = more_outputs(analysis, scores, highest + 1) if lowest >= 0 else None
            yield report, Problem(Severity.ERROR, message, ("bottom", 1), fix, cause=scores)


def more_outputs(analysis: Analysis, scores: Top, count: int) -> Fix | None:
    report = analysis.layers[scores.layer]
    while report.layer is not None and report.sources and (source := report.sources[0]):
        if report.spec.type in ("InnerProduct", "Convolution", "Deconvolution"):
            edit = Edit(report.layer.field("num_output"), count, report.index)
            return Fix(f'Give "{report.spec.name}" {count} outputs', (edit,))
        if report.layer.family not in (Family.ACTIVATION, Family.NORMALIZATION) and report.spec.type != "Pooling":
            break
        report = analysis.layers[source.layer]
    return None


def _memory(analysis: Analysis) -> Findings:
    """The estimate is rough, so it is an error only where even the parameters, or one blob, cannot fit."""
    needed, installed = analysis.memory_bytes, memory_limit()
    if needed <= installed:
        return
    reports = analysis.layers.values()
    per_batch = analysis.blob_bytes * (1 + analysis.trains)
    fixed, largest = needed - per_batch, 4 * max(math.prod(shape or ()) for shape in analysis.blobs.values())
    severity = Severity.ERROR if fixed + largest > installed else Severity.WARNING
    message = f"The net needs about {needed / 1e9:,.1f} GB of memory, and there is only {installed / 1e9:,.1f} GB."
    if fixed > installed / 2:
        heaviest = max(reports, key=lambda report: sum(math.prod(each.shape) for each in report.parameters))
        yield heaviest, Problem(severity, f"{message} This layer has the most parameters.")
        return
    shrink = 2 ** math.ceil(math.log2(per_batch / (0.8 * installed - fixed)))
    edits = []
    for report in reports:
        if report.layer is not None and not report.sources and report.layer.blocks:
            size = getattr(getattr(report.spec, report.layer.blocks[0], None), "batch_size", 0)
            edits += [Edit(report.layer.field("batch_size"), size // shrink, report.index)] if size >= shrink else []
    fix = Fix(f"Set batch_size to {edits[0].value}", tuple(edits)) if edits else None
    blamed = analysis.layers[edits[0].index or 0] if edits else next(iter(reports))
    advice = "Use smaller batches (iter_size can add several up) or smaller images."
    yield blamed, Problem(severity, f"{message} {advice}", edits[0].field if edits else (), fix)
