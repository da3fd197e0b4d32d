"""Convolution, pooling and normalization as ONNX operators."""

import math
from collections.abc import Sequence

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import TRAIN, LRNParameter, PoolingParameter
from ..layer import Layer
from ..layers.normalization import BatchNorm
from ..layers.spp import SPP
from ..layers.windows import convolution_window, per_axis
from .onnx_graph import FLOAT, Operand, Step, fixed, integers

_TINY = float(np.finfo(np.float32).tiny)


def convolution(step: Step, kind: str) -> list[str]:
    return _convolve(step, kind, step.parameters(), step.settings.group)


def im2col(step: Step) -> list[str]:
    """A convolution in which each filter picks one place of the window."""
    axis, window = convolution_window(step.layer, step.shapes[0])
    channels, area = fixed(step.sizes[0][axis]), math.prod(window.kernel)
    filters = np.tile(np.eye(area, dtype=np.float32), (channels, 1)).reshape(-1, 1, *window.kernel)
    return _convolve(step, "Conv", [filters], channels)


def _convolve(step: Step, kind: str, parameters: Sequence[Operand], groups: int) -> list[str]:
    axis, window = convolution_window(step.layer, step.shapes[0])
    if not window.kernel:
        raise BlobwireError("its input has no spatial axes")
    geometry = {"kernel_shape": window.kernel, "strides": window.stride, "dilations": window.dilation}
    results = []
    for x in step.bottoms:
        images = x if axis == 1 else step.reshape(x, (-1, *map(fixed, step.sizes[0][axis:])))
        y = step.op(kind, images, *parameters, pads=window.pad * 2, group=groups, **geometry)
        results.append(y if axis == 1 else step.as_top(y))
    return results


def pooling(step: Step) -> list[str]:
    return _pool(step, step.layer, len(step.top_sizes) > 1)


def pyramid(step: Step) -> str:
    assert isinstance(step.layer, SPP)
    for size in step.sizes[0][2:]:
        fixed(size)
    levels = [_pool(step, layer, False)[0] for layer, _ in step.layer.levels]
    return levels[0] if len(levels) == 1 else step.op("Concat", *(step.op("Flatten", x) for x in levels), axis=1)


def _pool(step: Step, layer: Layer, with_positions: bool) -> list[str]:
    """Runtimes differ over `ceil_mode`, so Caffe's rounding up is written as more padding at the far edges."""
    settings, x = layer.spec.pooling_param, step.x
    if settings.global_pooling and not with_positions and settings.pool != PoolingParameter.STOCHASTIC:
        return [step.op("GlobalMaxPool" if settings.pool == PoolingParameter.MAX else "GlobalAveragePool", x)]
    whole = tuple(map(fixed, step.sizes[0][2:])) if settings.global_pooling else None
    kernel = whole or per_axis(layer, settings, "kernel_size", 2, None)
    stride, pad = per_axis(layer, settings, "stride", 2, 1), per_axis(layer, settings, "pad", 2, 0)
    overhang = []
    for size, reach, gap, border in zip(step.sizes[0][2:], kernel, stride, pad, strict=True):
        fits = settings.round_mode == PoolingParameter.FLOOR or (
            isinstance(size, int) and (size + 2 * border - reach) % gap == 0
        )
        overhang.append(0 if fits else min(gap, reach - border) - 1)
    window = {"kernel_shape": kernel, "strides": stride}
    if settings.pool == PoolingParameter.MAX:
        pads = [*pad, *(border + more for border, more in zip(pad, overhang, strict=True))]
        y, *places = step.graph.many("MaxPool", [x], 1 + with_positions, pads=pads, **window)
        area = [integers(math.prod(map(fixed, step.sizes[0][2:]))) for _ in places]
        return [y, *(step.op("Cast", step.op("Mod", each, *area), to=FLOAT) for each in places)]

    def average(values: str) -> str:
        """Caffe counts the padding towards a window's area, but not the overhang."""
        if not any(overhang):
            return step.op("AveragePool", values, pads=pad * 2, count_include_pad=1, **window)
        for axis, border in enumerate(pad, 2):  # not by Pad, which ONNX Runtime wrongly merges into the pooling
            if border:
                zeros = step.op("Mul", step.op("Gather", values, integers(*[0] * border), axis=axis), 0)
                values = step.op("Concat", zeros, values, zeros, axis=axis)
        return step.op("AveragePool", values, pads=[0, 0, *overhang], **window)

    if settings.pool == PoolingParameter.AVE:
        return [average(x)]
    if layer.phase == TRAIN:
        raise BlobwireError("its phase is set to TRAIN, so its output is random")
    return [step.op("Div", average(step.op("Mul", x, x)), step.op("Add", average(x), _TINY))]


def lrn(step: Step) -> str:
    settings, size = step.settings, step.settings.local_size
    if settings.norm_region == LRNParameter.ACROSS_CHANNELS:
        return step.op("LRN", step.x, size=size, alpha=settings.alpha, beta=settings.beta, bias=settings.k)
    squares = step.op("Mul", step.x, step.x)
    means = step.op("AveragePool", squares, kernel_shape=[size] * 2, pads=[size // 2] * 4, count_include_pad=1)
    return step.op("Mul", step.x, step.op("Pow", step.graph.affine(means, settings.alpha, 1), -settings.beta))


def batch_norm(step: Step) -> str:
    assert isinstance(step.layer, BatchNorm)
    if not step.layer.uses_stored_statistics:
        centred, variance = _moments(step, step.x, [0, *range(2, step.rank)])
        return step.op("Div", centred, step.op("Sqrt", step.op("Add", variance, step.settings.eps)))
    means, variances, (batches,) = step.weights
    share = 1 / batches if batches else 0
    statistics = (np.ones_like(means), np.zeros_like(means), means * share, variances * share)
    return step.op("BatchNormalization", step.x, *statistics, epsilon=step.settings.eps)


def mvn(step: Step) -> str:
    x = step.x if step.rank == 4 else step.as_top(step.x)
    centred, variance = _moments(step, x, [1, 2, 3] if step.settings.across_channels else [2, 3])
    if not step.settings.normalize_variance:
        return centred
    return step.op("Div", centred, step.op("Add", step.op("Sqrt", variance), step.settings.eps))


def _moments(step: Step, x: str, axes: list[int]) -> tuple[str, str]:
    """The values less their mean, and their variance."""
    centred = step.op("Sub", x, step.op("ReduceMean", x, axes=axes))
    return centred, step.op("ReduceMean", step.op("Mul", centred, centred), axes=axes)
