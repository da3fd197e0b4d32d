"""Giving scheduled steps their memory, and turning them into routines for the runner."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...buffer import Buffer, Floats
from ...operations import Host, Operation
from ...tensor import Tensor
from ..axes import ceiling
from ..memory import as_array, pack, padded
from .calls import ITEM, POSITION, TASK, THREAD, WORTH_SHARING, Call, Grid, Number, Step, View
from .kernels.elementwise import ReduceStep
from .machine import THREADS
from .runner import Routine, Stage
from .schedule import Chain
from .steps import COPY

Unit = Operation | Chain
Action = Callable[[], object]
BREATHE: Action = object  # stands in the list of actions wherever the plan has run for a while

_CYCLES_BETWEEN_BREATHS = 50e6 * THREADS


def _steps(unit: Unit) -> Sequence[Operation]:
    return unit.steps if isinstance(unit, Chain) else [unit]


def _buffers(steps: Sequence[Operation]) -> dict[Buffer, None]:
    return dict.fromkeys(tensor.buffer for step in steps for tensor in step.inputs + step.outputs)


def _tasks(chain: Chain) -> int:
    return min(ceiling(chain.entries, chain.slice_size), THREADS if chain.sums or THREADS == 1 else 8 * THREADS)


def _with_partial_sums(units: Sequence[Unit]) -> Iterator[Unit]:
    """Each task of a chain sums into a copy of its own, and a step after the chain adds the copies up."""
    for unit in units:
        totals = []
        if isinstance(unit, Chain) and unit.sums and (tasks := _tasks(unit)) > 1:
            for position, step in enumerate(unit.steps):
                if step.outputs[0].strides[0]:
                    continue
                parts = []
                for output in step.outputs:
                    copies = Buffer((tasks, padded(output.buffer.count)))
                    parts.append(Tensor(copies, output.shape, output.strides, output.offset))
                    axes = [axis for axis in output.axes() if axis[1]]
                    source, total = parts[-1].view([(tasks, copies.shape[1]), *axes]), output.view([(tasks, 0), *axes])
                    totals.append(ReduceStep((total,), (source,), COPY, "sum", accumulate=step.accumulate))
                unit.steps[position] = replace(step, outputs=tuple(parts), accumulate=False)
        yield unit
        yield from totals


class Assembly:
    """`is_temporary` tells which buffers may live in scratch memory; `scratch` supplies that."""

    def __init__(
        self, units: Sequence[Unit], is_temporary: Callable[[Buffer], bool], scratch: Callable[[int], Floats]
    ) -> None:
        self.units = list(_with_partial_sums(units))
        uses = [_buffers(_steps(unit)) for unit in self.units]
        users = Counter(buffer for used in uses for buffer in used)
        sizes = {buffer: buffer.count for buffer in users if is_temporary(buffer)}
        self.private: dict[Buffer, tuple[Buffer, int]] = {}  # used in one chain only, so a thread needs just one slice
        for unit, used in zip(self.units, uses, strict=True):
            if isinstance(unit, Chain):
                own = [each for each in used if each in sizes and users[each] == 1 and each not in unit.across]
                slices = {each: sizes.pop(each) // unit.entries * unit.slice_size for each in own}
                offsets, total = pack([_buffers([step]) for step in unit.steps], slices)
                area = Buffer((THREADS, total + 1024))
                self.private.update({buffer: (area, offset) for buffer, offset in offsets.items()})
                sizes[area], used[area] = area.count, None
        self.offsets, total = pack(uses, sizes)
        self.scratch = scratch(total)
        self.lasting = [buffer for buffer in users if buffer not in self.offsets and buffer not in self.private]
        self._held = [buffer.memory for buffer in self.lasting]

    def _memory(self, buffer: Buffer) -> Floats:
        return self.scratch[self.offsets[buffer] :] if buffer in self.offsets else buffer.memory

    def _address(self, buffer: Buffer) -> int:
        return int(self._memory(buffer).ctypes.data)

    def _view(self, tensor: Tensor) -> View:
        return View(self._address(tensor.buffer) + 4 * tensor.offset, tensor.shape, tensor.strides)

    def _sliced_view(self, tensor: Tensor, chain: Chain, entries: int, is_partial: bool) -> View:
        address: Number
        if tensor.buffer in self.private:
            area, offset = self.private[tensor.buffer]
            address = THREAD * (4 * area.shape[1]) + self._address(area) + 4 * (offset + tensor.offset)
        elif is_partial:
            address = TASK * (4 * tensor.buffer.shape[1]) + self._view(tensor).address
        else:
            address = ITEM * (4 * tensor.strides[0] * chain.slice_size) + self._view(tensor).address
        return View(address, (entries, *tensor.shape[1:]), tensor.strides, ITEM * chain.slice_size)

    def _chain_calls(self, chain: Chain, entries: int) -> list[Call]:
        calls = []
        for step in chain.steps if entries else ():
            assert isinstance(step, Step)
            is_sum = not step.outputs[0].strides[0]
            outputs, inputs = (
                [
                    self._view(each) if each in step.uncut else self._sliced_view(each, chain, entries, is_partial)
                    for each in tensors
                ]
                for tensors, is_partial in ((step.outputs, is_sum and _tasks(chain) > 1), (step.inputs, False))
            )
            calls.append(step.call(outputs, inputs, POSITION * is_sum + step.accumulate, Grid(1)))
        return calls

    def _stage(self, unit: Step | Chain) -> Stage:
        if isinstance(unit, Chain):
            calls, last_calls = (
                self._chain_calls(unit, size) for size in (unit.slice_size, unit.entries % unit.slice_size)
            )
            return Stage(ceiling(unit.entries, unit.slice_size), _tasks(unit), calls, last_calls)
        grid = Grid(max(1, min(THREADS, int(unit.cycles() * 2 / WORTH_SHARING))))
        call = unit.call([*map(self._view, unit.outputs)], [*map(self._view, unit.inputs)], unit.accumulate, grid)
        if grid.threads == 1 or grid.items == 1:
            return Stage(1, 1, [call])
        tasks = grid.threads * (4 if unit.cycles() > 30 * WORTH_SHARING * grid.threads else 1)
        return Stage(grid.items, min(grid.items, tasks), [call], shares_grid=True)

    def _host_action(self, host: Host) -> Action:
        arrays = [as_array(each, self._memory(each.buffer)) for each in host.outputs + host.inputs]
        return functools.partial(host.function, *arrays)

    def actions(self) -> list[Action]:
        actions: list[Action] = []
        stages: list[Stage] = []
        cycles = 0.0
        for unit in [*self.units, None]:
            if stages and (not isinstance(unit, Step | Chain) or cycles > _CYCLES_BETWEEN_BREATHS):
                actions += [Routine(stages), *[BREATHE] * (cycles > _CYCLES_BETWEEN_BREATHS)]
                stages, cycles = [], 0.0
            if isinstance(unit, Host):
                actions.append(self._host_action(unit))
            elif isinstance(unit, Step | Chain):
                stage = self._stage(unit)
                cycles += sum(step.cycles() for step in _steps(unit) if isinstance(step, Step))
                if stage.items == 1 and stages and stages[-1].items == 1:
                    stage = Stage(1, 1, [*stages.pop().calls, *stage.calls])
                stages.append(stage)
        return actions
