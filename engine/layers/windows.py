"""Reading the kernel, stride and pad settings that convolution and pooling share."""

import math
from collections.abc import Sequence
from typing import Any

from ..buffer import Shape
from ..layer import MOST_ELEMENTS, Layer
from ..operations import Window
from ..problems import LayerError, counted, format_shape, setting_fix

_MOST_SPATIAL_AXES = 10


def per_axis(layer: Layer, settings: Any, name: str, axes: int, default: int | None) -> Shape:
    """A setting such as `stride`, given once, once for each spatial axis, or as `stride_h` and `stride_w`."""
    value = getattr(settings, name)
    given = [value] * settings.HasField(name) if isinstance(value, int) else list(value)
    stem = name.removesuffix("_size")
    halves = [half for half in (f"{stem}_h", f"{stem}_w") if hasattr(settings, half) and settings.HasField(half)]
    if halves:
        if given:
            raise LayerError(f"Give {name} or {halves[0]}, not both.", layer.field(halves[0]))
        if axes != 2:
            raise LayerError(f"{halves[0]} needs 2 spatial axes, and the input has {axes}.", layer.field(halves[0]))
        if len(halves) == 1 and default != 0:
            other = f"{stem}_{'w' if halves[0].endswith('h') else 'h'}"
            fix = setting_fix(layer.field(other), getattr(settings, halves[0]))
            raise LayerError(f"Give {stem}_h and {stem}_w together.", layer.field(halves[0]), fix)
        given, name = [getattr(settings, f"{stem}_h"), getattr(settings, f"{stem}_w")], halves[0]
    elif not given:
        if default is None:
            raise LayerError(f"It needs a {name}.", layer.field(name))
        given = [default]
    if len(given) not in (1, axes):
        message = f"It has {counted(len(given), name + ' value')} for {axes} spatial axes; give one, or one each."
        raise LayerError(message, layer.field(name))
    if default != 0:
        layer.require_positive(min(given), name)
    layer.require_at_most(max(given), MOST_ELEMENTS, name, layer.field(name))
    return tuple(given * axes if len(given) == 1 else given)


def convolution_window(layer: Layer, shape: Shape) -> tuple[int, Window]:
    """The channel axis, and the window over the axes after it."""
    settings = layer.spec.convolution_param
    axis = layer.axis(settings.axis, shape)
    axes = len(shape) - axis - 1
    layer.require_at_most(axes, _MOST_SPATIAL_AXES, "The number of axes after the channels", ("bottom", 0))
    kernel = per_axis(layer, settings, "kernel_size", axes, None)
    stride, pad = per_axis(layer, settings, "stride", axes, 1), per_axis(layer, settings, "pad", axes, 0)
    if not all(shape[axis:]):
        raise LayerError(f"Its input ({format_shape(shape)}) is empty.", ("bottom", 0))
    return axis, Window(kernel, stride, pad, per_axis(layer, settings, "dilation", axes, 1))


def check_padded_size(layer: Layer, leading: Shape, sizes: Shape, window: Window) -> None:
    padded = (*leading, *(size + 2 * pad for size, pad in zip(sizes, window.pad, strict=True)))
    if any(window.pad) and math.prod(padded) > MOST_ELEMENTS:
        message = (
            f"With its padding, an image blob would be {format_shape(padded)}; the limit is {MOST_ELEMENTS:,} values."
        )
        raise LayerError(message, layer.field("pad"))


def convolved_sizes(layer: Layer, shape: Shape, axis: int, window: Window) -> Shape:
    """How many positions the window has along each spatial axis."""
    check_padded_size(layer, shape[: axis + 1], shape[axis + 1 :], window)
    sizes = []
    for size, reach, stride, pad in zip(shape[axis + 1 :], window.reach, window.stride, window.pad, strict=True):
        if reach > size + 2 * pad:
            padded = f"{size} + 2 × {pad} of padding" if pad else str(size)
            path, fix = layer.field("kernel_size"), None
            if len(layer.spec.convolution_param.kernel_size) == 1 and max(window.dilation) == 1:
                fix = setting_fix(
                    (*path, 0), min(a + 2 * b for a, b in zip(shape[axis + 1 :], window.pad, strict=True))
                )
            raise LayerError(f"Its kernel spans {reach}, but its input is only {padded}.", path, fix)
        sizes.append((size + 2 * pad - reach) // stride + 1)
    return tuple(sizes)


def positions_arithmetic(size: int, window: Window, axis: int, rounding: str) -> str:
    """Such as "floor((10 + 2 × 1 - 3) / 2) + 1". `axis` counts from the end."""
    padding = f" + 2 × {window.pad[axis]}" if window.pad[axis] else ""
    room, stride = f"({size}{padding} - {window.reach[axis]})", window.stride[axis]
    return f"{room} + 1" if stride == 1 else f"{rounding}({room} / {stride}) + 1"


def describe_window(settings: Any) -> str:
    """Such as "5×5, stride 2". It must not fail on wrong settings."""

    def sizes(name: str) -> list[int]:
        stem, value = name.removesuffix("_size"), getattr(settings, name)
        halves = [getattr(settings, f"{stem}_{side}") for side in "hw"]
        return halves if any(halves) else list(value) if isinstance(value, Sequence) else [value]

    kernel = sizes("kernel_size")
    parts = ["×".join(map(str, kernel * 2 if len(kernel) == 1 else kernel))] if any(kernel) else []
    for name, usual in (("stride", 1), ("pad", 0)):
        if set(given := sizes(name)) - {usual}:
            parts.append(f"{name} {'×'.join(map(str, given))}")
    return ", ".join(parts)
