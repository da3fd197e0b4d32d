"""The source of the product kernel, for one size of tile."""

from __future__ import annotations

from typing import NamedTuple

from .draft import Draft
from .reduction import Result


class _Operand(NamedTuple):
    """Source for loading one operand. Its lines are the rows of a, or the columns of b."""

    name: str
    lines: str
    share: int
    side: int

    @property
    def pitch(self) -> int:
        return self.share * self.side + 4  # staggers the banks of shared memory, and keeps 16-byte loads aligned

    def line(self, thread: str, number: str) -> str:
        """Of a thread's sums, within the tile. Runs of up to four come from shared memory in one load."""
        run = min(self.share, 4)
        return f"({number} >> {run.bit_length() - 1}) * {run * self.side} + {thread} * {run} + ({number} & {run - 1})"

    def set_up(self, tile: str) -> str:
        """Threads side by side load along the depth or along the lines, whichever lies closer in memory."""
        name, lines, share, side = self
        return f"""
            {name}_tile = cuda.shared.array({side * self.pitch}, float32, alignment=16)
            {name}_offsets = cuda.local.array({share}, int32)
            {name}_coming = cuda.local.array({share}, float32)
            {name}_values = cuda.local.array({share}, float32)
            {name}_first = int32({tile} * {share * side})
            {name}_line = y if {name}_runs_deep else x
            {name}_step = x if {name}_runs_deep else y
            for i in range({share}):
                line = min(int32({name}_first + {name}_line + i * {side}), int32({lines} - 1))
                {name}_offsets[i] = {name}_table[group] + {name}_table[int32(groups + line)]
        """

    def load(self) -> str:
        name, lines, share, _ = self
        return f"""
            step = int32(start + {name}_step)
            offset = {name}_table[int32(groups + {lines} + min(step, int32(end - 1)))]
            for i in range({share}):
                {name}_coming[i] = cuda.selp(step < end, {name}[int32({name}_offsets[i] + offset)], float32(0))
        """

    def hand_over(self) -> str:
        name, _, share, side = self
        return f"""
            for i in range({share}):
                {name}_tile[uint32({name}_step * {self.pitch} + {name}_line + i * {side})] = {name}_coming[i]
        """

    def read(self, thread: str) -> str:
        return f"""
            for i in range({self.share}):
                {self.name}_values[i] = {self.name}_tile[k * {self.pitch} + {self.line(thread, "i")}]
        """


def write_product(draft: Draft, tall: int, wide: int, tiles: tuple[int, int, int], result: Result) -> None:
    side = draft.limits.side
    a, b = _Operand("a", "rows", tall, side), _Operand("b", "columns", wide, side)
    draft.write(f"""
        x = int32(cuda.threadIdx.x & {side - 1})
        y = int32((cuda.threadIdx.x >> {side.bit_length() - 1}) & {side - 1})
        tile = cuda.blockIdx.x
    """)
    group, column_tile, row_tile = draft.coordinates("tile", tiles)
    draft.write(f"""
        group = {group}
        start = int32(cuda.blockIdx.y * share)
        end = int32(min(start + share, depth))
        sums = cuda.local.array({tall * wide}, float32)
        for i in range({tall * wide}):
            sums[i] = 0
    """)
    for part in (a.set_up(row_tile), b.set_up(column_tile), a.load(), b.load()):
        draft.write(part)
    with draft.block("while start < end:"):
        for part in (a.hand_over(), b.hand_over(), "cuda.syncthreads()", f"start = int32(start + {side})"):
            draft.write(part)
        with draft.block("if start < end:"):
            draft.write(a.load())
            draft.write(b.load())
        with draft.block(f"for k in range({side}):"):
            draft.write(a.read("x"))
            draft.write(b.read("y"))
            draft.write(f"""
                for j in range({wide}):
                    for i in range({tall}):
                        sums[j * {tall} + i] += a_values[i] * b_values[j]
            """)
        draft.write("cuda.syncthreads()")
    names = [f"c{number}" for number in range(len(result.tensors))]
    with draft.block(f"for j in range({wide}):"):
        draft.write(f"column = int32(b_first + {b.line('y', 'j')})")
        with draft.block("if column < columns:"):
            for name in names:
                draft.write(f"{name}_start = int32({name}_table[group] + {name}_table[int32(groups + rows + column)])")
            draft.write("c0_start = int32(c0_start + cuda.blockIdx.y * piece_distance)")
            with draft.block(f"for i in range({tall}):"):
                draft.write(f"row = int32(a_first + {a.line('x', 'i')})")
                with draft.block("if row < rows:"):
                    elements = [f"{name}[int32({name}_start + {name}_table[int32(groups + row)])]" for name in names]
                    result.store(draft, f"sums[j * {tall} + i]", elements)
