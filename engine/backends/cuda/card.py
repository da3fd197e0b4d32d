"""A real GPU, through the driver.

Everything is queued on the default stream, in order, and so are numba's launches of users' kernels. The one
exception is the upload of a large batch, which can run beside the kernels of the iteration before.

The simulator has neither graphs nor streams, so replaying and overlapping are off unless a variable asks for them.
"""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from cuda.bindings import driver as api

from ....proto.errors import BlobwireError
from ...tensor import Tensor
from ..devices import Gpu
from .card_memory import CardMemory
from .compiling import ENTRY, machine_code
from .device import Call, Kernel, Limits, Pointer
from .driver import MAIN, DriverError, call, is_on
from .launches import Graph, Launches, address_of

GRAPHS_VARIABLE = "BLOBWIRE_CUDA_GRAPHS"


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
        call(api.cuStreamSynchronize, MAIN)

    def reserve(self, size: int, function: Callable[..., tuple], *arguments: object, on_host: bool = False) -> Any:
        """A call that takes memory, of which `size` bytes if that is known."""
        for _ in range(2):
            try:
                return call(function, *arguments)
            except DriverError as error:
                if error.status != api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
                    raise
            gc.collect()  # nets that are no longer used hold memory until then
        if on_host:
            raise BlobwireError(
                f"The computer is out of memory for copies to {self.gpu}. Close other programs, or lower batch_size."
            )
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

    def allocate(self, count: int) -> CardMemory:
        return CardMemory(self, count)

    def function(self, kernel: Kernel) -> Any:
        if kernel not in self._functions:
            code = machine_code(kernel, self.gpu.capability)
            self.enter()
            module = self.reserve(0, api.cuModuleLoadData, code)
            self._functions[kernel] = self.reserve(0, api.cuModuleGetFunction, module, ENTRY.encode())
        return self._functions[kernel]

    def sequence(self, calls: Sequence[Call]) -> Callable[[], None]:
        return Graph(self, calls) if is_on(GRAPHS_VARIABLE) and len(calls) > 1 else Launches(self, calls)

    def array(self, pointer: Pointer, tensor: Tensor) -> Any:
        from numba import cuda

        self.enter()
        strides = tuple(4 * stride for stride in tensor.strides)
        description = {"shape": tensor.shape, "strides": strides, "typestr": "<f4", "version": 2}
        return cuda.from_cuda_array_interface({**description, "data": (address_of(pointer), False)}, pointer.memory)
