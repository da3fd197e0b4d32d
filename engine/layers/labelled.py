"""What the layers that compare scores with class labels have in common."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import AccuracyParameter, LossParameter
from ..buffer import Floats, Shape
from ..formula import Term, equal, maximum, truncate
from ..layer import Family, Layer, Ports, Variables
from ..problems import Edit, Fix, LayerError, Problem, Severity, counted, format_shape
from ..program import Operand, Program, constant
from ..tensor import Tensor

# The losses that take raw scores, and the layer that each applies to them itself.
APPLIED_BY_LOSS = {"SoftmaxWithLoss": "Softmax", "InfogainLoss": "Softmax", "SigmoidCrossEntropyLoss": "Sigmoid"}


def is_label(label: Term, number: Term) -> Term:
    return equal(truncate(label), number)


def mean(total: Term, count: Term) -> Term:
    return total / maximum(count, 1)


def class_numbers(scores: Tensor) -> Tensor:
    """0, 1, 2 and so on, along the middle axis of (outer, classes, inner)."""
    return constant(np.arange(scores.shape[1]))[:, None]


def ignored_operand(settings: LossParameter | AccuracyParameter) -> float:
    """NaN, which equals no label, if none is ignored."""
    return settings.ignore_label if settings.HasField("ignore_label") else math.nan


def loss_divisor(settings: LossParameter, usual: int, counted_items: Tensor, outer: int, inner: int) -> Operand:
    """What `normalization` divides a loss by. Use at least 1."""
    mode = settings.normalization if settings.HasField("normalization") else usual
    if settings.HasField("normalize") and not settings.HasField("normalization"):
        mode = LossParameter.VALID if settings.normalize else LossParameter.BATCH_SIZE
    fixed: dict[int, int] = {LossParameter.FULL: outer * inner, LossParameter.BATCH_SIZE: outer, LossParameter.NONE: 1}
    return fixed.get(mode, counted_items)


def check_indices(
    layer: Layer, ops: Program, indices: Tensor, count: int, noun: str, reason: str, ignored: float = math.nan
) -> None:
    """On each pass, refuse values outside 0 to count - 1. `reason` leads up to that range in the message."""

    limit = int(np.float32(count).view(np.uint32))

    def check(values: Floats) -> None:
        # Read as whole numbers, the bits of negative values and of NaN come after those of all others.
        bits = values.view(np.uint32)
        if not bits.size or bits.item(bits.argmax()) < limit:  # max() takes three times as long
            return
        flat = values.ravel()
        wrong = np.flatnonzero(~((flat > -1) & (flat < count) | (np.trunc(flat) == ignored)))
        if wrong.size:
            item = wrong[0] // math.prod(values.shape[1:])
            raise BlobwireError(
                f'Layer "{layer.name}": item {item} of the batch has the {noun} {flat[wrong[0]]:g}, '
                f"but {reason} 0 to {count - 1}."
            )

    ops.check(check, [indices])


class LabelledLayer(Layer):
    family = Family.LOSS
    bottoms = Ports(("scores", "label"))
    caffe_refuses_gradients = True

    def layout(self, scores: Shape) -> tuple[int, int, int]:
        """The scores as (outer, classes, inner). By default each item of the batch is one row of classes."""
        self.require_axes(scores, 1, "batch")
        return scores[0], math.prod(scores[1:]), 1

    def layout_around(self, axis: int, scores: Shape) -> tuple[int, int, int]:
        axis = self.axis(axis, scores)
        return math.prod(scores[:axis]), scores[axis], math.prod(scores[axis + 1 :])

    @property
    def ignored(self) -> float:
        return math.nan

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0

    def classes(self, bottoms: Sequence[Shape]) -> tuple[int, int | None]:
        return self.layout(bottoms[0])[1], None if math.isnan(self.ignored) else int(self.ignored)

    def check_shapes(self, bottoms: Sequence[Shape]) -> None:
        scores, labels = bottoms[:2]
        if len(scores) == 1 < len(labels) and scores[0] == labels[0] < math.prod(labels):
            first, second = self.spec.bottom[:2]
            fix = Fix("Swap the bottoms", (Edit(("bottom", 0), second), Edit(("bottom", 1), first)))
            raise LayerError("Its bottoms are swapped: the scores come first, then the labels.", ("bottom", 0), fix)
        outer, classes, inner = self.layout(scores)
        if outer * inner != math.prod(labels):
            message = (
                f"Its scores ({format_shape(scores)}) need {counted(outer * inner, 'label')}, each a class number, "
                f"but its second bottom is {format_shape(labels)}."
            )
            raise LayerError(message, ("bottom", 1))
        if not classes:
            raise LayerError(f"Its scores ({format_shape(scores)}) have no classes.", ("bottom", 0))

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.check_shapes(bottoms)
        return [(), bottoms[0]]

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        scores, labels = bottoms[:2]
        if self.is_loss and scores[:1] != labels[:1]:
            message = f"Caffe needs the labels ({format_shape(labels)}) to start with the batch size, {scores[0]}."
            yield Problem(Severity.NOT_IN_CAFFE, message, ("bottom", 1))

    def passes_gradient(self, top: int) -> bool:
        return top == 0

    def scores_and_labels(self, ops: Program, bottom: Variables) -> tuple[Tensor, Tensor]:
        """As (outer, classes, inner) and (outer, 1, inner), with the labels checked on each pass."""
        outer, classes, inner = self.layout(bottom[0].shape)
        reason = f"the scores have {classes} classes, numbered"
        check_indices(self, ops, bottom[1].data, classes, "label", reason, self.ignored)
        return bottom[0].data.reshape(outer, classes, inner), bottom[1].data.reshape(outer, 1, inner)
