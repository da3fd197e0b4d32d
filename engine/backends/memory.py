"""Where buffers lie: noticing that they move, and packing those never needed at the same time into one block."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ..buffer import ALIGNMENT, Buffer, Floats
from ..tensor import Tensor


class Placements:
    """Where some buffers were when a plan was made."""

    def __init__(self, buffers: Collection[Buffer]) -> None:
        self._placements, self._epoch = {buffer: buffer.placement for buffer in buffers}, Buffer.epoch

    def are_current(self) -> bool:
        if self._epoch != Buffer.epoch:
            if any(buffer.placement != placement for buffer, placement in self._placements.items()):
                return False
            self._epoch = Buffer.epoch
        return True


def as_array(tensor: Tensor, memory: Floats) -> Floats:
    """The tensor's view of the memory that holds its buffer."""
    if not tensor.count:
        return np.empty(tensor.shape, np.float32)
    return np.ndarray(tensor.shape, np.float32, memory, 4 * tensor.offset, [4 * stride for stride in tensor.strides])


def padded(count: int, multiple: int = ALIGNMENT) -> int:
    return -(-count // multiple) * multiple


def pack(uses: Sequence[Collection[Buffer]], sizes: dict[Buffer, int]) -> tuple[dict[Buffer, int], int]:
    """Offsets for the buffers in `sizes`, and the total, given the buffers that each step in turn uses."""
    ends: dict[int, list[Buffer]] = defaultdict(list)
    for buffer, step in {buffer: step for step, used in enumerate(uses) for buffer in used if buffer in sizes}.items():
        ends[step].append(buffer)
    offsets: dict[Buffer, int] = {}
    gaps: list[tuple[int, int]] = []  # start and end, in order
    total = 0
    for step, used in enumerate(uses):
        for buffer in (each for each in used if each in sizes and each not in offsets):
            size = padded(sizes[buffer])
            if fitting := [gap for gap in gaps if gap[1] - gap[0] >= size]:
                start, end = gap = min(fitting, key=lambda gap: gap[1] - gap[0])
                position = gaps.index(gap)
                gaps[position : position + 1] = [(start + size, end)] * (start + size < end)
            else:
                start = gaps.pop()[0] if gaps and gaps[-1][1] == total else total
                total = start + size
            offsets[buffer] = start
        if ends[step]:
            gaps = _joined(gaps + [(offsets[each], offsets[each] + padded(sizes[each])) for each in ends[step]])
    return offsets, total


def _joined(gaps: list[tuple[int, int]]) -> list[tuple[int, int]]:
    result: list[tuple[int, int]] = []
    for start, end in sorted(gaps):
        result.append((result.pop()[0] if result and result[-1][1] == start else start, end))
    return result
