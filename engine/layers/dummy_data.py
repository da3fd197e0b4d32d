"""The layer that makes its own data."""

from collections.abc import Sequence

from ...proto.messages import FillerParameter
from ..buffer import Floats, Shape
from ..fillers import check_filler, draw
from ..layer import Family, Layer, Ports, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from . import register

_LEGACY_SIZES = ("num", "channels", "height", "width")


@register
class DummyData(Layer):
    """Blobs that a filler fills: once if it is constant, and otherwise on every pass. Handy for timing and testing.

    Give one shape and one data_filler for all tops, or one for each.
    """

    type_name = "DummyData"
    family = Family.DATA
    bottoms = Ports()
    tops = Ports(("data",), more=True)
    blocks = ("dummy_data_param",)
    short_name = "dummy"
    starter = 'dummy_data_param { shape { dim: 64 dim: 1 dim: 28 dim: 28 } data_filler { type: "gaussian" } }'

    _has_constants = False

    def _for_each_top(self, name: str) -> list:
        values, tops = list(getattr(self.spec.dummy_data_param, name)), len(self.spec.top)
        if len(values) not in (1, tops):
            message = f"It has {counted(len(values), name)} for {counted(tops, 'top')}; give one, or one each."
            raise LayerError(message, self.field(name))
        return values * (tops // len(values))

    @property
    def _fillers(self) -> list[FillerParameter]:
        if not self.spec.dummy_data_param.data_filler:
            return [FillerParameter()] * len(self.spec.top)
        return self._for_each_top("data_filler")

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        settings = self.spec.dummy_data_param
        if not any(getattr(settings, name) for name in _LEGACY_SIZES):
            shapes = [tuple(shape.dim) for shape in self._for_each_top("shape")]
        elif settings.shape:
            raise LayerError("Give either shape, or num, channels, height and width.", self.field("shape"))
        else:
            shapes = list(zip(*map(self._for_each_top, _LEGACY_SIZES), strict=True))
        for position, (shape, filler) in enumerate(zip(shapes, self._fillers, strict=True)):
            if any(size < 0 for size in shape):
                raise LayerError(f"The shape {format_shape(shape)} has a negative size.", self.field("shape"))
            check_filler(filler, shape, self.field("data_filler", position if len(settings.data_filler) > 1 else 0))
        return shapes

    def summary(self) -> str:
        return ", ".join(format_shape(tuple(shape.dim)) for shape in self.spec.dummy_data_param.shape)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        """Constant tops are left alone after the first time, since scripts use them as inputs."""
        for each, filler in zip(top, self._fillers, strict=True):
            if filler.type != "constant":
                ops.host(lambda values, filler=filler: self._refill(values, filler), [each.data])
            elif not self._has_constants:
                each.data.buffer.write(filler.value)
        self._has_constants = True

    def _refill(self, values: Floats, filler: FillerParameter) -> None:
        values[...] = draw(filler, values.shape, self.surroundings.random)
