"""Pooling."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...proto.messages import TRAIN, PoolingParameter
from ..buffer import Floats, Shape
from ..formula import Term, log, maximum, multiply
from ..layer import Family, Layer, Ports, Variables
from ..operations import MaxPool, MaxUnpool, SumPool, SumUnpool, Window
from ..problems import Edit, Fix, LayerError, Problem, Severity, setting_fix
from ..program import Program, constant
from ..tensor import Tensor, Variable
from . import register
from .windows import check_padded_size, describe_window, per_axis, positions_arithmetic

METHODS = ("max", "average", "stochastic")
_TINY = float(np.finfo(np.float32).tiny)


def _race(x: Term, uniform: Term) -> Term:
    """The largest of these falls on each element with a probability in proportion to x."""
    return x / maximum(-log(uniform), _TINY)


def _ratio(squares: Term, total: Term) -> Term:
    return squares / (total + _TINY)


def _ratio_shares(gradient: Term, y: Term, total: Term) -> tuple[Term, Term]:
    share = _ratio(gradient, total)
    return share, share * y


def _ratio_gradient(x: Term, shares: Term, weighted_shares: Term) -> Term:
    return 2 * x * shares - weighted_shares


@register
class Pooling(Layer):
    """Shrinks each channel by keeping the maximum or the average of each window.

    Each size becomes ceil((input + 2 pad - kernel) / stride) + 1: it rounds up, unlike Convolution. STOCHASTIC picks
    an element in proportion to its value when training, and gives sum(x²) / sum(x) when testing.
    """

    type_name = "Pooling"
    family = Family.VISION
    tops = Ports(("output", "positions"), optional=1)
    blocks = ("pooling_param",)
    short_name = "pool"
    starter = "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"

    def _window(self, shape: Shape) -> Window:
        settings = self.spec.pooling_param
        self.require_images(shape)
        stride, pad = per_axis(self, settings, "stride", 2, 1), per_axis(self, settings, "pad", 2, 0)
        if settings.global_pooling:
            if any(map(settings.HasField, ("kernel_size", "kernel_h", "kernel_w"))) or any(pad) or stride != (1, 1):
                message = "global_pooling takes no kernel, pad or stride."
                raise LayerError(message, self.field("global_pooling"), self._global_fix())
            return Window(shape[2:], stride, pad, (1, 1))
        kernel = per_axis(self, settings, "kernel_size", 2, None)
        if any(border >= size for border, size in zip(pad, kernel, strict=True)):
            raise LayerError(f"Its pad ({max(pad)}) must be smaller than its kernel.", self.field("pad"))
        if any(pad) and settings.pool == PoolingParameter.STOCHASTIC:
            raise LayerError("STOCHASTIC pooling takes no pad.", self.field("pad"))
        return Window(kernel, stride, pad, (1, 1))

    def _global_fix(self) -> Fix:
        names = (described.name for described, _ in self.spec.pooling_param.ListFields())
        removals = (Edit(self.field(name), None) for name in names if name.startswith(("kernel", "stride", "pad")))
        return Fix("Pool the whole image", (Edit(self.field("global_pooling"), True), *removals))

    def _output_size(self, size: int, kernel: int, stride: int, pad: int, padded: bool) -> int:
        room = size + 2 * pad - kernel
        rounds_down = self.spec.pooling_param.round_mode == PoolingParameter.FLOOR
        count = (room // stride if rounds_down else -(-room // stride)) + 1
        if count < 1:
            message = f"Its kernel is {kernel}, but its input is only {size}."
            raise LayerError(message, self.field("kernel_size"), self._global_fix())
        if (count - 1) * stride < size + pad:
            return count
        if padded:
            return count - 1
        message = f"With stride {stride} and kernel {kernel}, its last window lies outside the input of size {size}."
        raise LayerError(message, self.field("stride"), setting_fix(self.field("round_mode"), "FLOOR"))

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape, window = bottoms[0], self._window(bottoms[0])
        if len(self.spec.top) > 1 and self.spec.pooling_param.pool != PoolingParameter.MAX:
            raise LayerError("Only MAX pooling has a second top.", ("top", 1))
        check_padded_size(self, shape[:2], shape[2:], window)
        sizes = map(self._output_size, shape[2:], window.kernel, window.stride, window.pad, [any(window.pad)] * 2)
        return [(*shape[:2], *sizes)] * 2

    def passes_gradient(self, top: int) -> bool:
        return top == 0

    def summary(self) -> str:
        settings = self.spec.pooling_param
        method = METHODS[settings.pool]
        return f"global {method}" if settings.global_pooling else f"{method} {describe_window(settings)}"

    def advice(self) -> Iterator[Problem]:
        settings = self.spec.pooling_param
        if settings.HasField("pad_h") != settings.HasField("pad_w"):
            given, other = ("pad_h", "pad_w") if settings.HasField("pad_h") else ("pad_w", "pad_h")
            fix = setting_fix(self.field(other), 0)
            yield Problem(Severity.NOT_IN_CAFFE, "Caffe needs pad_h and pad_w together.", self.field(given), fix)
        if settings.pool == PoolingParameter.STOCHASTIC:
            yield Problem(Severity.NOT_IN_CAFFE, "Caffe runs STOCHASTIC pooling only on a GPU.", self.field("pool"))

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        settings, path, window = self.spec.pooling_param, self.field("round_mode"), self._window(bottoms[0])
        if settings.HasField("round_mode"):
            axes = zip(bottoms[0][2:], window.kernel, window.stride, window.pad, strict=True)
            is_exact = not any((size + 2 * pad - kernel) % stride for size, kernel, stride, pad in axes)
            fix = Fix("Remove it", (Edit(path, None),)) if is_exact or settings.round_mode == settings.CEIL else None
            message = "Caffe 1.0 has no round_mode or ceil_mode, and always rounds up."
            yield Problem(Severity.NOT_IN_CAFFE, message, path, fix)

    def size_arithmetic(self, bottom: Shape, axis: int) -> str:
        settings, window = self.spec.pooling_param, self._window(bottom)
        if axis < 2 or settings.global_pooling:
            return ""
        rounding = "floor" if settings.round_mode == settings.FLOOR else "ceil"
        size, kernel, stride, pad = (
            bottom[axis],
            *(each[axis - 2] for each in (window.kernel, window.stride, window.pad)),
        )
        is_cut = self.top_shapes([bottom])[0][axis] < getattr(math, rounding)((size + 2 * pad - kernel) / stride) + 1
        return positions_arithmetic(size, window, axis - 4, rounding) + " - 1 (a window of padding only)" * is_cut

    def _inverse_areas(self, shape: Shape, pooled: Shape) -> Tensor:
        """Padding counts towards a window's area, but what hangs over the padding does not."""
        window = self._window(shape)
        heights, widths = (
            np.minimum(kernel, size + 2 * pad - stride * np.arange(count))
            for size, count, kernel, stride, pad in zip(
                shape[2:], pooled[2:], window.kernel, window.stride, window.pad, strict=True
            )
        )
        return constant(1 / np.outer(heights, widths))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        x, y, window = bottom[0].data, top[0].data, self._window(bottom[0].shape)
        self.positions = top[1].data if len(top) > 1 else Tensor.new(y.shape)
        if self.spec.pooling_param.pool == PoolingParameter.MAX:
            ops.add(MaxPool((y, self.positions), (x,), window))
        elif self.spec.pooling_param.pool == PoolingParameter.AVE:
            ops.add(SumPool((y,), (x, self._inverse_areas(x.shape, y.shape)), window))
        else:
            self._forward_stochastic(ops, x, y, window)

    def _forward_stochastic(self, ops: Program, x: Tensor, y: Tensor, window: Window) -> None:
        keys, pooled = Tensor.new(x.shape), Tensor.new(y.shape)
        if self.phase == TRAIN:
            ops.host(self._draw, [keys])
            ops.map(keys, _race, x, keys)
            ops.add(MaxPool((pooled, self.positions), (keys,), window))
            planes = x.shape[0] * x.shape[1]
            ops.take(*(tensor.reshape(planes, -1, 1) for tensor in (y, x, self.positions)))
            return
        self.totals, ones = pooled, constant(np.ones(y.shape[2:]))
        ops.map(keys, multiply, x, x)
        ops.add(SumPool((y,), (keys, ones), window))
        ops.add(SumPool((self.totals,), (x, ones), window))
        ops.map(y, _ratio, y, self.totals)

    def _backward_of_ratio(self, ops: Program, x: Variable, y: Variable, window: Window) -> None:
        pooled, spread = ((Tensor.new(shape), Tensor.new(shape)) for shape in (y.shape, x.shape))
        ops.map(pooled, _ratio_shares, y.diff, y.data, self.totals)
        for source, target in zip(pooled, spread, strict=True):
            ops.add(SumUnpool((target,), (source, constant(np.ones(y.shape[2:]))), window))
        ops.map(x.diff, _ratio_gradient, x.data, *spread)

    def _draw(self, uniform: Floats) -> None:
        uniform[...] = self.surroundings.random.uniform(uniform.size, 0, 1).reshape(uniform.shape)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        x, y, window = bottom[0], top[0], self._window(bottom[0].shape)
        if self.spec.pooling_param.pool == PoolingParameter.AVE:
            ops.add(SumUnpool((x.diff,), (y.diff, self._inverse_areas(x.shape, y.shape)), window))
        elif self.spec.pooling_param.pool == PoolingParameter.STOCHASTIC and self.phase != TRAIN:
            self._backward_of_ratio(ops, x, y, window)
        else:
            ops.add(MaxUnpool((x.diff,), (y.diff, self.positions), window))
