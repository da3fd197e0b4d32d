"""Applying one small matrix to both axes of every tile of an image: the transforms of Winograd's convolution."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....buffer import Shape
from ....formula import Formula
from ....tensor import Tensor
from ...axes import ceiling
from ..arithmetic import as_text, evaluate, from_text
from ..calls import Argument, Call, FinishingStep, Grid, Number, View
from ..compiling import Floats, Integers, Kernel
from ..machine import LANES
from ..vectors import INDEX, Emitter, Value, floats_at, inline
from .product import ZEROS

_OUTSIDE = -(1 << 40)  # in a table of offsets; still negative when any real offset is added


@inline()
def _transform_tile(
    emit: Emitter, text: str, direction: str,
    source: Value, source_rows: Value, source_columns: Value, target: Value, target_rows: Value, target_columns: Value,
    source_row: Value, target_row: Value, column: Value, lane: Value, lanes: Value,
    zeros: Value, bias: Value, addend: Value, adds: Value, rectifies: Value,
) -> None:  # fmt: skip
    builder, formula = emit.builder, from_text(text)
    given, made = formula.inputs, len(formula.results)
    source_rows, source_columns, target_rows, target_columns = (
        emit.at(table, builder.mul(tile, INDEX(size)))
        for table, tile, size in zip(
            (source_rows, source_columns, target_rows, target_columns),
            (source_row, column, target_row, column),
            (given, given, made, made),
            strict=True,
        )
    )  # fmt: skip
    source, target, addend = (emit.at(each, lane) for each in (source, target, addend))
    half_done, count = emit.scratch(given * made), builder.sub(lanes, lane)
    starts = [emit.item(source_rows, each) for each in range(given)]
    with emit.loop(given) as across:
        offsets = [builder.add(start, emit.item(source_columns, across)) for start in starts]
        places = [emit.at(source, offset) for offset in offsets]
        if direction == "in":
            places = [builder.select(emit.less(at, 0), zeros, place) for at, place in zip(offsets, places, strict=True)]
        for down, value in enumerate(evaluate(emit, formula, [emit.load(place) for place in places])):
            emit.store(value, emit.at(half_done, builder.mul(across, INDEX(LANES))), down * given * LANES)
    floor = builder.select(emit.is_set(rectifies), emit.constant(0), emit.constant(-math.inf))
    starts, biases = [emit.item(target_columns, each) for each in range(made)], emit.load(bias)
    with emit.loop(made) as down:
        line, row_offset = emit.at(half_done, builder.mul(down, INDEX(given * LANES))), emit.item(target_rows, down)
        values = evaluate(emit, formula, [emit.load(line, across * LANES) for across in range(given)])
        for start, value in zip(starts, values, strict=True):
            offset = builder.add(start, row_offset)
            if direction == "in":
                emit.store(value, target, offset, count)
                continue
            with builder.if_then(emit.less(INDEX(-1), offset), likely=True):
                extra = emit.load(builder.select(emit.is_set(adds), emit.at(addend, offset), zeros))
                emit.store(
                    emit.rectified(builder.fadd(builder.fadd(value, biases), extra), floor), target, offset, count
                )


@functools.cache
def tile_kernel(formula: Formula, inwards: bool) -> Kernel:
    text, direction = as_text(formula), "in" if inwards else "out"

    def transform(
        source: Floats, target: Floats, bias: Floats, addend: Floats, zeros: Floats,
        source_rows: Integers, source_columns: Integers, target_rows: Integers, target_columns: Integers,
        first_row: int, rows: int, earlier_rows: int, columns: int, first_lane: int, lanes: int,
        has_bias: int, adds: int, rectifies: int,
    ) -> None:  # fmt: skip
        for row in range(first_row, first_row + rows):
            for column in range(columns):
                for lane in range(first_lane, first_lane + lanes, LANES):
                    _transform_tile(
                        text, direction, source, source_rows, source_columns, target, target_rows, target_columns,
                        row + earlier_rows * inwards, row + earlier_rows * (not inwards), column, lane,
                        first_lane + lanes, zeros, floats_at(bias, lane) if has_bias else zeros, addend,
                        adds, rectifies,
                    )  # fmt: skip

    return Kernel(transform, text + direction)


@functools.lru_cache(maxsize=256)
def _pixels(tiles: int, phases: int, size: int, step: int, pad: int, limit: int, stride: int) -> NDArray[np.int64]:
    tile, phase, place = np.ogrid[:tiles, :phases, :size]
    pixel = (tile * step + place) * phases + phase - pad
    return np.where((pixel >= 0) & (pixel < limit), pixel * stride, _OUTSIDE).astype(np.int64)


@functools.lru_cache(maxsize=256)
def _positions(sizes: Shape, strides: Shape) -> NDArray[np.int64]:
    return np.ascontiguousarray(np.moveaxis(np.indices(sizes, np.int64), 0, -1) @ np.array(strides, np.int64))


@dataclass(frozen=True, eq=False)
class TileStep(FinishingStep):
    """From an image (N, groups, H, W, C) to tiles (N, groups, rows, columns, size, size, phases, phases, C) or back.

    Tiles start every `step` pixels. With several phases, a tile takes every so-many-th pixel. Pixels outside the image
    read as zero, and are not written.
    """

    formula: Formula
    step: int
    pad: Shape = (0, 0)
    by_rows: bool = (
        False  # the tiles are (N * rows, groups, 1, columns, ...), so that a chain can take part of an image
    )

    @property
    def inwards(self) -> bool:
        return self.outputs[0].ndim > self.inputs[0].ndim

    @property
    def entries(self) -> int:
        return (self.outputs if self.inwards else self.inputs)[0].shape[0]

    @property
    def uncut(self) -> tuple[Tensor, ...]:
        return tuple(each for each in self.outputs + self.inputs if self.by_rows and each.ndim == 5)

    def cycles(self) -> float:
        *others, channels = (self.outputs if self.inwards else self.inputs)[0].shape
        return math.prod(others) * ceiling(channels, LANES) * 3

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        target, source = outputs[0], inputs[0]
        image, tiles = (source, target) if self.inwards else (target, source)
        size = self.formula.inputs if self.inwards else len(self.formula.results)
        bias, addend = self.bias_and_addend(target, inputs)
        counts = (self.entries // image.shape[0] if self.by_rows else tiles.shape[2], tiles.shape[3])
        pixels, positions = [], []
        for axis, count, pad in zip((2, 3), counts, self.pad, strict=True):
            pixels.append(
                _pixels(count, tiles.shape[axis + 4], size, self.step, pad, image.shape[axis], image.strides[axis])
            )
            order = (axis, axis + 4, axis + 2)
            positions.append(_positions(*(tuple(each[n] for n in order) for each in (tiles.shape, tiles.strides))))
        if self.by_rows:
            pixels[0] = np.add.outer(np.arange(image.shape[0], dtype=np.int64) * image.strides[0], pixels[0])
        entry, group = grid.counter(tiles.shape[0]), grid.counter(image.shape[1])
        rows, columns = (tiles.shape[axis] * tiles.shape[axis + 4] for axis in (2, 3))
        overlaps = not self.inwards and size > self.step
        arguments: list[Argument] = [
            *(
                view.at(entry * view.strides[0] * (view is tiles or not self.by_rows) + group * view.strides[1])
                for view in (source, target, bias, addend)
            ),
            ZEROS,
            *(pixels + positions if self.inwards else positions + pixels),
            *((0, rows) if overlaps else grid.shared_blocks(rows)),
            (entry + tiles.first) * rows * self.by_rows,
            columns,
            *grid.shared_blocks(image.shape[-1], LANES),
            *self.finish_flags(accumulate),
        ]
        return Call(tile_kernel(self.formula, self.inwards), grid, arguments)
