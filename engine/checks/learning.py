"""Nets that run, but would not learn, or not learn well."""

import math
from collections.abc import Callable, Iterator

from ...proto.messages import TRAIN, LayerParameter
from ..fillers import fills_with_zeros
from ..layer import Family, SourceLayer
from ..layers.labelled import APPLIED_BY_LOSS
from ..layers.normalization import BatchNorm
from ..problems import Edit, Fix, Problem, Severity, counted, setting_fix
from ..reports import Analysis, Findings, LayerReport, Top
from .wiring import unused_name

_MOST_LOGGED = 1000  # values of an output, each of which gets a line in the log


def check_learning(analysis: Analysis) -> Iterator[tuple[LayerReport | None, Problem]]:
    if not analysis.has_loss:
        if _is_meant_to_train(analysis):
            yield None, missing_loss(analysis, Severity.WARNING)
        return
    yield from _wrong_scores(analysis)
    if analysis.state.phase == TRAIN:
        yield from zero_weights(analysis, lambda report, n: fills_with_zeros(report.parameters[n].filler))
        if not analysis.has_errors:
            yield from _dead_ends(analysis)


def _labels(analysis: Analysis) -> str | None:
    sources = (report for report in analysis.layers.values() if isinstance(report.layer, SourceLayer))
    return next((report.spec.top[1] for report in sources if len(report.spec.top) > 1), None)


def _is_meant_to_train(analysis: Analysis) -> bool:
    if analysis.has_errors or _labels(analysis) is None or not any(each.learns for each in analysis.layers.values()):
        return False
    return analysis.state.phase == TRAIN or not any(spec.include or spec.exclude for spec in analysis.specs)


def missing_loss(analysis: Analysis, severity: Severity) -> Problem:
    message, labels = "The net has no loss, so it cannot learn.", _labels(analysis)
    for index, spec in enumerate(analysis.specs):
        if index not in analysis.layers and spec.type.endswith("Loss"):
            fix = Fix(
                f"Use {spec.name} in both phases", (Edit(("include",), None, index), Edit(("exclude",), None, index))
            )
            return Problem(severity, f'{message} The rules of "{spec.name}" leave it out of training.', fix=fix)
    scoring = [
        report
        for report in analysis.layers.values()
        if report.layer and report.sources and report.tops and report.layer.family is not Family.LOSS
    ]
    if labels is None or not scoring or (last := scoring[-1]).tops[0] is None:
        return Problem(severity, f"{message} Add one, such as SoftmaxWithLoss.")
    scores = last.spec.bottom[0] if last.spec.type == "Softmax" else last.spec.top[0]
    if len(last.tops[0] or ()) != 2 or analysis.shape(analysis.latest[labels]) != (last.tops[0] or ())[:1]:
        return Problem(severity, f"{message} Add one, such as SoftmaxWithLoss or EuclideanLoss.")
    name = unused_name("loss", {*analysis.users, *(spec.name for spec in analysis.specs)})
    loss = LayerParameter(name=name, type="SoftmaxWithLoss", bottom=[scores, labels], top=[name])
    return Problem(severity, message, fix=Fix("Add a SoftmaxWithLoss", (Edit(("layer", len(analysis.specs)), loss),)))


def _wrong_scores(analysis: Analysis) -> Findings:
    for report in analysis.layers.values():
        if report.layer is None or not report.layer.is_loss or not report.sources or not report.sources[0]:
            continue
        kind, maker = report.spec.type, analysis.layers[report.sources[0].layer]
        if APPLIED_BY_LOSS.get(kind) == maker.spec.type and maker.sources:
            message = f"{kind} applies {maker.spec.type} itself. Applied twice, it makes learning very slow."
            fix = None if maker.in_place else setting_fix(("bottom", 0), maker.spec.bottom[0])
            yield report, Problem(Severity.WARNING, message, ("bottom", 0), fix)
        elif kind == "MultinomialLogisticLoss" and maker.spec.type in ("InnerProduct", "Convolution"):
            message = f'{kind} needs probabilities, but "{maker.spec.name}" gives raw scores.'
            yield report, Problem(Severity.WARNING, message, ("type",), setting_fix(("type",), "SoftmaxWithLoss"))


def _under_loss(analysis: Analysis) -> set[int]:
    """The layers that some loss's gradient reaches. A layer that is not understood is assumed to pass it on."""
    reached: set[Top | None] = set()
    layers = set()
    for index, report in reversed(analysis.layers.items()):
        layer = report.layer
        tops = [n for n, weight in enumerate(report.loss_weights) if weight or Top(index, n) in reached]
        if any(layer is None or layer.passes_gradient(position) for position in tops):
            layers.add(index)
            reached.update(top for n, top in enumerate(report.sources) if layer is None or layer.differentiable(n))
    return layers


def _dead_ends(analysis: Analysis) -> Findings:
    """Of a branch that leads to no loss, only the last layer is blamed."""
    under_loss, explained = _under_loss(analysis), set()
    for index, report in reversed(analysis.layers.items()):
        if index not in explained and report.learns and index not in under_loss:
            yield report, Problem(Severity.WARNING, "No loss sends it a gradient, so it will never learn.", ("top",))
            explained.add(index)
        if index in explained:
            explained.update(top.layer for top in report.sources if top)
    if explained:
        return
    for name, top in analysis.latest.items():
        if top not in analysis.readers and (count := math.prod(analysis.shape(top) or ())) > _MOST_LOGGED:
            message = f'Nothing reads "{name}", so all {counted(count, "value")} of it will be logged as outputs.'
            yield analysis.layers[top.layer], Problem(Severity.WARNING, message, ("top", top.position))


def zero_weights(analysis: Analysis, is_zero: Callable[[LayerReport, int], bool]) -> Findings:
    """Layers that cannot learn from the zeros that they start with."""
    yield from _stuck_weights(analysis, is_zero)
    frozen = [
        report
        for report in analysis.layers.values()
        if isinstance(report.layer, BatchNorm) and report.parameters
        if report.layer.uses_stored_statistics and is_zero(report, 2)
    ]
    if frozen:
        path = ("batch_norm_param", "use_global_stats")
        message = "It trains on stored statistics, but starts with none. Remove use_global_stats, or load weights."
        fix = Fix("Remove use_global_stats", tuple(Edit(path, None, report.index) for report in frozen))
        yield frozen[0], Problem(Severity.WARNING, message, path, fix)


def _stuck_weights(analysis: Analysis, is_zero: Callable[[LayerReport, int], bool]) -> Findings:
    """One layer with zero weights can learn by itself. It is stuck if its output, which ignores the input, meets
    further zero weights, or a ReLU while the bias is zero too.
    """
    silent: dict[int, tuple[LayerReport, int]] = {}  # layer -> the zero weights that cut it off from the input
    stuck: dict[int, tuple[LayerReport, int]] = {}
    for report in analysis.layers.values():
        weights = [n for n, parameter in enumerate(report.parameters) if parameter.multiplies_input]
        zeros = bool(weights) and all(is_zero(report, n) for n in weights)
        causes = [silent.get(top.layer) if top else None for top in report.sources] if silent else []
        if report.layer is not None and report.layer.family is Family.RECURRENT:
            del causes[1:]  # its flags carry no signal
        if causes and all(causes) and (cause := causes[0]):
            origin, silent[report.index] = cause[0], cause
            rectified = report.spec.type == "ReLU" and not report.spec.relu_param.negative_slope
            if zeros or (rectified and all(is_zero(origin, n) for n in range(len(origin.parameters)))):
                stuck[origin.index] = cause
        if zeros:
            silent[report.index] = report, weights[0]
    under_loss = _under_loss(analysis) if stuck else set()
    for report, position in stuck.values():
        if report.index in under_loss and report.learns:
            filler, path = report.parameters[position].filler, report.parameters[position].field
            kind = "gaussian" if filler.HasField("std") else "xavier"
            message = "Its weights start at zero, so the net cannot learn. Give it a random filler, or load weights."
            yield (
                report,
                Problem(Severity.WARNING, message, path, Fix(f"Use the {kind} filler", (Edit((*path, "type"), kind),))),
            )
