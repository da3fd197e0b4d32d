"""Memory on a card, and the copies to and from it."""

from __future__ import annotations

import ctypes
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from cuda.bindings import driver as api

from ...buffer import Floats
from .driver import MAIN, call, is_on

if TYPE_CHECKING:
    from .card import Card

OVERLAP_VARIABLE = "BLOBWIRE_CUDA_OVERLAP"
WORTH_OVERLAPPING = 1 << 16  # floats; a smaller upload is over before the further calls are made


class CardMemory:
    def __init__(self, card: Card, count: int) -> None:
        self.card, self.count = card, count
        self._size = 4 * max(count, 1)
        self._overlaps = count >= WORTH_OVERLAPPING and is_on(OVERLAP_VARIABLE)
        card.enter()
        self.address = card.reserve(self._size, api.cuMemAlloc, self._size)
        card.release_with(self, api.cuMemFree, self.address)
        call(api.cuMemsetD32Async, self.address, 0, self._size // 4, MAIN)

    def write(self, values: Floats) -> None:
        self.card.enter()
        if values.size == 1:  # such as the learning rate; a copy would wait for every kernel in the queue
            call(api.cuMemsetD32Async, self.address, int(values.view(np.uint32)[0]), 1, MAIN)
        elif values.size:
            call(api.cuMemcpyHtoD, self.address, values.ctypes.data, values.nbytes)

    def read(self, values: Floats) -> None:
        self.card.enter()
        if values.size:
            call(api.cuMemcpyDtoH, values.ctypes.data, self.address, values.nbytes)

    @functools.cached_property
    def _locked(self) -> Floats:
        """Page-locked memory of the host, which the card reads and writes by itself."""
        address = self.card.reserve(0, api.cuMemHostAlloc, self._size, 0, on_host=True)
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
    def _landing(self) -> tuple[CardMemory, Any]:
        """Where a batch waits while kernels still read the one before, and the event of its arrival."""
        memory = CardMemory(self.card, self.count)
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
            call(api.cuStreamWaitEvent, MAIN, arrived, 0)
            call(api.cuMemcpyDtoDAsync, self.address, landing.address, values.nbytes, MAIN)
        elif values.size:
            call(api.cuMemcpyHtoDAsync, self.address, self._locked.ctypes.data, values.nbytes, MAIN)
        call(api.cuEventRecord, self._copied, MAIN)

    def request(self, count: int) -> None:
        self.card.enter()
        if count:
            call(api.cuMemcpyDtoHAsync, self._locked.ctypes.data, self.address, 4 * count, MAIN)
        call(api.cuEventRecord, self._copied, MAIN)

    def receive(self, values: Floats) -> None:
        self.card.enter()
        call(api.cuEventSynchronize, self._copied)
        values[...] = self._locked[: values.size]
