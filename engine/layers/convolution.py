"""Convolution and its transpose."""

import math
from collections.abc import Sequence

from ..buffer import Shape
from ..layer import Family, Layer, Parameter, Ports, Variables
from ..operations import Convolve, ConvolveBack, ConvolveFilters, Window
from ..problems import LayerError, counted
from ..program import Program
from ..tensor import Tensor, Variable
from . import register
from .windows import check_padded_size, convolution_window, convolved_sizes, describe_window, positions_arithmetic


class _Filtering(Layer):
    family = Family.VISION
    bottoms = Ports(("input",), more=True)
    tops = Ports(("output",), more=True)
    blocks = ("convolution_param",)
    _is_transposed = False

    def _output_sizes(self, shape: Shape, axis: int, window: Window) -> Shape:
        raise NotImplementedError

    def _filter_channels(self, inputs: int, outputs: int, groups: int) -> Shape:
        raise NotImplementedError

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        settings, shape = self.spec.convolution_param, bottoms[0]
        self.require_one_top_per_bottom()
        self.require_positive(settings.num_output, "num_output")
        self.require_positive(settings.group, "group")
        for position in range(1, len(bottoms)):
            self.require_shape(bottoms, position, shape, "like the first bottom")
        axis, window = convolution_window(self, shape)
        for count, what in ((shape[axis], "input channels"), (settings.num_output, "outputs")):
            if count % settings.group:
                raise LayerError(f"Its {count} {what} do not divide into {settings.group} groups.", self.field("group"))
        return [(*shape[:axis], settings.num_output, *self._output_sizes(shape, axis, window))] * len(bottoms)

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        settings = self.spec.convolution_param
        axis, window = convolution_window(self, bottoms[0])
        shape = (*self._filter_channels(bottoms[0][axis], settings.num_output, settings.group), *window.kernel)
        weights = Parameter(shape, settings.weight_filler, self.field("weight_filler"), multiplies_input=True)
        bias = Parameter((settings.num_output,), settings.bias_filler, self.field("bias_filler"))
        return [weights, bias] if settings.bias_term else [weights]

    def _multiply_adds(self, bottoms: Sequence[Shape], responses: Shape) -> int:
        return len(bottoms) * math.prod(responses) * math.prod(self.parameters(bottoms)[0].shape[1:])

    def summary(self) -> str:
        settings = self.spec.convolution_param
        groups = f"{settings.group} groups" if settings.group > 1 else ""
        return ", ".join(filter(None, [counted(settings.num_output, "filter"), describe_window(settings), groups]))

    def _batch(self, tensor: Tensor) -> Tensor:
        """(N, C, ...), with all axes before the channels as the batch."""
        axis = self.spec.convolution_param.axis % tensor.ndim
        return tensor.reshape(math.prod(tensor.shape[:axis]), *tensor.shape[axis:])

    def _per_channel(self, bias: Tensor, output: Tensor) -> Tensor:
        return bias.reshape(-1, *[1] * (self._batch(output).ndim - 2))

    def _filtering(self, x: Variable) -> tuple[Window, int]:
        return convolution_window(self, x.shape)[1], self.spec.convolution_param.group

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        filters, how = self.params[0], self._filtering(bottom[0])
        for x, y in zip(bottom, top, strict=True):
            values, gradient = self._batch(x.data), self._batch(y.diff)
            if len(self.params) > 1 and self.params[1].wants_gradient:
                ops.sum(self._per_channel(self.params[1].diff, y.diff), gradient, accumulate=True)
            if filters.wants_gradient:
                inputs = (gradient, values) if self._is_transposed else (values, gradient)
                ops.add(ConvolveFilters((filters.diff,), inputs, *how, accumulate=True))
            if x.wants_gradient:
                reverse = Convolve if self._is_transposed else ConvolveBack
                ops.add(reverse((self._batch(x.diff),), (gradient, filters.data), *how))


@register
class Convolution(_Filtering):
    """Slides learned filters over its input, and gives one output channel for each.

    Each spatial size becomes floor((input + 2 pad - dilation (kernel - 1) - 1) / stride) + 1.
    """

    type_name = "Convolution"
    short_name = "conv"
    starter = """
        param { lr_mult: 1 }
        param { lr_mult: 2 }
        convolution_param {
          num_output: 20 kernel_size: 5 stride: 1
          weight_filler { type: "xavier" } bias_filler { type: "constant" }
        }"""

    def _output_sizes(self, shape: Shape, axis: int, window: Window) -> Shape:
        return convolved_sizes(self, shape, axis, window)

    def size_arithmetic(self, bottom: Shape, axis: int) -> str:
        channels, window = convolution_window(self, bottom)
        return positions_arithmetic(bottom[axis], window, axis - len(bottom), "floor") if axis > channels else ""

    def _filter_channels(self, inputs: int, outputs: int, groups: int) -> Shape:
        return outputs, inputs // groups

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        return self._multiply_adds(bottoms, tops[0])

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        window, groups = self._filtering(bottom[0])
        for x, y in zip(bottom, top, strict=True):
            inputs = (self._batch(x.data), *(param.data for param in self.params))
            ops.add(Convolve((self._batch(y.data),), inputs, window, groups))


@register
class Deconvolution(_Filtering):
    """The transpose of Convolution: each input value spreads over a window, so a stride enlarges the image.

    Each spatial size becomes stride (input - 1) + dilation (kernel - 1) + 1 - 2 pad.
    """

    type_name = "Deconvolution"
    short_name = "deconv"
    _is_transposed = True
    starter = """
        convolution_param {
          num_output: 20 kernel_size: 4 stride: 2 pad: 1
          weight_filler { type: "xavier" } bias_filler { type: "constant" }
        }"""

    def _output_sizes(self, shape: Shape, axis: int, window: Window) -> Shape:
        sizes = []
        for size, reach, stride, pad in zip(shape[axis + 1 :], window.reach, window.stride, window.pad, strict=True):
            if (unpadded := stride * (size - 1) + reach) <= 2 * pad:
                message = f"A pad of {pad} on each side leaves nothing of a size of {unpadded}."
                raise LayerError(message, self.field("pad"))
            sizes.append(unpadded - 2 * pad)
        check_padded_size(self, (*shape[:axis], self.spec.convolution_param.num_output), tuple(sizes), window)
        return tuple(sizes)

    def size_arithmetic(self, bottom: Shape, axis: int) -> str:
        channels, window = convolution_window(self, bottom)
        if (spatial := axis - channels - 1) < 0:
            return ""
        padding = f" - 2 × {window.pad[spatial]}" if window.pad[spatial] else ""
        return f"{window.stride[spatial]} × ({bottom[axis]} - 1) + {window.reach[spatial]}{padding}"

    def _filter_channels(self, inputs: int, outputs: int, groups: int) -> Shape:
        return inputs, outputs // groups

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        return self._multiply_adds(bottoms, bottoms[0])

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        window, groups = self._filtering(bottom[0])
        for x, y in zip(bottom, top, strict=True):
            output = self._batch(y.data)
            ops.add(ConvolveBack((output,), (self._batch(x.data), self.params[0].data), window, groups))
            if len(self.params) > 1:
                ops.copy(output, self._per_channel(self.params[1].data, y.data), accumulate=True)
