"""The rectifier."""

from ..formula import Term, rectify, where
from ..layer import Family, Layer, Variables
from ..program import Program
from . import register


def leaky(x: Term, slope: Term) -> Term:
    return where(x < 0, x * slope, x)


def leaky_gradient(gradient: Term, x: Term, slope: Term) -> Term:
    return where(x > 0, gradient, gradient * slope)


@register
class ReLU(Layer):
    """Keeps positive values, and multiplies the others by `negative_slope`, which is usually 0."""

    type_name = "ReLU"
    family = Family.ACTIVATION
    blocks = ("relu_param",)
    short_name = "relu"
    usually_in_place = safe_in_place = True

    def summary(self) -> str:
        slope = self.spec.relu_param.negative_slope
        return f"slope {slope:g}" if slope else ""

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        if slope := self.spec.relu_param.negative_slope:
            ops.map(top[0].data, leaky, bottom[0].data, slope)
        else:
            ops.map(top[0].data, rectify, bottom[0].data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        slope = self.spec.relu_param.negative_slope
        # Where the output has the input's sign, reading it instead lets the input be fused away.
        signed = top[0].data if slope >= 0 else bottom[0].data
        ops.map(bottom[0].diff, leaky_gradient, top[0].diff, signed, slope)
