"""Rewrites of an operation list that help on any device."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..buffer import Buffer
from ..formula import Formula, Function, record
from ..operations import ConvolveFilters, Host, Map, MatMul, Operation, Reduce
from ..program import zero
from ..tensor import Tensor

IsVisible = Callable[[Buffer], bool]  # whether a buffer is read after the plan has run
AnyOperation = TypeVar("AnyOperation", bound=Operation)


def buffers(tensors: Iterable[Tensor]) -> set[Buffer]:
    return {tensor.buffer for tensor in tensors}


def operands(operations: Iterable[Operation]) -> set[Buffer]:
    return buffers(tensor for operation in operations for tensor in operation.inputs + operation.outputs)


def visibility(keep: Collection[Buffer]) -> IsVisible:
    kept = {buffer.owner for buffer in keep}
    return lambda buffer: buffer.persistent or buffer.pinned or buffer in kept


def is_map(operation: Operation, function: Function, inputs: int) -> bool:
    return isinstance(operation, Map) and not operation.accumulate and operation.formula == record(function, inputs)


def without_repeats(tensor: Tensor) -> Tensor:
    return tensor.view([(size if stride else 1, stride) for size, stride in tensor.axes()])


def accumulating(formula: Formula) -> Formula:
    """Takes each output's old value as a further input, and adds it."""
    extra = len(formula.results)

    def moved(number: float) -> int:
        return int(number + extra * (number >= formula.inputs))

    steps = [(name, values if name == "constant" else tuple(map(moved, values))) for name, values in formula.steps]
    first_sum = formula.inputs + extra + len(steps)
    steps += [("add", (formula.inputs + n, moved(result))) for n, result in enumerate(formula.results)]
    return Formula(formula.inputs + extra, tuple(steps), tuple(range(first_sum, first_sum + extra)))


def read_first(steps: Sequence[Operation]) -> set[Buffer]:
    """Buffers that come into the plan with values."""
    written: set[Buffer] = set()
    incoming: set[Buffer] = set()
    for step in steps:
        incoming |= buffers(step.reads) - written
        written |= buffers(step.outputs)
    return incoming


def simplify(operations: Sequence[Operation], is_visible: IsVisible, *, updates_early: bool = True) -> list[Operation]:
    return _move_early(drop_unused(fold_clearing(operations), is_visible), updates_early)


def fold_clearing(operations: Sequence[Operation]) -> list[Operation]:
    """Clearing a buffer and then adding to all of it is just writing it."""
    result: list[Operation] = []
    pending: dict[Buffer, Operation] = {}
    for operation in operations:
        writes_all = all(tensor.covers_buffer for tensor in operation.outputs)
        can_overwrite = isinstance(operation, MatMul | ConvolveFilters | Reduce | Map) and operation.accumulate
        if can_overwrite and writes_all and buffers(operation.outputs) <= pending.keys() - buffers(operation.inputs):
            operation = replace(operation, accumulate=False)
            for buffer in buffers(operation.outputs):
                del pending[buffer]
        touched = (tensor.buffer for tensor in operation.inputs + operation.outputs)
        result += [pending.pop(buffer) for buffer in touched if buffer in pending]
        if writes_all and is_map(operation, zero, 0):
            pending[operation.outputs[0].buffer] = operation
        else:
            result.append(operation)
    return result + list(pending.values())


def drop_unused(operations: Sequence[AnyOperation], is_visible: IsVisible) -> list[AnyOperation]:
    needed: set[Buffer] = set()
    result = []
    for operation in reversed(operations):
        if isinstance(operation, Host) or any(
            each in needed or is_visible(each) for each in buffers(operation.outputs)
        ):
            needed |= buffers(operation.reads)
            result.append(operation)
    return result[::-1]


def _move_early(operations: Sequence[Operation], updates_early: bool) -> list[Operation]:
    """Gather host operations, since each interrupts the device; and update weights while their gradient is in cache."""
    followers: list[list[Operation]] = [[]]  # each group starts with an operation that stayed in place
    written: dict[Buffer, int] = {}
    touched: dict[Buffer, int] = {}
    last_host = 0
    for operation in operations:
        inputs, outputs = buffers(operation.reads), buffers(operation.outputs)
        group = max(
            [last_host, *(written.get(each, 0) for each in inputs), *(touched.get(each, 0) for each in outputs)]
        )
        if isinstance(operation, Host):
            last_host = group
        elif not (
            updates_early and isinstance(operation, Map) and group and _updates_from(operation, followers[group][0])
        ):
            group = len(followers)
            followers.append([])
        followers[group].append(operation)
        written.update(dict.fromkeys(outputs, group))
        touched.update({each: max(group, touched.get(each, 0)) for each in inputs | outputs})
    return [operation for group_members in followers for operation in group_members]


def _updates_from(update: Operation, gradient: Operation) -> bool:
    return isinstance(gradient, MatMul) and update.outputs[0].buffer.persistent
