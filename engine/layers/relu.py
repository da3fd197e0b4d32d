"""The rectifiers."""

from collections.abc import Sequence

from ...proto.messages import FillerParameter, LayerParameter
from ..buffer import Shape
from ..formula import Term, rectify, where
from ..layer import Family, Layer, Parameter, Variables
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
    usually_in_place = safe_in_place = safe_in_place_forward = True

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        self.safe_in_place = spec.relu_param.negative_slope >= 0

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


def _slope_gradient(gradient: Term, x: Term) -> Term:
    return where(x > 0, 0, gradient * x)


@register
class PReLU(Layer):
    """A ReLU that learns its slope for negative values: one for each channel, or one in all. Slopes start at 0.25."""

    type_name = "PReLU"
    family = Family.ACTIVATION
    blocks = ("prelu_param",)
    short_name = "prelu"
    starter = "param { decay_mult: 0 }"
    caffe_most_axes = 4
    usually_in_place = safe_in_place = True

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings = self.spec.prelu_param
        self.require_axes(bottoms[0], 2, "batch, channels")
        filler = settings.filler if settings.HasField("filler") else FillerParameter(value=0.25)
        return [Parameter(() if settings.channel_shared else bottoms[0][1:2], filler, self.field("filler"))]

    def summary(self) -> str:
        return "one slope" if self.spec.prelu_param.channel_shared else ""

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.map(top[0].data.around(1), leaky, bottom[0].data.around(1), self.params[0].data[..., None])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        slopes, x, gradient = self.params[0], bottom[0].data.around(1), top[0].diff.around(1)
        if slopes.wants_gradient:
            ops.reduce(slopes.diff[..., None], _slope_gradient, gradient, x, accumulate=True)
        if bottom[0].wants_gradient:
            ops.map(bottom[0].diff.around(1), leaky_gradient, gradient, x, slopes.data[..., None])
