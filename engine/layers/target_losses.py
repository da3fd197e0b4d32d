"""Losses that compare two blobs value by value."""

import math
from collections.abc import Sequence

from ...proto.messages import LossParameter
from ..buffer import Shape
from ..formula import Term, equal, maximum, sigmoid, softplus, sqrt, truncate, where
from ..layer import Family, Layer, Ports, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from ..tensor import Tensor
from . import register
from .labelled import ignored_operand, is_label, loss_divisor, mean
from .normalization import squared_distance


class _PairLoss(Layer):
    family = Family.LOSS
    tops = Ports(("loss",))
    short_name = "loss"
    is_loss = True

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        first, second = bottoms[:2]
        self.require_axes(first, 1, "batch")
        if first[:1] != second[:1] or math.prod(first) != math.prod(second):
            message = (
                f'"{self.spec.bottom[0]}" is {format_shape(first)}: {counted(first[0], "item")} of '
                f'{counted(math.prod(first[1:]), "value")}. "{self.spec.bottom[1]}" must hold the same, '
                f"but is {format_shape(second)}."
            )
            raise LayerError(message, ("bottom", 1))
        return [()]


def _scaled_difference(x: Term, other: Term, scale: Term) -> Term:
    return (x - other) * scale


def _pull_together(ops: Program, pair: Variables, scale: Tensor) -> None:
    """Each one's diff becomes its difference from the other, times `scale`, which has the axes of the first."""
    shape = pair[0].shape
    for x, other in zip(pair, reversed(pair), strict=True):
        if x.wants_gradient:
            ops.map(
                x.diff.reshape(*shape), _scaled_difference, x.data.reshape(*shape), other.data.reshape(*shape), scale
            )


@register
class EuclideanLoss(_PairLoss):
    """The usual loss for regression: sum((a - b)²) / (2 × batch size)."""

    type_name = "EuclideanLoss"
    bottoms = Ports(("prediction", "target"))
    caffe_most_axes = 4

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        shape, total = bottom[0].shape, Tensor.new(())
        ops.reduce(total, squared_distance, bottom[0].data, bottom[1].data.reshape(*shape))
        ops.map(top[0].data, mean, total, 2 * shape[0])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        scale = Tensor.new(())
        ops.map(scale, mean, top[0].diff, bottom[0].shape[0])
        _pull_together(ops, bottom, scale)


def _cross_entropy_and_count(x: Term, target: Term, ignored: Term) -> tuple[Term, Term]:
    skip = is_label(target, ignored)
    return where(skip, 0, softplus(x) - x * target), where(skip, 0, 1)


def _cross_entropy_gradient(x: Term, target: Term, ignored: Term, scale: Term) -> Term:
    return where(is_label(target, ignored), 0, (sigmoid(x) - target) * scale)


@register
class SigmoidCrossEntropyLoss(_PairLoss):
    """The loss for independent yes-or-no targets t from 0 to 1: -sum(t log p + (1 - t) log(1 - p)) / batch size.

    It applies p = sigmoid(x) itself, so give it raw scores.
    """

    type_name = "SigmoidCrossEntropyLoss"
    bottoms = Ports(("scores", "target"))
    blocks = ("loss_param",)
    caffe_refuses_gradients = True

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        settings, shape, total, count = self.spec.loss_param, bottom[0].shape, Tensor.new(()), Tensor.new(())
        self.operands = bottom[0].data, bottom[1].data.reshape(*shape), ignored_operand(settings)
        ops.reduce((total, count), _cross_entropy_and_count, *self.operands)
        self.divisor = loss_divisor(settings, LossParameter.BATCH_SIZE, count, shape[0], math.prod(shape[1:]))
        ops.map(top[0].data, mean, total, self.divisor)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        scale = Tensor.new(())
        ops.map(scale, mean, top[0].diff, self.divisor)
        ops.map(bottom[0].diff, _cross_entropy_gradient, *self.operands, scale)


def _contrast(squared: Term, similar: Term, margin: Term, legacy: Term) -> Term:
    gap = maximum(margin - sqrt(squared), 0)
    return where(equal(truncate(similar), 0), where(legacy > 0, maximum(margin - squared, 0), gap * gap), squared)


def _contrast_scale(squared: Term, similar: Term, margin: Term, legacy: Term, scale: Term) -> Term:
    distance = sqrt(squared)
    push = where(legacy > 0, where(margin > squared, 1, 0), maximum(margin - distance, 0) / (distance + 1e-4))
    return where(equal(truncate(similar), 0), -push, 1) * scale


@register
class ContrastiveLoss(_PairLoss):
    """The loss of a siamese net: pulls similar pairs together, and pushes the others at least `margin` apart.

    With d the distance between a and b, a pair costs d² if its label is not 0, else max(margin - d, 0)², or with
    `legacy_version` max(margin - d², 0). The sum is divided by 2 × batch size.
    """

    type_name = "ContrastiveLoss"
    bottoms = Ports(("a", "b", "similar"))
    blocks = ("contrastive_loss_param",)
    starter = "contrastive_loss_param { margin: 1 }"
    caffe_most_axes = 4

    def differentiable(self, bottom: int) -> bool:
        return bottom < 2

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        tops = super().top_shapes(bottoms)
        items = bottoms[0][0]
        if math.prod(bottoms[0][2:]) != 1:
            self.require_shape(bottoms, 0, (items, math.prod(bottoms[0][1:])), "a row for each item")
        if math.prod(bottoms[2]) != items or math.prod(bottoms[2][1:]) != 1:
            self.require_shape(bottoms, 2, (items,), "a label for each pair")
        return tops

    def summary(self) -> str:
        return f"margin {self.spec.contrastive_loss_param.margin:g}"

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        settings, shape, total = self.spec.contrastive_loss_param, bottom[0].shape, Tensor.new(())
        squared = Tensor.new((shape[0], *[1] * (len(shape) - 1)))
        ops.reduce(squared, squared_distance, bottom[0].data, bottom[1].data.reshape(*shape))
        self.operands = squared, bottom[2].data.reshape(*squared.shape), settings.margin, float(settings.legacy_version)
        ops.reduce(total, _contrast, *self.operands)
        ops.map(top[0].data, mean, total, 2 * shape[0])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        scale, scales = Tensor.new(()), Tensor.new(self.operands[0].shape)
        ops.map(scale, mean, top[0].diff, bottom[0].shape[0])
        ops.map(scales, _contrast_scale, *self.operands, scale)
        _pull_together(ops, bottom[:2], scales)
