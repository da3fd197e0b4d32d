"""Curves that are applied to each value by itself."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from ..buffer import Shape
from ..formula import Function, Term, exp, maximum, minimum, sigmoid, sign, softplus, tanh, where
from ..layer import Family, Layer, Variables
from ..problems import LayerError, Problem, Severity
from ..program import Program
from . import register


class Curve(Layer):
    """`curve(x, *settings)` gives the output, and `slope(gradient, x or y, *settings)` the input's gradient."""

    family = Family.ACTIVATION
    curve: ClassVar[Function]
    slope: ClassVar[Function]
    slope_from_output: ClassVar[bool] = False  # which lets the input be fused away

    def operands(self) -> tuple[float, ...]:
        return ()

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.map(top[0].data, type(self).curve, bottom[0].data, *self.operands())

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        source = top[0] if self.slope_from_output else bottom[0]
        ops.map(bottom[0].diff, type(self).slope, top[0].diff, source.data, *self.operands())


def _missing_from_caffe(layer: Layer) -> Problem:
    return Problem(Severity.NOT_IN_CAFFE, f"Caffe 1.0 has no {layer.type_name} layer.", ("type",))


def sigmoid_gradient(gradient: Term, y: Term) -> Term:
    return gradient * y * (1 - y)


def tanh_gradient(gradient: Term, y: Term) -> Term:
    return gradient * (1 - y * y)


@register
class Sigmoid(Curve):
    """Squashes each value into the range 0 to 1: 1 / (1 + exp(-x))."""

    type_name = "Sigmoid"
    blocks = ("sigmoid_param",)
    short_name = "sigmoid"
    safe_in_place = caffe_reads_top = slope_from_output = True
    curve, slope = sigmoid, sigmoid_gradient


@register
class TanH(Curve):
    """Squashes each value into the range -1 to 1: tanh(x)."""

    type_name = "TanH"
    blocks = ("tanh_param",)
    short_name = "tanh"
    safe_in_place = caffe_reads_top = slope_from_output = True
    curve, slope = tanh, tanh_gradient


def absolute(x: Term) -> Term:
    return abs(x)


def absolute_gradient(gradient: Term, x: Term) -> Term:
    return gradient * sign(x)


@register
class AbsVal(Curve):
    """The absolute value: |x|."""

    type_name = "AbsVal"
    short_name = "abs"
    curve, slope = absolute, absolute_gradient


def _softplus_gradient(gradient: Term, x: Term) -> Term:
    return gradient * sigmoid(x)


@register
class BNLL(Curve):
    """A smooth ReLU, also called softplus: log(1 + exp(x))."""

    type_name = "BNLL"
    short_name = "softplus"
    safe_in_place_forward = True
    curve, slope = softplus, _softplus_gradient


def _elu(x: Term, alpha: Term) -> Term:
    return where(x < 0, alpha * (exp(x) - 1), x)


def _elu_gradient(gradient: Term, x: Term, alpha: Term) -> Term:
    return where(x > 0, gradient, gradient * alpha * exp(x))


@register
class ELU(Curve):
    """Keeps positive values, and bends the others towards -alpha: alpha (exp(x) - 1)."""

    type_name = "ELU"
    blocks = ("elu_param",)
    short_name = "elu"
    usually_in_place = safe_in_place = caffe_reads_top = True
    curve, slope = _elu, _elu_gradient

    def operands(self) -> tuple[float, ...]:
        return (self.spec.elu_param.alpha,)

    def summary(self) -> str:
        return f"alpha {self.spec.elu_param.alpha:g}"


def _swish(x: Term, beta: Term) -> Term:
    return x * sigmoid(beta * x)


def _swish_gradient(gradient: Term, x: Term, beta: Term) -> Term:
    gate = sigmoid(beta * x)
    return gradient * gate * (1 + beta * x * (1 - gate))


@register
class Swish(Curve):
    """A smooth ReLU that dips below zero: x sigmoid(beta x)."""

    type_name = "Swish"
    blocks = ("swish_param",)
    short_name = "swish"
    safe_in_place = True  # its absence from Caffe 1.0 is the one problem to report
    curve, slope = _swish, _swish_gradient

    def operands(self) -> tuple[float, ...]:
        return (self.spec.swish_param.beta,)

    def summary(self) -> str:
        return f"beta {self.spec.swish_param.beta:g}"

    def advice(self) -> Iterator[Problem]:
        yield _missing_from_caffe(self)


def _clip(x: Term, low: Term, high: Term) -> Term:
    return maximum(minimum(x, high), low)


def _clip_gradient(gradient: Term, x: Term, low: Term, high: Term) -> Term:
    return where((x >= low) & (x <= high), gradient, 0)


@register
class Clip(Curve):
    """Holds each value between `min` and `max`. With 0 and 6 it is ReLU6."""

    type_name = "Clip"
    blocks = ("clip_param",)
    short_name = "clip"
    starter = "clip_param { min: 0 max: 6 }"
    safe_in_place = True
    curve, slope = _clip, _clip_gradient

    def operands(self) -> tuple[float, ...]:
        return self.spec.clip_param.min, self.spec.clip_param.max

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        for name in ("min", "max"):
            if not self.spec.clip_param.HasField(name):
                raise LayerError("It needs both a min and a max.", self.field(name))
        low, high = self.operands()
        if low > high:
            raise LayerError(f"Its min ({low:g}) is above its max ({high:g}).", self.field("min"))
        return bottoms

    def summary(self) -> str:
        return "{:g} to {:g}".format(*self.operands())

    def advice(self) -> Iterator[Problem]:
        yield _missing_from_caffe(self)


def _above(x: Term, threshold: Term) -> Term:
    return where(x > threshold, 1, 0)


@register
class Threshold(Curve):
    """1 where the value is above `threshold`, and 0 elsewhere. No gradient passes through it."""

    type_name = "Threshold"
    blocks = ("threshold_param",)
    short_name = "threshold"
    safe_in_place = caffe_refuses_gradients = True
    curve = _above

    def operands(self) -> tuple[float, ...]:
        return (self.spec.threshold_param.threshold,)

    def differentiable(self, bottom: int) -> bool:
        return False

    def summary(self) -> str:
        return f"above {self.spec.threshold_param.threshold:g}"
