"""The usual loss for classification."""

from collections.abc import Iterator

import numpy as np

from ...proto.messages import LossParameter
from ..buffer import Shape
from ..formula import Term, log, maximum, where
from ..layer import Ports, Variables
from ..problems import Problem, Severity
from ..program import Program
from ..tensor import Tensor
from . import register
from .labelled import LabelledLayer, class_numbers, ignored_operand, is_label, loss_divisor, mean
from .softmax import per_item, softmax

_TINY = float(np.finfo(np.float32).tiny)


def _loss_and_count(probability: Term, label: Term, ignored: Term) -> tuple[Term, Term]:
    skip = is_label(label, ignored)
    return where(skip, 0, -log(maximum(probability, _TINY))), where(skip, 0, 1)


def _gradient(probability: Term, number: Term, label: Term, ignored: Term, scale: Term) -> Term:
    return where(is_label(label, ignored), 0, (probability - is_label(label, number)) * scale)


@register
class SoftmaxWithLoss(LabelledLayer):
    """The usual loss for classification: the mean of -log p, where p is the softmax probability of the right class.

    It applies the softmax itself, so give it raw scores. Labels are class numbers, counted from 0.
    """

    type_name = "SoftmaxWithLoss"
    tops = Ports(("loss", "probabilities"), optional=1)
    blocks = ("softmax_param", "loss_param")
    short_name = "loss"
    is_loss = True

    def layout(self, scores: Shape) -> tuple[int, int, int]:
        return self.layout_around(self.spec.softmax_param.axis, scores)

    @property
    def ignored(self) -> float:
        return ignored_operand(self.spec.loss_param)

    def advice(self) -> Iterator[Problem]:
        if len(self.spec.top) > 1:
            yield Problem(Severity.NOT_IN_CAFFE, "Caffe 1.0 fails on a second top here.", ("top", 1))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        scores, self.labels = self.scores_and_labels(ops, bottom)
        self.probabilities = top[1].data.reshape(*scores.shape) if len(top) > 1 else Tensor.new(scores.shape)
        right, total, count = per_item(scores), Tensor.new(()), Tensor.new(())
        softmax(ops, self.probabilities, scores)
        ops.take(right, self.probabilities, self.labels)
        ops.reduce((total, count), _loss_and_count, right, self.labels, self.ignored)
        self.divisor = loss_divisor(self.spec.loss_param, LossParameter.VALID, count, scores.shape[0], scores.shape[2])
        ops.map(top[0].data, mean, total, self.divisor)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        scale, probabilities = Tensor.new(()), self.probabilities
        ops.map(scale, mean, top[0].diff, self.divisor)
        diff = bottom[0].diff.reshape(*probabilities.shape)
        ops.map(diff, _gradient, probabilities, class_numbers(probabilities), self.labels, self.ignored, scale)
