"""Kernel calls whose arguments are linear in a few loop counters. All index arithmetic is settled when planning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...buffer import Shape
from ...operations import Operation
from ...tensor import Tensor
from ..axes import Axis, ceiling
from .compiling import Kernel

WORTH_SHARING = 16_000  # cycles; less work than this is quicker on one thread


class Linear:
    """base + the sum of coefficient * counter, and at most `cap`."""

    __slots__ = ("base", "cap", "terms")

    def __init__(self, base: int = 0, terms: tuple[tuple[int, int], ...] = (), cap: int | None = None) -> None:
        self.base, self.terms, self.cap = base, terms, cap

    def __add__(self, other: Number) -> Linear:
        if isinstance(other, Linear):
            return Linear(self.base + other.base, self.terms + other.terms)
        return Linear(self.base + other, self.terms)

    __radd__ = __add__

    def __mul__(self, factor: int) -> Number:
        if not factor:
            return 0
        return Linear(self.base * factor, tuple((counter, each * factor) for counter, each in self.terms))

    def __rsub__(self, other: int) -> Number:
        return self * -1 + other


Number = Linear | int

# The runner's own counters: the thread, its task, the item, and the item's position in the task.
THREAD, TASK, ITEM, POSITION = (Linear(0, ((counter, 1),)) for counter in range(4))
FIRST_GRID_COUNTER = 4


class Frame:
    """As an argument: the address of the arguments after it, for a kernel that takes any number."""


class View(NamedTuple):
    """A tensor with its place in memory."""

    address: Number
    shape: Shape
    strides: Shape
    first: Number = 0  # if it was cut along axis 0: where

    def at(self, offset: Number) -> Number:
        return self.address + offset * 4


@dataclass
class Grid:
    """Nested loops around a call, outermost first. The cells of those before `in_order()` may run in any order."""

    threads: int
    sizes: list[int] = field(default_factory=list)
    items: int = 1
    is_ordered: bool = False

    def in_order(self) -> None:
        self.is_ordered = True

    def counter(self, size: int) -> Number:
        if size == 1:
            return 0
        self.sizes.append(size)
        self.items *= 1 if self.is_ordered else size
        return Linear(0, ((FIRST_GRID_COUNTER + len(self.sizes) - 1, 1),))

    def over(self, axes: Sequence[Axis], start: Sequence[Number]) -> list[Number]:
        """Loop over `axes`, and give each operand's offset."""
        result = list(start)
        for axis in axes:
            counter = self.counter(axis.size)
            result = [offset + counter * stride for offset, stride in zip(result, axis.strides, strict=True)]
        return result

    def blocks(self, total: int, size: int) -> tuple[Number, Number]:
        """Loop over `total` in blocks, and give each block's start and length."""
        start = self.counter(ceiling(total, size)) * size
        left = total - start
        return start, Linear(left.base, left.terms, size) if isinstance(left, Linear) else total

    def shared_blocks(self, total: int, multiple: int = 1) -> tuple[Number, Number]:
        """As `blocks`, with as many as the threads still need."""
        pieces = 1 if self.threads == 1 else ceiling(4 * self.threads, self.items)
        return self.blocks(total, ceiling(total, pieces * multiple) * multiple)


Argument = Number | NDArray[np.generic] | Frame


class Call(NamedTuple):
    kernel: Kernel
    grid: Grid
    arguments: Sequence[Argument]


@dataclass(frozen=True, eq=False)
class Step(Operation):
    """An operation that one kernel runs. Its tensors have the strides of real memory, and agree on axis 0."""

    per_image: bool = field(default=True, kw_only=True)  # False for work on filters, which should join no chain

    def cycles(self) -> float:
        """Roughly, on one thread."""
        return max(tensor.count for tensor in self.outputs + self.inputs) * len(self.outputs + self.inputs) / 8

    @property
    def entries(self) -> int:
        return self.outputs[0].shape[0]

    @property
    def uncut(self) -> tuple[Tensor, ...]:
        """Tensors with another axis 0, which the step gets whole. No two entries write the same element."""
        return ()

    def least_slice(self) -> int | None:
        """The fewest entries of axis 0 on which it works well, or None if it cannot be cut along that axis."""
        return 1

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        """The views stand for the step's tensors, perhaps cut along axis 0. It adds where `accumulate` is not 0."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class FinishingStep(Step):
    """Its last inputs are any bias, and then any addend, which has the strides of the output."""

    has_bias: bool = False
    has_addend: bool = False
    rectifies: bool = False

    def bias_and_addend(self, output: View, inputs: Sequence[View]) -> tuple[View, View]:
        bias = inputs[-1 - self.has_addend] if self.has_bias else View(0, output.shape, (0,) * len(output.shape))
        return bias, inputs[-1] if self.has_addend else output

    def finish_flags(self, accumulate: Number) -> tuple[Number, Number, Number]:
        """Whether to add the bias, to add the addend, and to rectify."""
        return self.has_bias, accumulate + self.has_addend, self.rectifies
