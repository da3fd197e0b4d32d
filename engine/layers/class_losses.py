"""The less usual losses on class labels."""

import math
from collections.abc import Iterator, Sequence

from ...proto import binary
from ...proto.errors import BlobwireError
from ...proto.messages import HingeLossParameter, LossParameter
from ..buffer import Shape
from ..formula import Term, log, maximum, multiply, where
from ..layer import Ports, Surroundings, Variables
from ..paths import find_input
from ..problems import Edit, Fix, LayerError, Problem, Severity, format_shape
from ..program import Program, constant
from ..tensor import Tensor
from . import register
from .labelled import LabelledLayer, class_numbers, ignored_operand, is_label, loss_divisor, mean
from .softmax import per_item, softmax

_FLOOR = 1e-20  # of a probability, before its logarithm is taken


def _side_and_margin(score: Term, number: Term, label: Term) -> tuple[Term, Term]:
    side = where(is_label(label, number), -1, 1)
    return side, maximum(1 + side * score, 0)


def _hinge(score: Term, number: Term, label: Term, squared: Term) -> Term:
    margin = _side_and_margin(score, number, label)[1]
    return where(squared > 0, margin * margin, margin)


def _hinge_gradient(score: Term, number: Term, label: Term, squared: Term, scale: Term) -> Term:
    side, margin = _side_and_margin(score, number, label)
    return where(squared > 0, 2 * margin, where(margin > 0, 1, 0)) * side * scale


@register
class HingeLoss(LabelledLayer):
    """The loss of a one-against-all support vector machine: sum(max(0, 1 - t x)) / batch size.

    t is 1 for the right class and -1 for the others. The L2 `norm` squares each term.
    """

    type_name = "HingeLoss"
    tops = Ports(("loss",))
    blocks = ("hinge_loss_param",)
    caffe_most_axes = 4
    short_name = "loss"
    is_loss = True

    def summary(self) -> str:
        return HingeLossParameter.Norm.Name(self.spec.hinge_loss_param.norm)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        scores, labels = self.scores_and_labels(ops, bottom)
        squared = float(self.spec.hinge_loss_param.norm == HingeLossParameter.L2)
        self.operands, total = (scores, class_numbers(scores), labels, constant(squared)), Tensor.new(())
        ops.reduce(total, _hinge, *self.operands)
        ops.map(top[0].data, mean, total, scores.shape[0])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        shape, scale = self.operands[0].shape, Tensor.new(())
        ops.map(scale, mean, top[0].diff, shape[0])
        ops.map(bottom[0].diff.reshape(*shape), _hinge_gradient, *self.operands, scale)


def _surprise(probability: Term) -> Term:
    return -log(maximum(probability, _FLOOR))


def _surprise_gradient(right: Term, weight: Term, items: Term) -> Term:
    return -mean(weight, items) / maximum(right, _FLOOR)


@register
class MultinomialLogisticLoss(LabelledLayer):
    """The mean of -log p, where p is the probability of the right class.

    It takes probabilities, as from Softmax. SoftmaxWithLoss does both steps, and more accurately.
    """

    type_name = "MultinomialLogisticLoss"
    bottoms = Ports(("probabilities", "label"))
    caffe_most_axes = 4
    tops = Ports(("loss",))
    short_name = "loss"
    is_loss = True

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        probabilities, self.labels = self.scores_and_labels(ops, bottom)
        self.right, total = per_item(probabilities), Tensor.new(())
        ops.take(self.right, probabilities, self.labels)
        ops.reduce(total, _surprise, self.right)
        ops.map(top[0].data, mean, total, probabilities.shape[0])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        diff, slopes = bottom[0].diff.reshape(*self.layout(bottom[0].shape)), Tensor.new(self.right.shape)
        ops.map(slopes, _surprise_gradient, self.right, top[0].diff, diff.shape[0])
        ops.clear(diff)
        ops.scatter(diff, slopes, self.labels)


def _is_counted(label: Term, ignored: Term) -> Term:
    return where(is_label(label, ignored), 0, 1)


def _weighted_surprise(probability: Term, weight: Term) -> Term:
    return weight * _surprise(probability)


def _infogain_gradient(probability: Term, weight: Term, total_weight: Term, scale: Term) -> Term:
    return (probability * total_weight - weight) * scale


@register
class InfogainLoss(LabelledLayer):
    """SoftmaxWithLoss with a matrix H of weights: the mean of -sum(H[label, k] log p[k]) over the classes k.

    It takes raw scores. H has a row and a column for each class, and is a third bottom or the blob file `source`.
    A diagonal H weights the classes.
    """

    type_name = "InfogainLoss"
    bottoms = Ports(("scores", "label", "matrix"), optional=1)
    tops = Ports(("loss", "probabilities"), optional=1)
    blocks = ("infogain_loss_param", "loss_param")
    short_name = "loss"
    is_loss = True

    def layout(self, scores: Shape) -> tuple[int, int, int]:
        return self.layout_around(self.spec.infogain_loss_param.axis, scores)

    @property
    def ignored(self) -> float:
        return ignored_operand(self.spec.loss_param)

    def advice(self) -> Iterator[Problem]:
        if self.spec.loss_param.HasField("normalize"):
            message = "Caffe takes only normalization here, not the older normalize."
            yield Problem(Severity.NOT_IN_CAFFE, message, ("loss_param", "normalize"))
        if len(self.spec.top) > 1 and not self.spec.loss_weight:
            fix = Fix("Set loss_weight to 1 and 0", (Edit(("loss_weight",), [1, 0]),))
            yield Problem(Severity.NOT_IN_CAFFE, "With two tops, Caffe needs a loss_weight for each.", ("top", 1), fix)

    def _check_matrix(self, matrix: Shape, scores: Shape) -> None:
        classes = self.layout(scores)[1]
        if math.prod(matrix) != classes**2:
            message = f"For {classes} classes its matrix must hold {classes} × {classes}, not {format_shape(matrix)}."
            raise LayerError(message, ("bottom", 2) if len(self.spec.bottom) > 2 else self.field("source"))

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        tops = super().top_shapes(bottoms)
        if len(bottoms) > 2:
            self._check_matrix(bottoms[2], bottoms[0])
        elif not self.spec.infogain_loss_param.source:
            raise LayerError("It needs its matrix, as a source file or a third bottom.", self.field("source"))
        return tops

    def start(self, surroundings: Surroundings) -> None:
        super().start(surroundings)
        if len(self.spec.bottom) < 3:
            try:
                stored = binary.read_blob(find_input(self.spec.infogain_loss_param.source, surroundings.folder))
                self.stored = constant(binary.blob_to_array(stored))
            except BlobwireError as error:
                raise LayerError(str(error), self.field("source")) from error

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        matrix = bottom[2].data if len(bottom) > 2 else self.stored
        self._check_matrix(matrix.shape, bottom[0].shape)
        scores, labels = self.scores_and_labels(ops, bottom)
        outer, classes, inner = scores.shape
        self.probabilities = top[1].data.reshape(*scores.shape) if len(top) > 1 else Tensor.new(scores.shape)
        softmax(ops, self.probabilities, scores)
        rows, is_counted = Tensor.new((1, outer * inner, classes)), per_item(scores)
        ops.take(rows, matrix.reshape(1, classes, classes), labels.reshape(1, outer * inner, 1))
        self.weights = rows.reshape(outer, inner, classes).transpose(0, 2, 1)
        ops.map(is_counted, _is_counted, labels, self.ignored)
        ops.map(self.weights, multiply, self.weights, is_counted)
        total, count = Tensor.new(()), Tensor.new(())
        ops.sum(count, is_counted)
        ops.reduce(total, _weighted_surprise, self.probabilities, self.weights)
        self.divisor = loss_divisor(self.spec.loss_param, LossParameter.VALID, count, outer, inner)
        ops.map(top[0].data, mean, total, self.divisor)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        total_weights, scale = per_item(self.weights), Tensor.new(())
        ops.sum(total_weights, self.weights)
        ops.map(scale, mean, top[0].diff, self.divisor)
        diff = bottom[0].diff.reshape(*self.weights.shape)
        ops.map(diff, _infogain_gradient, self.probabilities, self.weights, total_weights, scale)
