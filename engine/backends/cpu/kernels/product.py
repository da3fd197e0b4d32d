"""The register tile behind every matrix product and convolution.

It computes c[row, :] = the sum over k of a[row, k] * b[k, :]. Rows and k are tables of offsets, so windows, strides,
dilation and transposition need no copy of a.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....buffer import allocate
from ...axes import Axis, ceiling, joint_axes, merged, offsets, volume
from ..calls import Call, FinishingStep, Grid, Number, View
from ..compiling import Floats, Integers, Kernel
from ..machine import CACHE_FLOATS, LANES, REGISTERS
from ..vectors import INDEX, Emitter, Value, floats_at, inline
from .elementwise import distinct

# Vectors across -> the heights compiled for it. The others finish a block of rows after the tallest, which is
# limited by the vector registers, and by those that hold the rows' addresses.
_TILES = {4: (6, 4, 2), 3: (8, 4), 2: (8, 4), 1: (8, 4)} if REGISTERS == 32 else {2: (6, 4, 2), 1: (8, 4)}
_USUAL_HEIGHT = _TILES[max(_TILES)][0]
_ROW_MULTIPLE = 24
_SMALL_PRODUCT = 1 << 19  # multiplications; below this, one call does several matrices
ZEROS = allocate(max(_TILES) * LANES)


def panel_width(columns: int) -> int:
    """Columns are cut into panels that are as wide as a tile, and as even as can be."""
    vectors = ceiling(columns, LANES)
    return ceiling(vectors, ceiling(vectors, max(_TILES))) * LANES


class _Panel(NamedTuple):
    a: Value
    a_rows: Value
    a_depth: Value
    b: Value
    b_depth: Value
    c: Value
    c_rows: Value
    bias: Value
    addend: Value
    rows: Value
    depth: Value
    columns: Value
    adds: Value
    rectifies: Value
    coming: Value  # the next block of b, which is fetched bit by bit while this one is used
    pace: Value  # floats of it for each tile and each k


def _tile(emit: Emitter, panel: _Panel, first: Value, height: int, vectors: int) -> None:
    builder, last = emit.builder, emit.builder.sub(panel.rows, INDEX(1))
    # Rows past the end repeat the last one, and are not stored.
    rows = [emit.smaller(builder.add(first, INDEX(row)), last) for row in range(height)]
    sources = [emit.at(panel.a, emit.item(panel.a_rows, row)) for row in rows]
    biases = [emit.load(panel.bias, vector * LANES) for vector in range(vectors)]
    totals = [[emit.variable(bias) for bias in biases] for _ in rows]
    tiles_before = builder.udiv(first, INDEX(_USUAL_HEIGHT))
    coming = emit.at(panel.coming, builder.mul(tiles_before, builder.mul(panel.pace, panel.depth)))
    with emit.loop(panel.depth) as k:
        if vectors == max(_TILES):  # taller tiles have no register to spare for it
            emit.prefetch(emit.at(coming, builder.mul(k, panel.pace)))
        b_row, a_offset = emit.at(panel.b, emit.item(panel.b_depth, k)), emit.item(panel.a_depth, k)
        factors = [emit.load(b_row, vector * LANES) for vector in range(vectors)]
        for source, row_totals in zip(sources, totals, strict=True):
            x = emit.splat(emit.item(source, a_offset))
            for factor, total in zip(factors, row_totals, strict=True):
                builder.store(emit.vector_call("fmuladd", x, factor, builder.load(total)), total)
    floor = builder.select(emit.is_set(panel.rectifies), emit.constant(0), emit.constant(-math.inf))
    tail, done = builder.sub(panel.columns, INDEX((vectors - 1) * LANES)), builder.append_basic_block()
    for number, row_totals in enumerate(totals):
        row, storing = builder.add(first, INDEX(number)), builder.append_basic_block()
        builder.cbranch(emit.less(row, panel.rows), storing, done)
        builder.position_at_end(storing)
        offset = emit.item(panel.c_rows, row)
        with builder.if_then(emit.is_set(panel.adds)):
            for vector, total in enumerate(row_totals):
                addend = emit.load(emit.at(panel.addend, offset), vector * LANES)
                builder.store(builder.fadd(builder.load(total), addend), total)
        for vector, total in enumerate(row_totals):
            result = emit.rectified(builder.load(total), floor)
            emit.store(result, emit.at(panel.c, offset), vector * LANES, tail if vector == vectors - 1 else None)
    builder.branch(done)
    builder.position_at_end(done)


@inline()
def _multiply_panel(emit: Emitter, *arguments: Value) -> None:
    builder, panel = emit.builder, _Panel(*arguments)
    needed = builder.udiv(builder.add(panel.columns, INDEX(LANES - 1)), INDEX(LANES))
    for vectors, heights in _TILES.items():
        with (
            builder.if_then(builder.icmp_signed("==", needed, INDEX(vectors))),
            emit.loop(panel.rows, heights[0]) as first,
        ):
            left = emit.smaller(builder.sub(panel.rows, first), INDEX(heights[0]))
            for height, lower in zip(heights, (*heights[1:], 0), strict=True):
                with builder.if_then(builder.and_(emit.less(INDEX(lower), left), emit.less(left, height + 1))):
                    _tile(emit, panel, first, height, vectors)


@inline(Integers.__metadata__[0])
def _entries(emit: Emitter, pointer: Value, offset: Value) -> Value:
    return emit.at(pointer, offset)


@Kernel
def multiply(
    a: Floats, b: Floats, c: Floats, bias: Floats, addend: Floats, zeros: Floats,
    a_rows: Integers, c_rows: Integers, a_depth: Integers, b_depth: Integers,
    first_row: int, rows: int, first_k: int, depth: int, whole_depth: int, first_column: int, columns: int,
    width: int, panel_stride: int, has_bias: int, adds: int, rectifies: int, looks_ahead: int,
    matrices: int, a_stride: int, b_stride: int, c_stride: int,
) -> None:  # fmt: skip
    first_panel = first_column // width
    pace = min(width * _USUAL_HEIGHT // max(rows, 1) + 1, 32) * looks_ahead
    for matrix in range(matrices):
        column, panel = first_column, first_panel
        while column < first_column + columns:
            _multiply_panel(
                floats_at(a, matrix * a_stride),
                _entries(a_rows, first_row),
                _entries(a_depth, first_k),
                floats_at(b, matrix * b_stride + panel * panel_stride),
                _entries(b_depth, first_k),
                floats_at(c, matrix * c_stride + column),
                _entries(c_rows, first_row),
                floats_at(bias, column) if has_bias and first_k == 0 else zeros,
                floats_at(c if first_k else addend, matrix * c_stride + column),
                rows,
                depth,
                min(width, first_column + columns - column),
                adds + first_k,
                rectifies if first_k + depth == whole_depth else 0,
                floats_at(b, matrix * b_stride + panel * panel_stride + (first_k + depth) * width * looks_ahead),
                pace,
            )
            column, panel = column + width, panel + 1


@dataclass(frozen=True, eq=False)
class ProductStep(FinishingStep):
    """c = the sum of a * b over the axes on which c has stride 0. The first inputs are a and b.

    All have one shape. Along its last axis, c, b and the bias are contiguous, and a is constant.
    """

    panel_stride: int = 0  # if b is packed: how far its panels lie apart
    longest_sum: int = 1 << 30  # adding up in shorter runs loses less precision
    overlaps: bool = False  # c covers some memory more than once, though never from two entries of axis 0

    def cycles(self) -> float:
        *others, columns = self.outputs[0].shape
        return math.prod(others) * ceiling(columns, LANES) / 2 + distinct(self.inputs[1]) / 8

    def least_slice(self) -> int | None:
        c, b = self.outputs[0], self.inputs[1]
        axes = [
            Axis(*each) for each in zip(c.shape[1:-1], zip(c.strides[1:-1], b.strides[1:-1], strict=True), strict=True)
        ]
        if not c.strides[0]:
            depth = volume([axis for axis in axes if not axis.strides[0]])
            return ceiling(32, depth)
        rows = volume([axis for axis in axes if axis.strides[0] and not axis.strides[1]])
        fetched = 0 if b.strides[0] else distinct(b)  # again for each slice, from further away the larger it is
        return ceiling(16 if fetched <= CACHE_FLOATS * 5 // 8 else 32 if fetched < 4 * CACHE_FLOATS else 96, rows)

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        c, (a, b, *_) = outputs[0], inputs
        (bias, addend), columns = self.bias_and_addend(c, inputs), c.shape[-1]
        axes = joint_axes([View(0, c.shape[:-1], view.strides[:-1]) for view in (c, a, b, bias)])
        starts: list[Number] = [0] * 4
        if self.overlaps:
            starts = grid.over([axes.pop(0)] if c.shape[0] > 1 else [], starts)
            grid.in_order()
        depth = merged([axis for axis in axes if not axis.strides[0]])
        rows = merged([axis for axis in axes if axis.strides[0] and not any(axis.strides[2:])])
        batch = [axis for axis in axes if axis.strides[0] and any(axis.strides[2:])]
        is_small = volume(rows) * volume(depth) * columns < _SMALL_PRODUCT and not self.has_bias
        inner = batch.pop() if batch and is_small and not self.overlaps else Axis(1, (0,) * 4)
        starts = grid.over(batch, starts)
        first_matrix, matrices = grid.shared_blocks(inner.size)
        starts = [start + first_matrix * stride for start, stride in zip(starts, inner.strides, strict=True)]
        width = panel_width(columns)
        blocks = self._blocks(grid, volume(rows), volume(depth), columns, width, distinct(b) > distinct(a))
        looks_ahead = bool(self.panel_stride) and distinct(b) > CACHE_FLOATS // 4
        arguments = [
            *(a.at(starts[1]), b.at(starts[2]), c.at(starts[0]), bias.at(starts[3]), addend.at(starts[0]), ZEROS),
            *(offsets(rows, 1), offsets(rows, 0), offsets(depth, 1), offsets(depth, 2)),
            *blocks,
            *(width, self.panel_stride or width, *self.finish_flags(accumulate), looks_ahead),
            *(matrices, inner.strides[1], inner.strides[2], inner.strides[0]),
        ]
        return Call(multiply, grid, arguments)

    def _blocks(self, grid: Grid, rows: int, depth: int, columns: int, width: int, b_is_larger: bool) -> list[Number]:
        """Cut the work so that a block of b stays in cache while rows pass it, and threads share the larger operand."""
        b_is_scattered = not self.panel_stride and columns > 4 * width
        streams_b = b_is_scattered and rows <= _ROW_MULTIPLE and depth * columns > CACHE_FLOATS
        most_depth = 16 if streams_b else CACHE_FLOATS // (16 if b_is_scattered else 4) // width
        depth_block = ceiling(depth, ceiling(depth, min(most_depth, self.longest_sum)))
        pieces = 1 if grid.threads == 1 or grid.is_ordered else _pieces(grid.items, grid.threads)
        panels = ceiling(columns, width)
        if streams_b or (b_is_larger and panels >= 2 * pieces > 2) or rows < _ROW_MULTIPLE * pieces:
            group = ceiling(panels, pieces) if streams_b else 1
            first_column, column_count = grid.blocks(columns, group * width)
            most_rows = max(CACHE_FLOATS // 2 // depth_block, 96)
            row_blocks = max(ceiling(rows, most_rows), 1 if panels >= pieces else pieces)
            first_row, row_count = grid.blocks(rows, _row_block(rows, row_blocks))
        else:
            b_fits = depth_block * columns <= CACHE_FLOATS // 2
            most_rows = 48 if b_fits and depth_block * columns > 8192 else 144
            row_blocks = ceiling(ceiling(rows, most_rows), pieces) * pieces
            first_row, row_count = grid.blocks(rows, _row_block(rows, row_blocks))
            first_column, column_count = grid.blocks(columns, columns if b_fits else width)
        grid.in_order()
        first_k, k_count = grid.blocks(depth, depth_block)
        return [first_row, row_count, first_k, k_count, depth, first_column, column_count]


def _pieces(items: int, threads: int) -> int:
    """Into how many parts each of `items` must be cut to load the threads evenly."""
    return 1 if items >= 8 * threads else threads // math.gcd(items, threads)


def _row_block(rows: int, blocks: int) -> int:
    size = ceiling(rows, blocks)
    multiple = _ROW_MULTIPLE if size > 4 * _ROW_MULTIPLE else 12 if size > 36 else 4
    return ceiling(size, multiple) * multiple
