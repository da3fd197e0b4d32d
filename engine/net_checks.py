"""Problems that involve several layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ..proto.messages import TRAIN, ParamSpec
from .fillers import fills_with_zeros
from .layer import SourceLayer
from .problems import Edit, Fix, Problem, Severity, format_shape, setting_fix

if TYPE_CHECKING:
    from .analysis import Analysis, LayerReport

Findings = Iterator[tuple["LayerReport", Problem]]


def check_net(analysis: Analysis) -> None:
    findings = [*_sharing(analysis), *_label_ranges(analysis), *_in_place(analysis)]
    if analysis.state.phase == TRAIN and has_loss(analysis):
        findings += zero_weights(analysis, lambda report, n: fills_with_zeros(report.parameters[n].filler))
    for report, problem in findings:
        analysis.complain(report, problem)


def has_loss(analysis: Analysis) -> bool:
    return any(any(report.loss_weights) for report in analysis.layers.values())


def _sharing(analysis: Analysis) -> Findings:
    owners: dict[str, tuple[LayerReport, int]] = {}
    multipliers: dict[tuple[str, str], float] = {}
    for report in analysis.layers.values():
        for position, parameter in enumerate(report.parameters):
            if not (name := report.shared_name(position)):
                continue
            owner, owned = owners.setdefault(name, (report, position))
            own, first, spec = parameter.shape, owner.parameters[owned].shape, report.spec.param[position]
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
        bottoms = [shape for shape in report.bottoms if shape is not None]
        if report.layer is None or len(bottoms) < 2 or report.tops[:1] in ([], [None]):
            continue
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
            fix = _more_outputs(analysis.layers[scores.layer], highest + 1) if lowest >= 0 else None
            yield report, Problem(Severity.ERROR, message, ("bottom", 1), fix)


def _more_outputs(report: LayerReport, count: int) -> Fix | None:
    if report.layer is None or report.spec.type not in ("InnerProduct", "Convolution"):
        return None
    edit = Edit(report.layer.field("num_output"), count, report.index)
    return Fix(f"Give {report.spec.name} {count} outputs", (edit,))


def _in_place(analysis: Analysis) -> Findings:
    read = set()
    for report in analysis.layers.values():
        for position, (name, top) in enumerate(zip(report.spec.bottom, report.spec.top, strict=False)):
            source = report.sources[position]
            if name != top or source is None or report.layer is None:
                continue
            if source in read:
                reason = f'an earlier layer also reads "{name}"'
            elif not report.layer.safe_in_place:
                reason = f"{report.spec.type} needs a top of its own"
            else:
                continue
            message = f"It works in place, which runs here but fails in Caffe: {reason}."
            yield report, Problem(Severity.NOT_IN_CAFFE, message, ("top", position))
        read.update(report.sources)


def zero_weights(analysis: Analysis, is_zero: Callable[[LayerReport, int], bool]) -> Findings:
    """Layers whose all-zero weights would never get a gradient.

    One such layer can learn by itself. It is stuck if its output, which ignores the input, meets further zero
    weights, or a ReLU while the bias is zero too.
    """
    silent: dict[int, tuple[LayerReport, int]] = {}  # layer -> the zero weights that cut it off from the input
    stuck: dict[int, tuple[LayerReport, int]] = {}
    for report in analysis.layers.values():
        causes = [silent.get(top.layer) if top else None for top in report.sources]
        cause = causes[0] if causes and all(causes) else None
        zeros = [
            n for n, parameter in enumerate(report.parameters) if parameter.multiplies_input and is_zero(report, n)
        ]
        if cause:
            origin = cause[0]
            rectified = report.spec.type == "ReLU" and not report.spec.relu_param.negative_slope
            if zeros or (rectified and all(is_zero(origin, n) for n in range(len(origin.parameters)))):
                stuck[origin.index] = cause
        if zeros:
            silent[report.index] = report, zeros[0]
        elif cause:
            silent[report.index] = cause
    for report, position in stuck.values():
        path = report.parameters[position].field
        message = "Its weights start at zero, so the net cannot learn. Give it a random filler, or load weights."
        fix = Fix("Use the xavier filler", (Edit((*path, "type"), "xavier"),))
        yield report, Problem(Severity.WARNING, message, path, fix)
