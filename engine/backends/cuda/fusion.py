"""Joining neighbouring element-wise operations into one kernel, whose intermediate values stay in registers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...formula import Formula
from ...operations import Map, Operation
from ...tensor import Tensor
from ..simplify import IsVisible, accumulating

_MOST_OPERANDS = 24  # far below the 4 KB that a kernel's arguments may take


def _view(tensor: Tensor) -> tuple:
    return tensor.buffer, tensor.offset, *(axis for axis in tensor.axes() if axis[0] != 1)


def _plain(operation: Map) -> Map:
    if not operation.accumulate:
        return operation
    return Map(operation.outputs, operation.reads, accumulating(operation.formula))


def _reshaped(operation: Map, like: Map) -> Map | None:
    try:
        outputs, inputs = (
            tuple(each.reshape(*like.outputs[0].shape) for each in side)
            for side in (operation.outputs, operation.inputs)
        )
    except ValueError:
        return None
    return Map(outputs, inputs, operation.formula)


def _is_safe(first: Map, second: Map) -> bool:
    """Whatever either writes, both must see through one view. Then no thread depends on another."""
    tensors = first.outputs + first.inputs + second.outputs + second.inputs
    written = {tensor.buffer: _view(tensor) for tensor in first.outputs + second.outputs}
    return len(tensors) <= _MOST_OPERANDS and all(
        written.get(each.buffer, _view(each)) == _view(each) for each in tensors
    )


def _composed(first: Map, second: Map) -> Map:
    made = {_view(tensor) for tensor in first.outputs}
    inputs = {_view(each): each for each in (*first.inputs, *(t for t in second.inputs if _view(t) not in made))}
    numbers = {view: number for number, view in enumerate(inputs)}  # of each view's latest value
    outputs: dict[tuple, Tensor] = {}
    steps: list[tuple[str, tuple[float, ...]]] = []
    for part in (first, second):
        values = [numbers[_view(tensor)] for tensor in part.inputs]
        for name, operands in part.formula.steps:
            values.append(len(inputs) + len(steps))
            steps.append((name, operands if name == "constant" else tuple(values[int(each)] for each in operands)))
        for tensor, result in zip(part.outputs, part.formula.results, strict=True):
            outputs[_view(tensor)], numbers[_view(tensor)] = tensor, values[result]
    formula = Formula(len(inputs), tuple(steps), tuple(numbers[view] for view in outputs))
    return Map(tuple(outputs.values()), tuple(inputs.values()), formula)


def _joined(first: Operation, second: Operation) -> Map | None:
    if not (isinstance(first, Map) and isinstance(second, Map)):
        return None
    first, second = _plain(first), _plain(second)
    for one, other in ((first, _reshaped(second, first)), (_reshaped(first, second), second)):
        if one and other and _is_safe(one, other):
            return _composed(one, other)
    return None


def fuse_maps(operations: Sequence[Operation], is_visible: IsVisible, also_read: Sequence[Tensor]) -> list[Operation]:
    """`also_read` is read by something other than the operations' own inputs."""
    joined: list[Operation] = []
    for operation in operations:
        if both := joined and _joined(joined[-1], operation):
            joined[-1] = both
        else:
            joined.append(operation)
    reads = Counter(tensor.buffer for tensor in (*also_read, *(each for step in joined for each in step.reads)))
    result: list[Operation] = []
    for operation in joined:
        if isinstance(operation, Map) and not operation.accumulate:
            stored = zip(operation.outputs, operation.formula.results, strict=True)
            wanted = {tensor: value for tensor, value in stored if reads[tensor.buffer] or is_visible(tensor.buffer)}
            formula = operation.formula._replace(results=tuple(wanted.values()))
            result += [Map(tuple(wanted), operation.inputs, formula)] if wanted else []
        else:
            result.append(operation)
    return result
