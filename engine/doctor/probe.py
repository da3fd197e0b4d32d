"""Measuring one iteration. Everything here only reads, so the weights come out as they would unobserved."""

import math
from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np

from ..buffer import Buffer, Floats
from ..graph import Node
from ..solver import Solver
from .checkup import Health

_MOST_WATCHED = 64 << 20  # values of activations, which get memory of their own
_LEAST_EVIDENCE = 64  # values of a unit, without which it is not called dead

# Which units pass a gradient somewhere, from their outputs as samples x units x positions.
_Test = Callable[[Floats], np.ndarray]
_IS_ALIVE: dict[str, _Test] = {
    "ReLU": lambda outputs: outputs.max(axis=0).max(axis=1) > 0,
    "Sigmoid": lambda outputs: np.abs(outputs - 0.5).min(axis=0).min(axis=1) < 0.49,
    "TanH": lambda outputs: np.abs(outputs).min(axis=0).min(axis=1) < 0.99,
}


class Probe:
    def __init__(self, solver: Solver) -> None:
        self._stepper, self._nodes = solver.stepper, solver.net.nodes
        self._learning = [node for node in self._nodes if _learns(node)]
        self._activations, room = [], _MOST_WATCHED
        for node in sorted(filter(_can_die, self._nodes), key=lambda node: node.tops[0].data.count):
            if (room := room - node.tops[0].data.count) >= 0:
                self._activations.append(node)
        self._stepper.watched.update(node.tops[0].data for node in self._activations)
        self._seen: dict[Node, deque[tuple[np.ndarray, int]]] = defaultdict(deque)
        self._found: dict[Node, Health] = {}
        self._sizes: dict[Node, float] = {}  # of the weights, before the step

    def begin(self) -> None:
        """Before the iteration that is to be measured."""
        self._found = {}
        self._sizes = {node: _size(node.learnables[0].blob.data_buffer) for node in self._learning}
        if self._measure not in self._stepper.gradients_ready:  # it is, after an iteration that failed
            self._stepper.gradients_ready.append(self._measure)

    def end(self) -> dict[str, Health]:
        """After it, when each diff holds the step that was taken."""
        self._stepper.gradients_ready.remove(self._measure)
        for node, size in self._sizes.items():
            if size:
                step = _size(node.learnables[0].blob.diff_buffer)
                self._found[node] = self._found[node]._replace(change=step / size)
        return {node.name: self._found[node] for node in self._nodes if node in self._found}

    def _measure(self) -> None:
        batches = self._stepper.updater.settings.iter_size
        for node in self._learning:
            self._found[node] = Health(gradient=_size(node.learnables[0].blob.diff_buffer) / batches)
        for node in self._activations:
            if (alive := self._alive(node)) is not None:
                self._found[node] = Health(dead=int(alive.size - alive.sum()), units=alive.size)

    def _alive(self, node: Node) -> np.ndarray | None:
        """A small batch says little, so the last few are taken together."""
        outputs, seen = node.tops[0].data.read(), self._seen[node]
        if not outputs.size:
            return None
        samples, units = outputs.shape[:2]
        if seen and len(seen[0][0]) != units:
            seen.clear()
        seen.append((_IS_ALIVE[node.layer.type_name](outputs.reshape(samples, units, -1)), outputs.size // units))
        while (evidence := sum(count for _, count in seen)) - seen[0][1] >= _LEAST_EVIDENCE:
            seen.popleft()
        return np.any([alive for alive, _ in seen], axis=0) if evidence >= _LEAST_EVIDENCE else None


def _learns(node: Node) -> bool:
    return node.needs_backward and bool(
        node.learnables and node.learnables[0].lr_mult and node.learnables[0].blob.count
    )


def _can_die(node: Node) -> bool:
    is_leaky = node.layer.spec.relu_param.negative_slope != 0
    return (
        node.layer.type_name in _IS_ALIVE and not is_leaky and node.needs_backward and len(node.tops[0].data.shape) > 1
    )


def _size(buffer: Buffer) -> float:
    """The root mean square. A BLAS product would wake threads that then compete with the kernels'."""
    values = buffer.memory
    with np.errstate(over="ignore", invalid="ignore"):
        squares = float(np.einsum("i,i->", values, values))
        if not 1e-30 < squares < 1e30:  # near the limits of float32, where the findings are
            squares = float(np.square(values, dtype=np.float64).sum())
    return math.sqrt(squares / values.size)
