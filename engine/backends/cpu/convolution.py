"""Direct convolution and its gradients, as products over views of the image. Images here are (N, ..., C)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...buffer import Shape
from ...operations import Window
from ...tensor import Tensor
from ..memory import padded
from .machine import LANES
from .products import Finish, product, write_result
from .steps import Steps, has_unit_columns, laid_out_like


def grouped(tensor: Tensor, groups: int) -> Tensor:
    """(N, ..., C) as (N, groups, ..., C / groups)."""
    *others, (channels, stride) = tensor.axes()
    return tensor.view([*others, (groups, stride * (channels // groups)), (channels // groups, stride)]).move_axis(
        -2, 1
    )


def grouped_filters(filters: Tensor, groups: int) -> Tensor:
    """(O, C / groups, kernel...) as (groups, kernel..., C / groups, O / groups)."""
    (outputs, stride), channels, *kernel = filters.axes()
    return filters.view([(groups, stride * (outputs // groups)), *kernel, channels, (outputs // groups, stride)])


def _spread(tensor: Tensor, axis: int, count: int) -> Tensor:
    """With `count` more axes of size 1 at `axis`."""
    axes = tensor.axes()
    return tensor.view(axes[:axis] + [(1, 0)] * count + axes[axis:])


def _windows(image: Tensor, positions: Shape, window: Window) -> Tensor:
    """(N, ..., C) as (N, positions..., kernel..., C). The image includes its padding."""
    batch, *spatial, channels = image.axes()
    steps = [stride for _, stride in spatial]
    sliding = [(size, step * stride) for size, step, stride in zip(positions, steps, window.stride, strict=True)]
    taps = [(size, step * gap) for size, step, gap in zip(window.kernel, steps, window.dilation, strict=True)]
    return image.view([batch, *sliding, *taps, channels])


def _padded_size(positions: Shape, window: Window) -> list[int]:
    return [
        (count - 1) * stride + reach
        for count, stride, reach in zip(positions, window.stride, window.reach, strict=True)
    ]


def _overlap(image: Tensor, canvas: Tensor, pad: Sequence[int], gap: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Matching views, where pixel i of the image lies at pad + i * gap on the canvas. What falls off is left out."""
    for axis, (before, step) in enumerate(zip(pad, gap, strict=True), start=1):
        first, end = max(0, -(before // step)), min(image.shape[axis], (canvas.shape[axis] - 1 - before) // step + 1)
        count = max(end - first, 0)
        image = image.along(axis, slice(first, first + count))
        canvas = canvas.along(axis, slice(before + first * step, None, step)).along(axis, slice(count))
    return image, canvas


def _on_canvas(steps: Steps, image: Tensor, size: Sequence[int], pad: Shape, gap: Shape | None = None) -> Tensor:
    """The image with zeros around it, and between its pixels if there is a gap."""
    gap = gap or (1,) * len(pad)
    if (
        not any(pad)
        and set(gap) <= {1}
        and all(need <= have for need, have in zip(size, image.shape[1:], strict=False))
    ):
        return image

    def draw() -> Tensor:
        shape = (image.shape[0], *size, image.shape[-1])
        model = image.view([(1, 1 << 62), *image.axes()[1:]])  # the batch stays outermost
        canvas = laid_out_like(Tensor.new(shape), model)
        source, inside = _overlap(image, canvas, pad, gap)
        if set(gap) <= {1} and inside.count > 0.6 * canvas.count and inside.count > 8192 * image.shape[0]:
            for axis, before in enumerate(pad, start=1):
                start = max(before, 0)
                for border in (slice(start), slice(start + inside.shape[axis], None)):
                    steps.clear(canvas.along(axis, border))
        else:
            steps.clear(canvas)
        steps.copy(inside, source)
        return canvas

    return steps.derived(("canvas", tuple(size), pad, gap), image, draw, lasting=False)


def _slide(steps: Steps, y: Tensor, canvas: Tensor, filters: Tensor, window: Window, finish: Finish) -> None:
    """`filters` are (groups, kernel..., C / groups, O / groups), and the canvas includes the padding."""
    axes, groups = len(window.kernel), filters.shape[0]
    windows = _windows(canvas, y.shape[1:-1], window)
    b, panel_stride = steps.packed(filters, batch_axes=1)

    def like_results(image: Tensor) -> Tensor:
        return _spread(grouped(image, groups), 2 + axes, axes + 1)

    def write(target: Tensor, finish: Finish) -> None:
        bias = finish.bias and _spread(finish.bias.reshape(groups, -1), 1, 2 * axes + 1)
        finish = replace(finish, bias=bias, addend=finish.addend and like_results(finish.addend))
        a = grouped(windows, groups)[..., None]
        product(steps, like_results(target), a, _spread(b, 1, axes), finish, panel_stride=panel_stride)

    write_result(steps, y, finish, write)


def _scatter(steps: Steps, x: Tensor, y: Tensor, filters: Tensor, window: Window, run: int, finish: Finish) -> None:
    """`filters` are (groups, kernel..., O / groups, C / groups). A run is one tap's channels, or one row of taps."""
    axes, groups, channels = len(window.kernel), filters.shape[0], filters.shape[-1]
    size = [
        max(need, have + before)
        for need, have, before in zip(_padded_size(y.shape[1:-1], window), x.shape[1:], window.pad, strict=False)
    ]
    is_direct = (
        not finish.accumulate and x.shape[1:-1] == tuple(size) and x.strides[1:] == Tensor.new(x.shape).strides[1:]
    )
    canvas = x if is_direct else Tensor.new((x.shape[0], *size, x.shape[-1]))
    taps = axes - (run > channels)  # kernel axes outside the run

    def pack() -> Tensor:
        source = filters.move_axis(-2, 1 + taps)
        rows = Tensor.new((*source.shape[: taps + 2], padded(run, LANES)))[..., :run]
        steps.copy(rows.reshape(*source.shape), source)
        return rows

    b = _spread(steps.derived(("runs", run), filters, pack, lasting=True), 1, axes)
    windows = grouped(_windows(canvas, y.shape[1:-1], window), groups)
    c = windows.view([*windows.axes()[: 2 + axes + taps], (1, 0), (run, 1)])
    steps.clear(canvas)
    product(steps, c, _spread(grouped(y, groups), 2 + axes, taps)[..., None], b, Finish(accumulate=True), overlaps=True)
    if not is_direct:
        steps.copy(*_overlap(x, canvas, window.pad, (1,) * axes), accumulate=finish.accumulate)


@dataclass(frozen=True)
class Direct:
    window: Window
    groups: int

    def convolve(self, steps: Steps, y: Tensor, x: Tensor, filters: Tensor, finish: Finish) -> None:
        window, groups = self.window, self.groups
        canvas = _on_canvas(steps, x, _padded_size(y.shape[1:-1], window), window.pad)
        _slide(steps, y, canvas, grouped_filters(filters, groups), window, finish)

    def convolve_back(self, steps: Steps, x: Tensor, y: Tensor, filters: Tensor, finish: Finish) -> None:
        """Each pixel gathers, by a convolution with mirrored filters, or each response scatters over its window."""
        window, groups = self.window, self.groups
        axes, channels = len(window.kernel), filters.shape[1]
        swapped = grouped_filters(filters, groups).move_axis(-1, -2)
        run = channels * (window.kernel[-1] if axes and groups == 1 and window.dilation[-1] == 1 else 1)
        gathering = math.prod(x.shape[1:-1]) * padded(channels, LANES)
        scattering = math.prod(y.shape[1:-1]) * padded(run, LANES) * channels / run * (1.1 + 12 / swapped.shape[-2])
        if gathering <= scattering:
            mirrored = replace(window, stride=(1,) * axes)
            pad = tuple(reach - 1 - before for reach, before in zip(window.reach, window.pad, strict=True))
            canvas = _on_canvas(steps, y, _padded_size(x.shape[1:-1], mirrored), pad, window.stride)
            backwards = swapped[(slice(None), *[slice(None, None, -1)] * axes)]
            _slide(steps, x, canvas, backwards, mirrored, finish)
        else:
            _scatter(steps, x, y, swapped, window, run, finish)

    def convolve_filters(self, steps: Steps, filters: Tensor, x: Tensor, y: Tensor, finish: Finish) -> None:
        window, groups = self.window, self.groups
        axes, target = len(window.kernel), grouped_filters(filters, groups)
        y = steps.readable(y, has_unit_columns)
        windows = _windows(_on_canvas(steps, x, _padded_size(y.shape[1:-1], window), window.pad), y.shape[1:-1], window)
        sums = Tensor.new((*target.shape[:-1], padded(target.shape[-1], LANES)))[..., : target.shape[-1]]
        b = _spread(grouped(y, groups), 2 + axes, axes + 1)
        product(steps, _spread(sums, 1, axes), grouped(windows, groups)[..., None], b, Finish())
        steps.on_filters(lambda: steps.copy(target, sums, accumulate=finish.accumulate))
