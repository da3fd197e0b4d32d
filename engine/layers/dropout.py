"""Dropout."""

from collections.abc import Sequence

import numpy as np

from ...proto.messages import TRAIN
from ..buffer import Floats, Shape
from ..formula import multiply
from ..layer import Family, Layer, Variables
from ..problems import LayerError, setting_fix
from ..program import Program
from ..tensor import Tensor
from . import register


@register
class Dropout(Layer):
    """While training, zeroes a random share of its input and scales up the rest, which fights overfitting.

    While testing it changes nothing.
    """

    type_name = "Dropout"
    family = Family.NORMALIZATION
    blocks = ("dropout_param",)
    short_name = "drop"
    starter = "dropout_param { dropout_ratio: 0.5 }"
    usually_in_place = safe_in_place = True

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        ratio = self.spec.dropout_param.dropout_ratio
        if not 0 <= ratio < 1:
            message = f"dropout_ratio is {ratio:g}; it must be at least 0 and below 1."
            raise LayerError(message, self.field("dropout_ratio"), setting_fix(self.field("dropout_ratio"), 0.5))
        return bottoms

    def summary(self) -> str:
        return f"drops {self.spec.dropout_param.dropout_ratio:.0%}"

    def _draw(self, factors: Floats) -> None:
        share = 1 - self.spec.dropout_param.dropout_ratio
        kept = self.surroundings.random.bernoulli(factors.size, float(np.float32(share)))
        np.multiply(kept.reshape(factors.shape), np.float32(1 / share), out=factors)

    def _apply(self, ops: Program, output: Tensor, source: Tensor) -> None:
        if self.phase == TRAIN:
            ops.map(output, multiply, source, self.factors)
        else:
            ops.copy(output, source)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        if self.phase == TRAIN:
            self.factors = Tensor.new(bottom[0].shape)
            ops.host(self._draw, [self.factors])
        self._apply(ops, top[0].data, bottom[0].data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        self._apply(ops, bottom[0].diff, top[0].diff)
