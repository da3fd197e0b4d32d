"""Operations and plans for input shapes that a net has had before, such as the levels of an image pyramid."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .backends import Plan
from .buffer import Buffer, Shape
from .graph import Node
from .operations import Host, Operation

Plans = dict[tuple[Hashable, int], Plan]  # by name, and by the position at which their nodes end

_MOST_KEPT = 64
_MOST_VALUES = 1 << 25  # in all their blobs and weights, of which a plan may hold copies


class Recording(NamedTuple):
    forward: list[list[Operation]]
    backward: list[list[Operation]]
    plans: Plans
    layouts: dict[Buffer, tuple[Shape, bool]]
    size: int


class Recordings:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._kept: dict[tuple[Shape, ...], Recording] = {}  # the most recently used comes last

    def keep(
        self, shapes: tuple[Shape, ...], forward: list[list[Operation]], backward: list[list[Operation]],
        plans: Plans,
    ) -> None:  # fmt: skip
        if not self._depends_only_on_inputs(forward):
            return
        links = [link for node in self._nodes for link in node.tops]
        diffs = [link.diff for link in links]
        diffs += [each.blob.diff_buffer for node in self._nodes for each in node.learnables]
        layouts = {each: (each.shape, each.channels_last) for each in (*(link.data for link in links), *diffs)}
        size = sum(each.count for each in diffs)
        self._kept[shapes] = Recording(forward[:], backward[:], plans, layouts, size)
        while len(self._kept) > _MOST_KEPT or sum(each.size for each in self._kept.values()) > _MOST_VALUES:
            del self._kept[next(iter(self._kept))]

    def return_to(self, shapes: tuple[Shape, ...]) -> Recording | None:
        """Also gives every blob the shape and order that it had then."""
        if recording := self._kept.pop(shapes, None):
            self._kept[shapes] = recording
            for buffer, (shape, channels_last) in recording.layouts.items():
                buffer.reuse(shape, channels_last=channels_last and not buffer.pinned)
        return recording

    def _depends_only_on_inputs(self, forward: list[list[Operation]]) -> bool:
        """Python code, a layer's memory, a loss's seed or a blob that is computed just once would go stale."""
        fed = {link.data for node in self._nodes if node.layer.is_input for link in node.tops}
        for operation in (operation for each in forward for operation in each):
            outputs = [tensor.buffer for tensor in operation.outputs]
            if isinstance(operation, Host) or any(buffer.persistent for buffer in outputs):
                return False
            if any(tensor.buffer in fed for tensor in operation.inputs):
                fed.update(outputs)
        return all(link.data in fed and not link.loss_weight for node in self._nodes for link in node.tops)
