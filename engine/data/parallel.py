"""Spreading the decoding of many small files over the cores."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import TypeVar

from ...proto.errors import BlobwireError
from ..spawning import safe_imports

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_TRIAL_SECONDS = 0.05
_WORTH_SECONDS = 1.0  # processes take a few tenths of a second to start
_CHUNK_SECONDS = 0.04
_MOST_HELPERS = 7


def map_in_order(
    function: Callable[[_Item], _Result], items: Sequence[_Item], *, processes: bool
) -> Generator[_Result]:
    """As `map`, helped by other `processes` if the first items show that it pays. Threads would share the GIL."""
    start, done = time.perf_counter(), 0
    while done < len(items) and (done < 2 or time.perf_counter() - start < _TRIAL_SECONDS):
        yield function(items[done])
        done += 1
    each = (time.perf_counter() - start) / max(done, 1)
    helpers = min((os.cpu_count() or 1) - 1, _MOST_HELPERS) if processes else 0
    if not helpers or each * (len(items) - done) < _WORTH_SECONDS:
        yield from map(function, items[done:])
        return
    size = int(_CHUNK_SECONDS / each) + 1
    try:
        yield from _helped(function, deque(items[at : at + size] for at in range(done, len(items), size)), helpers)
    except BrokenExecutor as error:
        raise BlobwireError("A process that was decoding pictures was ended, perhaps for lack of memory.") from error


def _helped(function: Callable[[_Item], _Result], chunks: deque[Sequence[_Item]], helpers: int) -> Generator[_Result]:
    """This process takes a chunk itself whenever it would otherwise wait."""
    results: deque[Future[list[_Result]]] = deque()
    context = multiprocessing.get_context("spawn")
    with safe_imports():
        pool = ProcessPoolExecutor(helpers, context, _follow_parent)
    with pool:
        while chunks or results:
            while chunks and sum(not result.done() for result in results) < 2 * helpers:
                with safe_imports():
                    results.append(pool.submit(_mapped, function, chunks.popleft()))
            if chunks and not results[0].done() and len(results) < 32:
                results.append(Future())
                results[-1].set_result(_mapped(function, chunks.popleft()))
            else:
                yield from results.popleft().result()


def _follow_parent() -> None:
    """Ctrl+C is for the parent to handle. If that is killed, its helpers would wait for ever."""

    def end_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _mapped(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    return [function(item) for item in items]
