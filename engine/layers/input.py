"""The layer through which a caller feeds a net."""

from collections.abc import Iterator, Sequence

from ..buffer import Shape
from ..layer import Family, Layer, Ports, Variables
from ..problems import LayerError, Problem, Severity, counted, format_shape
from ..program import Program
from . import register


@register
class Input(Layer):
    """Blobs that the caller fills, as in a deployed net. Give one shape for all tops, or one for each."""

    type_name = "Input"
    family = Family.DATA
    bottoms = Ports()
    tops = Ports(("data",), more=True)
    blocks = ("input_param",)
    unlisted_blocks = ("transform_param",)
    short_name = "input"
    starter = "input_param { shape { dim: 1 dim: 1 dim: 28 dim: 28 } }"
    is_input = True

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shapes = [tuple(shape.dim) for shape in self.spec.input_param.shape] or [()]
        tops = len(self.spec.top)
        if len(shapes) not in (1, tops):
            message = f"It has {len(shapes)} shapes for {counted(tops, 'top')}; give one, or one each."
            raise LayerError(message, self.field("shape"))
        for position, shape in enumerate(shapes):
            if any(size < 0 for size in shape):
                raise LayerError(f"The shape {format_shape(shape)} has a negative size.", self.field("shape", position))
        return shapes * (tops // len(shapes))

    def advice(self) -> Iterator[Problem]:
        if self.spec.HasField("transform_param"):
            message = "The pad, classify and exports follow an Input's transform_param, but Caffe ignores it."
            yield Problem(Severity.NOT_IN_CAFFE, message, ("transform_param",))

    def summary(self) -> str:
        return ", ".join(format_shape(tuple(shape.dim)) for shape in self.spec.input_param.shape)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        pass
