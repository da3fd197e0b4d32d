"""Multiplying by, and adding, a smaller blob."""

import math
from collections.abc import Iterator, Sequence

from ...proto.messages import BiasParameter, FillerParameter, ScaleParameter
from ..buffer import Shape
from ..formula import Function, add, affine, identity, multiply
from ..layer import Family, Layer, Parameter, Ports, Variables
from ..problems import LayerError, Problem, Severity, format_shape, setting_fix
from ..program import Program
from ..tensor import Tensor
from . import register


class _Aligned(Layer):
    """The operand lines up with the input from `axis` on. It is the second bottom, or else the first parameter."""

    family = Family.NORMALIZATION
    usually_in_place = safe_in_place = True

    @property
    def _settings(self) -> ScaleParameter | BiasParameter:
        settings: ScaleParameter | BiasParameter = getattr(self.spec, self.blocks[0])
        return settings

    def _operand_shape(self, bottoms: Sequence[Shape]) -> Shape:
        shape, count = bottoms[0], self._settings.num_axes
        if (len(bottoms[1]) if len(bottoms) > 1 else count) == 0:
            return ()
        axis = self.axis(self._settings.axis, shape)
        if len(bottoms) > 1:
            if shape[axis : axis + len(bottoms[1])] != bottoms[1]:
                message = (
                    f"Its second bottom ({format_shape(bottoms[1])}) must match the first ({format_shape(shape)}) "
                    f"from axis {axis} on, which is {format_shape(shape[axis:])}."
                )
                raise LayerError(message, self.field("axis"))
            return bottoms[1]
        if not -1 <= count <= len(shape) - axis:
            message = (
                f"num_axes is {count}; for {format_shape(shape)} from axis {axis} it must be -1 to {len(shape) - axis}."
            )
            raise LayerError(message, self.field("num_axes"))
        return shape[axis:] if count == -1 else shape[axis : axis + count]

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self._operand_shape(bottoms)
        return bottoms[:1]

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        shape, axis = bottoms[0], self._settings.axis
        if self.parameters(bottoms) and not -len(shape) <= axis < len(shape):
            message = f"Even for a single number, Caffe needs axis ({axis}) to be one of {format_shape(shape)}."
            fix = setting_fix(self.field("axis"), 0) if shape else None
            yield Problem(Severity.NOT_IN_CAFFE, message, self.field("axis"), fix)

    def _aligned(self, operand: Tensor, x: Tensor) -> Tensor:
        if not operand.ndim:
            return operand
        return operand.reshape(*operand.shape, *[1] * (x.ndim - self._settings.axis % x.ndim - operand.ndim))

    def _operand_gradients(self, ops: Program, bottom: Variables, *terms: tuple[Function, Sequence[Tensor]]) -> None:
        """Each term is summed into one operand's diff."""
        operands = [*bottom[1:], *self.params]
        for position, (operand, (function, inputs)) in enumerate(zip(operands, terms, strict=False), start=1):
            if operand.wants_gradient:
                diff = self._aligned(operand.diff, bottom[0].data)
                ops.reduce(diff, function, *inputs, accumulate=position >= len(bottom))

    def _operands(self, bottom: Variables) -> list[Tensor]:
        return [self._aligned(operand.data, bottom[0].data) for operand in (*bottom[1:], *self.params)]


@register
class Scale(_Aligned):
    """Multiplies each channel by a learned factor, and with `bias_term` adds a learned bias. It follows BatchNorm.

    The factors span `num_axes` axes of the input from `axis` on, and start at 1. A second bottom replaces them.
    """

    type_name = "Scale"
    bottoms = Ports(("input", "factors"), optional=1)
    blocks = ("scale_param",)
    short_name = "scale"
    starter = "scale_param { bias_term: true }"

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings, shape = self.spec.scale_param, self._operand_shape(bottoms)
        filler = settings.filler if settings.HasField("filler") else FillerParameter(value=1)
        factors = [Parameter(shape, filler, self.field("filler"))] * (len(bottoms) == 1)
        return factors + [Parameter(shape, settings.bias_filler, self.field("bias_filler"))] * settings.bias_term

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        return math.prod(bottoms[0])

    def summary(self) -> str:
        return "with bias" if self.spec.scale_param.bias_term else ""

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        function: Function = affine if self.spec.scale_param.bias_term else multiply
        ops.map(top[0].data, function, bottom[0].data, *self._operands(bottom))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        x, gradient = bottom[0], top[0].diff
        self._operand_gradients(ops, bottom, (multiply, (gradient, x.data)), (identity, (gradient,)))
        if x.wants_gradient:
            ops.map(x.diff, multiply, gradient, self._operands(bottom)[0])


@register
class Bias(_Aligned):
    """Adds a learned bias to each channel.

    The biases span `num_axes` axes of the input from `axis` on, and start at 0. A second bottom replaces them.
    """

    type_name = "Bias"
    bottoms = Ports(("input", "biases"), optional=1)
    blocks = ("bias_param",)
    short_name = "bias"

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        biases = Parameter(self._operand_shape(bottoms), self.spec.bias_param.filler, self.field("filler"))
        return [biases] * (len(bottoms) == 1)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.map(top[0].data, add, bottom[0].data, *self._operands(bottom))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        self._operand_gradients(ops, bottom, (identity, (top[0].diff,)))
        if bottom[0].wants_gradient:
            ops.copy(bottom[0].diff, top[0].diff)
