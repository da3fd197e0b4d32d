"""The GPU's planner, from operations to something that runs."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence

from ...buffer import Buffer
from ...operations import Operation
from ..devices import Gpu, find_gpu
from ..fusion import fuse_products
from ..simplify import drop_unused, operands, simplify, visibility
from .device import Device, Memory
from .fusion import fuse_maps
from .lowering import lower
from .plan import CudaPlan


class CudaBackend:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._scratch: Memory | None = None

    def arrange(self, operations: Sequence[Operation]) -> None:
        """Everything stays in Caffe's order."""

    def plan(
        self, operations: Sequence[Operation], keep: Collection[Buffer], *, fuse: bool = True, keeps_ties: bool = False
    ) -> CudaPlan:
        """Every product is computed directly, so ties are always kept."""
        is_visible, used = visibility(keep), operands(operations)
        for buffer in used:
            buffer.arrange(channels_last=False)
        if not fuse:
            return CudaPlan(self.device, lower(self.device.limits, operations, {}), used, is_visible, self._scratch_of)
        # An early update would make the host wait for the loss with little else queued.
        operations, extras = fuse_products(simplify(operations, is_visible, updates_early=False), is_visible)
        operations = fuse_maps(operations, is_visible, [each.addend for each in extras.values() if each.addend])
        steps = drop_unused(lower(self.device.limits, operations, extras), is_visible)
        return CudaPlan(self.device, steps, used, is_visible, self._scratch_of)

    def wait(self) -> None:
        self.device.wait()

    def _scratch_of(self, count: int) -> Memory:
        if self._scratch is None or count > self._scratch.count:
            self._scratch = self.device.allocate(count)
        return self._scratch


@functools.cache
def _open(gpu: Gpu) -> Device:
    if gpu.is_simulated:
        from .simulator import Simulator

        return Simulator()
    from .card import Card

    return Card(gpu)


def create(number: str = "0") -> CudaBackend:
    return CudaBackend(_open(find_gpu(number)))
