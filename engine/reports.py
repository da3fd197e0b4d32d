"""What analysing a net finds."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..proto.messages import TRAIN, LayerParameter, NetState
from .buffer import Shape
from .layer import Layer, Parameter
from .problems import Problem, Severity


class Top(NamedTuple):
    """One version of a blob: a layer's index in the whole net, and the position among its tops."""

    layer: int
    position: int


@dataclass(slots=True)
class LayerReport:
    index: int
    spec: LayerParameter
    sources: list[Top | None]  # for each bottom; None if it dangles
    bottoms: list[Shape | None]  # None where the shape is unknown
    tops: list[Shape | None]
    loss_weights: list[float]  # for each top
    layer: Layer | None  # None if the type is unknown or the settings are wrong
    parameters: Sequence[Parameter]
    multiply_adds: int
    learns: bool  # it has a parameter that the solver changes
    in_place: list[int]  # the positions at which its top has its bottom's name

    def shared_name(self, position: int) -> str:
        return self.spec.param[position].name if position < len(self.spec.param) else ""


Findings = Iterator[tuple[LayerReport, Problem]]


@dataclass
class Analysis:
    state: NetState
    specs: Sequence[LayerParameter] = ()  # the whole net
    force_backward: bool = False
    layers: dict[int, LayerReport] = field(default_factory=dict)  # those in this state, by index in the whole net
    latest: dict[str, Top] = field(default_factory=dict)
    readers: dict[Top | None, list[LayerReport]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def shape(self, top: Top | None) -> Shape | None:
        return None if top is None else self.layers[top.layer].tops[top.position]

    @property
    def blobs(self) -> dict[str, Shape | None]:
        return {name: self.shape(top) for name, top in self.latest.items()}

    @functools.cached_property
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

    @functools.cached_property
    def blob_bytes(self) -> int:
        return 4 * sum(math.prod(shape) for shape in self.blobs.values() if shape is not None)

    @property
    def memory_bytes(self) -> int:
        """An estimate. Training adds gradients for the blobs, and gradients and momentum for the parameters."""
        blobs, parameters = (2, 3) if self.trains else (1, 1)
        return blobs * self.blob_bytes + parameters * 4 * self.parameter_count

    @functools.cached_property
    def has_loss(self) -> bool:
        return any(any(report.loss_weights) for report in self.layers.values())

    @property
    def trains(self) -> bool:
        return self.state.phase == TRAIN and self.has_loss

    @property
    def has_errors(self) -> bool:
        return any(problem.severity is Severity.ERROR for problem in self.problems)

    @functools.cached_property
    def users(self) -> dict[str, list[int]]:
        """The layers, in any state, that name each blob."""
        users = defaultdict(list)
        for index, spec in enumerate(self.specs):
            for name in {*spec.bottom, *spec.top}:
                users[name].append(index)
        return dict(users)

    def complain(self, report: LayerReport | None, problem: Problem) -> None:
        self.problems.append(replace(problem, layer=report.spec.name, index=report.index) if report else problem)
