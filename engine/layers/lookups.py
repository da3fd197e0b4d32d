"""Layers that pick rows by number."""

import math
from collections.abc import Sequence

import numpy as np

from ..buffer import Floats, Shape
from ..layer import Family, Layer, Parameter, Ports, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from ..tensor import Tensor
from . import register
from .labelled import check_indices


def _rows(tensor: Tensor, axis: int = 1) -> Tensor:
    """(1, rows, values), as `take` and `scatter` want it."""
    return tensor.as_matrix(axis)[None]


def _column(indices: Tensor) -> Tensor:
    return indices.reshape(1, indices.count, 1)


def _scatter_rows(ops: Program, diff: Tensor, gradient: Tensor, indices: Tensor) -> None:
    ops.clear(diff)
    ops.scatter(_rows(diff), _rows(gradient), _column(indices))


@register
class Embed(Layer):
    """Looks up a learned vector of `num_output` values for each index, such as a word's, and adds a bias.

    Indices run from 0 to `input_dim` - 1. The output has one more axis than the input.
    """

    type_name = "Embed"
    family = Family.LEARNED
    bottoms = Ports(("indices",))
    blocks = ("embed_param",)
    short_name = "embed"
    starter = 'embed_param { input_dim: 1000 num_output: 32 weight_filler { type: "uniform" min: -0.1 max: 0.1 } }'
    caffe_refuses_gradients = True

    def differentiable(self, bottom: int) -> bool:
        return False

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.require_positive(self.spec.embed_param.num_output, "num_output")
        self.require_positive(self.spec.embed_param.input_dim, "input_dim")
        return [(*bottoms[0], self.spec.embed_param.num_output)]

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings = self.spec.embed_param
        shape = (settings.input_dim, settings.num_output)
        table = Parameter(shape, settings.weight_filler, self.field("weight_filler"), multiplies_input=True)
        bias = Parameter(shape[1:], settings.bias_filler, self.field("bias_filler"))
        return [table, bias] if settings.bias_term else [table]

    def summary(self) -> str:
        return f"{self.spec.embed_param.input_dim:,} vectors of {self.spec.embed_param.num_output}"

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        indices, y, size = bottom[0].data, top[0].data, self.spec.embed_param.input_dim
        check_indices(self, ops, indices, size, "index", f"input_dim is {size}, so indices run from")
        ops.take(_rows(y, indices.ndim), _rows(self.params[0].data), _column(indices))
        if len(self.params) > 1:
            ops.copy(y, self.params[1].data, accumulate=True)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        indices, gradient = bottom[0].data, top[0].diff
        if self.params[0].wants_gradient:
            ops.scatter(_rows(self.params[0].diff), _rows(gradient, indices.ndim), _column(indices))
        if len(self.params) > 1 and self.params[1].wants_gradient:
            ops.sum(self.params[1].diff, gradient, accumulate=True)


@register
class BatchReindex(Layer):
    """Picks items of the batch by their positions, in any order and any number of times."""

    type_name = "BatchReindex"
    family = Family.STRUCTURE
    bottoms = Ports(("input", "indices"))
    short_name = "reindex"
    caffe_refuses_gradients = True

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.require_axes(bottoms[0], 1, "batch")
        if not bottoms[0][0] and all(bottoms[1]):
            raise LayerError(f"Its input ({format_shape(bottoms[0])}) has no items to pick from.", ("bottom", 0))
        self.require_shape(bottoms, 1, (math.prod(bottoms[1]),), "a list of positions")
        return [(*bottoms[1], *bottoms[0][1:])]

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        x, indices = bottom[0].data, bottom[1].data
        check_indices(self, ops, indices, x.shape[0], "index", f"the batch has {counted(x.shape[0], 'item')}, numbered")
        ops.take(_rows(top[0].data), _rows(x), _column(indices))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        _scatter_rows(ops, bottom[0].diff, top[0].diff, bottom[1].data)


def _selected(positions: Floats, selector: Floats) -> None:
    positions[...] = selector.nonzero()[0]


@register
class Filter(Layer):
    """Keeps the items of the batch for which the last bottom, the selector, is not 0.

    Each other bottom has a top of its own, whose batch size changes from pass to pass.
    """

    type_name = "Filter"
    family = Family.STRUCTURE
    bottoms = Ports(("input", "selector"), more=True)
    tops = Ports(("kept",), more=True)
    short_name = "filter"
    reshapes_by_value = caffe_refuses_gradients = True

    def differentiable(self, bottom: int) -> bool:
        return bottom < len(self.spec.bottom) - 1

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        *inputs, selector = bottoms
        if len(self.spec.top) != len(inputs):
            message = f"It needs a top for each bottom but the last: {len(inputs)}, not {len(self.spec.top)}."
            raise LayerError(message, ("top",))
        if not selector or math.prod(selector[1:]) != 1:
            message = f"Its last bottom, the selector, needs one value an item, but is {format_shape(selector)}."
            raise LayerError(message, ("bottom", len(inputs)))
        for position, shape in enumerate(inputs):
            self.require_shape(bottoms, position, (selector[0], *shape[1:]), "the selector's batch size")
        return inputs

    def reshape(self, bottoms: Sequence[Floats]) -> Sequence[Shape]:
        kept = int(np.count_nonzero(bottoms[-1]))
        return [(kept, *values.shape[1:]) for values in bottoms[:-1]]

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        self.positions = Tensor.new(top[0].shape[:1])
        ops.host(_selected, [self.positions], [bottom[-1].data])
        for x, y in zip(bottom, top, strict=False):
            ops.take(_rows(y.data), _rows(x.data), _column(self.positions))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        for x, y in zip(bottom, top, strict=False):
            if x.wants_gradient:
                _scatter_rows(ops, x.diff, y.diff, self.positions)
