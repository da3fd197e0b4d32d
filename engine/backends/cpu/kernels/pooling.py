"""Pooling and its gradients, on channels-last images. Each target pixel gathers from a rectangle of the source."""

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
_add_if_equal = vectorised(lambda total, value, a, b: where(equal(a, b), total + value, total))
_add_scaled = vectorised(lambda total, value, factor: total + value * factor)


@functools.cache
def pooling_kernel(kind: int) -> Kernel:
    def pool(
        target: Floats, source: Floats, extra: Floats, row_spans: Integers, column_spans: Integers,
        first_row: int, rows: int, width: int, source_width: int, channels: int,
    ) -> None:  # fmt: skip
        """`extra` holds positions for MAX and UNMAX, and the windows' factors for SUM and UNSUM."""
        for row in range(first_row, first_row + rows):
            top, bottom = row_spans[2 * row], row_spans[2 * row + 1]
            for column in range(width):
                left, right, pixel = column_spans[2 * column], column_spans[2 * column + 1], row * width + column
                for channel in range(0, channels, LANES):
                    total = splat(_LOWEST if kind == MAX else np.float32(0))
                    position = splat(np.float32(top * source_width + left if kind == MAX else pixel))
                    for y in range(top, bottom):
                        for other in range(y * source_width + left, y * source_width + right):
                            value = load(source, other * channels + channel)
                            if kind == MAX:
                                position = _if_greater(value, total, splat(np.float32(other)), position)
                                total = _if_greater(value, total, value, total)
                            elif kind == UNMAX:
                                total = _add_if_equal(total, value, load(extra, other * channels + channel), position)
                            else:
                                total = _add_scaled(total, value, splat(extra[pixel if kind == SUM else other]))
                    store(total, target, pixel * channels + channel, channels - channel)
                    if kind == MAX:
                        store(position, extra, pixel * channels + channel, channels - channel)

    return Kernel(pool, str(kind))


@functools.lru_cache(maxsize=64)
def _spans(targets: int, sources: int, kernel: int, stride: int, pad: int, backward: bool) -> NDArray[np.int64]:
    """Forward: the pixels in each window. Backward: the windows over each pixel."""
    each = np.arange(targets, dtype=np.int64)
    if backward:
        starts, ends = (each + pad - kernel) // stride + 1, (each + pad) // stride + 1
    else:
        starts, ends = each * stride - pad, each * stride - pad + kernel
    return np.stack([starts, ends], axis=1).clip(0, sources)


@dataclass(frozen=True, eq=False)
class PoolStep(Step):
    """Operands are (N, H, W, C) and dense in each image, apart from a table of factors."""

    kind: int
    window: Window

    def cycles(self) -> float:
        return super().cycles() * 2

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        target, source, extra = outputs[0], inputs[0], outputs[1] if self.kind == MAX else inputs[1]
        images, height, width, channels = target.shape
        window, backward = self.window, self.kind in (UNMAX, UNSUM)
        geometry = zip(target.shape[1:3], source.shape[1:3], window.kernel, window.stride, window.pad, strict=True)
        image = grid.counter(images)
        arguments: list[Argument] = [view.at(image * view.strides[0]) for view in (target, source, extra)]
        arguments += [_spans(*each, backward) for each in geometry]
        arguments += [*grid.shared_blocks(height), width, source.shape[2], channels]
        return Call(pooling_kernel(self.kind), grid, arguments)
