"""Blocks of float32 memory that operations read and write."""

from __future__ import annotations

import math
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, ...]
Floats = NDArray[np.float32]

ALIGNMENT = 16  # floats in a cache line
_SLACK = 4 * ALIGNMENT  # a kernel may read, and then discard, a few vectors past the end


def allocate(count: int) -> Floats:
    """Zeroed memory that starts on a cache line."""
    block = np.zeros(count + ALIGNMENT + _SLACK, np.float32)
    start = -(block.ctypes.data // block.itemsize) % ALIGNMENT
    return block[start : start + count]


class Remote(Protocol):
    """A buffer's copy on a GPU. It learns of the host's writes from the buffer's version."""

    def fetch(self) -> None:
        """Bring the host's values up to date."""


class Buffer:
    """Values of one shape. Memory is allocated on first use, so a buffer that a plan fuses away costs nothing.

    A persistent buffer keeps its values from pass to pass. Any other may live inside a plan, unless it is pinned
    or the plan is told to keep it.
    """

    epoch: ClassVar[int] = 0  # advances when any buffer's placement changes, so that plans know when to look

    def __init__(self, shape: Shape = (), *, persistent: bool = False) -> None:
        self.shape = shape
        self.persistent = persistent
        self.pinned = False  # someone holds the array, and may read or write it at any time
        self.channels_last = False  # axis 1 is stored innermost
        self.version = 0  # advances on each write to a persistent buffer, so that packed copies are refreshed
        self.remote: Remote | None = None
        self._memory: Floats | None = None
        self._moves = 0  # changes that cannot be undone

    @classmethod
    def holding(cls, values: ArrayLike) -> Buffer:
        buffer = cls(np.shape(values), persistent=True)
        buffer.write(values)
        return buffer

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def owner(self) -> Buffer:
        """The buffer whose memory holds the values."""
        return self

    @property
    def placement(self) -> tuple[int, Shape, bool]:
        """A plan that uses this buffer holds for as long as this is what it was, or is so again."""
        return self._moves, self.shape, self.channels_last

    @property
    def memory(self) -> Floats:
        """The values, flat and in storage order."""
        if self.remote is not None:
            self.remote.fetch()
        return self.host_memory

    @property
    def is_untouched(self) -> bool:
        """All zeros, as far as the host knows."""
        return self._memory is None

    @property
    def host_memory(self) -> Floats:
        """As `memory`, but a GPU may hold newer values."""
        if self._memory is None:
            self._memory = allocate(self.count)
        return self._memory[: self.count]

    def read(self) -> Floats:
        """The values with Caffe's axes. The view holds until the next pass, and must not be written."""
        if not self.channels_last:
            return self.memory.reshape(self.shape)
        images, channels, *spatial = self.shape
        return np.moveaxis(self.memory.reshape(images, *spatial, channels), -1, 1)

    def write(self, values: ArrayLike) -> None:
        self.read()[...] = values
        self.version += 1

    def pin(self) -> Floats:
        """A live, writable, C-contiguous array. Every later pass keeps it up to date and honours writes to it."""
        if not self.pinned:
            self.arrange(channels_last=False)
            self.pinned = True
            self._moved()
        return self.read()

    def arrange(self, *, channels_last: bool) -> None:
        if channels_last == self.channels_last:
            return
        values = None if self._memory is None else self.read().copy()
        self.channels_last = channels_last
        if values is not None:
            self.write(values)
        self._changed()

    def resize(self, shape: Shape) -> None:
        """As in Caffe, the contents survive unless the buffer outgrows its memory."""
        if shape == self.shape:
            return
        self.arrange(channels_last=False)
        self.shape = shape
        if self._memory is not None and self._memory.size < self.count:
            self._memory = None
            self._moved()
        self._changed()

    def reuse(self, shape: Shape, *, channels_last: bool) -> None:
        """As `resize` and `arrange`, but values of another shape are not worth reordering."""
        if shape == self.shape:
            self.arrange(channels_last=channels_last)
        else:
            self.channels_last = False
            self.resize(shape)
            self.channels_last = channels_last

    def attach(self, remote: Remote) -> None:
        self.remote = remote
        self._moved()

    def _changed(self) -> None:
        self._moves += self.remote is not None
        Buffer.epoch += 1

    def _moved(self) -> None:
        self._moves += 1
        Buffer.epoch += 1
