"""A real GPU, through the driver.

Everything is queued on the default stream, in order, and so are numba's launches of users' kernels. The one
exception is the upload of a large batch, which can run beside the kernels of the iteration before.

The simulator has neither graphs nor streams, so replaying and overlapping are off unless a variable asks for them.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver as api

from ....proto.errors import BlobwireError
from ...buffer import Floats
from ...tensor import Tensor
from ..devices import Gpu
from .compiling import ENTRY, machine_code
from .device import Call, Kernel, Limits, Pointer
from .driver import DriverError, call

GRAPHS_VARIABLE = "BLOBWIRE_CUDA_GRAPHS"
OVERLAP_VARIABLE = "BLOBWIRE_CUDA_OVERLAP"
WORTH_OVERLAPPING = 1 << 16  # floats; a smaller upload is over before the further calls are made

_MAIN = api.CUstream(api.CU_STREAM_LEGACY)
_PACKINGS = {"int32": "<i4x", "uint32": "<I4x", "float32": "<f4x"}  # each argument takes eight bytes


def _is_on(variable: str) -> bool:
    return os.environ.get(variable) == "1"


class Card:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.limits = gpu, Limits(16, gpu.processors)
        self._functions: dict[Kernel, Any] = {}
        self._context = self.reserve(0, api.cuDevicePrimaryCtxRetain, call(api.cuDeviceGet, gpu.number))
        self.enter()
        self.side_stream = call(api.cuStreamCreate, api.CUstream_flags.CU_STREAM_NON_BLOCKING.value)

    def enter(self) -> None:
        call(api.cuCtxSetCurrent, self._context)

    def wait(self) -> None:
        self.enter()
        call(api.cuStreamSynchronize, _MAIN)

    def reserve(self, size: int, function: Callable[..., tuple], *arguments: object) -> Any:
        """A call that takes memory, of which `size` bytes if that is known."""
        for _ in range(2):
            try:
                return call(function, *arguments)
            except DriverError as error:
                if error.status != api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
                    raise
            gc.collect()  # nets that are no longer used hold memory until then
        lacking = f": {size / 2**20:,.0f} MB more are needed, and it has {self.gpu.memory / 2**20:,.0f} MB in all"
        raise BlobwireError(
            f"{self.gpu} is out of memory{lacking if size >> 20 else ''}. Close other programs that use it, "
            "lower batch_size (and raise iter_size to match), or use the CPU."
        )

    def release_with(self, owner: object, function: Callable[..., tuple], handle: object) -> None:
        weakref.finalize(owner, self._release, function, handle).atexit = False

    def _release(self, function: Callable[..., tuple], handle: object) -> None:
        """On any thread, at any moment. Errors are left for the next real call to report."""
        if not api.cuCtxPushCurrent(self._context)[0]:
            api.cuCtxSynchronize()
            function(handle)
            api.cuCtxPopCurrent()

    def allocate(self, count: int) -> _Memory:
        return _Memory(self, count)

    def function(self, kernel: Kernel) -> Any:
        if kernel not in self._functions:
            code = machine_code(kernel, self.gpu.capability)
            self.enter()
            module = self.reserve(0, api.cuModuleLoadData, code)
            self._functions[kernel] = self.reserve(0, api.cuModuleGetFunction, module, ENTRY.encode())
        return self._functions[kernel]

    def sequence(self, calls: Sequence[Call]) -> Callable[[], None]:
        return _Graph(self, calls) if _is_on(GRAPHS_VARIABLE) and len(calls) > 1 else _Launches(self, calls)

    def array(self, pointer: Pointer, tensor: Tensor) -> Any:
        from numba import cuda

        self.enter()
        strides = tuple(4 * stride for stride in tensor.strides) or (4,)
        description = {"shape": tensor.shape or (1,), "strides": strides, "typestr": "<f4", "version": 2}
        return cuda.from_cuda_array_interface({**description, "data": (_address(pointer), False)}, pointer.memory)


def _address(pointer: Pointer) -> int:
    return int(pointer.memory.address) + 4 * (pointer.start + pointer.offset)


class _Arguments:
    """Packed once, as the driver wants them: a list of the values' addresses."""

    def __init__(self, launch: Call) -> None:
        self._memories = [each.memory for each in launch.arguments if isinstance(each, Pointer)]
        packed = [
            struct.pack("<Q", _address(each)) if isinstance(each, Pointer) else struct.pack(_PACKINGS[kind], each)
            for kind, each in zip(launch.kernel.kinds, launch.arguments, strict=True)
        ]
        self._values = np.frombuffer(b"".join(packed), np.uint64).copy()
        self._list = self._values.ctypes.data + 8 * np.arange(len(packed), dtype=np.uint64)
        self.address = int(self._list.ctypes.data)


class _Launches:
    def __init__(self, card: Card, calls: Sequence[Call]) -> None:
        self._arguments = [_Arguments(each) for each in calls]
        self._launches = [
            (card.function(each.kernel), *each.blocks, 1, each.kernel.threads, 1, 1, 0, _MAIN, arguments.address, 0)
            for each, arguments in zip(calls, self._arguments, strict=True)
        ]

    def __call__(self) -> None:
        launch = api.cuLaunchKernel
        for arguments in self._launches:
            if status := launch(*arguments)[0]:
                raise DriverError(status)


class _Graph:
    """The same launches as a chain, which the driver replays on one call."""

    def __init__(self, card: Card, calls: Sequence[Call]) -> None:
        self._arguments = [_Arguments(each) for each in calls]
        functions = [card.function(each.kernel) for each in calls]
        card.enter()
        graph, before = call(api.cuGraphCreate, 0), []
        card.release_with(self, api.cuGraphDestroy, graph)
        for each, function, arguments in zip(calls, functions, self._arguments, strict=True):
            node = api.CUDA_KERNEL_NODE_PARAMS()
            node.func, node.kernelParams = function, arguments.address
            node.gridDimX, node.gridDimY, node.gridDimZ = *each.blocks, 1
            node.blockDimX, node.blockDimY, node.blockDimZ = each.kernel.threads, 1, 1
            before = [call(api.cuGraphAddKernelNode, graph, before or None, len(before), node)]
        self._replay = card.reserve(0, api.cuGraphInstantiate, graph, 0)
        card.release_with(self, api.cuGraphExecDestroy, self._replay)

    def __call__(self) -> None:
        call(api.cuGraphLaunch, self._replay, _MAIN)


class _Memory:
    def __init__(self, card: Card, count: int) -> None:
        self.card, self.count = card, count
        self._size = 4 * max(count, 1)
        self._overlaps = count >= WORTH_OVERLAPPING and _is_on(OVERLAP_VARIABLE)
        card.enter()
        self.address = card.reserve(self._size, api.cuMemAlloc, self._size)
        card.release_with(self, api.cuMemFree, self.address)
        call(api.cuMemsetD32Async, self.address, 0, self._size // 4, _MAIN)

    def write(self, values: Floats) -> None:
        self.card.enter()
        if values.size == 1:  # such as the learning rate; a copy would wait for every kernel in the queue
            call(api.cuMemsetD32Async, self.address, int(values.view(np.uint32)[0]), 1, _MAIN)
        elif values.size:
            call(api.cuMemcpyHtoD, self.address, values.ctypes.data, values.nbytes)

    def read(self, values: Floats) -> None:
        self.card.enter()
        if values.size:
            call(api.cuMemcpyDtoH, values.ctypes.data, self.address, values.nbytes)

    @functools.cached_property
    def _locked(self) -> Floats:
        """Page-locked memory of the host, which the card reads and writes by itself."""
        address = self.card.reserve(0, api.cuMemHostAlloc, self._size, 0)
        self.card.release_with(self, api.cuMemFreeHost, address)
        return np.ctypeslib.as_array((ctypes.c_float * (self._size // 4)).from_address(int(address)))

    def _event(self) -> Any:
        event = call(api.cuEventCreate, api.CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
        self.card.release_with(self, api.cuEventDestroy, event)
        return event

    @functools.cached_property
    def _copied(self) -> Any:
        """Passed once the last copy to or from `_locked` and `_landing` is over."""
        return self._event()

    @functools.cached_property
    def _landing(self) -> tuple[_Memory, Any]:
        """Where a batch waits while kernels still read the one before, and the event of its arrival."""
        memory = _Memory(self.card, self.count)
        self.card.wait()  # it is cleared on the other stream
        return memory, self._event()

    def send(self, values: Floats) -> None:
        self.card.enter()
        call(api.cuEventSynchronize, self._copied)
        self._locked[: values.size] = values
        if self._overlaps:
            (landing, arrived), stream = self._landing, self.card.side_stream
            call(api.cuMemcpyHtoDAsync, landing.address, self._locked.ctypes.data, values.nbytes, stream)
            call(api.cuEventRecord, arrived, stream)
            call(api.cuStreamWaitEvent, _MAIN, arrived, 0)
            call(api.cuMemcpyDtoDAsync, self.address, landing.address, values.nbytes, _MAIN)
        elif values.size:
            call(api.cuMemcpyHtoDAsync, self.address, self._locked.ctypes.data, values.nbytes, _MAIN)
        call(api.cuEventRecord, self._copied, _MAIN)

    def request(self, count: int) -> None:
        self.card.enter()
        if count:
            call(api.cuMemcpyDtoHAsync, self._locked.ctypes.data, self.address, 4 * count, _MAIN)
        call(api.cuEventRecord, self._copied, _MAIN)

    def receive(self, values: Floats) -> None:
        self.card.enter()
        call(api.cuEventSynchronize, self._copied)
        values[...] = self._locked[: values.size]
