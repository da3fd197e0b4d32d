"""Compares a net's backward pass with the slopes that its forward pass shows when a value is nudged."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..proto.messages import NetParameter
from .blob import Blob
from .graph import Link
from .net import Net
from .random_stream import RandomStream

TOLERANCE = 0.005  # of the blob's largest gradient
_STEPS = (0.01, 0.002)  # the smaller is tried where the larger may have stepped over two kinks
_MOST_VALUES = 100  # checked in each blob


@dataclass(frozen=True)
class GradientResult:
    """The worst of the values checked in one blob."""

    blob: str
    position: tuple[int, ...]
    computed: float
    measured: float
    error: float  # as a share of the blob's largest gradient

    @property
    def passed(self) -> bool:
        return self.error <= TOLERANCE

    def __str__(self) -> str:
        if self.passed:
            return f"The gradient of {self.blob} is right."
        return (
            f"The gradient of {self.blob} is wrong: at {list(self.position)} the backward pass gives "
            f"{self.computed:.4g}, but the slope is {self.measured:.4g}."
        )


def check_gradients(
    definition: NetParameter,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    phase: str = "TRAIN",
    folder: Path | None = None,
    seed: int = 0,
) -> list[GradientResult]:
    """One result for each input and parameter that has a gradient.

    Inputs that are not given are random, or 0 if they are labels. Parameters that start constant are made random.
    """
    forced = deepcopy(definition)
    forced.force_backward = True
    stream = RandomStream(seed)
    with Net(forced, phase, folder=folder, random=stream) as net:
        return _Check(net, stream, inputs or {}, seed).results()


def _without_gradient(net: Net) -> set[str]:
    """The names of blobs that some layer uses as labels or the like."""
    links: set[Link] = set()
    for node in reversed(net.nodes):
        is_split = node.layer.type_name == "Split"
        links.update(link for link in node.bottoms if not link.wants_gradient or (is_split and links & set(node.tops)))
    return {link.name for link in links}


class _Check:
    def __init__(self, net: Net, stream: RandomStream, inputs: Mapping[str, ArrayLike], seed: int) -> None:
        self.net, self.stream, self.random = net, stream, np.random.default_rng(seed)
        labels = _without_gradient(net)
        self.blobs = {f'"{name}"': net.blobs[name] for name in net.inputs if name not in labels}
        self.blobs.update(self._parameters())
        drawn = {name: self.random.standard_normal(net.blobs[name].shape) * (name not in labels) for name in net.inputs}
        self.inputs = {name: np.array(values, np.float32) for name, values in {**drawn, **inputs}.items()}
        net.forward(self.inputs)
        self.start = stream.state(), net.state()
        self.weights = dict(self._objective())

    def _parameters(self) -> Iterator[tuple[str, Blob]]:
        for node in self.net.nodes:
            for position, (parameter, each) in enumerate(zip(node.parameters, node.learnables, strict=True)):
                if parameter.learned:
                    if parameter.filler.type == "constant":
                        each.blob.data_buffer.write(self.random.uniform(-1, 1, each.blob.shape))
                    yield f'parameter {position} of "{node.name}"', each.blob

    def _objective(self) -> Iterator[tuple[Link, np.ndarray]]:
        """The weights of a sum over the outputs, whose gradient is the one checked."""
        for node in self.net.nodes:
            for position, link in enumerate(node.tops):
                if link.loss_weight:
                    yield link, np.full(link.data.shape, link.loss_weight)
                elif not link.is_read and node.layer.passes_gradient(position):
                    yield link, self.random.standard_normal(link.data.shape)

    def _measure(self) -> float:
        """Each pass gets the same random draws, batch and recurrent state."""
        self.stream.restore(self.start[0])
        self.net.restore(self.start[1])
        self.net.forward(self.inputs)
        return sum(float(np.sum(link.data.read() * weights)) for link, weights in self.weights.items())

    def results(self) -> list[GradientResult]:
        values = {f'"{name}"': given for name, given in self.inputs.items()}  # a layer may overwrite their blobs
        values |= {name: blob.data for name, blob in self.blobs.items() if name not in values}
        centre = self._measure()
        for link, weights in self.weights.items():
            if not link.loss_weight:
                self.net.blobs[link.name].diff_buffer.write(weights)
        self.net.backward()
        gradients = {name: blob.diff_buffer.read().copy() for name, blob in self.blobs.items() if blob.count}
        return [self._worst(name, values[name], gradient, centre) for name, gradient in gradients.items()]

    def _worst(self, name: str, values: np.ndarray, gradient: np.ndarray, centre: float) -> GradientResult:
        largest, results = max(float(np.abs(gradient).max()), 0.05), []
        for flat in self.random.permutation(values.size)[:_MOST_VALUES]:
            position = tuple(map(int, np.unravel_index(flat, values.shape)))
            computed = float(gradient[position])
            for step in _STEPS:
                # At a kink, any gradient between the slopes on its two sides is right.
                low, high = sorted(self._slope(values, position, nudge, centre) for nudge in (-step, step))
                error = float(np.nan_to_num(np.max([low - computed, computed - high, 0]) / largest, nan=np.inf))
                if error <= TOLERANCE:
                    break
            results.append(GradientResult(name, position, computed, (low + high) / 2, error))
        return max(results, key=lambda result: result.error)

    def _slope(self, values: np.ndarray, position: tuple[int, ...], nudge: float, centre: float) -> float:
        original = float(values[position])
        values[position] = original + nudge * max(1, abs(original))
        slope = (self._measure() - centre) / (float(values[position]) - original)
        values[position] = original
        return slope
