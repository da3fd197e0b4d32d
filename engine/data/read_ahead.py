"""Reading batches on another thread while the net computes.

Ctrl+C can come between any two lines, and a script may go on afterwards. Futures and conditions can then stay locked,
so this uses only plain locks and a simple queue, and any step of it may be repeated.
"""

import atexit
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Jobs = SimpleQueue[Callable[[], None] | None]

GULP_BYTES = 1 << 20
"""Small batches are read this much at a time, since waking a thread costs more than reading one of them."""


class ReadAhead(Generic[_Item]):
    """Serves the items of an endless source that yields several at a time, and keeps one such gulp in hand."""

    def __init__(self, gulps: Generator[Sequence[_Item]]) -> None:
        self._source = gulps
        self._gulps: deque[deque[_Item]] = deque()
        self._error: BaseException | None = None
        self._bell = threading.Lock()  # the reader releases it to ring
        self._jobs = _Jobs()
        weakref.finalize(self, self._jobs.put, None)
        self._reader = threading.Thread(None, _serve, "blobwire-data", (self._jobs,), daemon=True)
        self._reader.start()
        _open.add(self)

    def peek(self) -> _Item:
        """Raises whatever the source raised."""
        while not (self._gulps and self._gulps[0]):
            error = self._error  # noted first, since the gulps before it must still be served
            if not self._gulps:
                if error:
                    raise error
                self._jobs.put(self._top_up)
                self._bell.acquire()
            elif not self._gulps[0]:
                self._gulps.popleft()
                self._jobs.put(self._top_up)
        return self._gulps[0][0]

    def take(self) -> _Item:
        self.peek()
        return self._gulps[0].popleft()

    def close(self) -> None:
        self._error = self._error or ValueError("the reader is closed")
        self._jobs.put(None)
        self._reader.join()
        self._source.close()

    def _top_up(self) -> None:
        while len(self._gulps) < 2 and not self._error:
            try:
                self._gulps.append(deque(next(self._source)))
            except BaseException as error:
                self._error = error
            if self._bell.locked():
                self._bell.release()


def _serve(jobs: _Jobs) -> None:
    """It holds nothing while it waits, so a net that is never closed can still be collected."""
    while job := jobs.get():
        job()
        del job


_open: weakref.WeakSet[ReadAhead[Any]] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """A thread that is stopped in mid-read can leave a library's lock held."""
    for each in list(_open):
        each.close()
