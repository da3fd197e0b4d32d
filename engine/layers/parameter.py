"""A blob that is learned directly."""

from collections.abc import Sequence

from ...proto.messages import FillerParameter
from ..buffer import Shape
from ..layer import Family, Layer, Parameter, Ports, Variables
from ..problems import LayerError, format_shape
from ..program import Program
from . import register


@register
class ParameterLayer(Layer):
    """A top of the given `shape` that is itself learned. It starts at 0."""

    type_name = "Parameter"
    family = Family.LEARNED
    bottoms = Ports()
    blocks = ("parameter_param",)
    short_name = "weights"
    starter = "parameter_param { shape { dim: 10 } }"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape = tuple(self.spec.parameter_param.shape.dim)
        if any(size < 1 for size in shape):
            raise LayerError(f"Its shape is {format_shape(shape)}; each size must be above 0.", self.field("shape"))
        return [shape]

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        return [Parameter(self.top_shapes(bottoms)[0], FillerParameter())]

    def summary(self) -> str:
        return format_shape(tuple(self.spec.parameter_param.shape.dim))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.copy(top[0].data, self.params[0].data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        ops.copy(self.params[0].diff, top[0].diff, accumulate=True)
