"""Writing a plan's steps: the building blocks that every operation is made of."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from ...buffer import ALIGNMENT, Buffer
from ...formula import Formula, identity, record
from ...operations import Operation
from ...program import zero
from ...tensor import Tensor, dense_strides
from ..axes import ceiling, joint_axes
from ..simplify import accumulating, without_repeats
from .kernels.elementwise import MapStep, ReduceStep, distinct, largest
from .kernels.product import panel_width
from .kernels.transpose import TransposeStep

COPY = record(identity, 1)
_WORTH_TRANSPOSING = 64  # elements


def _unit_axis(tensor: Tensor) -> int | None:
    return next((axis for axis, (size, stride) in enumerate(tensor.axes()) if stride == 1 and size > 1), None)


def laid_out_like(tensor: Tensor, model: Tensor) -> Tensor:
    """Scratch for the distinct elements of `tensor`, with its axes in the order that those of `model` have."""
    order = sorted(range(tensor.ndim), key=lambda axis: -abs(model.strides[axis]) or -math.inf)
    shape = [tensor.shape[axis] if tensor.strides[axis] else 1 for axis in order]
    return Tensor.new(shape).transpose(*(order.index(axis) for axis in range(tensor.ndim))) if order else Tensor.new(())


class Steps:
    """Collects steps, in groups: one for each operation, or for neighbours that share a result.

    Tensors here have the strides of real memory.
    """

    def __init__(self) -> None:
        self.groups: list[list[Operation]] = []
        self.per_image = True
        self._operations = 0
        self._group_starts: list[int] = []
        self._writes: Counter[Buffer] = Counter()
        self._derived: dict[Hashable, tuple[int, Tensor]] = {}

    def begin_group(self) -> None:
        self._operations += 1
        self._group_starts.append(self._operations)
        self.groups.append([])

    def add(self, step: Any) -> None:
        self.groups[-1].append(step if self.per_image else replace(step, per_image=False))
        self._writes.update(tensor.buffer for tensor in step.outputs)

    def on_filters(self, write: Callable[[], Any]) -> Any:
        """Steps added by `write` do not run along the batch."""
        before, self.per_image = self.per_image, False
        result = write()
        self.per_image = before
        return result

    def derived(self, recipe: Hashable, source: Tensor, make: Callable[[], Tensor], *, lasting: bool) -> Tensor:
        """What `make` computes from `source`, reused while that is unchanged.

        Unless `lasting`, only the next operation may reuse it: computing it again is cheaper than keeping it.
        """
        key = (recipe, source.buffer, source.shape, source.strides, source.offset, self._writes[source.buffer])
        if key not in self._derived or not (lasting or self._derived[key][0] >= self._operations - 1):
            self._derived[key] = self._operations, self.on_filters(make) if lasting else make()
        elif not lasting and self._derived[key][0] < self._operations == self._group_starts[-1]:
            self._group_starts.pop()
            self.groups[-2:] = [self.groups[-2] + self.groups[-1]]
        return self._derived[key][1]

    def clear(self, target: Tensor) -> None:
        self.map((target,), record(zero, 0), ())

    def copy(self, target: Tensor, source: Tensor, *, accumulate: bool = False) -> None:
        self.map((target,), COPY, (source,), accumulate=accumulate)

    def map(
        self, outputs: Sequence[Tensor], formula: Formula, inputs: Sequence[Tensor], *, accumulate: bool = False
    ) -> None:
        leader = outputs[0]
        if not leader.count:
            return
        if formula == COPY and not accumulate:
            forwards = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in inputs[0].strides)
            target, source = leader[forwards], inputs[0][forwards]
            if self._crosses(source, target):
                self.add(TransposeStep((target,), (source,)))
            else:
                self.add(MapStep((leader,), tuple(inputs), formula))
            return
        if accumulate:
            formula, inputs = accumulating(formula), (*inputs, *outputs)
        direct = [laid_out_like(each, leader) if self._crosses(each, leader) else each for each in outputs]
        self.add(MapStep(tuple(direct), self._aligned(inputs, leader), formula))
        for output, written in zip(outputs, direct, strict=True):
            if written is not output:
                self.copy(output, written)

    def reduce(
        self, outputs: Sequence[Tensor], formula: Formula, inputs: Sequence[Tensor], combine: str, *, accumulate: bool
    ) -> None:
        if not outputs[0].count:
            for output in () if accumulate else outputs:
                self.clear(without_repeats(output))
            return
        if all(axis.strides[0] for axis in joint_axes(outputs)) and combine == "sum" and outputs[0].count > 4096:
            self.map(outputs, formula, inputs, accumulate=accumulate)
            return
        inputs = self._aligned(inputs, inputs[largest(inputs)]) if inputs else ()
        self.add(ReduceStep(tuple(outputs), tuple(inputs), formula, combine, accumulate=accumulate))

    def _crosses(self, tensor: Tensor, leader: Tensor) -> bool:
        """Whether the two are contiguous along different axes."""
        axis = _unit_axis(leader)
        if axis is None or tensor.strides[axis] in (0, 1) or distinct(tensor) < _WORTH_TRANSPOSING:
            return False
        return _unit_axis(tensor) is not None and distinct(tensor) <= tensor.buffer.count

    def _aligned(self, inputs: Sequence[Tensor], leader: Tensor) -> tuple[Tensor, ...]:
        aligned = list(inputs)
        for position, tensor in enumerate(inputs):
            if self._crosses(tensor, leader):
                copy = laid_out_like(tensor, leader)
                self.copy(copy, without_repeats(tensor))
                aligned[position] = copy.broadcast_to(tensor.shape)
        return tuple(aligned)

    def readable(self, tensor: Tensor, suits: Callable[[Tensor], bool]) -> Tensor:
        """The tensor if it suits a kernel, or else a dense copy."""
        if suits(tensor):
            return tensor

        def dense_copy() -> Tensor:
            self.copy(copy := Tensor.new(tensor.shape), tensor)
            return copy

        return self.derived("dense", tensor, dense_copy, lasting=False)

    def packed(self, matrix: Tensor, batch_axes: int = 0) -> tuple[Tensor, int]:
        """A copy in panels, of a tensor whose last axis is a product's columns. Also gives the panels' stride."""
        batch, depth = matrix.shape[:batch_axes], matrix.shape[batch_axes:-1]
        columns, width = matrix.shape[-1], panel_width(matrix.shape[-1])

        def pack() -> Tensor:
            panels = Tensor.new((*batch, ceiling(columns, width), *depth, width))
            for packed_part, part in panel_parts(panels, matrix, batch_axes):
                self.copy(packed_part, part)
            return panels

        panels = self.derived(("panels", batch_axes), matrix, pack, lasting=True)
        first = panels.along(batch_axes, 0)
        return first.view([*first.axes()[:-1], (columns, 1)]), panels.strides[batch_axes]


def panel_parts(panels: Tensor, matrix: Tensor, panel_axis: int) -> list[tuple[Tensor, Tensor]]:
    """Matching views of a matrix and its packed form: the whole panels, then any last, narrower one."""
    *others, (columns, stride) = matrix.axes()
    width = panels.shape[-1]
    whole, rest = divmod(columns, width)
    split = matrix.view([*others, (whole, stride * width), (width, stride)]).move_axis(-2, panel_axis)
    parts = [(panels.along(panel_axis, slice(whole)), split)] if whole else []
    if rest:
        parts.append((panels.along(panel_axis, whole)[..., :rest], matrix[..., whole * width :]))
    return parts


def odd_lines(count: int) -> int:
    """Rows that lie an odd number of cache lines apart spread over all of the cache."""
    return (ceiling(count, ALIGNMENT) | 1) * ALIGNMENT


def has_unit_columns(tensor: Tensor) -> bool:
    return tensor.strides[-1] == 1 or tensor.shape[-1] == 1


def is_dense_per_image(tensor: Tensor) -> bool:
    wanted = dense_strides(tensor.shape)
    return all(size == 1 or stride == wanted[axis] for axis, (size, stride) in enumerate(tensor.axes()) if axis)
