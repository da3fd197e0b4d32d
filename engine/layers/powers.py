"""Powers, exponentials and logarithms of shift + scale x."""

import math
from collections.abc import Sequence
from typing import Any

from ...proto.messages import LayerParameter
from ..buffer import Shape
from ..formula import Function, Term, affine, equal, exp, log, multiply, sqrt, where
from ..layer import Family, Layer, Variables
from ..problems import LayerError
from ..program import Program
from . import register
from .activations import Curve


def _inner(settings: Any) -> str:
    """Such as "2x + 1"."""
    scale = {1.0: "", -1.0: "-"}.get(settings.scale, f"{settings.scale:g}")
    shift = f" {'-' if settings.shift < 0 else '+'} {abs(settings.shift):g}" if settings.shift else ""
    return f"{scale}x{shift}"


def _raised(base: Term, power: Term, negative: Term) -> Term:
    """`negative` is (-1) to that power."""
    size = where(equal(power, 0), 1, exp(power * log(abs(base))))
    return where(base < 0, size * negative, size)


def _power(x: Term, scale: Term, shift: Term, power: Term, negative: Term) -> Term:
    return _raised(affine(x, scale, shift), power, negative)


def _power_gradient(gradient: Term, x: Term, scale: Term, shift: Term, power: Term, negative: Term) -> Term:
    return gradient * scale * power * _raised(affine(x, scale, shift), power - 1, -negative)


def _square(x: Term, scale: Term, shift: Term) -> Term:
    base = affine(x, scale, shift)
    return base * base


def _square_gradient(gradient: Term, x: Term, scale: Term, shift: Term) -> Term:
    return gradient * 2 * scale * affine(x, scale, shift)


def _root(x: Term, scale: Term, shift: Term) -> Term:
    return sqrt(affine(x, scale, shift))


def _root_gradient(gradient: Term, x: Term, scale: Term, shift: Term) -> Term:
    return gradient * 0.5 * scale / _root(x, scale, shift)


_EXACT: dict[float, tuple[Function, Function | None]] = {
    1: (affine, None),
    2: (_square, _square_gradient),
    0.5: (_root, _root_gradient),
}


@register
class Power(Layer):
    """(shift + scale x) to the given `power`. With a power of 1 it simply scales and shifts."""

    type_name = "Power"
    family = Family.ACTIVATION
    blocks = ("power_param",)
    short_name = "power"
    starter = "power_param { power: 1 scale: 1 shift: 0 }"
    safe_in_place_forward = True

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        self.caffe_reads_top = spec.power_param.power not in (0, 1, 2)

    def summary(self) -> str:
        settings = self.spec.power_param
        return _inner(settings) if settings.power == 1 else f"({_inner(settings)})^{settings.power:g}"

    def _formulas(self) -> tuple[Function, Function | None, tuple[float, ...]]:
        """The curve, its gradient unless it is a straight line, and their operands, starting with the scale."""
        settings = self.spec.power_param
        power, inner = settings.power, (settings.scale, settings.shift)
        if power == 0:
            return affine, None, (0, 1)
        if power in _EXACT:
            return *_EXACT[power], inner
        return _power, _power_gradient, (*inner, power, 1 - 2 * (power % 2) if power.is_integer() else math.nan)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        curve, _, operands = self._formulas()
        ops.map(top[0].data, curve, bottom[0].data, *operands)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        _, slope, operands = self._formulas()
        if slope is None or not operands[0]:
            ops.map(bottom[0].diff, multiply, top[0].diff, operands[0])
        else:
            ops.map(bottom[0].diff, slope, top[0].diff, bottom[0].data, *operands)


def _log_of_base(layer: Layer, base: float) -> float:
    if base == -1:
        return 1.0
    if base <= 0:
        raise LayerError(f"base is {base:g}; it must be above 0, or -1 for e.", layer.field("base"))
    return math.log(base)


def _exponential(x: Term, scale: Term, shift: Term) -> Term:
    return exp(affine(x, scale, shift))


def _exponential_gradient(gradient: Term, y: Term, scale: Term, shift: Term) -> Term:
    return gradient * y * scale


@register
class Exp(Curve):
    """`base` to the power of (shift + scale x). A base of -1 means e."""

    type_name = "Exp"
    blocks = ("exp_param",)
    short_name = "exp"
    safe_in_place = caffe_reads_top = slope_from_output = True
    curve, slope = _exponential, _exponential_gradient

    def operands(self) -> tuple[float, ...]:
        settings = self.spec.exp_param
        rate = _log_of_base(self, settings.base)
        return settings.scale * rate, settings.shift * rate

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.operands()
        return bottoms

    def summary(self) -> str:
        settings = self.spec.exp_param
        return f"{'e' if settings.base == -1 else format(settings.base, 'g')}^({_inner(settings)})"


def _logarithm(x: Term, scale: Term, shift: Term, factor: Term) -> Term:
    return log(affine(x, scale, shift)) * factor


def _logarithm_gradient(gradient: Term, x: Term, scale: Term, shift: Term, factor: Term) -> Term:
    return gradient * scale * factor / affine(x, scale, shift)


@register
class Log(Curve):
    """The logarithm of (shift + scale x) to the given `base`. A base of -1 means e."""

    type_name = "Log"
    blocks = ("log_param",)
    short_name = "log"
    safe_in_place_forward = True
    curve, slope = _logarithm, _logarithm_gradient

    def operands(self) -> tuple[float, ...]:
        settings = self.spec.log_param
        if settings.base == 1:
            raise LayerError("There is no logarithm to the base 1.", self.field("base"))
        return settings.scale, settings.shift, 1 / _log_of_base(self, settings.base)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.operands()
        return bottoms

    def summary(self) -> str:
        settings = self.spec.log_param
        return f"{'ln' if settings.base == -1 else f'log{settings.base:g}'}({_inner(settings)})"
