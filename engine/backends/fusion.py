"""Folding element-wise operations into the products before them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..buffer import Buffer, Shape
from ..formula import add, affine, identity, multiply, rectify
from ..operations import Convolve, MatMul, Operation
from ..program import Program
from ..tensor import Tensor
from .simplify import IsVisible, buffers, is_map


class Extras(NamedTuple):
    """What a product does to its result before storing it."""

    addend: Tensor | None = None
    rectifies: bool = False


def _is_whole(tensor: Tensor) -> bool:
    whole = Tensor.of(tensor.buffer)
    try:
        return tensor.offset == 0 and _real_axes(tensor.reshape(*whole.shape)) == _real_axes(whole)
    except ValueError:
        return False


def _is_some_channels(tensor: Tensor, shape: Shape) -> bool:
    """Whether it is a run of its buffer's channels that has this shape, as an input of Concat is."""
    whole = Tensor.of(tensor.buffer)
    if whole.ndim != len(shape) or whole.ndim < 2 or tensor.count != math.prod(shape) or not tensor.count:
        return False
    first = tensor.offset // whole.strides[1]
    run = whole[:, first : first + shape[1]]
    try:
        axes = _real_axes(tensor.reshape(*shape))
    except ValueError:
        return False
    return (run.shape, run.offset, _real_axes(run)) == (shape, tensor.offset, axes)


def _real_axes(tensor: Tensor) -> list[tuple[int, int]]:
    return [axis for axis in tensor.axes() if axis[0] != 1]


def _per_channel(operand: Tensor, result: Tensor) -> Tensor | None:
    """The operand as a vector, if it holds one number for each channel of the result."""
    if (
        operand.ndim < 2
        or not operand.count
        or operand.shape[:2] != result.shape[:2]
        or [a for a in _real_axes(operand) if a[1]] != _real_axes(operand[0])[:1]
    ):
        return None
    return operand.view([operand.axes()[1]]) if operand.shape[1] > 1 else None


class _Fuser:
    """A product moves down to the place of the operation that it absorbs."""

    def __init__(self, operations: Sequence[Operation], is_visible: IsVisible) -> None:
        self.is_visible = is_visible
        self.reads = Counter(tensor.buffer for operation in operations for tensor in operation.reads)
        self.writes: dict[Buffer, list[int]] = defaultdict(list)
        for position, operation in enumerate(operations):
            for buffer in buffers(operation.outputs):
                self.writes[buffer].append(position)
        self.groups: list[list[Operation]] = []
        self.products: dict[Buffer, int] = {}  # a product's result -> its group
        self.extras: dict[Operation, Extras] = {}

    def take(self, operation: Operation) -> None:
        group = self._absorbed(operation) or [operation]
        result = group[-1].outputs[0] if isinstance(group[-1], Convolve | MatMul) else None
        if result is not None and not group[-1].accumulate and _is_whole(result):
            self.products[result.buffer] = len(self.groups)
        self.groups.append(group)

    def _absorbed(self, operation: Operation) -> list[Operation] | None:
        candidates = operation.inputs[: 2 if is_map(operation, add, 2) else 1]
        for tensor in sorted(candidates, key=lambda each: -self.products.get(each.buffer, -1)):
            place = self.products.get(tensor.buffer)
            if place is not None and self._can_move(place, tensor, operation):
                others = [each for each in operation.inputs if each is not tensor]
                if group := self._combined(self.groups[place][-1], operation, others):
                    self.groups[place].pop()
                    return group
        return None

    def _can_move(self, place: int, result: Tensor, consumer: Operation) -> bool:
        product, here = self.groups[place][-1], len(self.groups)
        if self.is_visible(result.buffer) or self.reads[result.buffer] > 1 or len(self.writes[result.buffer]) > 1:
            return False
        if len(consumer.outputs) != 1 or not _is_whole(result):
            return False
        addend = self.extras.get(product, Extras()).addend
        sources = buffers([*product.inputs, *filter(None, [addend])])
        target = consumer.outputs[0]
        alike = _is_whole(target) and target.buffer.shape == result.buffer.shape
        if is_map(consumer, identity, 1) and isinstance(product, Convolve) and addend is None:
            alike = _is_some_channels(target, result.buffer.shape)
        return alike and not any(place < write <= here for buffer in sources for write in self.writes[buffer])

    def _combined(self, product: Operation, consumer: Operation, others: list[Tensor]) -> list[Operation] | None:
        extras, result = self.extras.get(product, Extras()), product.outputs[0]
        layouts = {tensor.buffer.channels_last for tensor in (result, *consumer.outputs, *others)}
        if len(layouts) > 1 and result.shape != result.buffer.shape:
            return None  # the product's view of an image may not exist in the other layout
        target = consumer.outputs[0].reshape(*result.shape)
        if is_map(consumer, identity, 1):
            pass
        elif extras.rectifies:
            return None
        elif is_map(consumer, rectify, 1):
            extras = extras._replace(rectifies=True)
        elif extras.addend is not None:
            return None
        elif is_map(consumer, add, 2) and _is_whole(others[0]) and others[0].buffer.shape == result.buffer.shape:
            extras = Extras(others[0].reshape(*result.shape))
        else:
            return self._folded(product, consumer, others, target) if isinstance(product, Convolve) else None
        fused = replace(product, outputs=(target,))
        self.extras[fused] = extras
        return [fused]

    def _folded(
        self, product: Convolve, consumer: Operation, others: list[Tensor], target: Tensor
    ) -> list[Operation] | None:
        """Scaling and shifting each channel of the result is the same as doing so to the filters and biases."""
        vectors = [vector for each in others if (vector := _per_channel(each, target)) is not None]
        scales = is_map(consumer, multiply, 2) or is_map(consumer, affine, 3)
        shifts = is_map(consumer, add, 2) or is_map(consumer, affine, 3)
        if len(vectors) < len(others) or not (scales or shifts):
            return None
        image, filters, *bias = product.inputs
        ops = Program()
        if scales:
            scaled = Tensor.new(filters.shape)
            ops.map(scaled, multiply, filters, vectors[0].reshape(-1, *[1] * (filters.ndim - 1)))
            filters = scaled
        biases = Tensor.new(vectors[0].shape)
        ops.clear(biases)
        if bias:
            ops.copy(biases, bias[0])
        if scales:
            ops.map(biases, multiply, biases, vectors[0])
        if shifts:
            ops.map(biases, add, biases, vectors[-1])
        return [*ops.operations, replace(product, outputs=(target,), inputs=(image, filters, biases))]


def fuse_products(
    operations: Sequence[Operation], is_visible: IsVisible
) -> tuple[list[Operation], dict[Operation, Extras]]:
    fuser = _Fuser(operations, is_visible)
    for operation in operations:
        fuser.take(operation)
    return [operation for group in fuser.groups for operation in group], fuser.extras
