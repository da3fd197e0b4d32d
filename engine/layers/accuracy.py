"""The share of right answers."""

from collections.abc import Sequence

from ..buffer import Shape
from ..formula import Term, where
from ..layer import Ports, Variables
from ..problems import LayerError
from ..program import Program
from ..tensor import Tensor
from . import register
from .labelled import LabelledLayer, class_numbers, ignored_operand, is_label, mean
from .softmax import per_item


def _at_least(score: Term, right: Term) -> Term:
    return score >= right


def _hit_and_count(rank: Term, top_k: Term, label: Term, ignored: Term) -> tuple[Term, Term]:
    """A NaN score has rank 0, and is a miss."""
    skip = is_label(label, ignored)
    return where(skip, 0, (rank >= 1) & (rank <= top_k)), where(skip, 0, 1)


def _hit_and_count_of_class(rank: Term, top_k: Term, label: Term, ignored: Term, number: Term) -> tuple[Term, Term]:
    hit, count = _hit_and_count(rank, top_k, label, ignored)
    return hit * is_label(label, number), count * is_label(label, number)


@register
class Accuracy(LabelledLayer):
    """The share of items whose right class is among the `top_k` highest scores. A tie is a miss.

    A second top gives that share for each class.
    """

    type_name = "Accuracy"
    tops = Ports(("accuracy", "per class"), optional=1)
    blocks = ("accuracy_param",)
    short_name = "accuracy"
    starter = "include { phase: TEST }"

    def layout(self, scores: Shape) -> tuple[int, int, int]:
        return self.layout_around(self.spec.accuracy_param.axis, scores)

    @property
    def ignored(self) -> float:
        return ignored_operand(self.spec.accuracy_param)

    def differentiable(self, bottom: int) -> bool:
        return False

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.check_shapes(bottoms)
        top_k, classes = self.spec.accuracy_param.top_k, self.classes(bottoms)[0]
        self.require_positive(top_k, "top_k")
        if top_k > classes:
            raise LayerError(f"top_k is {top_k}, but there are only {classes} classes.", self.field("top_k"))
        return [(), (classes,)]

    def summary(self) -> str:
        top_k = self.spec.accuracy_param.top_k
        return f"top {top_k}" if top_k > 1 else ""

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        scores, labels = self.scores_and_labels(ops, bottom)
        right, rank = per_item(scores), per_item(scores)
        ops.take(right, scores, labels)
        ops.reduce(rank, _at_least, scores, right)
        operands = (rank, self.spec.accuracy_param.top_k, labels, self.ignored)
        hits, count = Tensor.new(()), Tensor.new(())
        ops.reduce((hits, count), _hit_and_count, *operands)
        ops.map(top[0].data, mean, hits, count)
        if len(top) > 1:
            hits, count = Tensor.new(top[1].shape), Tensor.new(top[1].shape)
            ops.reduce((hits[:, None], count[:, None]), _hit_and_count_of_class, *operands, class_numbers(scores))
            ops.map(top[1].data, mean, hits, count)
