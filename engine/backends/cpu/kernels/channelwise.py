"""Sums of products within each channel: depthwise convolution and both of its gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....buffer import Shape
from ....operations import Window
from ...axes import ceiling
from ..calls import Argument, Call, FinishingStep, Grid, Number, View
from ..compiling import Floats, Integers, Kernel
from ..machine import LANES, REGISTERS
from ..vectors import INDEX, Emitter, Value, inline

RESPONSES, IMAGES, FILTERS = range(3)
_WIDTHS = (4, 2)  # vectors at a time
_SEVERAL = REGISTERS // 8  # pixels at a time
_PIXELS_AT_ONCE = 64  # for the filters' gradient, which passes over them once for each tap


def _writer(pixels: int) -> Any:
    """For neighbours in a row that meet the same elements of b, and elements of a that lie `a_shift` apart."""

    @inline()
    def write_pixels(
        emit: Emitter, target: Value, a: Value, b: Value, bias: Value, addend: Value, offset: Value,
        row_pairs: Value, row: Value, column_pairs: Value, column: Value, channels: Value,
        target_shift: Value, a_shift: Value, has_bias: Value, adds: Value, rectifies: Value,
    ) -> None:  # fmt: skip
        builder = emit.builder
        floor = builder.select(emit.is_set(rectifies), emit.constant(0), emit.constant(-math.inf))

        def pairs(table: Value, place: Value) -> tuple[Value, Value]:
            start, end = emit.item(table, place), emit.item(emit.at(table, place), 1)
            return emit.at(table, start), builder.sub(end, start)

        (downs, down_count), (acrosses, across_count) = pairs(row_pairs, row), pairs(column_pairs, column)

        def strip(lane: Value, vectors: int) -> None:
            starts = range(0, vectors * LANES, LANES)
            totals = {(pixel, start): emit.variable(emit.constant(0)) for pixel in range(pixels) for start in starts}
            with builder.if_then(emit.is_set(has_bias)):
                for (_, start), total in totals.items():
                    builder.store(emit.load(emit.at(bias, lane), start), total)
            with emit.loop(down_count, 2) as down:
                lines = [emit.at(emit.at(x, lane), emit.item(emit.at(downs, down), n)) for n, x in enumerate((a, b))]
                with emit.loop(across_count, 2) as across:
                    in_a, in_b = (emit.at(x, emit.item(emit.at(acrosses, across), n)) for n, x in enumerate(lines))
                    factors = {start: emit.load(in_b, start) for start in starts}
                    for (pixel, start), total in totals.items():
                        value = emit.load(emit.at(in_a, builder.mul(a_shift, INDEX(pixel))), start)
                        builder.store(emit.vector_call("fmuladd", value, factors[start], builder.load(total)), total)
            first = builder.add(offset, lane)
            places = [builder.add(first, builder.mul(target_shift, INDEX(pixel))) for pixel in range(pixels)]
            with builder.if_then(emit.is_set(adds)):
                for (pixel, start), total in totals.items():
                    value = emit.load(emit.at(addend, places[pixel]), start)
                    builder.store(builder.fadd(builder.load(total), value), total)
            for (pixel, start), total in totals.items():
                left = builder.sub(channels, builder.add(lane, INDEX(start)))
                emit.store(emit.rectified(builder.load(total), floor), emit.at(target, places[pixel]), start, left)

        with (
            emit.loop(channels, _WIDTHS[0] * LANES) as lane,
            builder.if_else(emit.less(INDEX(_WIDTHS[1] * LANES), builder.sub(channels, lane))) as branches,
        ):
            for branch, vectors in zip(branches, _WIDTHS, strict=True):
                with branch:
                    strip(lane, vectors)

    return write_pixels


_one_pixel, _several_pixels = _writer(1), _writer(_SEVERAL)


@Kernel
def channelwise(
    target: Floats, a: Floats, b: Floats, bias: Floats, addend: Floats, row_pairs: Integers, column_pairs: Integers,
    skipped: int, first_row: int, rows: int, columns: int, row_stride: int, column_stride: int, channels: int,
    first_inner: int, inner_end: int, a_shift: int, has_bias: int, adds: int, rectifies: int,
) -> None:  # fmt: skip
    for row in range(first_row, first_row + rows):
        column = 0
        while column < columns:
            arguments = (
                target, a, b, bias, addend, row * row_stride + column * column_stride,
                row_pairs, skipped + row, column_pairs, column, channels,
                column_stride, a_shift, has_bias, adds, rectifies,
            )  # fmt: skip
            if first_inner <= column <= inner_end - _SEVERAL:
                _several_pixels(*arguments)
                column += _SEVERAL
            else:
                _one_pixel(*arguments)
                column += 1


@functools.lru_cache(maxsize=128)
def _pairs(sizes: Shape, strides: Shape, step: int, gap: int, pad: int, result: int, block: int) -> NDArray[np.int64]:
    """Along one axis: the offsets into the other two operands that meet at each place of the result.

    The table starts with where each place's pairs begin. The places repeat for each `block` of responses.
    """
    response, tap = np.indices((sizes[RESPONSES], sizes[FILTERS]), np.int64).reshape(2, -1)
    meetings = np.stack([response, response * step + tap * gap - pad, tap])
    meetings = meetings[:, (meetings[IMAGES] >= 0) & (meetings[IMAGES] < sizes[IMAGES])]
    places = meetings[result] + meetings[RESPONSES] // block * sizes[result]
    count, order = sizes[result] * ceiling(sizes[RESPONSES], block), np.argsort(places, kind="stable")
    offsets = np.delete(meetings.T * strides, result, axis=1)[order]
    return np.concatenate([count + 1 + 2 * np.searchsorted(places[order], np.arange(count + 1)), offsets.ravel()])


@dataclass(frozen=True, eq=False)
class ChannelwiseStep(FinishingStep):
    """Responses, images and filters are each (N, H, W, C), the filters with stride 0 along N.

    One is the output. The first inputs are the other two, in that order.
    """

    result: int
    window: Window

    def cycles(self) -> float:
        responses = (self.outputs if self.result == RESPONSES else self.inputs)[0]
        return responses.count / LANES * (math.prod(self.window.kernel) + 4)

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        target, (a, b, *_), window = outputs[0], inputs, self.window
        bias, addend = self.bias_and_addend(target, inputs)
        operands = [a, b]
        operands.insert(self.result, target)
        images, height, width, channels = target.shape
        blocks = list(operands[RESPONSES].shape[1:3])
        rows: tuple[Number, Number, Number]
        if self.result == FILTERS:
            blocks[0] = ceiling(_PIXELS_AT_ONCE, blocks[1])
            first_lane, lanes = grid.blocks(channels, _WIDTHS[0] * LANES)
            grid.in_order()
            entry, block = grid.counter(images), grid.counter(ceiling(a.shape[1], blocks[0]))
            rows, accumulate = (block * height, 0, height), accumulate + entry + block
        else:
            entry, first_lane, lanes = grid.counter(images), 0, channels
            rows = (0, *grid.shared_blocks(height))
        arguments: list[Argument] = [
            view.at(entry * view.strides[0] + first_lane) for view in (target, a, b, bias, addend)
        ]
        for axis, geometry in enumerate(zip(window.stride, window.dilation, window.pad, strict=True), start=1):
            sizes, strides = zip(*((view.shape[axis], view.strides[axis]) for view in operands), strict=True)
            arguments.append(_pairs(sizes, strides, *geometry, self.result, blocks[axis - 1]))
        arguments += [*rows, width, *target.strides[1:3], lanes, *self._inner_columns(a, width)]
        return Call(channelwise, grid, [*arguments, *self.finish_flags(accumulate)])

    def _inner_columns(self, a: View, width: int) -> tuple[int, int, int]:
        """The start and end of the columns that meet every tap, and how far apart in `a` two neighbours' do so."""
        step, pad, reach = self.window.stride[1], self.window.pad[1], self.window.reach[1]
        if self.result == RESPONSES:
            return ceiling(pad, step), min((a.shape[2] + pad - reach) // step + 1, width), step * a.strides[2]
        if self.result == IMAGES and step == 1:
            return reach - 1 - pad, min(a.shape[2] - pad, width), a.strides[2]
        return 0, 0, 0
