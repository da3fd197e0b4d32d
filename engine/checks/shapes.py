"""Where two branches meet with different shapes: the arithmetic that led there, and a way to make them agree."""

from dataclasses import replace

from ..layers.convolution import Convolution
from ..layers.joining import Concat, Eltwise, differing_axes
from ..layers.windows import convolution_window
from ..problems import Edit, Fix, Severity
from ..reports import Analysis, Findings, LayerReport, Top
from .across_layers import more_outputs

_MOST_TRACED = 200  # layers up each branch
_MOST_SHOWN = 3  # steps of arithmetic in each


def explain_mismatches(analysis: Analysis) -> Findings:
    """Each problem replaces the shorter one that its layer gave."""
    for problem in analysis.problems:
        if problem.index is None or problem.severity is not Severity.ERROR:
            continue
        report = analysis.layers[problem.index]
        match problem.field, report.layer:
            case ("bottom", int(position)), Eltwise() | Concat() if position and None not in report.bottoms:
                if (axis := _first_difference(report, position)) is not None:
                    steps, fix = _causes(analysis, report, position, axis)
                    arithmetic = f" On axis {axis}, {', and '.join(steps)}." if steps else ""
                    yield report, replace(problem, message=problem.message + arithmetic, fix=fix)


def _first_difference(report: LayerReport, position: int) -> int | None:
    first, other = report.bottoms[0] or (), report.bottoms[position] or ()
    if len(first) != len(other):
        return None
    free_axis = report.layer.cut_axis(first) if isinstance(report.layer, Concat) else None
    return next(iter(differing_axes(first, other, free_axis)), None)


def _size(shape: tuple[int, ...] | None, axis: int) -> int | None:
    return shape[axis] if shape and axis < len(shape) else None


def _lineage(analysis: Analysis, top: Top | None) -> list[LayerReport]:
    """The layers above a blob along their first bottoms, nearest first."""
    reports: list[LayerReport] = []
    while top is not None and len(reports) < _MOST_TRACED:
        reports.append(report := analysis.layers[top.layer])
        top = report.sources[0] if report.sources else None
    return reports


def _causes(analysis: Analysis, report: LayerReport, position: int, axis: int) -> tuple[list[str], Fix | None]:
    """Only layers after the branches part can be to blame."""
    lineages = [_lineage(analysis, report.sources[side]) for side in (0, position)]
    common = {each.index for each in lineages[0]} & {each.index for each in lineages[1]}
    steps, fixes = [], []
    for side, other, lineage in zip((0, position), (position, 0), lineages, strict=True):
        own = [each for each in lineage if each.index not in common and each.sources]
        changing = [each for each in own if _size(each.bottoms[0], axis) != _size(each.tops[0], axis)]
        for each in reversed(changing[:_MOST_SHOWN]):
            shape = each.bottoms[0] or ()
            if each.layer and axis < len(shape) and (arithmetic := each.layer.size_arithmetic(shape, axis)):
                steps.append(f'"{each.spec.name}" makes {arithmetic} = {_size(each.tops[0], axis)}')
        wanted, source = _size(report.bottoms[other], axis), report.sources[side]
        if wanted and source and axis == 1:
            fix = more_outputs(analysis, source, wanted)
            fixes += [fix] if fix and fix.edits[0].index not in common else []
        elif len(changing) == 1 and wanted == _size(changing[0].bottoms[0], axis):
            fixes += filter(None, [_keep_size(changing[0])])
    return steps, max(fixes, key=lambda fix: fix.edits[0].index or 0, default=None)


def _keep_size(report: LayerReport) -> Fix | None:
    """Pad a convolution so that its output is as large as its input."""
    if not isinstance(report.layer, Convolution) or not report.bottoms[0]:
        return None
    window = convolution_window(report.layer, report.bottoms[0])[1]
    if len(set(window.reach)) != 1 or window.reach[0] % 2 == 0 or max(window.stride) > 1:
        return None
    pad = window.reach[0] // 2
    settings = {"pad": [pad], "pad_h": None, "pad_w": None}
    edits = (Edit(report.layer.field(name), value, report.index) for name, value in settings.items())
    return Fix(f"Give {report.spec.name} a pad of {pad}", tuple(edits))
