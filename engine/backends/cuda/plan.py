"""Runs launches and Host operations in order, while the host stays ahead of the device."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Collection, Sequence

from ...buffer import Buffer
from ...operations import Check, Host, LoadImages, Operation, StoredImages
from ...tensor import Tensor
from ..memory import Placements, as_array, pack
from ..simplify import IsVisible, buffers, operands, read_first
from .device import Call, Device, Memory, Pointer
from .images import Preprocessor
from .kernels.draft import Argument, Launch, Raw
from .mirror import Mirror

Action = Callable[[], object]

_BREATH = 0.03  # seconds


def _is_on_host(step: Operation) -> bool:
    return isinstance(step, Host) and step.on_gpu is None


class CudaPlan:
    def __init__(
        self,
        device: Device,
        steps: Sequence[Operation],
        used: Collection[Buffer],
        is_visible: IsVisible,
        scratch: Callable[[int], Memory],
    ) -> None:
        self.device, self.steps = device, steps
        crossing = read_first(steps) | operands([step for step in steps if _is_on_host(step)])
        on_device = operands([step for step in steps if not _is_on_host(step)])
        on_device |= {step.outputs[0].buffer for step in steps if isinstance(step, LoadImages)}
        temporary = {buffer: buffer.count for buffer in on_device if not (is_visible(buffer) or buffer in crossing)}
        self._offsets, total = pack([[each.buffer for each in step.outputs + step.inputs] for step in steps], temporary)
        self._scratch = scratch(total)
        self._mirrors = {buffer: Mirror.of(buffer, device) for buffer in on_device - temporary.keys()}
        self._pinned = [buffer for buffer in used if buffer.pinned]
        self._actions = self._schedule(steps)
        self.is_current = Placements(used).are_current

    def run(self, breathe: Callable[[], object] | None = None) -> None:
        breathed = time.perf_counter()
        self._expect_writes_to_pinned()
        try:
            for action in self._actions:
                action()
                if breathe is not None and time.perf_counter() - breathed > _BREATH:
                    breathe()
                    breathed = time.perf_counter()
        finally:
            self._fetch_pinned()

    def _fetch_pinned(self) -> None:
        for buffer in self._pinned:
            buffer.read()

    def _expect_writes_to_pinned(self) -> None:
        for buffer in self._pinned:
            buffer.version += 1

    def _schedule(self, steps: Sequence[Operation]) -> list[Action]:
        """A check of the device's results is put off for as long as it may be.

        So the loss is looked at once the whole backward pass is queued, and the device has that to do meanwhile.
        """
        actions: list[Action] = []
        launches: list[Launch] = []
        checks: list[Check] = []
        computed: set[Buffer] = set()

        def flush(*, with_checks: bool) -> None:
            actions.extend([self._launching(list(launches))] if launches else [])
            launches.clear()
            if with_checks:
                actions.extend(map(self._on_host, checks))
                checks.clear()

        for step in steps:
            written = buffers(step.outputs)
            if isinstance(step, Launch):
                if checks and (any(each.persistent for each in written) or written & operands(checks)):
                    flush(with_checks=True)
                launches.append(step)
            elif isinstance(step, Check) and (checks or buffers(step.inputs) & computed):
                flush(with_checks=False)
                actions += [self._mirrors[buffer].request for buffer in buffers(step.inputs) & computed]
                checks.append(step)
            elif isinstance(step, Host):
                flush(with_checks=True)
                actions.append(self._on_host(step) if step.on_gpu is None else self._users_kernel(step, step.on_gpu))
            if not _is_on_host(step):
                computed |= written
        flush(with_checks=True)
        return actions

    def _pointer(self, tensor: Tensor) -> Pointer:
        buffer = tensor.buffer
        if buffer in self._offsets:
            return Pointer(self._scratch, self._offsets[buffer], buffer.count, tensor.offset)
        return Pointer(self._mirrors[buffer].memory, 0, buffer.count, tensor.offset)

    def _argument(self, argument: Argument) -> Pointer | int | float:
        if isinstance(argument, Raw):
            argument = Tensor.of(argument.buffer)
        return self._pointer(argument) if isinstance(argument, Tensor) else argument

    def _launching(self, launches: Sequence[Launch]) -> Action:
        calls = [Call(each.kernel, each.blocks, [*map(self._argument, each.arguments)]) for each in launches]
        return self._on_device(launches, self.device.sequence(calls))

    def _users_kernel(self, step: Host, function: Callable[..., object]) -> Action:
        tensors = [each if each.ndim else each.reshape(1) for each in step.outputs + step.inputs]
        arrays = [self.device.array(self._pointer(each), each) for each in tensors]
        return self._on_device([step], functools.partial(function, *arrays))

    def _on_device(self, steps: Sequence[Operation], queue: Action) -> Action:
        outputs = [tensor for step in steps for tensor in step.outputs]
        needed = read_first(steps) | buffers(tensor for tensor in outputs if not tensor.covers_buffer)
        sends = [self._mirrors[buffer].send for buffer in needed & self._mirrors.keys()]
        changes = [self._mirrors[buffer].changed for buffer in buffers(outputs) & self._mirrors.keys()]
        enter = self.device.enter  # through `self`, a cycle would hold the plan's memory until the next collection

        def action() -> None:
            for send in sends:
                send()
            enter()
            queue()
            for changed in changes:
                changed()

        return action

    def _on_host(self, step: Host) -> Action:
        arrays = [as_array(tensor, tensor.buffer.host_memory) for tensor in step.outputs + step.inputs]
        function = functools.partial(step.function, *arrays)
        written = buffers(step.outputs)
        replaced = buffers(tensor for tensor in step.outputs if tensor.covers_buffer) - buffers(step.reads)
        read = operands([step]) - replaced
        mirrors = [self._mirrors[buffer] for buffer in written & self._mirrors.keys()]
        for mirror in mirrors:
            mirror.is_streamed = True
        arrived: list[StoredImages] = []
        if isinstance(step, LoadImages):
            function = functools.partial(function, preprocess=arrived.append)
        preprocess: Preprocessor | None = None
        may_reach_pinned = not isinstance(step, Check)  # a user's code may hold any pinned array

        def action() -> None:
            nonlocal preprocess
            for buffer in read:
                buffer.read()
            for buffer in replaced:
                if isinstance(buffer.remote, Mirror):
                    buffer.remote.is_ahead = False
            if may_reach_pinned:
                self._fetch_pinned()
            function()
            for buffer in written:
                buffer.version += 1
            if may_reach_pinned:
                self._expect_writes_to_pinned()
            if arrived:
                images = arrived.pop()
                if preprocess is None or not preprocess.suits(images):
                    preprocess = Preprocessor(self.device, step.outputs[0], images, self._planned_alone)
                preprocess(images)

        return action

    def _planned_alone(self, launch: Launch) -> Action:
        return CudaPlan(self.device, [launch], (), lambda _: True, lambda _: self._scratch).run
