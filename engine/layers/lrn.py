"""Local response normalization."""

from collections.abc import Sequence

import numpy as np

from ...proto.messages import LRNParameter
from ..buffer import Shape
from ..formula import Function, Term, exp, log, multiply, sqrt
from ..layer import MOST_REPEATS, Family, Layer, Variables
from ..operations import SumPool, Window
from ..problems import LayerError, setting_fix
from ..program import Operand, Program, constant
from ..tensor import Tensor
from . import register


def _total(first: Term, *others: Term) -> Term:
    return sum(others, first)


def _damping(squares: Term, k: Term, weight: Term, beta: Term) -> Term:
    return exp(-beta * log(k + weight * squares))


def _normalized(x: Term, squares: Term, k: Term, weight: Term, beta: Term) -> Term:
    return x * _damping(squares, k, weight, beta)


def _normalized_usually(x: Term, squares: Term, k: Term, weight: Term, beta: Term) -> Term:
    """For a beta of 0.75."""
    root = sqrt(k + weight * squares)
    return x / (root * sqrt(root))


def _pull(gradient: Term, y: Term, squares: Term, k: Term, weight: Term) -> Term:
    return gradient * y / (k + weight * squares)


def _gradient(gradient: Term, x: Term, pulls: Term, squares: Term, k: Term, weight: Term, beta: Term) -> Term:
    return gradient * _damping(squares, k, weight, beta) - 2 * weight * beta * x * pulls


@register
class LRN(Layer):
    """Damps each value by the size of its neighbours: x / (k + alpha mean(x²)) ^ beta, as in AlexNet.

    The mean is over `local_size` neighbouring channels, or with WITHIN_CHANNEL over a square of that side, in which
    case k is 1. Neighbours beyond the edge count as zero.
    """

    type_name = "LRN"
    family = Family.NORMALIZATION
    blocks = ("lrn_param",)
    short_name = "norm"
    starter = "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }"
    caffe_reads_top = True

    @property
    def _within(self) -> bool:
        return self.spec.lrn_param.norm_region == LRNParameter.WITHIN_CHANNEL

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.require_images(bottoms[0])
        if (size := self.spec.lrn_param.local_size) % 2 == 0:
            path = self.field("local_size")
            raise LayerError(f"local_size is {size}; it must be odd.", path, setting_fix(path, size + 1))
        self.require_at_most(size, MOST_REPEATS, "local_size", self.field("local_size"))
        if (k := self.spec.lrn_param.k) < 0:
            raise LayerError(f"k is {k:g}; it must be at least 0.", self.field("k"), setting_fix(self.field("k"), None))
        return bottoms

    def summary(self) -> str:
        size = self.spec.lrn_param.local_size
        return f"{size}×{size} within a channel" if self._within else f"across {size} channels"

    def _operands(self) -> tuple[float, float, float]:
        """k, the weight of each square, and beta."""
        settings = self.spec.lrn_param
        if self._within:
            return 1, settings.alpha / settings.local_size**2, settings.beta
        return settings.k, settings.alpha / settings.local_size, settings.beta

    def _neighbourhood_sums(self, ops: Program, shape: Shape, function: Function, *inputs: Operand) -> Tensor:
        images, channels, height, width = shape
        sums, margin = Tensor.new(shape), self.spec.lrn_param.local_size // 2
        if self._within:
            values, pad = Tensor.new(shape), (min(margin, height - 1), min(margin, width - 1))
            ops.map(values, function, *inputs)
            window = Window((2 * pad[0] + 1, 2 * pad[1] + 1), (1, 1), pad, (1, 1))
            ops.add(SumPool((sums,), (values, constant(np.ones((height, width)))), window))
            return sums
        margin = min(margin, channels - 1)
        padded = Tensor.new((images, channels + 2 * margin, height, width))
        ops.clear(padded)
        ops.map(padded[:, margin : margin + channels], function, *inputs)
        shifted = [padded[:, offset : offset + channels] for offset in range(2 * margin + 1)]
        for first in range(0, len(shifted), 9):
            ops.map(sums, _total, *shifted[first : first + 9], accumulate=first > 0)
        return sums

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        x, normalized = bottom[0].data, _normalized_usually if self.spec.lrn_param.beta == 0.75 else _normalized
        self.squares = self._neighbourhood_sums(ops, x.shape, multiply, x, x)
        ops.map(top[0].data, normalized, x, self.squares, *self._operands())

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        x, y, operands = bottom[0], top[0], self._operands()
        pulls = self._neighbourhood_sums(ops, x.shape, _pull, y.diff, y.data, self.squares, *operands[:2])
        ops.map(x.diff, _gradient, y.diff, x.data, pulls, self.squares, *operands)
