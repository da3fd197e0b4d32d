"""Shapes, costs and problems of a net. A pure function, shared by the canvas, `check` and training."""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path

from ..proto.messages import LayerParameter, NetParameter, NetState
from ..proto.net_document import NetDocument
from .checks.across_layers import check_net
from .checks.against_caffe import check_against_caffe
from .checks.learning import check_learning
from .checks.shapes import explain_mismatches
from .checks.wiring import check_wiring
from .description import Facts, checked_shapes, describe
from .problems import Problem, Severity
from .reports import Analysis, LayerReport, Top
from .state import is_included

__all__ = ["Analysis", "Facts", "LayerReport", "Top", "analyse", "checked_shapes", "probe_now"]


def probe_now(folder: Path | None) -> Facts:
    return lambda layer: layer.probe(folder)


def analyse(net: NetDocument | NetParameter | Sequence[LayerParameter], state: NetState, facts: Facts) -> Analysis:
    """`net` must be upgraded already. An unknown shape causes no further problems."""
    if isinstance(net, NetDocument):
        analysis = Analysis(state, net.upgraded_layers, net.header.force_backward)
    elif isinstance(net, NetParameter):
        analysis = Analysis(state, list(net.layer), net.force_backward)
    else:
        analysis = Analysis(state, list(net))
    clashes = []
    for index, spec in enumerate(analysis.specs):
        if is_included(spec, state):
            clashes += _add_layer(analysis, index, spec, facts)
    for report, problem in check_wiring(analysis, clashes):
        analysis.complain(report, problem)
    for check in (explain_mismatches, check_net, check_learning, check_against_caffe):
        for blamed, problem in list(check(analysis)):
            analysis.complain(blamed, problem)
    analysis.problems = _one_for_each_field(analysis.problems)
    return analysis


def _one_for_each_field(problems: list[Problem]) -> list[Problem]:
    """In layer order. Of several about one setting, an error speaks for all, or else the last and widest check."""
    chosen: dict[Hashable, Problem] = {}
    for problem in sorted(problems, key=lambda problem: problem.severity is Severity.ERROR):
        chosen[problem.index, problem.field or problem.message] = problem
    return sorted(chosen.values(), key=lambda problem: math.inf if problem.index is None else problem.index)


def _add_layer(analysis: Analysis, index: int, spec: LayerParameter, facts: Facts) -> list[tuple[Top, Top]]:
    """Returns each top that takes the name of an earlier one without working in place, with that earlier one."""
    names, latest = spec.bottom[:], analysis.latest
    sources = [latest.get(name) for name in names]
    bottoms = [analysis.shape(top) for top in sources]
    found = describe(spec, analysis.state.phase, bottoms, facts)
    report = analysis.layers[index] = LayerReport(
        index, spec, sources, bottoms, found.tops[:], found.loss_weights, found.layer, found.parameters,
        found.multiply_adds, found.learns, in_place=[],
    )  # fmt: skip
    for problem in found.problems:
        analysis.complain(report, problem)
    for source in sources:
        analysis.readers.setdefault(source, []).append(report)
    clashes = []
    for position, name in enumerate(spec.top):
        earlier, latest[name] = latest.get(name), Top(index, position)
        if earlier is None:
            continue
        if position < len(names) and names[position] == name and earlier.layer != index:
            report.in_place.append(position)
        else:
            clashes.append((latest[name], earlier))
    return clashes
