"""numba's simulator in place of a card. It runs the same kernels as Python, with a thread for each of theirs.

It is some ten thousand times slower than the CPU backend, and is for testing.
"""

from __future__ import annotations

import functools
import math
import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray
from numba.cuda.simulator.kernel import FakeCUDAKernel

from ...buffer import Floats
from ...tensor import Tensor
from ..memory import as_array
from .device import Call, Kernel, Kind, Limits, Pointer

SMALL = Limits(side=2, processors=1, resident=2)  # starting a thread costs a hundred of its operations

_ELEMENTS = {"Floats": np.float32, "Integers": np.int32, "Bytes": np.uint8}


class _Whole:
    """A type of whole number. A card would wrap a value that does not fit, so here that is an error."""

    def __init__(self, name: str) -> None:
        self.dtype = np.dtype(name)
        self.values = range(np.iinfo(name).min, np.iinfo(name).max + 1)

    def __call__(self, value: float) -> int:
        if (whole := int(value)) not in self.values:
            raise OverflowError(f"{value} does not fit in {self.dtype}")
        return whole


NAMES = {
    **{name: _Whole(name) for name in ("int32", "uint32", "int64")},
    **{name: getattr(np, name) for name in ("float32", "exp", "log", "tanh", "sqrt", "absolute")},
    "truncate": np.trunc,
    "inf": math.inf,
    "nan": math.nan,
    "cuda": cuda,
    "allocating": threading.Lock(),
}


class _Checked:
    """A pointer that cannot leave its buffer."""

    def __init__(self, pointer: Pointer, kind: Kind) -> None:
        values = pointer.memory.values[pointer.start : pointer.start + pointer.size].view(_ELEMENTS[kind])
        self.values, self.offset = values if kind == "Floats" else values.data, pointer.offset

    def __getitem__(self, index: int) -> Any:
        if (index := index + self.offset) < 0:
            raise IndexError("before the start of a buffer")
        return self.values[index]

    def __setitem__(self, index: int, value: np.float32) -> None:
        if (index := index + self.offset) < 0:
            raise IndexError("before the start of a buffer")
        self.values[index] = value


class _Memory:
    def __init__(self, count: int) -> None:
        self.count, self.values = count, np.zeros(count, np.float32)

    def write(self, values: Floats) -> None:
        self.values[: values.size] = values

    send = write

    def read(self, values: Floats) -> None:
        values[...] = self.values[: values.size]

    def request(self, count: int) -> None:
        self._requested = self.values[:count].copy()

    def receive(self, values: Floats) -> None:
        values[...] = self._requested


@functools.cache
def _simulated(kernel: Kernel) -> FakeCUDAKernel:
    source = kernel.source.replace(", alignment=16", "")  # which it refuses
    # Threads that ask it for shared memory at the same moment would each get their own.
    source = re.sub(r"\w+ = cuda\.shared\.array", r"with allocating: \g<0>", source)
    function = kernel._replace(source=source).function(NAMES)
    names = function.__globals__
    names["quiet"] = np.errstate(all="ignore")(function)
    exec("def thread(*arguments): quiet(*arguments)", names)  # the simulator looks for `cuda` in its globals
    return FakeCUDAKernel(names["thread"], device=False)


def simulated_arguments(call: Call) -> list[Any]:
    return [
        _Checked(each, kind) if isinstance(each, Pointer) else NAMES[kind](each)
        for kind, each in zip(call.kernel.kinds, call.arguments, strict=True)
    ]


class Simulator:
    def __init__(self, limits: Limits = SMALL) -> None:
        self.limits = limits

    def allocate(self, count: int) -> _Memory:
        return _Memory(count)

    def sequence(self, calls: Sequence[Call]) -> Callable[[], None]:
        return functools.partial(self.run, calls)

    def run(self, calls: Sequence[Call]) -> None:
        interval = sys.getswitchinterval()
        sys.setswitchinterval(2e-5)  # the simulator spins at each barrier until Python switches threads
        try:
            for call in calls:
                _simulated(call.kernel)[call.blocks, call.kernel.threads](*simulated_arguments(call))
        finally:
            sys.setswitchinterval(interval)

    def array(self, pointer: Pointer, tensor: Tensor) -> Any:
        return FakeCUDAArray(as_array(tensor, pointer.memory.values[pointer.start :]))

    def enter(self) -> None:
        pass

    def wait(self) -> None:
        pass
