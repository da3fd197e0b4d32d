"""Reading the kernel, stride and pad settings that convolution and pooling share."""

from collections.abc import Sequence
from typing import Any

from ..buffer import Shape
from ..layer import Layer
from ..problems import LayerError, counted


def per_axis(layer: Layer, settings: Any, name: str, axes: int, default: int | None) -> Shape:
    """A setting such as `stride`, given once, once for each spatial axis, or as `stride_h` and `stride_w`."""
    value = getattr(settings, name)
    given = list(value) if isinstance(value, Sequence) else [value] * settings.HasField(name)
    stem = name.removesuffix("_size")
    halves = [half for half in (f"{stem}_h", f"{stem}_w") if hasattr(settings, half) and settings.HasField(half)]
    if halves:
        if given:
            raise LayerError(f"Give {name} or {halves[0]}, not both.", layer.field(halves[0]))
        if axes != 2:
            raise LayerError(f"{halves[0]} needs 2 spatial axes, and the input has {axes}.", layer.field(halves[0]))
        if len(halves) == 1 and default != 0:
            raise LayerError(f"Give {stem}_h and {stem}_w together.", layer.field(halves[0]))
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
    return tuple(given * axes if len(given) == 1 else given)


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
