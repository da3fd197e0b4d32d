"""The one kernel behind matrix products and convolutions.

Its operands are views with any number of axes. Those that only `a` has are the rows of a matrix product, those that
only `b` has are the columns, those that the result lacks are the depth, and those that all three have are groups.
Small tables give each row's, column's and step's offset, so a convolution needs no im2col copy of its images.

A block computes one tile of the result. It walks the depth `side` steps at a time, holding those parts of both
operands in shared memory while it loads the next. Each thread keeps up to 8 x 8 sums in registers.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....buffer import Buffer
from ....formula import multiply, record
from ....tensor import Tensor
from ...axes import Axis, ceiling, joint_axes, merged, offsets, volume
from ..device import Limits
from .draft import Draft, Launch, Raw
from .product_source import write_product
from .reduction import Result, closeness, in_pieces, reduction_launches

SHARES = (2, 4, 8)  # rows or columns for each thread
_LEAST_PIECE = 4  # rounds of `side` steps
_LAUNCH = 150  # what a further launch costs, in a thread's multiply-adds for each step of a round

_tables: weakref.WeakValueDictionary[object, Buffer] = weakref.WeakValueDictionary()


class Axes(NamedTuple):
    """With the strides of a, b, the output and its addends."""

    groups: list[Axis]
    rows: list[Axis]
    columns: list[Axis]
    depth: list[Axis]

    @classmethod
    def of(cls, a: Tensor, b: Tensor, result: Result) -> Axes:
        groups, rows, columns, depth = kinds = cls([], [], [], [])
        for axis in sorted(joint_axes([a, b, *result.tensors]), key=lambda axis: -abs(axis.strides[2])):
            in_a, in_b, in_output = axis.strides[:3]
            (depth if not in_output else rows if not in_b else groups if in_a else columns).append(axis)
        depth.sort(key=lambda axis: -abs(axis.strides[0]))
        return cls(*map(merged, kinds))


class Tiling(NamedTuple):
    rows: int  # for each thread
    columns: int
    pieces: int  # of the depth, each summed by blocks of its own


def choose_tiling(limits: Limits, groups: int, rows: int, columns: int, depth: int) -> Tiling:
    """Large tiles load less for each multiply-add, but waste more at the edges and may leave processors idle."""
    rounds, times = ceiling(depth, limits.side), {}
    for tall, wide in itertools.product(SHARES, SHARES):
        blocks = groups * ceiling(rows, tall * limits.side) * ceiling(columns, wide * limits.side)
        for pieces in {1, max(1, min(2 * limits.processors // blocks, rounds // _LEAST_PIECE))}:
            block = (tall * wide + 2 * (tall + wide)) * (ceiling(rounds, pieces) + 2)
            waves = ceiling(blocks * pieces, limits.processors)
            times[Tiling(tall, wide, pieces)] = waves * block + _LAUNCH * (pieces > 1)
    return min(times, key=times.__getitem__)


def _table(operand: int, *parts: Sequence[Axis]) -> Raw:
    """The operand's offsets along each part, one after another."""
    key = tuple(tuple((axis.size, axis.strides[operand]) for axis in part) for part in parts)
    if (table := _tables.get(key)) is None:
        values = np.concatenate([offsets(part, operand) for part in parts]).astype(np.int32)
        table = _tables[key] = Buffer.holding(values.view(np.float32))
    return Raw(table, "Integers")


def _take_operand(draft: Draft, name: str, tensor: Tensor, table: Raw) -> None:
    draft.takes(**{name: tensor})
    draft.takes(**{f"{name}_table": table})


def product_launches(limits: Limits, result: Result, a: Tensor, b: Tensor) -> list[Launch]:
    """The sum of a * b along the axes where the output has stride 0. All tensors have one shape."""
    axes = Axes.of(a, b, result)
    if min(volume(axes.rows), volume(axes.columns)) == 1 or not a.count:  # no value would be used twice
        return reduction_launches(limits, [result], record(multiply, 2), [a, b])
    if closeness(axes.columns, 2) < closeness(axes.rows, 2):  # neighbouring threads store neighbouring rows
        a, b = b, a
        axes = Axes.of(a, b, result)
    groups, rows, columns, depth = map(volume, axes)
    tiling = choose_tiling(limits, groups, rows, columns, depth)
    share = ceiling(ceiling(depth, limits.side), tiling.pieces) * limits.side
    pieces = ceiling(depth, share)
    [result], distance, rest = in_pieces(limits, [result], pieces, "sum")
    axes = Axes.of(a, b, result)

    draft = Draft("product", limits)
    row_tiles, column_tiles = ceiling(rows, tiling.rows * limits.side), ceiling(columns, tiling.columns * limits.side)
    draft.takes(groups=groups, rows=rows, columns=columns, depth=depth, share=share, piece_distance=distance)
    for number, (name, tensor, lines) in enumerate([("a", a, axes.rows), ("b", b, axes.columns)]):
        is_deep = int(closeness(axes.depth, number) < closeness(lines, number))
        table = _table(number, axes.groups, lines, axes.depth)
        _take_operand(draft, name, tensor, table)
        draft.takes(**{f"{name}_runs_deep": is_deep})
    for number, tensor in enumerate(result.tensors):
        table = _table(2 + number, axes.groups, axes.rows, axes.columns)
        _take_operand(draft, f"c{number}", tensor, table)
    write_product(draft, tiling.rows, tiling.columns, (groups, column_tiles, row_tiles), result)
    blocks = groups * column_tiles * row_tiles, pieces
    return [draft.launch([result.output], [a, b, *result.addends], blocks), *rest]
