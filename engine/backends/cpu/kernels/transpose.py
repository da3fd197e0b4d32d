"""Copying between two layouts whose contiguous axes differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...axes import Axis, joint_axes, merged, offsets, volume
from ..calls import Call, Grid, Number, Step, View
from ..compiling import Floats, Integers, Kernel
from ..machine import LANES
from ..vectors import INDEX, Emitter, Value, inline

_STRIP = 4 * LANES


@inline()
def _transpose_square(
    emit: Emitter, source: Value, source_rows: Value, row: Value, rows: Value,
    target: Value, target_rows: Value, column: Value, columns: Value,
) -> None:  # fmt: skip
    builder, half = emit.builder, LANES // 2
    source, target, last = emit.at(source, column), emit.at(target, row), builder.sub(rows, INDEX(1))
    starts = [emit.item(source_rows, emit.smaller(builder.add(row, INDEX(n)), last)) for n in range(LANES)]
    vectors = [emit.load(source, start) for start in starts]
    low = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    for _ in range(LANES.bit_length() - 1):  # that many perfect shuffles swap rows and columns
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [emit.shuffle(a, b, [lane + shift for lane in low]) for a, b in pairs for shift in (0, half)]
    for number, vector in enumerate(vectors):
        position = builder.add(column, INDEX(number))
        with builder.if_then(emit.less(position, columns), likely=True):
            emit.store(vector, target, emit.item(target_rows, position), builder.sub(rows, row))


@Kernel
def transpose(
    source: Floats, source_rows: Integers, first_row: int, rows: int,
    target: Floats, target_rows: Integers, first_column: int, columns: int,
) -> None:  # fmt: skip
    """target[target_rows[column] + row] = source[source_rows[row] + column]"""
    row_end, column_end = first_row + rows, first_column + columns
    for strip in range(first_row, row_end, _STRIP):
        for column in range(first_column, column_end, LANES):
            for row in range(strip, min(strip + _STRIP, row_end), LANES):
                _transpose_square(source, source_rows, row, row_end, target, target_rows, column, column_end)


def _grow_run(run: list[Axis], axes: list[Axis], operand: int) -> bool:
    """Move one more axis into a run that is contiguous in `operand`."""
    following = next((axis for axis in axes if axis.strides[operand] == volume(run)), None)
    if following is not None:
        axes.remove(following)
        run.insert(0, following)
    return following is not None


@dataclass(frozen=True, eq=False)
class TransposeStep(Step):
    def cycles(self) -> float:
        return self.outputs[0].count / 2

    def least_slice(self) -> int | None:
        return None if 1 in (self.outputs[0].strides[0], self.inputs[0].strides[0]) else 1

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        target, source = outputs[0], inputs[0]
        axes = joint_axes([target, source])
        rows: list[Axis] = []
        columns: list[Axis] = []
        growing = [(rows, 0), (columns, 1)]
        while growing:
            run, operand = growing.pop(0)
            if volume(run) < 16 * LANES and _grow_run(run, axes, operand):
                growing = sorted([*growing, (run, operand)], key=lambda each: volume(each[0]))
        starts = grid.over(merged(sorted(axes, key=lambda axis: -abs(axis.strides[1]))), (0, 0))
        first_row, row_count = grid.shared_blocks(volume(rows), _STRIP)
        first_column, column_count = grid.shared_blocks(volume(columns), LANES)
        arguments = [
            *(source.at(starts[1]), offsets(rows, 1), first_row, row_count),
            *(target.at(starts[0]), offsets(columns, 0), first_column, column_count),
        ]
        return Call(transpose, grid, arguments)
