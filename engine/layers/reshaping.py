"""Layers that rearrange values without changing them."""

import math
from collections.abc import Sequence

from ..buffer import Shape
from ..layer import MOST_AXES, Family, Layer, Ports, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from ..tensor import Tensor
from . import register


def copy_in_order(ops: Program, output: Tensor, source: Tensor) -> None:
    """Views both in the shape with more axes, so that an image keeps its axes and its fast layout."""
    shape = max(output.shape, source.shape, key=len)
    ops.copy(output.reshape(*shape), source.reshape(*shape))


class _NewShape(Layer):
    """Its top is usually an alias of its bottom, and then nothing is copied."""

    family = Family.STRUCTURE
    shares_memory = True

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        copy_in_order(ops, top[0].data, bottom[0].data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        copy_in_order(ops, bottom[0].diff, top[0].diff)


@register
class Flatten(_NewShape):
    """Merges the axes from `axis` to `end_axis`, both included, into one: usually each image into a row."""

    type_name = "Flatten"
    blocks = ("flatten_param",)
    short_name = "flat"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        settings, shape = self.spec.flatten_param, bottoms[0]
        first, last = self.axis(settings.axis, shape), self.axis(settings.end_axis, shape, "end_axis")
        if last < first - 1:
            raise LayerError(f"end_axis ({last}) comes before axis ({first}).", self.field("end_axis"))
        return [(*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])]


@register
class Reshape(_NewShape):
    """Gives the same values another shape. A `dim` of 0 keeps the input's size, and one of -1 takes what is left.

    The new sizes replace `num_axes` axes from `axis` on: by default, all of them.
    """

    type_name = "Reshape"
    blocks = ("reshape_param",)
    short_name = "reshape"
    starter = "reshape_param { shape { dim: 0 dim: -1 } }"

    def _span(self, shape: Shape) -> tuple[int, int]:
        settings = self.spec.reshape_param
        start = settings.axis if settings.axis >= 0 else len(shape) + settings.axis + 1
        if not 0 <= start <= len(shape):
            raise LayerError(f"axis is {settings.axis}, outside the input ({format_shape(shape)}).", self.field("axis"))
        if not -1 <= settings.num_axes <= len(shape) - start:
            message = (
                f"num_axes is {settings.num_axes}; for {format_shape(shape)} it must be -1 to {len(shape) - start}."
            )
            raise LayerError(message, self.field("num_axes"))
        return start, len(shape) if settings.num_axes == -1 else start + settings.num_axes

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape, dims, path = bottoms[0], list(self.spec.reshape_param.shape.dim), self.field("shape")
        start, end = self._span(shape)
        if dims.count(-1) > 1 or min(dims, default=0) < -1:
            raise LayerError("Each dim must be a size, 0 to keep the input's, or, only once, -1.", path)
        if 0 in dims[len(shape) - start :]:
            raise LayerError(f"A dim of 0 copies an axis that the input ({format_shape(shape)}) lacks.", path)
        sizes = [*shape[:start], *(size or shape[axis] for axis, size in enumerate(dims, start)), *shape[end:]]
        count, given = math.prod(shape), abs(math.prod(sizes))
        if -1 in sizes and given and count % given == 0:
            sizes[sizes.index(-1)] = count // given
        elif -1 in sizes or given != count:
            holds = f"a multiple of {given:,}" if -1 in sizes else f"{given:,}"
            message = f"Its input ({format_shape(shape)}) has {counted(count, 'value')}, "
            raise LayerError(message + f"but {format_shape(tuple(sizes))} holds {holds}.", path)
        return [tuple(sizes)]

    def summary(self) -> str:
        return format_shape(tuple(self.spec.reshape_param.shape.dim))


@register
class Tile(Layer):
    """Repeats its whole input `tiles` times along `axis`."""

    type_name = "Tile"
    family = Family.STRUCTURE
    blocks = ("tile_param",)
    short_name = "tile"
    starter = "tile_param { axis: 1 tiles: 2 }"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape, tiles = bottoms[0], self.spec.tile_param.tiles
        axis = self.axis(self.spec.tile_param.axis, shape)
        self.require_positive(tiles, "tiles")
        self.require_at_most(len(shape), MOST_AXES - 1, "The number of axes", ("bottom", 0))
        return [(*shape[:axis], shape[axis] * tiles, *shape[axis + 1 :])]

    def summary(self) -> str:
        return f"{self.spec.tile_param.tiles} times along axis {self.spec.tile_param.axis}"

    def _tiles(self, whole: Tensor, shape: Shape) -> Tensor:
        """With a first axis that counts the tiles."""
        axis = self.spec.tile_param.axis % len(shape)
        return whole.reshape(*shape[:axis], self.spec.tile_param.tiles, *shape[axis:]).move_axis(axis, 0)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.copy(self._tiles(top[0].data, bottom[0].shape), bottom[0].data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        ops.sum(bottom[0].diff, self._tiles(top[0].diff, bottom[0].shape))


@register
class Crop(Layer):
    """Cuts its input down to the sizes of a second blob, from `axis` on. It starts at `offset`, not at the centre."""

    type_name = "Crop"
    family = Family.VISION
    bottoms = Ports(("input", "size of"))
    blocks = ("crop_param",)
    short_name = "crop"
    starter = "crop_param { axis: 2 offset: 0 }"

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0

    def _region(self, shape: Shape, model: Shape) -> tuple[slice, ...]:
        if len(model) != len(shape):
            message = (
                f"Its bottoms need the same number of axes, but are {format_shape(shape)} and {format_shape(model)}."
            )
            raise LayerError(message, ("bottom", 1))
        first, offsets = self.axis(self.spec.crop_param.axis, shape), list(self.spec.crop_param.offset) or [0]
        cropped = len(shape) - first
        if len(offsets) not in (1, cropped):
            message = f"It has {len(offsets)} offsets and crops {cropped} of its axes; give one, or one each."
            raise LayerError(message, self.field("offset"))
        region = [slice(0, size) for size in shape[:first]]
        for axis, offset in enumerate(offsets * (cropped // len(offsets)), first):
            if offset + model[axis] > shape[axis]:
                message = f"On axis {axis}, offset {offset} + size {model[axis]} exceeds the input's {shape[axis]}."
                raise LayerError(message, self.field("offset") if offset else ("bottom", 1))
            region.append(slice(offset, offset + model[axis]))
        return tuple(region)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return [tuple(part.stop - part.start for part in self._region(*bottoms))]

    def summary(self) -> str:
        offsets = self.spec.crop_param.offset
        return f"offset {', '.join(map(str, offsets))}" if any(offsets) else ""

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.copy(top[0].data, bottom[0].data[self._region(bottom[0].shape, bottom[1].shape)])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        ops.clear(bottom[0].diff)
        ops.copy(bottom[0].diff[self._region(bottom[0].shape, bottom[1].shape)], top[0].diff)


@register
class Silence(Layer):
    """Reads blobs that nothing else needs, so that they are not logged as outputs."""

    type_name = "Silence"
    family = Family.STRUCTURE
    bottoms = Ports(("input",), more=True)
    tops = Ports()
    short_name = "silence"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return ()

    def differentiable(self, bottom: int) -> bool:
        return False

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        pass
