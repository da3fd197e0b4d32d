"""From operations to the steps that kernels run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ... import operations as ops
from ...tensor import Tensor
from ..fusion import Extras
from . import winograd
from .convolution import Direct
from .depthwise import Depthwise, is_depthwise
from .kernels import pooling
from .kernels.indexed import IndexedStep
from .layout import in_memory
from .products import Finish, Matrices, lower_matmul
from .steps import Steps, is_dense_per_image

Method = Direct | Depthwise | winograd.Winograd

_POOLING = {
    ops.MaxPool: pooling.MAX,
    ops.MaxUnpool: pooling.UNMAX,
    ops.SumPool: pooling.SUM,
    ops.SumUnpool: pooling.UNSUM,
}


def lower(
    operations: Sequence[ops.Operation], extras: Mapping[ops.Operation, Extras], *, direct: bool, is_training: bool
) -> list[list[ops.Operation]]:
    """A group of steps for each operation."""
    steps = Steps()
    uses = Counter(tensor.buffer for each in operations if isinstance(each, ops.MatMul) for tensor in each.inputs)
    for operation in operations:
        steps.begin_group()
        outputs, inputs = tuple(map(in_memory, operation.outputs)), tuple(map(in_memory, operation.inputs))
        accumulate = operation.accumulate
        if isinstance(operation, ops.Map):
            steps.map(outputs, operation.formula, inputs, accumulate=accumulate)
        elif isinstance(operation, ops.Reduce):
            steps.reduce(outputs, operation.formula, inputs, operation.combine, accumulate=accumulate)
        elif isinstance(operation, ops.MatMul):
            finish = _finish(operation, inputs, extras)
            lower_matmul(steps, Matrices(outputs[0], *inputs[:2]), finish, lambda each: max(uses[each.buffer] // 2, 1))
        elif isinstance(operation, ops.ConvolutionOperation):
            method = _method(operation, direct=direct, is_training=is_training)
            _lower_convolution(steps, method, operation, outputs[0], inputs, _finish(operation, inputs, extras))
        elif isinstance(operation, ops.PoolingOperation):
            _lower_pooling(steps, operation, outputs, inputs)
        elif isinstance(operation, ops.Host):
            steps.add(replace(operation, outputs=outputs, inputs=inputs))
        elif outputs[0].count and inputs[0].count:
            steps.add(IndexedStep(outputs, inputs, accumulate=accumulate))
    return steps.groups


def _finish(operation: ops.Operation, inputs: Sequence[Tensor], extras: Mapping[ops.Operation, Extras]) -> Finish:
    addend, rectifies = extras.get(operation, Extras())
    bias = inputs[2] if len(inputs) > 2 else None
    return Finish(bias, addend and in_memory(addend), rectifies, operation.accumulate)


def _channels_last(image: Tensor) -> Tensor:
    return image.move_axis(1, -1)


def _method(operation: ops.ConvolutionOperation, *, direct: bool, is_training: bool) -> Method:
    output, first, second = operation.outputs[0], *operation.inputs[:2]
    if isinstance(operation, ops.ConvolveFilters):
        responses, filters = second, output
    else:
        responses, filters = output if isinstance(operation, ops.Convolve) else first, second
    if is_depthwise(filters.shape, operation.groups):
        return Depthwise(operation.window)
    settings = operation.window, operation.groups
    tiled = None if direct else winograd.choose(_channels_last(responses).shape, filters.shape, *settings, is_training)
    return tiled or Direct(*settings)


def _lower_convolution(
    steps: Steps, method: Method, operation: ops.Operation, output: Tensor, inputs: Sequence[Tensor], finish: Finish
) -> None:
    first, second = _channels_last(inputs[0]), inputs[1]
    finish = replace(finish, addend=finish.addend and _channels_last(finish.addend))
    if not first.count:
        if not finish.accumulate:
            steps.clear(output)
    elif isinstance(operation, ops.Convolve):
        method.convolve(steps, _channels_last(output), first, second, finish)
    elif isinstance(operation, ops.ConvolveBack):
        method.convolve_back(steps, _channels_last(output), first, second, finish)
    else:
        method.convolve_filters(steps, output, first, _channels_last(second), finish)


def _is_tiled(image: Tensor, pooled: Tensor, window: ops.Window) -> bool:
    """Whether each pixel lies in exactly one window."""
    geometry = zip(image.shape[2:], pooled.shape[2:], window.kernel, window.stride, window.pad, strict=True)
    return all(
        (stride == kernel or count == 1) and count * kernel >= size + pad
        for size, count, kernel, stride, pad in geometry
    )


def _lower_pooling(
    steps: Steps, operation: ops.PoolingOperation, outputs: Sequence[Tensor], inputs: Sequence[Tensor]
) -> None:
    if not outputs[0].count:
        return
    images = outputs[0].shape[0]
    sources = [
        steps.readable(_channels_last(each), is_dense_per_image)
        if each.ndim == 4
        else each.broadcast_to((images, *each.shape))
        for each in inputs
    ]
    targets = [_channels_last(each) for each in outputs]
    direct = [
        each if is_dense_per_image(each) and not operation.accumulate else Tensor.new(each.shape) for each in targets
    ]
    window = operation.window
    adds = isinstance(operation, ops.MaxUnpool | ops.SumUnpool) and not _is_tiled(outputs[0], inputs[0], window)
    if adds:
        steps.clear(direct[0])
    steps.add(pooling.PoolStep(tuple(direct), tuple(sources), _POOLING[type(operation)], window, accumulate=adds))
    for target, written in zip(targets, direct, strict=True):
        if written is not target:
            steps.copy(target, written, accumulate=operation.accumulate)
