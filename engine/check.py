"""Every problem of a net and its solver, with its line. The canvas, `blobwire check` and training all ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from ..proto.document import Diagnostic, SolverDocument
from ..proto.messages import TEST, TRAIN, NetState, Phase
from ..proto.net_document import NetDocument
from ..proto.syntax import Splice
from .analysis import Analysis, Facts, LayerReport, analyse
from .checks.solver import check_solver
from .checks.training import check_testing, check_training
from .layers import layer_types
from .problems import Fix, Problem, Severity
from .state import is_included, net_state

_MOST_STAGES = 16  # that are checked unasked
_NEWER_FIELDS = (("clip_param",), ("swish_param",), ("pooling_param", "round_mode"))


@dataclass(frozen=True)
class TextFix(Fix):
    """A repair of the text itself, for mistakes that no field can express. It fits only the text it was made for."""

    splices: tuple[Splice, ...] = ()


@dataclass(frozen=True)
class Report:
    analyses: list[Analysis]  # one for each state that was checked
    problems: list[Problem]  # in order of line, those of the solver last

    def layer(self, index: int) -> LayerReport | None:
        """What the first state that includes a layer found."""
        return next((analysis.layers[index] for analysis in self.analyses if index in analysis.layers), None)


def check_document(
    net: NetDocument, facts: Facts, states: Sequence[NetState] | None = None, solver: SolverDocument | None = None
) -> Report:
    """Check a net in the given states, or else in `usual_states`. A problem that several states share appears once."""
    analyses = [analyse(net, state, facts) for state in states or usual_states(net, solver)]
    diagnostics = [diagnostic for diagnostic in net.diagnostics if not _belongs_to_unknown_type(net, diagnostic)]
    problems = [_from_diagnostic(diagnostic, net) for diagnostic in diagnostics]
    misread: dict[int | None, list[Diagnostic]] = {}
    for diagnostic in filter(lambda diagnostic: diagnostic.is_error, diagnostics):
        misread.setdefault(diagnostic.layer_id, []).append(diagnostic)
    together = [] if misread else check_training(analyses, has_solver=solver is not None)
    for problem in (*_merged(analyses), *together, *_unreadable_by_caffe(net, analyses)):
        layer_id = None if problem.index is None else net.layers[problem.index].id
        if not any(_follows_from(problem, diagnostic) for diagnostic in misread.get(layer_id, ())):
            span = net.locate(problem.field) if layer_id is None else net.locate_in_layer(layer_id, problem.field)
            problems.append(replace(problem, line=span and span.line))
    if solver is not None:
        problems += solver_problems(solver, analyses)
    return Report(analyses, sorted(problems, key=lambda problem: (problem.in_solver, problem.line or 0)))


def solver_problems(solver: SolverDocument, analyses: Sequence[Analysis] = ()) -> list[Problem]:
    problems = [replace(_from_diagnostic(diagnostic), in_solver=True) for diagnostic in solver.diagnostics]
    found = check_solver(solver.message)
    if not any(problem.severity is Severity.ERROR for problem in (*problems, *found)):
        found += check_testing(analyses, solver.message)
    for problem in found:
        if not any(_follows_from(problem, diagnostic) for diagnostic in solver.diagnostics if diagnostic.is_error):
            span = solver.locate(problem.field)
            problems.append(replace(problem, line=span and span.line))
    return problems


def usual_states(net: NetDocument, solver: SolverDocument | None = None) -> list[NetState]:
    """The states that the net is meant to run in: TRAIN and TEST, with the solver's stages and levels.

    A phase that has no data is left out unless the solver asks for it, and a deploy net has only TEST.
    """
    message, kinds = net.header, layer_types()
    layers, losses = net.upgraded_layers, {name for name in kinds if kinds[name].is_loss}
    ruled = [layer for layer in layers if layer.include or layer.exclude]
    trains = any(layer.type in losses or layer.loss_weight for layer in reversed(layers))
    only = net_state(message, TRAIN if trains else TEST, message.state.level)
    if not ruled or (
        not trains
        and all(layer.bottom or layer.type == "Input" for layer in layers)
        and all(is_included(layer, only) for layer in ruled)
    ):
        return [only]
    settings = (solver or SolverDocument()).message
    rules = [rule for layer in ruled for rule in layer.include]
    states = []
    for phase, given in ((TRAIN, [settings.train_state]), (TEST, list(settings.test_state) or [NetState()])):
        wanted = [net_state(message, phase, state.level or message.state.level, state.stage) for state in given]
        stages = dict.fromkeys(tuple(rule.stage) for rule in rules if rule.stage)
        staged = [net_state(message, phase, message.state.level, names) for names in list(stages)[:_MOST_STAGES]]
        fed = [state for state in wanted if _has_data(net, state)] or [s for s in staged if _has_data(net, s)]
        states += wanted if settings.test_iter and (settings.test_state or not fed) else fed
    return states or [net_state(message, phase, message.state.level) for phase in (TRAIN, TEST)]


def describe_state(state: NetState) -> str:
    return ", ".join([Phase.Name(state.phase), *state.stage, *([f"level {state.level}"] if state.level else [])])


def apply_fix(problem: Problem, net: NetDocument, solver: SolverDocument) -> tuple[NetDocument, SolverDocument]:
    """The documents with a problem's fix made. They must be the ones that were checked."""
    fix = problem.fix
    if isinstance(fix, TextFix):
        return (net, solver.spliced(fix.splices)) if problem.in_solver else (net.spliced(fix.splices), solver)
    ids = list(net.index)
    for edit in fix.edits if fix else ():
        index = problem.index if edit.index is None else edit.index
        if index is not None:
            net = net.set_in_layer(ids[index], edit.field, edit.value)
        elif problem.in_solver:
            solver = solver.set(edit.field, edit.value)
        else:
            net = net.set(edit.field, edit.value)
    return net, solver


def _has_data(net: NetDocument, state: NetState) -> bool:
    return any(not layer.bottom and is_included(layer, state) for layer in net.upgraded_layers)


def _merged(analyses: list[Analysis]) -> Iterator[Problem]:
    # Messages can differ between states in their batch size alone, so problems are matched by place.
    places = [{(p.index, p.field, p.severity) for p in analysis.problems} for analysis in analyses]
    causes = [{p.cause for p in analysis.problems} - {None} for analysis in analyses]
    has_clash = any(
        field[:1] == ("top",) and severity is Severity.ERROR for each in places for _, field, severity in each
    )
    for number, analysis in enumerate(analyses):
        if has_clash and all(report.sources for report in analysis.layers.values()):
            continue  # its data layer has another state's rule, and clashes there
        for problem in analysis.problems:
            place = (problem.index, problem.field, problem.severity)
            if any(place in earlier for earlier in places[:number]) or any(problem.cause in c for c in causes[:number]):
                continue
            spared = any(
                problem.index in other.layers and place not in found and problem.cause not in caused
                for other, found, caused in zip(analyses, places, causes, strict=True)
            )
            if spared and problem.field[:1] in (("bottom",), ("top",)):
                problem = replace(problem, message=f"In {describe_state(analysis.state)}: {problem.message}")
            yield problem


def _unreadable_by_caffe(net: NetDocument, analyses: list[Analysis]) -> Iterator[Problem]:
    """Caffe 1.0 stops at a field that it lacks, even in a layer that does not run."""
    for index in set(range(len(net.layers))).difference(*(analysis.layers for analysis in analyses)):
        layer = net.layers[index].message
        for path in _NEWER_FIELDS:
            if reduce(getattr, path[:-1], layer).HasField(path[-1]):
                message = f'Caffe 1.0 has no "{path[-1]}", and cannot read a file that holds it.'
                yield Problem(Severity.NOT_IN_CAFFE, message, path, layer=layer.name, index=index)


def _belongs_to_unknown_type(net: NetDocument, diagnostic: Diagnostic) -> bool:
    """A fork's layer has settings of its own, and one problem, which names its type, says it all."""
    if diagnostic.kind != "unknown" or diagnostic.layer_id is None:
        return False
    kind = net.layer(diagnostic.layer_id).type
    return bool(kind) and kind not in layer_types() and str(diagnostic.field[0]).endswith("_param")


def _follows_from(problem: Problem, diagnostic: Diagnostic) -> bool:
    if diagnostic.kind == "syntax":
        return problem.index is not None and problem.field != ("type",)
    return problem.field[:1] == diagnostic.field[:1] or (not problem.field and problem.index is not None)


def _from_diagnostic(diagnostic: Diagnostic, net: NetDocument | None = None) -> Problem:
    severity = Severity.ERROR if diagnostic.is_error else Severity.NOT_IN_CAFFE
    fix = diagnostic.repair and TextFix(diagnostic.repair.label, (), diagnostic.repair.splices)
    problem = Problem(severity, diagnostic.message, diagnostic.field, fix, line=diagnostic.span.line)
    if net is None or diagnostic.layer_id not in net.index:
        return problem
    return replace(problem, layer=net.layer(diagnostic.layer_id).name, index=net.index[diagnostic.layer_id])
