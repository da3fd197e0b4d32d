"""Laying out image patches as channels."""

import math
from collections.abc import Sequence

import numpy as np

from ..buffer import Shape
from ..layer import MOST_REPEATS, Family, Layer, Variables
from ..program import Program
from ..tensor import Tensor
from . import register
from .windows import convolution_window, convolved_sizes, describe_window


@register
class Im2col(Layer):
    """Copies the patch under each position of a convolution's window into the channels, and learns nothing.

    The spatial sizes are those of Convolution, and the channels are multiplied by the kernel's area.
    """

    type_name = "Im2col"
    family = Family.VISION
    blocks = ("convolution_param",)
    short_name = "patches"
    starter = "convolution_param { kernel_size: 3 }"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape = bottoms[0]
        axis, window = convolution_window(self, shape)
        self.require_axes(shape, axis + 2, "at least one of them after the channels")
        self.require_at_most(math.prod(window.kernel), MOST_REPEATS, "The kernel's area", self.field("kernel_size"))
        return [(*shape[:axis], shape[axis] * math.prod(window.kernel), *convolved_sizes(self, shape, axis, window))]

    def summary(self) -> str:
        return describe_window(self.spec.convolution_param)

    def _padded(self, ops: Program, shape: Shape, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of new, zeroed, padded images: the part inside the padding, the patches, and `columns` in the patches' shape.

        The patches' axes are the kernel's, then those of the output with the input's channels.
        """
        axis, window = convolution_window(self, shape)
        lead, spatial = axis + 1, list(zip(shape[axis + 1 :], window.pad, strict=True))
        padded = Tensor.new((*shape[:lead], *(size + 2 * pad for size, pad in spatial)))
        ops.clear(padded)
        steps = np.array(padded.strides[lead:], dtype=int)
        within = zip(window.kernel, (steps * window.dilation).tolist(), strict=True)
        across = zip(columns.shape[lead:], (steps * window.stride).tolist(), strict=True)
        patches = padded.view([*within, *padded.axes()[:lead], *across])
        columns = columns.reshape(*shape[:lead], *window.kernel, *columns.shape[lead:])
        for position in range(len(spatial)):
            columns = columns.move_axis(lead + position, position)
        return padded[(..., *(slice(pad, pad + size) for size, pad in spatial))], patches, columns

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        inside, patches, columns = self._padded(ops, bottom[0].shape, top[0].data)
        ops.copy(inside, bottom[0].data)
        ops.copy(columns, patches)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        inside, patches, columns = self._padded(ops, bottom[0].shape, top[0].diff)
        for offset in np.ndindex(patches.shape[: patches.ndim - inside.ndim]):  # one at a time, as patches overlap
            ops.copy(patches[offset], columns[offset], accumulate=True)
        ops.copy(bottom[0].diff, inside)
