"""The axes along which several operands are walked together."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..buffer import Shape


class Strided(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def strides(self) -> Shape: ...


class Axis(NamedTuple):
    size: int
    strides: Shape  # one for each operand


def joint_axes(operands: Sequence[Strided]) -> list[Axis]:
    """The axes of operands that have one shape, without those of size 1."""
    strides = zip(*(operand.strides for operand in operands), strict=True)
    return [Axis(size, each) for size, each in zip(operands[0].shape, strides, strict=True) if size != 1]


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """Joins neighbours that every operand runs through evenly."""
    result: list[Axis] = []
    for axis in axes:
        if result and result[-1].strides == tuple(stride * axis.size for stride in axis.strides):
            axis = Axis(result.pop().size * axis.size, axis.strides)
        result.append(axis)
    return result


def offsets(axes: Sequence[Axis], operand: int) -> NDArray[np.int64]:
    """A table of one operand's offsets along several axes."""
    return _table(tuple((axis.size, axis.strides[operand]) for axis in axes))


@functools.lru_cache(maxsize=256)
def _table(axes: tuple[tuple[int, int], ...]) -> NDArray[np.int64]:
    table = np.zeros((), np.int64)
    for size, stride in axes:
        table = np.add.outer(table, np.arange(size, dtype=np.int64) * stride)
    return table.ravel()


def volume(axes: Sequence[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def ceiling(count: int, size: int) -> int:
    return -(-count // size)
