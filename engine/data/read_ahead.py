"""Reading batches on another thread while the net computes."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

_Item = TypeVar("_Item")

GULP_BYTES = 1 << 20
"""Small batches are read this much at a time, since waking a thread costs more than reading one of them."""


class ReadAhead(Generic[_Item]):
    """Serves the items of an endless source that yields several at a time, and keeps one such gulp in hand."""

    def __init__(self, gulps: Generator[Sequence[_Item]]) -> None:
        self._gulps = gulps
        self._ready: deque[_Item] = deque()
        self._reader = ThreadPoolExecutor(1, thread_name_prefix="blobwire-data")
        self._coming = self._reader.submit(next, gulps)

    def peek(self) -> _Item:
        """Raises whatever the source raised."""
        if not self._ready:
            self._ready.extend(self._coming.result())
            self._coming = self._reader.submit(next, self._gulps)
        return self._ready[0]

    def take(self) -> _Item:
        self.peek()
        return self._ready.popleft()

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)
        self._gulps.close()
