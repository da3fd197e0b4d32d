"""A buffer's copy on a GPU. Values cross only when the other side reads them."""

from __future__ import annotations

import weakref

from ...buffer import Buffer
from .device import Device


class Mirror:
    def __init__(self, device: Device, buffer: Buffer) -> None:
        self.device, self.memory = device, device.allocate(buffer.count)
        self.buffer: Buffer = weakref.proxy(buffer)  # which owns this, so that the memory goes when the buffer does
        self.is_streamed = False  # the host writes it on every pass
        self.is_ahead = False  # the device has the newer values
        self._is_requested = False
        self._version = buffer.version if buffer.is_untouched else -1  # the last of the host's that the device saw

    @classmethod
    def of(cls, buffer: Buffer, device: Device) -> Mirror:
        mirror = buffer.remote
        if not (isinstance(mirror, Mirror) and mirror.device is device and mirror.memory.count >= buffer.count):
            if mirror is not None:
                mirror.fetch()
            buffer.attach(mirror := cls(device, buffer))
        return mirror

    def send(self) -> None:
        """Before a kernel reads it. A pinned buffer's version advances on mere suspicion, even during another pass."""
        if self._version != self.buffer.version and not self.is_ahead:
            (self.memory.send if self.is_streamed else self.memory.write)(self.buffer.host_memory)
            self._version = self.buffer.version

    def changed(self) -> None:
        """After a kernel was queued that writes it."""
        self.is_ahead, self._is_requested, self._version = True, False, self.buffer.version

    def request(self) -> None:
        """Start to fetch, so that `fetch` need not wait for the kernels that are queued after this."""
        if self.is_ahead:
            self.memory.request(self.buffer.count)
            self._is_requested = True

    def fetch(self) -> None:
        if self.is_ahead:
            values = self.buffer.host_memory[: self.memory.count]  # the buffer may have grown since
            (self.memory.receive if self._is_requested else self.memory.read)(values)
            self.buffer.version += 1
            self.is_ahead, self._version = False, self.buffer.version
