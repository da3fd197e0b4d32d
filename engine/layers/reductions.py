"""Layers that sum or rank the values along some axes."""

import math
from collections.abc import Sequence

from ...proto.messages import ReductionParameter
from ..buffer import Shape
from ..formula import Function, Term, equal, identity, multiply, where
from ..layer import MOST_REPEATS, Family, Layer, Variables
from ..problems import LayerError, counted
from ..program import Program
from ..tensor import Tensor
from . import register
from .activations import absolute, absolute_gradient
from .labelled import class_numbers
from .softmax import per_item


def _square(x: Term) -> Term:
    return x * x


def _square_gradient(gradient: Term, x: Term) -> Term:
    return 2 * gradient * x


_TERMS: dict[int, tuple[Function, Function | None]] = {
    ReductionParameter.SUM: (identity, None),
    ReductionParameter.MEAN: (identity, None),
    ReductionParameter.ASUM: (absolute, absolute_gradient),
    ReductionParameter.SUMSQ: (_square, _square_gradient),
}


@register
class Reduction(Layer):
    """Collapses `axis` and all later axes into their sum, mean, sum of absolute values or sum of squares.

    The result is multiplied by `coeff`.
    """

    type_name = "Reduction"
    family = Family.STRUCTURE
    blocks = ("reduction_param",)
    short_name = "total"
    starter = "reduction_param { operation: SUM axis: 1 }"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return [bottoms[0][: self.axis(self.spec.reduction_param.axis, bottoms[0])]]

    def summary(self) -> str:
        settings = self.spec.reduction_param
        name = ("sum", "sum of absolute values", "sum of squares", "mean")[settings.operation - 1]
        return f"{name} from axis {settings.axis}"

    def _factor(self, x: Tensor, y: Tensor) -> float:
        settings = self.spec.reduction_param
        return settings.coeff / (max(math.prod(x.shape[y.ndim :]), 1) if settings.operation == settings.MEAN else 1)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        x, y = bottom[0].data, top[0].data
        ops.reduce(y[(..., *[None] * (x.ndim - y.ndim))], _TERMS[self.spec.reduction_param.operation][0], x)
        if (factor := self._factor(x, y)) != 1:
            ops.map(y, multiply, y, factor)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        x, scaled = bottom[0], Tensor.new(top[0].shape)
        ops.map(scaled, multiply, top[0].diff, self._factor(x.data, scaled))
        scaled = scaled[(..., *[None] * (x.data.ndim - scaled.ndim))]
        if slope := _TERMS[self.spec.reduction_param.operation][1]:
            ops.map(x.diff, slope, scaled, x.data)
        else:
            ops.copy(x.diff, scaled)


def _ranks_lower(x: Term, index: Term, last: Term, last_index: Term) -> Term:
    return (x < last) | (equal(x, last) & (index < last_index))


def _candidate(x: Term, index: Term, last: Term, last_index: Term, lowest: Term) -> Term:
    return where(_ranks_lower(x, index, last, last_index), x, lowest)


def _candidate_index(x: Term, index: Term, last: Term, last_index: Term, best: Term) -> Term:
    return where(_ranks_lower(x, index, last, last_index) & equal(x, best), index, 0)


@register
class ArgMax(Layer):
    """The positions of the `top_k` largest values, best first. Of equal values, the later wins.

    With `axis` it ranks along that axis, and `out_max_val` gives the values instead. Without, it ranks each whole
    sample, and `out_max_val` gives the values after the positions. No gradient passes through it.
    """

    type_name = "ArgMax"
    family = Family.STRUCTURE
    blocks = ("argmax_param",)
    short_name = "argmax"
    starter = "argmax_param { axis: 1 }"
    caffe_refuses_gradients = True

    def differentiable(self, bottom: int) -> bool:
        return False

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        settings, shape = self.spec.argmax_param, bottoms[0]
        self.require_axes(shape, 1, "batch")
        self.require_positive(settings.top_k, "top_k")
        self.require_at_most(settings.top_k, MOST_REPEATS, "top_k", self.field("top_k"))
        if settings.HasField("axis"):
            axis = self.axis(settings.axis, shape)
            choices, top = shape[axis], (*shape[:axis], settings.top_k, *shape[axis + 1 :])
        else:
            choices, top = math.prod(shape[1:]), (shape[0], 1 + settings.out_max_val, settings.top_k)
        if settings.top_k > choices:
            message = f"top_k is {settings.top_k}, but it ranks only {counted(choices, 'value')}."
            raise LayerError(message, self.field("top_k"))
        return [top + (1,) * (len(shape) - len(top))]

    def summary(self) -> str:
        return f"top {self.spec.argmax_param.top_k}"

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        settings, x, y = self.spec.argmax_param, bottom[0].data, top[0].data
        if settings.HasField("axis"):
            x, y = x.around(settings.axis % x.ndim), y.around(settings.axis % x.ndim)
            outputs = {int(settings.out_max_val): y}
        else:
            x, y = x.as_matrix(1)[..., None], y.reshape(*y.shape[:3], 1)
            outputs = {kind: y[:, kind] for kind in range(y.shape[1])}
        numbers = class_numbers(x)
        last: tuple[Tensor | float, Tensor | float] = (math.inf, math.inf)
        for rank in range(settings.top_k):
            best, index = per_item(x), per_item(x)
            ops.reduce(best, _candidate, x, numbers, *last, -math.inf, combine="max")
            ops.reduce(index, _candidate_index, x, numbers, *last, best, combine="max")
            for kind, output in outputs.items():
                ops.copy(output[:, rank : rank + 1], (index, best)[kind])
            last = best, index
