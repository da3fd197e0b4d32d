"""Reading from and adding to a table at given indices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ..calls import Call, Grid, Number, Step, View
from ..compiling import Floats, Kernel
from ..machine import LANES
from ..vectors import Emitter, Value, floats_at, inline
from .elementwise import distinct


@inline()
def _move_run(emit: Emitter, action: str, values: Value, table: Value, count: Value) -> None:
    with emit.loop(count, LANES) as at:
        entries, left = emit.load(table, at), emit.builder.sub(count, at)
        if action == "take":
            emit.store(entries, values, at, left)
        else:
            emit.store(emit.builder.fadd(entries, emit.load(values, at)), table, at, left)


@functools.cache
def indexed_kernel(scatters: bool) -> Kernel:
    action = "scatter" if scatters else "take"

    def move(
        values: Floats, value_outer: int, value_row: int, value_inner: int,
        table: Floats, table_outer: int, table_row: int, table_inner: int,
        indices: Floats, index_outer: int, index_row: int, index_inner: int,
        outer: int, rows: int, inner: int, table_rows: int,
    ) -> None:  # fmt: skip
        run = inner if index_inner == 0 else 1  # elements that share an index
        for i in range(outer):
            for row in range(rows):
                for k in range(0, inner, run):
                    index = indices[i * index_outer + row * index_row + k * index_inner]
                    chosen = table_rows - 1 if index >= table_rows else int(index) if index > 0 else 0
                    here = i * value_outer + row * value_row + k * value_inner
                    there = i * table_outer + chosen * table_row + k * table_inner
                    if run > 1 and value_inner == table_inner == 1:
                        _move_run(action, floats_at(values, here), floats_at(table, there), run)
                        continue
                    for step in range(run):
                        if scatters:
                            table[there + step * table_inner] += values[here + step * value_inner]
                        else:
                            values[here + step * value_inner] = table[there + step * table_inner]

    return Kernel(move, action)


@dataclass(frozen=True, eq=False)
class IndexedStep(Step):
    """Take, or with `accumulate`, Scatter."""

    def cycles(self) -> float:
        indices = self.inputs[1]
        return distinct(indices) * 3 + indices.count / 4

    def least_slice(self) -> int | None:
        return None

    def call(self, outputs: Sequence[View], inputs: Sequence[View], accumulate: Number, grid: Grid) -> Call:
        values, table = (inputs[0], outputs[0]) if self.accumulate else (outputs[0], inputs[0])
        outer, rows, inner = values.shape
        if self.accumulate and not table.strides[0]:
            grid.in_order()
        first, outer_count = grid.shared_blocks(outer)
        first_row, row_count = (0, rows) if self.accumulate else grid.shared_blocks(rows)
        arguments: list[Number] = []
        for view in (values, table, inputs[1]):
            start = first * view.strides[0] + (0 if view is table else first_row * view.strides[1])
            arguments += [view.at(start), *view.strides]
        return Call(indexed_kernel(self.accumulate), grid, [*arguments, outer_count, row_count, inner, table.shape[1]])
