"""Formulas over strided tensors, with or without reduction."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....formula import Formula
from ....tensor import Tensor
from ...axes import Axis, joint_axes, merged
from ..arithmetic import as_text, evaluate, from_text
from ..calls import Call, Frame, Grid, Number, Step, View
from ..compiling import Integers, Kernel
from ..machine import LANES
from ..vectors import FLOAT, INDEX, Emitter, Value, inline

_OPERAND = 4  # arguments: its address, and its strides along rows, reduced rows and columns
_SUMMED_AT_ONCE = 256  # reduced rows; more would leave the cache, and lose precision


class _Operands:
    """Reads a kernel's arguments. In `kinds`, "s" marks an input that is one number, and "t" any other."""

    def __init__(self, emit: Emitter, text: str, kinds: str, frame: Value) -> None:
        self.emit, self.formula = emit, from_text(text)
        records = [
            [emit.item(frame, _OPERAND * operand + part) for part in range(_OPERAND)]
            for operand in range(len(self.formula.results) + len(kinds))
        ]
        for record in records:
            record[0] = emit.builder.inttoptr(record[0], FLOAT.as_pointer())
        self.outputs, self.inputs = records[: len(self.formula.results)], records[len(self.formula.results) :]
        self.scalars = {n: emit.splat(emit.item(self.inputs[n][0])) for n, kind in enumerate(kinds) if kind == "s"}

    def start(self, record: list[Value], *rows: Value) -> Value:
        pointer = record[0]
        for row, stride in zip(rows, record[1:], strict=False):
            pointer = self.emit.at(pointer, self.emit.builder.mul(row, stride))
        return pointer

    def input_rows(self, *rows: Value) -> dict[int, Value]:
        """An input that is the same all along the row is spread over a vector, and then read like the others."""
        emit, pointers = self.emit, {}
        for number, record in enumerate(self.inputs):
            if number not in self.scalars:
                pointer, spread, moves = self.start(record, *rows), emit.scratch(1), emit.is_set(record[3])
                with emit.builder.if_then(emit.builder.not_(moves)):
                    emit.store(emit.splat(emit.item(pointer)), spread)
                pointers[number] = emit.builder.select(moves, pointer, spread)
        return pointers

    def results(self, pointers: dict[int, Value], column: Value) -> list[Value]:
        emit = self.emit
        values = [
            emit.load(pointers[number], emit.builder.mul(column, record[3]))
            if number in pointers
            else self.scalars[number]
            for number, record in enumerate(self.inputs)
        ]
        return evaluate(emit, self.formula, values)


@inline()
def _map_rows(emit: Emitter, text: str, kinds: str, frame: Value, rows: Value, columns: Value) -> None:
    builder, operands = emit.builder, _Operands(emit, text, kinds, frame)
    whole = builder.and_(columns, INDEX(-LANES))
    with emit.loop(rows) as row:
        pointers, targets = operands.input_rows(row), [operands.start(record, row) for record in operands.outputs]
        with emit.loop(whole, LANES) as column:
            for result, target in zip(operands.results(pointers, column), targets, strict=True):
                emit.store(result, target, column)
        with builder.if_then(emit.less(whole, columns)):
            for result, target in zip(operands.results(pointers, whole), targets, strict=True):
                emit.store(result, target, whole, builder.sub(columns, whole))


class _Totals:
    def __init__(self, emit: Emitter, combine: str, count: int) -> None:
        self.emit, self.is_sum = emit, combine == "sum"
        self.nothing = emit.constant(0 if self.is_sum else -math.inf)
        self.slots = [emit.variable(self.nothing) for _ in range(count)]

    def combined(self, total: Value, value: Value) -> Value:
        return (
            self.emit.builder.fadd(total, value, flags=["contract"])
            if self.is_sum
            else self.emit.rectified(total, value)
        )

    def add(self, values: Sequence[Value], mask: Value | None = None) -> None:
        builder = self.emit.builder
        for slot, value in zip(self.slots, values, strict=True):
            total = builder.load(slot)
            new = self.combined(total, value)
            builder.store(new if mask is None else builder.select(mask, new, total), slot)

    def fold_lanes(self) -> None:
        for slot in self.slots:
            total, distance = self.emit.builder.load(slot), LANES // 2
            while distance:
                total = self.combined(total, self.emit.shuffle(total, total, [n ^ distance for n in range(LANES)]))
                distance //= 2
            self.emit.builder.store(total, slot)

    def write(self, targets: Sequence[Value], accumulate: Value, count: Value | None) -> None:
        """`count` lanes, or with None the first alone."""
        emit, builder = self.emit, self.emit.builder
        with builder.if_then(emit.is_set(accumulate)):
            self.add([emit.splat(emit.item(target)) if count is None else emit.load(target) for target in targets])
        for slot, target in zip(self.slots, targets, strict=True):
            if count is None:
                builder.store(builder.extract_element(builder.load(slot), INDEX(0)), target)
            else:
                emit.store(builder.load(slot), target, 0, count)


@inline()
def _reduce_rows(
    emit: Emitter,
    text: str,
    kinds: str,
    combine: str,
    frame: Value,
    rows: Value,
    depth: Value,
    columns: Value,
    accumulate: Value,
) -> None:
    builder, operands = emit.builder, _Operands(emit, text, kinds, frame)
    whole = builder.and_(columns, INDEX(-LANES))
    with emit.loop(rows) as row:
        targets = [operands.start(record, row) for record in operands.outputs]
        with builder.if_else(emit.is_set(operands.outputs[0][3])) as (columns_stay, columns_go):
            with columns_stay, emit.loop(columns, LANES) as column:
                totals = _Totals(emit, combine, len(targets))
                with emit.loop(depth) as level:
                    totals.add(operands.results(operands.input_rows(row, level), column))
                totals.write([emit.at(target, column) for target in targets], accumulate, builder.sub(columns, column))
            with columns_go:
                totals = _Totals(emit, combine, len(targets))
                with emit.loop(depth) as level:
                    pointers = operands.input_rows(row, level)
                    with emit.loop(whole, LANES) as column:
                        totals.add(operands.results(pointers, column))
                    with builder.if_then(emit.less(whole, columns)):
                        totals.add(operands.results(pointers, whole), emit.first_lanes(builder.sub(columns, whole)))
                totals.fold_lanes()
                totals.write(targets, accumulate, None)


@functools.cache
def _map_kernel(formula: Formula, kinds: str) -> Kernel:
    text = as_text(formula)

    def map_formula(rows: int, columns: int, operands: Integers) -> None:
        _map_rows(text, kinds, operands, rows, columns)

    return Kernel(map_formula, text + kinds)


@functools.cache
def _reduce_kernel(formula: Formula, kinds: str, combine: str) -> Kernel:
    text = as_text(formula)

    def reduce_formula(rows: int, depth: int, columns: int, accumulate: int, operands: Integers) -> None:
        _reduce_rows(text, kinds, combine, operands, rows, depth, columns, accumulate)

    return Kernel(reduce_formula, text + kinds + combine)


def _kinds(inputs: Sequence[Tensor]) -> str:
    """By rank, not size, so that changing a size compiles nothing."""
    return "".join("t" if tensor.buffer.shape else "s" for tensor in inputs)


def memory_order(operands: Sequence[View | Tensor], leader: int) -> list[Axis]:
    """Outermost first, as one operand lies in memory."""
    return merged(sorted(joint_axes(operands), key=lambda axis: -abs(axis.strides[leader]) or -math.inf))


def _take_columns(axes: list[Axis], outputs: int, operands: int, *, reduces: bool) -> Axis:
    """The axis to run vectors along. If none suits, each vector carries a single element."""
    allowed = ({1}, {0}) if reduces else ({1},)
    suitable = [each for each in axes if set(each.strides[:outputs]) in allowed and set(each.strides) <= {0, 1}]
    if not suitable:
        return Axis(1, (int(not reduces),) * outputs + (1,) * (operands - outputs))
    columns = max(reversed(suitable), key=lambda axis: axis.size)
    axes.remove(columns)
    return columns


def _arguments(views: Sequence[View], starts: Sequence[Number], axes: Sequence[tuple[Axis, Number]]) -> list[Number]:
    arguments: list[Number] = []
    for operand, (view, start) in enumerate(zip(views, starts, strict=True)):
        offset = sum((first * axis.strides[operand] for axis, first in axes), start)
        arguments += [view.at(offset), *(axis.strides[operand] for axis, _ in axes)]
    return arguments


@dataclass(frozen=True, eq=False)
class MapStep(Step):
    formula: Formula

    def cycles(self) -> float:
        costly = sum(operation in ("exp", "log", "tanh") for operation, _ in self.formula.steps)
        return super().cycles() + self.outputs[0].count * costly

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        views = [*outputs, *inputs]
        axes, unused = memory_order(views, 0), Axis(1, (0,) * len(views))
        columns = _take_columns(axes, len(outputs), len(views), reduces=False)
        rows = axes.pop() if axes else unused
        starts = grid.over(axes, unused.strides)
        first_row, row_count = grid.shared_blocks(rows.size)
        first_column, column_count = grid.shared_blocks(columns.size, 16 * LANES)
        operands = _arguments(views, starts, [(rows, first_row), (unused, 0), (columns, first_column)])
        return Call(_map_kernel(self.formula, _kinds(self.inputs)), grid, [row_count, column_count, Frame(), *operands])


@dataclass(frozen=True, eq=False)
class ReduceStep(Step):
    formula: Formula
    combine: str

    def least_slice(self) -> int | None:
        return 1 if self.combine == "sum" or self.outputs[0].strides[0] else None

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        views = [*outputs, *inputs]
        axes, unused = memory_order(views, largest(views)), Axis(1, (0,) * len(views))
        columns = _take_columns(axes, len(outputs), len(views), reduces=True)
        kept, reduced = [axis for axis in axes if axis.strides[0]], [axis for axis in axes if not axis.strides[0]]
        rows, depth = kept.pop() if kept else unused, reduced.pop() if reduced else unused
        starts = grid.over(kept, unused.strides)
        first_row, row_count = grid.shared_blocks(rows.size)
        if columns.strides[0]:
            first_column, column_count = grid.shared_blocks(columns.size, 4 * LANES)
            grid.in_order()
        else:
            grid.in_order()
            first_column, column_count = grid.blocks(columns.size, _SUMMED_AT_ONCE * LANES)
            accumulate += first_column
        # One more operand, with stride 1 throughout, tells whether a cell is the first to write its outputs.
        *starts, accumulate = grid.over([Axis(size, (*strides, 1)) for size, strides in reduced], [*starts, accumulate])
        first_level, levels = grid.blocks(depth.size, _SUMMED_AT_ONCE if columns.size <= 32 else 32)
        operands = _arguments(views, starts, [(rows, first_row), (depth, first_level), (columns, first_column)])
        kernel = _reduce_kernel(self.formula, _kinds(self.inputs), self.combine)
        return Call(kernel, grid, [row_count, levels, column_count, accumulate + first_level, Frame(), *operands])


def distinct(operand: View | Tensor) -> int:
    """Elements, without those that broadcasting repeats."""
    return math.prod(size for size, stride in zip(operand.shape, operand.strides, strict=True) if stride)


def largest(operands: Sequence[View | Tensor]) -> int:
    return max(range(len(operands)), key=lambda number: distinct(operands[number]))
