"""What a layer calls to state its forward or backward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import formula
from .buffer import Buffer
from .formula import Function
from .operations import Check, Host, Map, MatMul, Operation, Reduce, Scatter, Take
from .tensor import Tensor

Operand = Tensor | float


def constant(values: ArrayLike) -> Tensor:
    return Tensor.of(Buffer.holding(values))


def _tensors(operands: Operand | Sequence[Operand]) -> list[Tensor]:
    listed = operands if isinstance(operands, Sequence) else [operands]
    return [operand if isinstance(operand, Tensor) else constant(operand) for operand in listed]


class Program:
    """A list of operations. Nothing is computed while it is written: a backend plans it, and runs it many times."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def add(self, operation: Operation) -> None:
        self.operations.append(operation)

    def map(
        self, outputs: Tensor | Sequence[Tensor], function: Function, *inputs: Operand, accumulate: bool = False
    ) -> None:
        """outputs = function(*inputs), with the inputs broadcast as in numpy. An output may also be an input."""
        results = tuple(_tensors(outputs))
        operands = tuple(tensor.broadcast_to(results[0].shape) for tensor in _tensors(inputs))
        self.add(Map(results, operands, formula.record(function, len(operands)), accumulate=accumulate))

    def reduce(
        self,
        outputs: Tensor | Sequence[Tensor],
        function: Function,
        *inputs: Operand,
        combine: Literal["sum", "max"] = "sum",
        accumulate: bool = False,
    ) -> None:
        """Combine function(*inputs) along the axes on which the outputs would have to be broadcast."""
        results, operands = _tensors(outputs), _tensors(inputs)
        shape = np.broadcast_shapes(*(tensor.shape for tensor in results + operands))
        self.add(
            Reduce(
                tuple(tensor.broadcast_to(shape) for tensor in results),
                tuple(tensor.broadcast_to(shape) for tensor in operands),
                formula.record(function, len(operands)),
                combine,
                accumulate=accumulate,
            )
        )

    def copy(self, output: Tensor, source: Operand, *, accumulate: bool = False) -> None:
        """The source is broadcast, so a number fills the output."""
        if accumulate or not (isinstance(source, Tensor) and source.is_same_view(output)):
            self.map(output, formula.identity, source, accumulate=accumulate)

    def clear(self, output: Tensor) -> None:
        self.map(output, zero)

    def sum(self, output: Tensor, source: Tensor, *, accumulate: bool = False) -> None:
        self.reduce(output, formula.identity, source, accumulate=accumulate)

    def matmul(
        self, output: Tensor, a: Tensor, b: Tensor, bias: Tensor | None = None, *, accumulate: bool = False
    ) -> None:
        if a.shape[1] != b.shape[0] or output.shape != (a.shape[0], b.shape[1]):
            raise ValueError(f"cannot multiply {a.shape} by {b.shape} into {output.shape}")
        self.add(MatMul((output,), (a, b) if bias is None else (a, b, bias), accumulate=accumulate))

    def take(self, output: Tensor, table: Tensor, indices: Tensor) -> None:
        """output[i, j, k] = table[i, indices[i, j, k], k]. The indices are broadcast."""
        self.add(Take((output,), (table, indices.broadcast_to(output.shape))))

    def scatter(self, table: Tensor, values: Tensor, indices: Tensor) -> None:
        """table[i, indices[i, j, k], k] += values[i, j, k]. The indices are broadcast."""
        self.add(Scatter((table,), (values, indices.broadcast_to(values.shape)), accumulate=True))

    def host(
        self,
        function: Callable[..., object],
        outputs: Sequence[Tensor] = (),
        inputs: Sequence[Tensor] = (),
        on_gpu: Callable[..., object] | None = None,
    ) -> None:
        """Call `function(*outputs, *inputs)` with numpy arrays on each pass. It must write all of its outputs."""
        self.add(Host(tuple(outputs), tuple(inputs), function, on_gpu))

    def check(self, function: Callable[..., object], inputs: Sequence[Tensor]) -> None:
        """As `host`, for a function that only looks and perhaps raises. A GPU need not stand still for it."""
        self.add(Check((), tuple(inputs), function))


def zero() -> float:
    return 0.0
