"""The CPU's planner, from operations to something that runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ...buffer import Buffer, Floats, allocate
from ...operations import ConvolveFilters, Host, Operation
from ..fusion import fuse_products
from ..memory import Placements
from ..simplify import IsVisible, buffers, drop_unused, operands, read_first, simplify, visibility
from . import layout
from .assembly import BREATHE, Assembly
from .lowering import lower
from .schedule import schedule


def _fixed_steps(steps: Sequence[Operation], is_visible: IsVisible) -> list[Operation]:
    """Those that only prepare parameters, and so need not run again until the parameters change."""
    writers: dict[Buffer, list[Operation]] = defaultdict(list)
    for step in steps:
        for buffer in buffers(step.outputs):
            writers[buffer].append(step)
    fixed = {
        step: None for step in steps if not isinstance(step, Host) and not any(map(is_visible, buffers(step.outputs)))
    }

    incoming = read_first(steps)

    def is_fixed(buffer: Buffer) -> bool:
        if buffer in incoming:
            return buffer.persistent and buffer not in writers
        return all(step in fixed for step in writers[buffer])

    count = None
    while count != len(fixed):
        count = len(fixed)
        for step in list(fixed):
            if not all(map(is_fixed, buffers(step.inputs + step.outputs))):
                del fixed[step]
    return list(fixed)


class CpuPlan:
    def __init__(
        self,
        operations: Sequence[Operation],
        keep: Collection[Buffer],
        fuse: bool,
        keeps_ties: bool,
        scratch: Callable[[int], Floats],
    ) -> None:
        is_visible, used = visibility(keep), operands(operations)
        self.is_current = Placements(used).are_current
        self._shared_with_gpu = [buffer for buffer in used if buffer.remote]
        self._changes = [each for each in {t.buffer for step in operations for t in step.outputs} if each.persistent]
        operations = simplify(operations, is_visible) if fuse else operations
        operations, extras = fuse_products(operations, is_visible) if fuse else (operations, {})
        is_training = any(isinstance(operation, ConvolveFilters) for operation in operations)
        groups = lower(operations, extras, direct=keeps_ties or not fuse, is_training=is_training)
        steps = drop_unused([step for group in groups for step in group], is_visible)
        fixed = [] if is_training else _fixed_steps(steps, is_visible)
        chosen = set(steps).difference(fixed)
        groups = [[step for step in group if step in chosen] for group in groups]
        steps = [step for group in groups for step in group]
        incoming = read_first(steps)

        def is_temporary(buffer: Buffer) -> bool:
            return not (is_visible(buffer) or buffer in incoming)

        self._assemblies = [
            Assembly(units, is_temporary, scratch) for units in (fixed, schedule(groups) if fuse else steps)
        ]
        self._preparation, self._actions = (assembly.actions() for assembly in self._assemblies)
        self._parameters = [buffer for buffer in read_first(fixed) if buffer in used]
        self._prepared: list[int] | None = None

    def run(self, breathe: Callable[[], object] | None = None) -> None:
        for buffer in self._shared_with_gpu:
            buffer.read()
        if self._preparation:
            versions = [-1 if buffer.pinned else buffer.version for buffer in self._parameters]
            if versions != self._prepared or -1 in versions:
                for action in self._preparation:
                    action()
                self._prepared = versions
        try:
            for action in self._actions:
                if action is BREATHE and breathe is not None:
                    breathe()
                else:
                    action()
        finally:
            for buffer in self._changes:
                buffer.version += 1


class CpuBackend:
    def __init__(self) -> None:
        self._scratch = allocate(0)

    def arrange(self, operations: Sequence[Operation]) -> None:
        layout.arrange(operations)

    def plan(
        self, operations: Sequence[Operation], keep: Collection[Buffer], *, fuse: bool = True, keeps_ties: bool = False
    ) -> CpuPlan:
        return CpuPlan(operations, keep, fuse, keeps_ties, self._scratch_of)

    def wait(self) -> None:
        pass

    def _scratch_of(self, count: int) -> Floats:
        if count > self._scratch.size:
            self._scratch = allocate(count)
        return self._scratch


def create() -> CpuBackend:
    return CpuBackend()
