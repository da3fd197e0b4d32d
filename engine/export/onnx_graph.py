"""Building an ONNX graph, one layer at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike

from ..buffer import Floats, Shape
from ..layer import Layer

OPSET = 17  # of 2022, so that most runtimes read it
FLOAT, INT32, INT64, UINT8 = (getattr(onnx.TensorProto, name) for name in ("FLOAT", "INT32", "INT64", "UINT8"))


class Free(NamedTuple):
    """A size that follows the input's, known by its values for two inputs."""

    first: int
    second: int


Sizes = tuple[int | Free, ...]
Operand = str | float | np.ndarray  # a value's name, or a constant


class FixedSizeError(Exception):
    """A layer can be written only for an input whose sizes are known."""


def fixed(size: int | Free) -> int:
    if isinstance(size, Free):
        raise FixedSizeError
    return size


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class Graph:
    """Values and nodes are named after `scope`, which is the layer being written."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.scope = ""
        self._names = set(reserved)

    def name(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._names:
            name = f"{wanted}_{(number := number + 1)}"
        self._names.add(name)
        return name

    def constant(self, values: ArrayLike, name: str = "constant") -> str:
        """Anything but an array of whole numbers becomes float32."""
        is_whole = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        array = np.asarray(values, None if is_whole else np.float32)
        self.constants.append(onnx.numpy_helper.from_array(array, self.name(f"{self.scope}/{name}")))
        return self.constants[-1].name

    def many(self, kind: str, inputs: Sequence[Operand], outputs: int, **attributes: Any) -> list[str]:
        operands = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [self.name(f"{self.scope}/{kind}") for _ in range(outputs)]
        self.nodes.append(onnx.helper.make_node(kind, operands, results, results[0], **attributes))
        return results

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        return self.many(kind, inputs, 1, **attributes)[0]

    def slice(self, x: str, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int]) -> str:
        return self.op("Slice", x, integers(*starts), integers(*ends), integers(*axes))

    def affine(self, x: str, scale: float, shift: float) -> str:
        x = x if scale == 1 else self.op("Mul", x, scale)
        return self.op("Add", x, shift) if shift else x

    def publish(self, value: str, name: str, *, keep: bool) -> None:
        """Let `value` be known by a name that was reserved. With `keep`, its old name stays too."""
        maker = next((node for node in self.nodes if value in node.output), None)
        if keep or maker is None or any(value in node.input for node in self.nodes):
            self.nodes.append(onnx.helper.make_node("Identity", [value], [name], self.name(f"{name}/Identity")))
        else:
            maker.output[list(maker.output).index(value)] = name


@dataclass
class Step:
    """A layer, as the function that writes it sees it. That function returns the values of the tops."""

    graph: Graph
    layer: Layer
    bottoms: list[str]
    shapes: list[Shape]  # of the bottoms, as the net declares them
    sizes: list[Sizes]  # of the bottoms
    top_sizes: list[Sizes]
    weights: list[Floats]

    @property
    def x(self) -> str:
        return self.bottoms[0]

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def settings(self) -> Any:
        return getattr(self.layer.spec, self.layer.blocks[0])

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        return self.graph.op(kind, *inputs, **attributes)

    def parameters(self) -> list[str]:
        return [self.graph.constant(values, f"blob{number}") for number, values in enumerate(self.weights)]

    def reshape(self, x: str, sizes: Sizes) -> str:
        """Of several free sizes, all but one must be sizes of the first bottom."""
        dims = [-1 if isinstance(size, Free) else size for size in sizes]
        if dims.count(-1) < 2:
            return self.op("Reshape", x, integers(*dims))
        parts: list[Operand] = [integers(dim) for dim in dims]
        for position, size in enumerate(sizes):
            if isinstance(size, Free) and size in self.sizes[0]:
                axis = self.sizes[0].index(size)
                parts[position], dims[position] = self.op("Shape", self.x, start=axis, end=axis + 1), 0
        if dims.count(-1) > 1:
            raise FixedSizeError
        return self.op("Reshape", x, self.op("Concat", *parts, axis=0))

    def as_top(self, x: str) -> str:
        return self.reshape(x, self.top_sizes[0])
