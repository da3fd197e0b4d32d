"""Shapes, costs and problems of a net. A pure function, shared by the canvas, `check` and training."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter, NetParameter, NetState
from ..proto.values import closest
from .buffer import Shape
from .fillers import check_filler
from .layer import MOST_ELEMENTS, DataFacts, Layer, Parameter, Ports, SourceLayer
from .layers import layer_types
from .problems import LayerError, Problem, Severity, counted, format_shape, setting_fix
from .state import is_included

MOST_AXES = 32

# Gives None while the facts are unknown, and raises BlobwireError if the source cannot be read.
Facts = Callable[[SourceLayer], DataFacts | None]


def probe_now(folder: Path | None) -> Facts:
    return lambda layer: layer.probe(folder)


class Top(NamedTuple):
    """One version of a blob: a layer's index in the whole net, and the position among its tops."""

    layer: int
    position: int


@dataclass
class LayerReport:
    index: int
    spec: LayerParameter
    sources: list[Top | None]  # for each bottom; None if it dangles
    bottoms: list[Shape | None]  # None where the shape is unknown
    tops: list[Shape | None]
    layer: Layer | None = None  # None if the type is unknown or the settings are wrong
    parameters: Sequence[Parameter] = ()
    multiply_adds: int = 0

    @property
    def loss_weights(self) -> list[float]:
        """For each top."""
        kind = layer_types().get(self.spec.type)
        weights = list(self.spec.loss_weight) or [float(kind is not None and kind.is_loss)]
        return (weights + [0.0] * len(self.tops))[: len(self.tops)]

    def shared_name(self, position: int) -> str:
        return self.spec.param[position].name if position < len(self.spec.param) else ""


@dataclass
class Analysis:
    state: NetState
    layers: dict[int, LayerReport] = field(default_factory=dict)  # those in this state, by index in the whole net
    latest: dict[str, Top] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def shape(self, top: Top | None) -> Shape | None:
        return None if top is None else self.layers[top.layer].tops[top.position]

    @property
    def blobs(self) -> dict[str, Shape | None]:
        return {name: self.shape(top) for name, top in self.latest.items()}

    @property
    def parameter_count(self) -> int:
        shapes = {
            report.shared_name(position) or (report.index, position): parameter.shape
            for report in self.layers.values()
            for position, parameter in enumerate(report.parameters)
        }
        return sum(map(math.prod, shapes.values()))

    @property
    def multiply_adds(self) -> int:
        """Of one forward pass over a batch."""
        return sum(report.multiply_adds for report in self.layers.values())

    @property
    def blob_bytes(self) -> int:
        return 4 * sum(math.prod(shape) for shape in self.blobs.values() if shape is not None)

    def complain(self, report: LayerReport, problem: Problem) -> None:
        self.problems.append(replace(problem, layer=report.spec.name, index=report.index))


def analyse(net: NetParameter | Sequence[LayerParameter], state: NetState, facts: Facts) -> Analysis:
    """`net` must be upgraded already. An unknown shape causes no further problems."""
    from .net_checks import check_net  # its checks are written in terms of this module's classes

    analysis = Analysis(state)
    for index, spec in enumerate(net.layer if isinstance(net, NetParameter) else net):
        if not is_included(spec, state):
            continue
        kind = layer_types().get(spec.type)
        sources = [analysis.latest.get(name) for name in spec.bottom]
        tops = len(spec.top) or int(kind is not None and kind.is_loss)
        report = LayerReport(index, spec, sources, [analysis.shape(top) for top in sources], [None] * tops)
        analysis.layers[index] = report
        for problem in _wiring_problems(report, analysis):
            analysis.complain(report, problem)
        try:
            _describe(report, analysis, facts)
        except LayerError as error:
            analysis.complain(report, error.problem)
        except BlobwireError as error:
            analysis.complain(report, Problem(Severity.ERROR, str(error)))
        analysis.latest.update({name: Top(index, position) for position, name in enumerate(spec.top)})
    check_net(analysis)
    return analysis


def _wiring_problems(report: LayerReport, analysis: Analysis) -> Iterable[Problem]:
    spec = report.spec
    for position, name in enumerate(spec.bottom):
        if report.sources[position] is None:
            path, guess = ("bottom", position), closest(name, analysis.latest)
            message = f'No earlier layer makes the blob "{name}".' if name else "One of its bottoms is not wired."
            hint = f' Did you mean "{guess}"?' if guess else ""
            yield Problem(Severity.ERROR, message + hint, path, setting_fix(path, guess) if guess else None)
    for position, name in enumerate(spec.top):
        in_place = position < len(spec.bottom) and spec.bottom[position] == name
        if name in spec.top[:position]:
            yield Problem(Severity.ERROR, f'Two of its tops are called "{name}".', ("top", position))
        elif name in analysis.latest and not in_place:
            maker = analysis.layers[analysis.latest[name].layer].spec.name
            message = f'Layer "{maker}" already makes a blob "{name}". Rename one, or give them different phases.'
            yield Problem(Severity.ERROR, message, ("top", position))


def _describe(report: LayerReport, analysis: Analysis, facts: Facts) -> None:
    spec = report.spec
    kind = _layer_class(spec)
    _check_common_fields(report, kind)
    layer = report.layer = kind(spec, analysis.state.phase)
    for problem in layer.advice():
        analysis.complain(report, problem)
    if isinstance(layer, SourceLayer):
        if (found := facts(layer)) is None:
            return
        layer.facts = found
    bottoms = [shape for shape in report.bottoms if shape is not None]
    if len(bottoms) < len(report.bottoms):
        return
    tops, parameters = checked_shapes(layer, bottoms)
    report.tops[: len(tops)] = tops[: len(report.tops)]
    report.parameters = parameters
    report.multiply_adds = layer.multiply_adds(bottoms, tops)
    if tops and len(spec.param) > len(parameters):
        message = f"It has {counted(len(spec.param), 'param block')} for {counted(len(parameters), 'parameter')}."
        path = ("param", len(spec.param) - 1)
        raise LayerError(message, path, setting_fix(path, None))
    for parameter in parameters:
        check_filler(parameter.filler, parameter.shape, parameter.field)


def checked_shapes(layer: Layer, bottoms: Sequence[Shape]) -> tuple[Sequence[Shape], Sequence[Parameter]]:
    tops, parameters = layer.top_shapes(bottoms), layer.parameters(bottoms)
    for shape in (*tops, *(parameter.shape for parameter in parameters)):
        if len(shape) > MOST_AXES:
            raise LayerError(f"It would make a blob with {len(shape)} axes; the limit is {MOST_AXES}.")
        if math.prod(shape) > MOST_ELEMENTS:
            raise LayerError(f"It would make a blob of {format_shape(shape)}; the limit is {MOST_ELEMENTS:,} values.")
    return tops, parameters


def _layer_class(spec: LayerParameter) -> type[Layer]:
    if spec.type in layer_types():
        return layer_types()[spec.type]
    if not spec.type:
        raise LayerError("It has no type.", ("type",))
    if guess := closest(spec.type, layer_types()):
        message = f'There is no layer type "{spec.type}". Did you mean "{guess}"?'
        raise LayerError(message, ("type",), setting_fix(("type",), guess))
    raise LayerError(f'There is no layer type "{spec.type}".', ("type",))


def _check_ports(ports: Ports, count: int, side: str) -> None:
    if ports.allows(count):
        return
    most = len(ports.names)
    if ports.more:
        wanted = f"at least {counted(ports.least, side)}"
    else:
        wanted = (f"{ports.least} to " if ports.optional else "") + counted(most, side)
    names = f" ({', '.join(ports.names)})" if most > 1 else ""
    raise LayerError(f"It needs {wanted}{names}, and has {count}.", (side,))


def _check_common_fields(report: LayerReport, kind: type[Layer]) -> None:
    spec = report.spec
    _check_ports(kind.bottoms, len(spec.bottom), "bottom")
    _check_ports(kind.tops, len(report.tops), "top")
    if spec.include and spec.exclude:
        raise LayerError("It has both include and exclude rules; use one kind.", ("exclude",))
    for name, side, count in (("loss_weight", "top", len(report.tops)), ("propagate_down", "bottom", len(spec.bottom))):
        if (given := len(getattr(spec, name))) not in (0, count):
            raise LayerError(f"It has {counted(given, name)} for {counted(count, side)}; give one each.", (name,))
