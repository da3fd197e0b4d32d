"""The fully connected layer."""

import math
from collections.abc import Sequence

from ..buffer import Shape
from ..layer import Family, Layer, Parameter, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from ..tensor import Tensor, Variable
from . import register


def product_backward(
    ops: Program, gradient: Tensor, x: Variable, axis: int, weights: Variable, bias: Variable | None = None
) -> None:
    """The wanted gradients of x weightsᵀ + bias, where x is flattened from `axis` on."""
    if bias is not None and bias.wants_gradient:
        ops.sum(bias.diff, gradient, accumulate=True)
    if x.wants_gradient:
        ops.matmul(x.diff.as_matrix(axis), gradient, weights.data)
    if weights.wants_gradient:
        ops.matmul(weights.diff, gradient.transpose(), x.data.as_matrix(axis), accumulate=True)


@register
class InnerProduct(Layer):
    """A fully connected layer: each output is a learned weighted sum of all inputs, plus a bias.

    The input is flattened from `axis` on.
    """

    type_name = "InnerProduct"
    family = Family.LEARNED
    blocks = ("inner_product_param",)
    short_name = "ip"
    starter = """
        param { lr_mult: 1 }
        param { lr_mult: 2 }
        inner_product_param { num_output: 10 weight_filler { type: "xavier" } bias_filler { type: "constant" } }"""

    def _axis(self, shape: Shape) -> int:
        return self.axis(self.spec.inner_product_param.axis, shape)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        outputs, axis = self.spec.inner_product_param.num_output, self._axis(bottoms[0])
        self.require_positive(outputs, "num_output")
        if not all(bottoms[0][axis:]):
            raise LayerError(f"Its input ({format_shape(bottoms[0])}) is empty.")
        return [(*bottoms[0][:axis], outputs)]

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings = self.spec.inner_product_param
        inputs, outputs = math.prod(bottoms[0][self._axis(bottoms[0]) :]), settings.num_output
        shape = (inputs, outputs) if settings.transpose else (outputs, inputs)
        weights = Parameter(shape, settings.weight_filler, self.field("weight_filler"), multiplies_input=True)
        bias = Parameter((outputs,), settings.bias_filler, self.field("bias_filler"))
        return [weights, bias] if settings.bias_term else [weights]

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        return math.prod(bottoms[0]) * self.spec.inner_product_param.num_output

    def summary(self) -> str:
        return counted(self.spec.inner_product_param.num_output, "output")

    def _weights(self) -> Variable:
        """As (outputs, inputs)."""
        data, diff, wanted = weights = self.params[0]
        return (
            Variable(data.transpose(), diff.transpose(), wanted) if self.spec.inner_product_param.transpose else weights
        )

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        axis, weights = self._axis(bottom[0].shape), self._weights().data
        bias = self.params[1].data if len(self.params) > 1 else None
        ops.matmul(top[0].data.as_matrix(axis), bottom[0].data.as_matrix(axis), weights.transpose(), bias)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        axis = self._axis(bottom[0].shape)
        product_backward(ops, top[0].diff.as_matrix(axis), bottom[0], axis, self._weights(), *self.params[1:])
