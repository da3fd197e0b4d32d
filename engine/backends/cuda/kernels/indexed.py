"""Reading from and adding to a table at given indices."""

from __future__ import annotations

from ....tensor import Tensor
from ...axes import ceiling
from ..device import Limits
from .draft import Draft, Launch


def _choose(draft: Draft, table: Tensor, index: str) -> None:
    draft.takes(last=table.shape[1] - 1)
    draft.write(f"""
        index = {index}
        chosen = last if index > float32(last) else min(int32(index), last) if index > float32(0) else int32(0)
    """)


def take_launch(limits: Limits, output: Tensor, table: Tensor, indices: Tensor) -> Launch:
    draft = Draft("take", limits)
    with draft.each_element(output.shape) as position:
        _choose(draft, table, draft.element("indices", indices, position))
        value = draft.element("table", table, [position[0], "chosen", position[2]])
        draft.write(f"{draft.element('output', output, position)} = {value}")
    return draft.launch([output], [table, indices])


def scatter_launch(limits: Limits, table: Tensor, values: Tensor, indices: Tensor) -> Launch:
    """Each thread owns a range of the table's rows. Atomic additions would give other sums on each run."""
    draft, (outer, rows, inner) = Draft("scatter", limits), values.shape
    apart = outer if table.strides[0] else 1
    owned = ceiling(table.shape[1], ceiling(4 * limits.processors * limits.threads, apart * inner))
    draft.takes(together=outer // apart, rows=rows, owned=owned)
    with (
        draft.each_element((apart, ceiling(table.shape[1], owned), inner)) as (first, owner, column),
        draft.block(f"for item in range({first}, int32({first} + together)):"),
        draft.block("for row in range(rows):"),
    ):
        _choose(draft, table, draft.element("indices", indices, ["item", "row", column]))
        target = draft.element("table", table, ["item", "chosen", column])
        draft.write(f"""
            if 0 <= chosen - {owner} * owned < owned:
                {target} += {draft.element("values", values, ["item", "row", column])}
        """)
    return draft.launch([table], [values, indices, table])
