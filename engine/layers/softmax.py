"""Turning scores into probabilities."""

from collections.abc import Sequence

from ..buffer import Shape
from ..formula import Term, divide, exp, identity, multiply
from ..layer import Family, Layer, Variables
from ..program import Program
from ..tensor import Tensor
from . import register


def _shifted_exp(x: Term, peak: Term) -> Term:
    return exp(x - peak)


def _softmax_gradient(gradient: Term, probability: Term, dot: Term) -> Term:
    return (gradient - dot) * probability


def per_item(scores: Tensor) -> Tensor:
    """Scratch for one number an item, where scores are (outer, classes, inner)."""
    return Tensor.new((scores.shape[0], 1, scores.shape[2]))


def softmax(ops: Program, probabilities: Tensor, scores: Tensor) -> None:
    """Both are (outer, classes, inner)."""
    peak, total = per_item(scores), per_item(scores)
    ops.reduce(peak, identity, scores, combine="max")
    ops.map(probabilities, _shifted_exp, scores, peak)
    ops.sum(total, probabilities)
    ops.map(probabilities, divide, probabilities, total)


@register
class Softmax(Layer):
    """Turns scores into probabilities that add up to 1 along `axis`: exp(x) / sum(exp(x))."""

    type_name = "Softmax"
    family = Family.ACTIVATION
    blocks = ("softmax_param",)
    short_name = "prob"
    safe_in_place = caffe_reads_top = True

    def _axis(self, shape: Shape) -> int:
        return self.axis(self.spec.softmax_param.axis, shape)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self._axis(bottoms[0])
        return bottoms

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        axis = self._axis(bottom[0].shape)
        softmax(ops, top[0].data.around(axis), bottom[0].data.around(axis))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        axis = self._axis(bottom[0].shape)
        probabilities, gradient = top[0].data.around(axis), top[0].diff.around(axis)
        dot = per_item(probabilities)
        ops.reduce(dot, multiply, gradient, probabilities)
        ops.map(bottom[0].diff.around(axis), _softmax_gradient, gradient, probabilities, dot)
