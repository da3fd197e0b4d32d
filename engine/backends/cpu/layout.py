"""Which buffers are stored channels-last, and where a view's elements then lie."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from ...buffer import Buffer
from ...operations import ConvolutionOperation, ConvolveFilters, Host, Map, Operation, PoolingOperation, Reduce
from ...tensor import Tensor


def _channels_last_view(tensor: Tensor) -> Tensor | None:
    """None if one of the view's axes runs across two of: images, channels and space."""
    images, channels, *spatial = tensor.buffer.shape
    area = math.prod(spatial)
    limits, old, new = (images, channels, area), (channels * area, area, 1), (channels * area, 1, channels)
    start = (tensor.offset // old[0], tensor.offset // area % channels, tensor.offset % area)
    lowest, highest, strides = list(start), list(start), []
    for size, stride in tensor.axes():
        axis = next(axis for axis in range(3) if stride % old[axis] == 0)
        reach = stride // old[axis] * (size - 1)
        (highest if reach > 0 else lowest)[axis] += reach
        strides.append(stride // old[axis] * new[axis])
    if min(lowest) < 0 or any(position >= limit for position, limit in zip(highest, limits, strict=True)):
        return None
    offset = sum(position * stride for position, stride in zip(start, new, strict=True))
    return Tensor(tensor.buffer, tensor.shape, tuple(strides), offset)


def in_memory(tensor: Tensor) -> Tensor:
    """The same elements, with the strides that they really have."""
    if not tensor.buffer.channels_last:
        return tensor
    view = _channels_last_view(tensor)
    assert view is not None, "arrange() was not shown this operation"
    return view


def _is_image(buffer: Buffer) -> bool:
    return len(buffer.shape) > 2 and buffer.count > 0 and buffer.shape[1] > 1 and math.prod(buffer.shape[2:]) > 1


def arrange(operations: Sequence[Operation]) -> None:
    """Convolution and pooling want channels last, and the wish spreads through element-wise operations."""
    images: dict[Buffer, bool] = {}  # -> whether every use allows it
    written: set[Buffer] = set()
    wanted: list[Buffer] = []
    neighbours: dict[Buffer, list[Buffer]] = defaultdict(list)
    for operation in operations:
        tensors = [tensor for tensor in operation.outputs + operation.inputs if _is_image(tensor.buffer)]
        written.update(tensor.buffer for tensor in operation.outputs)
        for tensor in tensors:
            allowed = not isinstance(operation, Host) and _channels_last_view(tensor) is not None
            images[tensor.buffer] = images.get(tensor.buffer, True) and allowed
            if isinstance(operation, Map | Reduce):
                neighbours[tensor.buffer] += [other.buffer for other in tensors]
        if isinstance(operation, ConvolutionOperation | PoolingOperation):
            outputs = () if isinstance(operation, ConvolveFilters) else operation.outputs
            wanted += [tensor.buffer for tensor in tensors if tensor in operation.inputs or tensor in outputs]
    chosen: set[Buffer] = set()
    while wanted:
        buffer = wanted.pop()
        if buffer not in chosen and images[buffer] and buffer in written and not (buffer.pinned or buffer.persistent):
            chosen.add(buffer)
            wanted += neighbours[buffer]
    for buffer in images:
        buffer.arrange(channels_last=buffer in chosen)
