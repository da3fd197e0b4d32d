"""From operations to kernel launches. A convolution becomes one product of views of its operands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from ... import operations as ops
from ...buffer import Buffer
from ...formula import identity, record
from ...program import zero
from ...tensor import Tensor
from ..axes import ceiling
from ..fusion import Extras
from ..simplify import accumulating, without_repeats
from .device import Limits
from .kernels.elementwise import map_launch, padding_launch
from .kernels.indexed import scatter_launch, take_launch
from .kernels.pooling import pooling_launch
from .kernels.product import product_launches
from .kernels.reduction import Result, reduction_launches

Axes = Sequence[tuple[int, int]]  # sizes and strides


def lower(
    limits: Limits, operations: Sequence[ops.Operation], extras: Mapping[ops.Operation, Extras]
) -> list[ops.Operation]:
    """Launches, and the Host operations between them."""
    lowering = _Lowering(limits)
    for operation in operations:
        lowering.take(operation, extras.get(operation, Extras()))
        lowering.writes.update(tensor.buffer for tensor in operation.outputs)
    return lowering.steps


def _absent(sizes: Sequence[int]) -> Axes:
    return [(size, 0) for size in sizes]


def _scaled(tensor: Tensor, sizes: Sequence[int], steps: Sequence[int]) -> Axes:
    """Axes that take steps along the tensor's spatial ones."""
    return [(size, step * stride) for size, step, stride in zip(sizes, steps, tensor.strides[2:], strict=True)]


def _grouped(tensor: Tensor, axis: int, groups: int) -> Axes:
    size, stride = tensor.axes()[axis]
    return [(groups, size // groups * stride), (size // groups, stride)]


class _Lowering:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.steps: list[ops.Operation] = []
        self.writes: Counter[Buffer] = Counter()
        self._regions: dict[Hashable, Tensor] = {}

    def take(self, operation: ops.Operation, extras: Extras) -> None:
        outputs, inputs, limits = operation.outputs, operation.inputs, self.limits
        if isinstance(operation, ops.Host):
            self.steps.append(operation)
        elif isinstance(operation, ops.Reduce):
            results = [Result(output, (output,) * operation.accumulate) for output in outputs]
            if without_repeats(outputs[0]).count:
                self.steps += reduction_launches(limits, results, operation.formula, inputs, operation.combine)
        elif not outputs[0].count:
            return
        elif isinstance(operation, ops.Map):
            formula = accumulating(operation.formula) if operation.accumulate else operation.formula
            self.steps.append(map_launch(limits, outputs, formula, operation.reads))
        elif isinstance(operation, ops.MatMul | ops.ConvolutionOperation):
            self._product(operation, extras)
        elif isinstance(operation, ops.PoolingOperation):
            self.steps.append(pooling_launch(limits, operation))
        elif inputs[0].count:
            self.steps.append((scatter_launch if operation.accumulate else take_launch)(limits, outputs[0], *inputs))

    def _product(self, operation: ops.Operation, extras: Extras) -> None:
        output, first, second, *bias = *operation.outputs, *operation.inputs
        addends = [each.view([each.axes()[-1], *_absent(output.shape[2:])]).broadcast_to(output.shape) for each in bias]
        addends += [*filter(None, [extras.addend]), *[output] * operation.accumulate]
        result = Result(output, tuple(addends), extras.rectifies)
        if isinstance(operation, ops.ConvolveBack):
            self._convolve_back(operation, result)
        elif isinstance(operation, ops.ConvolutionOperation):
            self._convolve(operation, result)
        else:
            shape = (*output.shape, first.shape[1])
            spread = [each[..., None].broadcast_to(shape) for each in result.tensors]
            self._multiply(result, spread, first[:, None].broadcast_to(shape), second.transpose().broadcast_to(shape))

    def _multiply(self, result: Result, views: Sequence[Tensor], a: Tensor, b: Tensor) -> None:
        self.steps += product_launches(self.limits, Result(views[0], tuple(views[1:]), result.rectifies), a, b)

    def _region(self, tensor: Tensor, starts: Sequence[int], sizes: Sequence[int]) -> Tensor:
        """A view if it lies inside the spatial axes; or else a copy with zeros around it, made only once."""
        bounds = zip(starts, sizes, tensor.shape[2:], strict=True)
        if all(start >= 0 and start + size <= limit for start, size, limit in bounds):
            return tensor[(..., *(slice(start, start + size) for start, size in zip(starts, sizes, strict=True)))]
        key = (tensor.buffer, self.writes[tensor.buffer], tensor.offset, *tensor.axes(), *starts, *sizes)
        if key not in self._regions:
            copy = self._regions[key] = Tensor.new((*tensor.shape[:2], *sizes))
            if copy.count:
                self.steps.append(padding_launch(self.limits, copy, tensor, starts))
        return self._regions[key]

    def _convolve(self, operation: ops.ConvolutionOperation, result: Result) -> None:
        """The common axes are: image, group, output, channel, the positions, the taps."""
        window, groups, (images, other) = operation.window, operation.groups, operation.inputs[:2]
        finds_filters = isinstance(operation, ops.ConvolveFilters)
        responses, filters = (other, result.output) if finds_filters else (result.output, other)
        positions, channels = responses.shape[2:], filters.shape[1]
        geometry = zip(positions, window.stride, window.reach, strict=True)
        padded = self._region(
            images, [-pad for pad in window.pad], [(n - 1) * step + reach for n, step, reach in geometry]
        )
        group, channel = _grouped(padded, 1, groups)
        across, within = _scaled(padded, positions, window.stride), _scaled(padded, window.kernel, window.dilation)
        patches = padded.view([padded.axes()[0], group, (filters.shape[0] // groups, 0), channel, *across, *within])

        def as_responses(tensor: Tensor) -> Tensor:
            batch, _, *spatial = tensor.axes()
            return tensor.view([batch, *_grouped(tensor, 1, groups), (channels, 0), *spatial, *_absent(window.kernel)])

        def as_filters(tensor: Tensor) -> Tensor:
            _, channel, *taps = tensor.axes()
            return tensor.view(
                [(images.shape[0], 0), *_grouped(tensor, 0, groups), channel, *_absent(positions), *taps]
            )

        as_result, as_other = (as_filters, as_responses) if finds_filters else (as_responses, as_filters)
        self._multiply(result, [*map(as_result, result.tensors)], patches, as_other(other))

    def _convolve_back(self, operation: ops.ConvolveBack, result: Result) -> None:
        """Under a stride, the image falls into cells of stride x stride pixels. Each place in a cell has taps of its
        own, so it is like a further channel, and no multiply-add is spent on the gaps between the windows.

        The common axes are: image, group, output, channel, the cells, the places, the taps.
        """
        window, groups, (responses, filters), output = (
            operation.window,
            operation.groups,
            operation.inputs,
            result.output,
        )
        strides, sizes = window.stride, output.shape[2:]
        filters, gaps = self._in_whole_cells(filters, window)
        taps = [size // stride for size, stride in zip(filters.shape[2:], strides, strict=True)]
        firsts, skipped = (
            [p // s for p, s in zip(window.pad, strides, strict=True)],
            [p % s for p, s in zip(window.pad, strides, strict=True)],
        )
        cells = [ceiling(skip + size, stride) for skip, size, stride in zip(skipped, sizes, strides, strict=True)]
        spans = [(count - 1) * gap for count, gap in zip(taps, gaps, strict=True)]
        starts = [first - span for first, span in zip(firsts, spans, strict=True)]
        padded = self._region(responses, starts, [count + span for count, span in zip(cells, spans, strict=True)])
        padded = padded[(..., *(slice(span, None) for span in spans))]
        ones, (channels, channel_stride) = [1] * len(sizes), filters.axes()[1]
        gradient = padded.view([
            padded.axes()[0], *_grouped(padded, 1, groups), (channels, 0),
            *padded.axes()[2:], *_absent(strides), *_scaled(padded, taps, [-gap for gap in gaps]),
        ])  # fmt: skip
        weights = filters.view([
            (output.shape[0], 0), *_grouped(filters, 0, groups), (channels, channel_stride),
            *_absent(cells), *_scaled(filters, strides, ones), *_scaled(filters, taps, strides),
        ])  # fmt: skip

        def as_images(tensor: Tensor) -> Tensor:
            group, channel = _grouped(tensor, 1, groups)
            return tensor.view([
                tensor.axes()[0], group, (filters.shape[0] // groups, 0), channel,
                *_scaled(tensor, cells, strides), *_scaled(tensor, strides, ones), *_absent(taps),
            ])  # fmt: skip

        covered = tuple(count * stride for count, stride in zip(cells, strides, strict=True))
        if covered == sizes:
            self._multiply(result, [*map(as_images, result.tensors)], gradient, weights)
            return
        whole = Tensor.new((*output.shape[:2], *covered))
        self._multiply(result, [as_images(whole)], gradient, weights)
        inside = self._region(whole, skipped, sizes)
        self.take(ops.Map((output,), (inside,), record(identity, 1), accumulate=operation.accumulate), Extras())

    def _in_whole_cells(self, filters: Tensor, window: ops.Window) -> tuple[Tensor, list[int]]:
        """Filters whose sizes are multiples of the strides, and the dilation that is left to apply."""
        spread = [gap if stride > 1 else 1 for gap, stride in zip(window.dilation, window.stride, strict=True)]
        geometry = zip(window.kernel, spread, window.stride, strict=True)
        sizes = [ceiling((size - 1) * gap + 1, stride) * stride for size, gap, stride in geometry]
        gaps = [gap // done for gap, done in zip(window.dilation, spread, strict=True)]
        if max(spread, default=1) == 1:
            return self._region(filters, [0] * len(sizes), sizes), gaps
        wide = Tensor.new((*filters.shape[:2], *sizes))
        taps = wide.view([*wide.axes()[:2], *_scaled(wide, window.kernel, spread)])
        self.take(ops.Map((wide,), (), record(zero, 0)), Extras())
        self.take(ops.Map((taps,), (filters,), record(identity, 1)), Extras())
        return wide, gaps
