"""The ways to give a parameter its first values."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..proto.messages import FillerParameter
from ..proto.values import closest
from .buffer import Floats, Shape
from .problems import FieldPath, LayerError, Problem, Severity, format_shape, setting_fix
from .random_stream import RandomStream


def _constant(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Every value is `value`. This is the default, for weights too."""
    return np.broadcast_to(np.float32(filler.value), shape)


def _uniform(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Evenly random from `min` to `max`."""
    return random.uniform(math.prod(shape), filler.min, filler.max)


def _gaussian(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Normally distributed, with `mean` and `std`."""
    values = random.gaussian(math.prod(shape), filler.mean, filler.std)
    if filler.sparse >= 0:
        values *= random.bernoulli(values.size, filler.sparse / shape[0])
    return values


def _positive_unitball(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Random and positive, with each row adding up to 1."""
    rows = random.uniform(math.prod(shape), 0, 1).reshape(*shape[:1], -1)
    return rows / rows.sum(axis=-1, keepdims=True)


def _fan(filler: FillerParameter, shape: Shape) -> float:
    count, (outputs, inputs, *_) = math.prod(shape), (*shape, 1, 1)
    return {
        FillerParameter.FAN_IN: count / outputs,
        FillerParameter.FAN_OUT: count / inputs,
        FillerParameter.AVERAGE: (count / outputs + count / inputs) / 2,
    }[filler.variance_norm]


def _xavier(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Evenly random within ±sqrt(3 / n), where n is the number of inputs unless `variance_norm` says otherwise."""
    limit = math.sqrt(np.float32(3 / _fan(filler, shape)))
    return random.uniform(math.prod(shape), -limit, limit)


def _msra(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Normally distributed, with a std of sqrt(2 / n) and n as for xavier. It suits ReLU."""
    return random.gaussian(math.prod(shape), 0, math.sqrt(2 / _fan(filler, shape)))


def _bilinear(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    """Weights with which a Deconvolution that has a group for each channel enlarges its input smoothly."""
    size = shape[-1]
    factor = math.ceil(size / 2)
    ramp = 1 - np.abs(np.arange(size) / factor - (size - 1) / (2 * factor))
    return np.broadcast_to(np.outer(ramp, ramp).astype(np.float32), shape)


FILLERS: dict[str, Callable[[FillerParameter, Shape, RandomStream], Floats]] = {
    "constant": _constant,
    "uniform": _uniform,
    "gaussian": _gaussian,
    "positive_unitball": _positive_unitball,
    "xavier": _xavier,
    "msra": _msra,
    "bilinear": _bilinear,
}


def check_filler(filler: FillerParameter, shape: Shape, field: FieldPath) -> None:
    if filler.type not in FILLERS:
        path, guess = (*field, "type"), closest(filler.type, FILLERS)
        message = f'There is no filler "{filler.type}". Use one of: {", ".join(FILLERS)}.'
        raise LayerError(message, path, setting_fix(path, guess) if guess else None)
    if filler.sparse != -1 and not (filler.type == "gaussian" and shape and 0 <= filler.sparse <= shape[0]):
        raise LayerError("sparse needs a gaussian filler, and at most the number of outputs.", (*field, "sparse"))
    if filler.type == "uniform" and not filler.min <= filler.max:
        raise LayerError(f"The filler's min ({filler.min:g}) is above its max ({filler.max:g}).", (*field, "min"))
    if filler.type == "gaussian" and not filler.std > 0:
        raise LayerError(f"The filler's std is {filler.std:g}; it must be above 0.", (*field, "std"))
    if filler.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise LayerError(f"A bilinear filler needs square 2-D filters, not {format_shape(shape)}.", (*field, "type"))


def filler_advice(filler: FillerParameter, shape: Shape, field: FieldPath) -> Iterator[Problem]:
    path = (*field, "type")
    if len(shape) > 4 and filler.type in ("xavier", "msra", "positive_unitball"):
        message = f"Caffe 1.0 stops at a {filler.type} filler for more than 4 axes."
        yield Problem(Severity.NOT_IN_CAFFE, message, path)
    if filler.type == "bilinear" and shape[-1] % 4 in (2, 3):
        message = f"For a kernel of {shape[-1]}, the bilinear filler of Caffe 1.0 is off centre."
        yield Problem(Severity.NOT_IN_CAFFE, message, path)
    for name, kind in () if filler.HasField("type") else (("std", "gaussian"), ("max", "uniform")):
        if filler.HasField(name):
            message = f"A filler without a type is constant, and ignores {name}."
            yield Problem(Severity.WARNING, message, field, setting_fix(path, kind))


def draw(filler: FillerParameter, shape: Shape, random: RandomStream) -> Floats:
    if not all(shape):
        return np.zeros(shape, np.float32)
    return FILLERS[filler.type](filler, shape, random).reshape(shape)


def fills_with_zeros(filler: FillerParameter) -> bool:
    return filler.type == "constant" and filler.value == 0
