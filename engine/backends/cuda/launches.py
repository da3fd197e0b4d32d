"""Queueing a sequence of kernels on a card: one by one, or as a graph."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from cuda.bindings import driver as api

from .device import Call, Pointer
from .driver import MAIN, DriverError, call

if TYPE_CHECKING:
    from .card import Card

_PACKINGS = {"int32": "<i4x", "uint32": "<I4x", "float32": "<f4x"}  # each argument takes eight bytes


def address_of(pointer: Pointer) -> int:
    return int(pointer.memory.address) + 4 * (pointer.start + pointer.offset)


class _Arguments:
    """Packed once, as the driver wants them: a list of the values' addresses."""

    def __init__(self, launch: Call) -> None:
        self._memories = [each.memory for each in launch.arguments if isinstance(each, Pointer)]
        packed = [
            struct.pack("<Q", address_of(each)) if isinstance(each, Pointer) else struct.pack(_PACKINGS[kind], each)
            for kind, each in zip(launch.kernel.kinds, launch.arguments, strict=True)
        ]
        self._values = np.frombuffer(b"".join(packed), np.uint64).copy()
        self._list = self._values.ctypes.data + 8 * np.arange(len(packed), dtype=np.uint64)
        self.address = int(self._list.ctypes.data)


class Launches:
    def __init__(self, card: Card, calls: Sequence[Call]) -> None:
        self._arguments = [_Arguments(each) for each in calls]
        self._launches = [
            (card.function(each.kernel), *each.blocks, 1, each.kernel.threads, 1, 1, 0, MAIN, arguments.address, 0)
            for each, arguments in zip(calls, self._arguments, strict=True)
        ]

    def __call__(self) -> None:
        launch = api.cuLaunchKernel
        for arguments in self._launches:
            if status := launch(*arguments)[0]:
                raise DriverError(status)


class Graph:
    """The same launches as a chain, which the driver replays on one call."""

    def __init__(self, card: Card, calls: Sequence[Call]) -> None:
        self._arguments = [_Arguments(each) for each in calls]
        functions = [card.function(each.kernel) for each in calls]
        card.enter()
        graph = call(api.cuGraphCreate, 0)
        before: list[Any] = []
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
        call(api.cuGraphLaunch, self._replay, MAIN)
