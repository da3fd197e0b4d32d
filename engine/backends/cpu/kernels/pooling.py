"""Pooling and its gradients, on channels-last images, window by window."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....formula import equal, where
from ....operations import Window
from ..arithmetic import vectorised
from ..calls import Argument, Call, Grid, Number, Step, View
from ..compiling import Floats, Integers, Kernel
from ..machine import LANES
from ..vectors import load, splat, store

MAX, UNMAX, SUM, UNSUM = range(4)
_LOWEST = np.finfo(np.float32).min

_if_greater = vectorised(lambda a, b, chosen, otherwise: where(a > b, chosen, otherwise))
_if_equal = vectorised(lambda a, b, value: where(equal(a, b), value, 0))
_add = vectorised(lambda a, b: a + b)
_multiply = vectorised(lambda a, b: a * b)


@functools.cache
def pooling_kernel(kind: int) -> Kernel:
    def pool(
        pooled: Floats, image: Floats, extra: Floats, row_spans: Integers, column_spans: Integers,
        first_row: int, rows: int, width: int, image_width: int, channels: int, first_lane: int, lanes: int, adds: int,
    ) -> None:  # fmt: skip
        """`extra` holds positions for MAX and UNMAX, and the windows' factors for SUM and UNSUM."""
        one, end = splat(np.float32(1)), first_lane + lanes
        for row in range(first_row, first_row + rows):
            top, bottom = row_spans[2 * row], row_spans[2 * row + 1]
            for column in range(width):
                left, right, window = column_spans[2 * column], column_spans[2 * column + 1], row * width + column
                for lane in range(first_lane, end, LANES):
                    at, count = window * channels + lane, end - lane
                    if kind == MAX:
                        value, position = splat(_LOWEST), splat(np.float32(top * image_width + left))
                    elif kind == UNMAX:
                        value, position = load(pooled, at), load(extra, at)
                    elif kind == SUM:
                        value = splat(np.float32(0))
                    else:
                        value = _multiply(load(pooled, at), splat(extra[window]))
                    for y in range(top, bottom):
                        number = splat(np.float32(y * image_width + left))
                        for pixel in range(y * image_width + left, y * image_width + right):
                            seen = load(image, pixel * channels + lane)
                            if kind == MAX:
                                position = _if_greater(seen, value, number, position)
                                value = _if_greater(seen, value, seen, value)
                            elif kind == SUM:
                                value = _add(value, seen)
                            else:
                                share = _if_equal(position, number, value) if kind == UNMAX else value
                                store(_add(seen, share) if adds else share, image, pixel * channels + lane, count)
                            number = _add(number, one)
                    if kind == MAX:
                        store(value, pooled, at, count)
                        store(position, extra, at, count)
                    elif kind == SUM:
                        store(_multiply(value, splat(extra[window])), pooled, at, count)

    return Kernel(pool, str(kind))


@functools.lru_cache(maxsize=64)
def _spans(windows: int, pixels: int, kernel: int, stride: int, pad: int) -> NDArray[np.int64]:
    starts = np.arange(windows, dtype=np.int64) * stride - pad
    return np.stack([starts, starts + kernel], axis=1).clip(0, pixels)


@dataclass(frozen=True, eq=False)
class PoolStep(Step):
    """Operands are (N, H, W, C) and dense in each image, apart from a table of factors.

    A gradient is written only where windows lie, and must accumulate if they overlap.
    """

    kind: int
    window: Window

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        window, backward = self.window, self.kind in (UNMAX, UNSUM)
        pooled, image = (inputs[0], outputs[0]) if backward else (outputs[0], inputs[0])
        extra = outputs[1] if self.kind == MAX else inputs[1]
        images, height, width, channels = pooled.shape
        geometry = zip(pooled.shape[1:3], image.shape[1:3], window.kernel, window.stride, window.pad, strict=True)
        entry = grid.counter(images)
        arguments: list[Argument] = [view.at(entry * view.strides[0]) for view in (pooled, image, extra)]
        arguments += [_spans(*each) for each in geometry]
        arguments += (0, height) if self.accumulate else grid.shared_blocks(height)
        arguments += [width, image.shape[2], channels, *grid.shared_blocks(channels, LANES), accumulate]
        return Call(pooling_kernel(self.kind), grid, arguments)
