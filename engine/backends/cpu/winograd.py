"""Convolution and its gradients with fewer multiplications, by Winograd's method. Images here are (N, H, W, C).

Tiles of the image and the filters are transformed, so that each position in a tile is one matrix product over the
channels. A stride is removed first: the pixels between two steps of the window count as further channels.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...buffer import Shape
from ...formula import Formula
from ...operations import Window
from ...tensor import Tensor
from ..axes import ceiling
from ..memory import padded
from .compiling import Kernel
from .convolution import grouped, grouped_filters
from .interpolation import evaluation, interpolation
from .kernels.tiles import TileStep, tile_kernel
from .machine import CACHE_FLOATS, LANES, THREADS
from .products import Finish, product, write_result
from .steps import Steps, has_unit_columns, odd_lines

TILE_SIZES = {2: (4,), 3: (2, 4), 4: (4,), 5: (4,)}  # taps -> responses along a tile's side


def all_kernels() -> list[Kernel]:
    """Changing a layer's size may call for any of them."""
    kernels: dict[Kernel, None] = {}
    for taps, steps in TILE_SIZES.items():
        for step in steps:
            points = step + taps - 1
            for inwards in (True, False):
                formulas = interpolation(points, inwards), *(evaluation(points, n, not inwards) for n in (step, taps))
                kernels.update(dict.fromkeys(tile_kernel(formula, inwards) for formula in formulas))
    return list(kernels)


@dataclass(frozen=True)
class Winograd:
    window: Window
    groups: int
    taps: int
    step: int
    tiles: Shape  # rows and columns
    by_rows: bool = False  # a chain takes a few rows of tiles at a time, instead of whole images

    @property
    def points(self) -> int:
        return self.step + self.taps - 1

    @property
    def _longest_sum(self) -> int:
        """Large tiles magnify the products' rounding errors."""
        return 64 if self.points > 6 else 512

    def convolve(self, steps: Steps, y: Tensor, x: Tensor, filters: Tensor, finish: Finish) -> None:
        self._slide(steps, y, x, self._unit_stride(steps, filters), finish)

    def _slide(self, steps: Steps, y: Tensor, x: Tensor, filters: Tensor, finish: Finish) -> None:
        results = self._times_filters(steps, self._image_tiles(steps, x), filters)
        formula = evaluation(self.points, self.step, transposed=True)

        def write(target: Tensor, finish: Finish) -> None:
            extras, flags = finish.extras(target.shape)
            output, *extras = (grouped(each, self.groups) for each in (target, *extras))
            inputs = (self._unfolded(results, (1, 1)), *extras)
            steps.add(TileStep((output,), inputs, formula, self.step, by_rows=self.by_rows, **flags))

        write_result(steps, y, finish, write)

    def convolve_back(self, steps: Steps, x: Tensor, y: Tensor, filters: Tensor, finish: Finish) -> None:
        swapped = self._unit_stride(steps, filters).move_axis(-1, -2)
        if self.by_rows and self.window.stride == (1, 1):
            window = replace(self.window, pad=tuple(self.taps - 1 - pad for pad in self.window.pad))
            mirrored = replace(self, window=window, tiles=tuple(ceiling(side, self.step) for side in x.shape[1:3]))
            mirrored._slide(steps, x, y, swapped[:, ::-1, ::-1], finish)
        else:
            replace(self, by_rows=False)._scatter(steps, x, y, swapped, finish)

    def _scatter(self, steps: Steps, x: Tensor, y: Tensor, filters: Tensor, finish: Finish) -> None:
        """The transpose of `_slide`. It shares a transform with the filters' gradient, but its tiles overlap."""
        results = self._times_filters(steps, self._response_tiles(steps, y), filters)
        results = self._unfolded(results, self.window.stride)

        def write(target: Tensor, finish: Finish) -> None:
            if not finish.accumulate:
                steps.clear(target)
            output, formula = grouped(target, self.groups), interpolation(self.points)
            steps.add(TileStep((output,), (results,), formula, self.step, self.window.pad, accumulate=True))

        write_result(steps, x, finish, write)

    def convolve_filters(self, steps: Steps, filters: Tensor, x: Tensor, y: Tensor, finish: Finish) -> None:
        responses, images = self._response_tiles(steps, y), self._image_tiles(steps, x)
        channels, outputs = images.shape[-1], responses.shape[-1]
        width = padded(outputs, LANES)
        sums, taps = (_blocks(self.groups, size, 1, channels * width) for size in (self.points, self.taps))
        c = sums.reshape(1, self.groups, 1, -1, channels, width)[..., :outputs]
        product(steps, c, images[..., None], responses[..., None, :], Finish(), longest_sum=self._longest_sum)

        def gather() -> None:
            formula = evaluation(self.points, self.taps, transposed=True)
            steps.add(TileStep((taps,), (_as_one_tile(sums),), formula, self.taps))
            result = taps.reshape(self.groups, self.taps, self.taps, channels, width)[..., :outputs]
            if self.window.stride != (1, 1):
                result, spread = self._strided(result, filters)
                steps.copy(spread, taps.reshape(*spread.shape[:-1], width)[..., :outputs])
            steps.copy(grouped_filters(filters, self.groups), result, accumulate=finish.accumulate)

        steps.on_filters(gather)

    def _new_tiles(self, entries: int, channels: int) -> Tensor:
        """(images or rows, groups, tiles, positions, channels)."""
        positions, width = self.points**2, padded(channels, LANES)
        tiles = Tensor.new((entries, self.groups, math.prod(self.tiles[self.by_rows :]), odd_lines(positions * width)))
        return tiles.view([*tiles.axes()[:-1], (positions, width), (channels, 1)])

    def _unfolded(self, tiles: Tensor, phases: Shape) -> Tensor:
        return tiles.reshape(
            *tiles.shape[:2], -1, self.tiles[1], self.points, self.points, *phases, tiles.shape[-1] // math.prod(phases)
        )

    def _transformed(self, steps: Steps, image: Tensor, formula: Formula, phases: Shape, pad: Shape) -> Tensor:
        def transform() -> Tensor:
            source = grouped(steps.readable(image, has_unit_columns), self.groups)
            tiles = self._new_tiles(
                image.shape[0] * (self.tiles[0] if self.by_rows else 1), source.shape[-1] * math.prod(phases)
            )
            steps.add(TileStep((self._unfolded(tiles, phases),), (source,), formula, self.step, pad, self.by_rows))
            return tiles

        return steps.derived((self, formula), image, transform, lasting=False)

    def _image_tiles(self, steps: Steps, x: Tensor) -> Tensor:
        return self._transformed(steps, x, interpolation(self.points, True), self.window.stride, self.window.pad)

    def _response_tiles(self, steps: Steps, y: Tensor) -> Tensor:
        return self._transformed(steps, y, evaluation(self.points, self.step), (1, 1), (0, 0))

    def _strided(self, unit: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
        """Two views of new memory: as the grouped filters, and as (groups, taps, taps, phases, phases, C, O)."""
        (down, across), channels = self.window.stride, (filters.shape[1], unit.shape[-1])
        whole = Tensor.new((self.groups, self.taps, down, self.taps, across, *channels))
        height, width = self.window.kernel
        kernel = whole.reshape(self.groups, self.taps * down, -1, *channels)[:, :height, :width]
        return kernel, whole.move_axis(2, 3)

    def _unit_stride(self, steps: Steps, filters: Tensor) -> Tensor:
        """(groups, taps, taps, channels, outputs)."""
        source = grouped_filters(filters, self.groups)
        if self.window.stride == (1, 1):
            return source

        def rearrange() -> Tensor:
            kernel, spread = self._strided(source, filters)
            steps.clear(spread)
            steps.copy(kernel, source)
            steps.copy(dense := Tensor.new(spread.shape), spread)
            return dense.reshape(self.groups, self.taps, self.taps, -1, source.shape[-1])

        return steps.derived(("unit stride", self), filters, rearrange, lasting=True)

    def _times_filters(self, steps: Steps, tiles: Tensor, filters: Tensor) -> Tensor:
        first_panel, panel_stride = steps.packed(filters, batch_axes=1)
        (depth, width), columns = first_panel.axes()[-2], filters.shape[-1]
        panels, block = ceiling(columns, width), depth * width

        def transform() -> Tensor:
            groups, rows, taps = first_panel.axes()[:3]
            source = first_panel.view([groups, (panels, panel_stride), rows, taps, (block, 1)])
            target = _blocks(self.groups, self.points, panels, block)
            steps.add(TileStep((_as_one_tile(target),), (source,), evaluation(self.points, self.taps), self.taps))
            return target

        blocks = steps.derived(("points", self.points), first_panel, transform, lasting=True)
        b = blocks.view([blocks.axes()[0], (1, 0), (self.points**2, blocks.strides[3]), (depth, width), (columns, 1)])
        results = self._new_tiles(tiles.shape[0], columns)
        product(
            steps,
            results[..., None, :],
            tiles[..., None],
            b,
            Finish(),
            panel_stride=block,
            longest_sum=self._longest_sum,
        )
        return results


def _blocks(groups: int, size: int, panels: int, block: int) -> Tensor:
    """(groups, panels, size, size, block), with the panels of one position together."""
    whole = Tensor.new((groups, size, size, odd_lines(panels * block)))
    return whole.view([*whole.axes()[:-1], (panels, block), (block, 1)]).move_axis(3, 1)


def _as_one_tile(blocks: Tensor) -> Tensor:
    return blocks[:, :, None, None, :, :, None, None]


def _product_cycles(rows: int, depth: int, columns: int, matrices: int, filters_change: bool) -> float:
    """With preparing the filters if they change, and waiting for them if they are too large for the cache."""
    vectors = ceiling(columns, LANES)
    floats = matrices * depth * vectors * LANES
    arithmetic = matrices * padded(rows, 2) * vectors * (depth * (1.15 if vectors == 1 else 1) + 4) / 2
    waiting = floats * (0.4 if floats > 2 * CACHE_FLOATS else 0.1)
    return arithmetic + 2 * waiting if filters_change else max(arithmetic, waiting) + 0.2 * min(arithmetic, waiting)


def choose(responses: Shape, filters: Shape, window: Window, groups: int, filters_change: bool) -> Winograd | None:
    """The best tiling, if any is quicker than direct convolution. The three passes of a layer get the same one."""
    taps = {ceiling(size, stride) for size, stride in zip(window.kernel, window.stride, strict=True)}
    if window.dilation != (1, 1) or len(taps) > 1 or filters[1] == 1:
        return None
    (images, *sides, _), outputs, channels = responses, filters[0] // groups, filters[1]
    phases = math.prod(window.stride)

    def cycles(method: Winograd) -> float:
        tiles, positions = images * math.prod(method.tiles), groups * method.points**2
        vectors = phases * ceiling(channels, LANES) + ceiling(outputs, LANES)
        return _product_cycles(tiles, phases * channels, outputs, positions, filters_change) + (
            tiles * positions * vectors * 4.5
        )

    def tiling(size: int, step: int) -> Winograd:
        tiles = tuple(ceiling(side, step) for side in sides)
        per_image = math.prod(tiles) * groups * (step + size - 1) ** 2 * (phases * channels + outputs)
        return Winograd(window, groups, size, step, tiles, per_image > CACHE_FLOATS // 2 or images < 2 * THREADS)

    methods = [tiling(size, step) for size in taps for step in TILE_SIZES.get(size, ())]
    direct = _product_cycles(images * math.prod(sides), math.prod(filters[1:]), outputs, groups, filters_change)
    return min((method for method in methods if cycles(method) < 0.9 * direct), key=cycles, default=None)
