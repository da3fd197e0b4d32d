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
        draft.takes(**{name: tensor, f"{name}_table": table, f"{name}_runs_deep": is_deep})
    for number, tensor in enumerate(result.tensors):
        table = _table(2 + number, axes.groups, axes.rows, axes.columns)
        draft.takes(**{f"c{number}": tensor, f"c{number}_table": table})
    _write(draft, tiling, (groups, column_tiles, row_tiles), result)
    blocks = groups * column_tiles * row_tiles, pieces
    return [draft.launch([result.output], [a, b, *result.addends], blocks), *rest]


class _Operand(NamedTuple):
    """Source for loading one operand. Its lines are the rows of a, or the columns of b."""

    name: str
    lines: str
    share: int
    side: int

    @property
    def pitch(self) -> int:
        return self.share * self.side + 4  # staggers the banks of shared memory, and keeps 16-byte loads aligned

    def line(self, thread: str, number: str) -> str:
        """Of a thread's sums, within the tile. Runs of up to four come from shared memory in one load."""
        run = min(self.share, 4)
        return f"({number} >> {run.bit_length() - 1}) * {run * self.side} + {thread} * {run} + ({number} & {run - 1})"

    def set_up(self, tile: str) -> str:
        """Threads side by side load along the depth or along the lines, whichever lies closer in memory."""
        name, lines, share, side = self
        return f"""
            {name}_tile = cuda.shared.array({side * self.pitch}, float32, alignment=16)
            {name}_offsets = cuda.local.array({share}, int32)
            {name}_coming = cuda.local.array({share}, float32)
            {name}_values = cuda.local.array({share}, float32)
            {name}_first = int32({tile} * {share * side})
            {name}_line = y if {name}_runs_deep else x
            {name}_step = x if {name}_runs_deep else y
            for i in range({share}):
                line = min(int32({name}_first + {name}_line + i * {side}), int32({lines} - 1))
                {name}_offsets[i] = {name}_table[group] + {name}_table[int32(groups + line)]
        """

    def load(self) -> str:
        name, lines, share, _ = self
        return f"""
            step = int32(start + {name}_step)
            offset = {name}_table[int32(groups + {lines} + min(step, int32(end - 1)))]
            for i in range({share}):
                {name}_coming[i] = cuda.selp(step < end, {name}[int32({name}_offsets[i] + offset)], float32(0))
        """

    def hand_over(self) -> str:
        name, _, share, side = self
        return f"""
            for i in range({share}):
                {name}_tile[uint32({name}_step * {self.pitch} + {name}_line + i * {side})] = {name}_coming[i]
        """

    def read(self, thread: str) -> str:
        return f"""
            for i in range({self.share}):
                {self.name}_values[i] = {self.name}_tile[k * {self.pitch} + {self.line(thread, "i")}]
        """


def _write(draft: Draft, tiling: Tiling, tiles: tuple[int, int, int], result: Result) -> None:
    side, tall, wide = draft.limits.side, tiling.rows, tiling.columns
    a, b = _Operand("a", "rows", tall, side), _Operand("b", "columns", wide, side)
    draft.write(f"""
        x = int32(cuda.threadIdx.x & {side - 1})
        y = int32((cuda.threadIdx.x >> {side.bit_length() - 1}) & {side - 1})
        tile = cuda.blockIdx.x
    """)
    group, column_tile, row_tile = draft.coordinates("tile", tiles)
    draft.write(f"""
        group = {group}
        start = int32(cuda.blockIdx.y * share)
        end = int32(min(start + share, depth))
        sums = cuda.local.array({tall * wide}, float32)
        for i in range({tall * wide}):
            sums[i] = 0
    """)
    for part in (a.set_up(row_tile), b.set_up(column_tile), a.load(), b.load()):
        draft.write(part)
    with draft.block("while start < end:"):
        for part in (a.hand_over(), b.hand_over(), "cuda.syncthreads()", f"start = int32(start + {side})"):
            draft.write(part)
        with draft.block("if start < end:"):
            draft.write(a.load())
            draft.write(b.load())
        with draft.block(f"for k in range({side}):"):
            draft.write(a.read("x"))
            draft.write(b.read("y"))
            draft.write(f"""
                for j in range({wide}):
                    for i in range({tall}):
                        sums[j * {tall} + i] += a_values[i] * b_values[j]
            """)
        draft.write("cuda.syncthreads()")
    names = [f"c{number}" for number in range(len(result.tensors))]
    with draft.block(f"for j in range({wide}):"):
        draft.write(f"column = int32(b_first + {b.line('y', 'j')})")
        with draft.block("if column < columns:"):
            for name in names:
                draft.write(f"{name}_start = int32({name}_table[group] + {name}_table[int32(groups + rows + column)])")
            draft.write("c0_start = int32(c0_start + cuda.blockIdx.y * piece_distance)")
            with draft.block(f"for i in range({tall}):"):
                draft.write(f"row = int32(a_first + {a.line('x', 'i')})")
                with draft.block("if row < rows:"):
                    elements = [f"{name}[int32({name}_start + {name}_table[int32(groups + row)])]" for name in names]
                    result.store(draft, f"sums[j * {tall} + i]", elements)
