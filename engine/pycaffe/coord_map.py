"""Where the pixels of one top of a NetSpec lie in another, so that fully convolutional nets can be cropped to fit.

A map is (axis, a, b): position x of the input is at a * x + b in the output, on the axes after `axis`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .net_spec import Function, Top, layers

Map = tuple[int | None, Any, Any]

PASS_THROUGH_LAYERS = (  # noqa: SIM905
    "AbsVal BatchNorm Bias BNLL Clip Dropout Eltwise ELU Exp Log LRN MVN Power PReLU ReLU Scale Sigmoid Split Swish "
    "TanH Threshold"
).split()
_SAME: Map = (None, 1, 0)


class UndefinedMapException(Exception):
    """The layer does not keep a grid of positions."""


class AxisMismatchException(Exception):
    """The two maps are for different axes."""


def conv_params(fn: Function) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The axis, the stride, the span of the kernel and the padding."""
    given = {**fn.params, **fn.params.get("convolution_param", {}), **fn.params.get("pooling_param", {})}

    def sizes(name: str, stem: str, default: int | None) -> np.ndarray:
        if f"{stem}_h" in given or f"{stem}_w" in given:
            return np.array([given.get(f"{stem}_h", 0), given.get(f"{stem}_w", 0)])
        return np.atleast_1d(given[name] if default is None else given.get(name, default))

    span = (sizes("kernel_size", "kernel", None) - 1) * sizes("dilation", "dilation", 1) + 1
    return given.get("axis", 1), sizes("stride", "stride", 1), span, sizes("pad", "pad", 0)


def crop_params(fn: Function) -> tuple[int, np.ndarray]:
    given = fn.params.get("crop_param", fn.params)
    return given.get("axis", 2), np.atleast_1d(given.get("offset", 0))


def coord_map(fn: Function) -> Map:
    if fn.type_name in ("Convolution", "Pooling", "Im2col", "Deconvolution"):
        axis, stride, span, pad = conv_params(fn)
        enlarging = (axis, stride, (span - 1) / 2 - pad)
        return enlarging if fn.type_name == "Deconvolution" else inverse(enlarging)
    if fn.type_name == "Crop":
        axis, offset = crop_params(fn)
        return axis - 1, 1, -offset
    if fn.type_name in PASS_THROUGH_LAYERS:
        return _SAME
    raise UndefinedMapException(fn.type_name)


def compose(base_map: Map, next_map: Map) -> Map:
    """`next_map` is applied first."""
    (outer_axis, outer_scale, outer_shift), (axis, scale, shift) = base_map, next_map
    if None not in (axis, outer_axis) and axis != outer_axis:
        raise AxisMismatchException(f"{outer_axis} and {axis}")
    return axis if outer_axis is None else outer_axis, outer_scale * scale, outer_scale * shift + outer_shift


def inverse(coord_map: Map) -> Map:
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _ancestors(top: Top) -> Iterator[tuple[Top, Map]]:
    """Each top that this one comes from, itself first, with the map from there to here."""
    stack, seen = [(top, _SAME)], {top}
    while stack:
        top, to_end = stack.pop()
        yield top, to_end
        try:
            onward = compose(to_end, coord_map(top.fn))
        except UndefinedMapException:
            continue
        inputs = top.fn.inputs[:1] if top.fn.type_name == "Crop" else top.fn.inputs  # the second gives only a size
        stack += [(each, onward) for each in inputs if each not in seen]
        seen.update(inputs)


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    origins = dict(_ancestors(top_from))
    for common, to_target in _ancestors(top_to):
        if common in origins:
            return compose(to_target, inverse(origins[common]))
    raise RuntimeError("The two tops have no common ancestor that is linked to both by layers with a grid.")


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts `top_from` to the size and the place of `top_to`."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offsets = -np.atleast_1d(shift)
    if not np.allclose(scale, 1):
        raise AssertionError(f"The two tops differ in scale, by {scale}.")
    if (offsets < -1e-9).any() or not np.allclose(offsets, offsets.round()):
        raise AssertionError(f"The offsets would be {offsets}, but must be whole and not negative.")
    settings = {"axis": 2 if axis is None else axis + 1, "offset": [round(offset) for offset in offsets.tolist()]}
    return layers.Crop(top_from, top_to, crop_param=settings)
