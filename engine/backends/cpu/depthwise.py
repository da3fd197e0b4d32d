"""Convolution in which each channel has one filter of its own, and its gradients. Images here are (N, H, W, C)."""

from __future__ import annotations

from dataclasses import dataclass

from ...buffer import Shape
from ...operations import Window
from ...tensor import Tensor
from .kernels.channelwise import FILTERS, IMAGES, RESPONSES, ChannelwiseStep
from .products import Finish, write_result
from .steps import Steps, has_unit_columns


def is_depthwise(filters: Shape, groups: int) -> bool:
    return groups > 1 and len(filters) == 4 and filters[:2] == (groups, 1)


def _taps(filters: Tensor) -> Tensor:
    return filters[:, 0].move_axis(0, -1)


@dataclass(frozen=True)
class Depthwise:
    window: Window

    def convolve(self, steps: Steps, y: Tensor, x: Tensor, filters: Tensor, finish: Finish) -> None:
        self._with_filters(steps, RESPONSES, y, x, filters, finish)

    def convolve_back(self, steps: Steps, x: Tensor, y: Tensor, filters: Tensor, finish: Finish) -> None:
        self._with_filters(steps, IMAGES, x, y, filters, finish)

    def convolve_filters(self, steps: Steps, filters: Tensor, x: Tensor, y: Tensor, finish: Finish) -> None:
        sums = Tensor.new(_taps(filters).shape)
        inputs = tuple(steps.readable(each, has_unit_columns) for each in (y, x))
        steps.add(ChannelwiseStep((sums.broadcast_to((x.shape[0], *sums.shape)),), inputs, FILTERS, self.window))
        steps.on_filters(lambda: steps.copy(_taps(filters), sums, accumulate=finish.accumulate))

    def _with_filters(
        self, steps: Steps, result: int, output: Tensor, source: Tensor, filters: Tensor, finish: Finish
    ) -> None:
        taps = steps.derived("taps", filters, lambda: steps.readable(_taps(filters), has_unit_columns), lasting=True)
        inputs = steps.readable(source, has_unit_columns), taps.broadcast_to((source.shape[0], *taps.shape))

        def write(target: Tensor, finish: Finish) -> None:
            extras, options = finish.extras(target.shape)
            steps.add(ChannelwiseStep((target,), (*inputs, *extras), result, self.window, **options))

        write_result(steps, output, finish, write)
