"""Pooling and its gradients. A gradient gathers from the windows over each pixel, so no two threads write one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....operations import MaxPool, MaxUnpool, PoolingOperation, SumUnpool
from ..device import Limits
from .draft import Draft, Launch, literal

_LOWEST = literal(float(np.finfo(np.float32).min))


def pooling_launch(limits: Limits, operation: PoolingOperation) -> Launch:
    draft, window = Draft("pool", limits), operation.window
    outputs, inputs = operation.outputs, operation.inputs
    for axis, name in enumerate(("rows", "columns")):
        sizes = {"kernel": window.kernel[axis], "stride": window.stride[axis], "pad": window.pad[axis]}
        draft.takes(**{name: inputs[0].shape[2 + axis]}, **{f"{name}_{key}": size for key, size in sizes.items()})
    with draft.each_element(outputs[0].shape) as position:
        write = _write_gradient if isinstance(operation, MaxUnpool | SumUnpool) else _write_pooling
        results = write(draft, operation, position, draft.element("source", inputs[0], [*position[:2], "y", "x"]))
        for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
            target = draft.element(f"output{number}", output, position)
            draft.write(f"{target} {'+=' if operation.accumulate else '='} {result}")
    return draft.launch(outputs, operation.reads)


def _over_window(draft: Draft, body: str) -> None:
    with (
        draft.block("for y in range(rows_first, rows_end):"),
        draft.block("for x in range(columns_first, columns_end):"),
    ):
        draft.write(body)


def _write_pooling(draft: Draft, operation: PoolingOperation, position: Sequence[str], source: str) -> list[str]:
    for name, coordinate in zip(("rows", "columns"), position[2:], strict=True):
        draft.write(f"""
            start = int32({coordinate} * {name}_stride - {name}_pad)
            {name}_first = min(max(start, int32(0)), {name})
            {name}_end = min(int32(start + {name}_kernel), {name})
        """)
    if not isinstance(operation, MaxPool):
        draft.write("total = float32(0)")
        _over_window(draft, f"total += {source}")
        return [f"total * {draft.element('factors', operation.inputs[1], position[2:])}"]
    draft.write(f"""
        peak = {_LOWEST}
        place = int32(rows_first * columns + columns_first)
    """)
    _over_window(
        draft,
        f"""
        value = {source}
        if value > peak:
            peak, place = value, int32(y * columns + x)
        """,
    )
    return ["peak", "float32(place)"]


def _write_gradient(draft: Draft, operation: PoolingOperation, position: Sequence[str], source: str) -> list[str]:
    for name, coordinate in zip(("rows", "columns"), position[2:], strict=True):
        draft.write(f"""
            padded = int32({coordinate} + {name}_pad)
            {name}_first = int32(uint32(max(padded + {name}_stride - {name}_kernel, 0)) // uint32({name}_stride))
            {name}_end = min(int32(uint32(padded) // uint32({name}_stride) + uint32(1)), {name})
        """)
    draft.write("total = float32(0)")
    second = operation.inputs[1]
    if isinstance(operation, SumUnpool):
        _over_window(draft, f"total += {source} * {draft.element('factors', second, ['y', 'x'])}")
    else:
        draft.takes(width=operation.outputs[0].shape[3])
        draft.write(f"place = float32(int32({position[2]} * width + {position[3]}))")
        places = draft.element("places", second, [*position[:2], "y", "x"])
        _over_window(draft, f"total += cuda.selp({places} == place, {source}, float32(0))")
    return ["total"]
