"""What the layers that compare scores with class labels have in common."""

import math
from collections.abc import Sequence

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import LossParameter
from ..buffer import Floats, Shape
from ..formula import Term, equal, truncate
from ..layer import Family, Layer, Ports, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Operand, Program, constant
from ..tensor import Tensor


def is_label(label: Term, number: Term) -> Term:
    return equal(truncate(label), number)


def class_numbers(scores: Tensor) -> Tensor:
    """0, 1, 2 and so on, along the middle axis of (outer, classes, inner)."""
    return constant(np.arange(scores.shape[1]))[:, None]


def loss_divisor(settings: LossParameter, usual: int, counted_items: Tensor, outer: int, inner: int) -> Operand:
    """What `normalization` divides a loss by. Use at least 1."""
    mode = settings.normalization if settings.HasField("normalization") else usual
    if settings.HasField("normalize") and not settings.HasField("normalization"):
        mode = LossParameter.VALID if settings.normalize else LossParameter.BATCH_SIZE
    fixed: dict[int, int] = {LossParameter.FULL: outer * inner, LossParameter.BATCH_SIZE: outer, LossParameter.NONE: 1}
    return fixed.get(mode, counted_items)


class LabelledLayer(Layer):
    family = Family.LOSS
    bottoms = Ports(("scores", "label"))

    def class_axis(self, shape: Shape) -> int:
        raise NotImplementedError

    def ignored_label(self) -> int | None:
        raise NotImplementedError

    @property
    def ignored(self) -> float:
        """As an operand. NaN equals no label."""
        label = self.ignored_label()
        return math.nan if label is None else label

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0

    def classes(self, bottoms: Sequence[Shape]) -> tuple[int, int | None]:
        return bottoms[0][self.class_axis(bottoms[0])], self.ignored_label()

    def check_shapes(self, bottoms: Sequence[Shape]) -> None:
        scores, labels = bottoms[:2]
        axis = self.class_axis(scores)
        items = math.prod(scores[:axis] + scores[axis + 1 :])
        if items != math.prod(labels):
            message = (
                f"Its scores ({format_shape(scores)}) need {counted(items, 'label')}, but its second bottom is "
                f"{format_shape(labels)}. The scores come first, then the labels."
            )
            raise LayerError(message, ("bottom", 1))
        if not scores[axis]:
            raise LayerError(f"Its scores ({format_shape(scores)}) have no classes.", ("bottom", 0))

    def scores_and_labels(self, ops: Program, bottom: Variables) -> tuple[Tensor, Tensor]:
        """As (outer, classes, inner) and (outer, 1, inner), with the labels checked on each pass."""
        scores = bottom[0].data.around(self.class_axis(bottom[0].shape))
        outer, classes, inner = scores.shape
        ops.host(lambda labels: self._check_labels(labels, classes), inputs=[bottom[1].data])
        return scores, bottom[1].data.reshape(outer, 1, inner)

    def _check_labels(self, labels: Floats, classes: int) -> None:
        if not labels.size or (labels.min() > -1 and labels.max() < classes):
            return
        flat = labels.ravel()
        wrong = np.flatnonzero(~((flat > -1) & (flat < classes) | (np.trunc(flat) == self.ignored)))
        if wrong.size:
            raise BlobwireError(
                f'Layer "{self.name}": item {wrong[0]} of the batch has the label {flat[wrong[0]]:g}, '
                f"but the scores have {classes} classes, numbered 0 to {classes - 1}."
            )
