"""The threads that help with a routine.

numba's own pools wait for every thread at the end of a launch, so training stalls whenever the window or another
program has one of the cores. Here the caller posts a job and starts on it, and helpers join in if they can.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import threading
import time
from collections.abc import Callable

import numpy as np

from .compiling import Integers, Kernel
from .machine import THREADS
from .primitives import GIVE_WAY, LINE, atomic, call, pause, peek, pointer

# The notice board. After these, each thread has a line that names the job which it may be reading.
_JOB, _POSTED, _WORK, _GIVE_WAY, _CLOSED = range(5)
_BUSY_SPINS, _IDLE_SPINS = 2000, 6000  # about a millisecond in all; then a helper sleeps


@Kernel
def _lead(board: Integers, job: int, shares: int) -> None:
    """A job starts with the number of its run."""
    run = atomic("add", pointer(job), 0, 1) + 1
    if shares:
        atomic("xchg", board, _JOB, job)
        atomic("add", board, _POSTED, 1)
    call(board[_WORK], job, 0, run)
    if shares:
        atomic("xchg", board, _JOB, 0)


@Kernel
def _help(board: Integers, thread: int) -> None:
    seen, spins, reading = -1, 0, (thread + 1) * LINE
    while spins < _IDLE_SPINS and not peek(board, _CLOSED):
        posted = peek(board, _POSTED)
        if posted != seen:
            seen, spins, job = posted, 0, peek(board, _JOB)
            atomic("xchg", board, reading, job)
            if job and peek(board, _JOB) == job:  # still posted, so its memory stays until we let go
                call(board[_WORK], job, thread, peek(pointer(job), 0))
            atomic("xchg", board, reading, 0)
        spins += 1
        pause()
        if spins > _BUSY_SPINS:
            call(board[_GIVE_WAY])


def _without_gil(kernel: Kernel, arguments: int) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arguments)(kernel.address)


class Crew:
    """`work(job, thread, run)` must do no harm if that run of the job is already over."""

    def __init__(self, work: Kernel) -> None:
        self._board = np.zeros((THREADS + 1) * LINE, np.int64)
        self._board[[_WORK, _GIVE_WAY]] = work.address, GIVE_WAY
        self._lead = functools.partial(_without_gil(_lead, 3), self._board.ctypes.data)
        self._help = functools.partial(_without_gil(_help, 2), self._board.ctypes.data)
        self._reset()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._board[_JOB] = self._board[LINE:] = 0
        self._leading = threading.Lock()
        self._bells: list[threading.Lock] = []  # a helper sleeps on its own; releasing one rings it
        self._helpers: list[threading.Thread] = []

    def run(self, job: int, shares: bool) -> None:
        with self._leading:
            if shares:
                self._ring()
            self._lead(job, shares)

    def withdraw(self, job: int) -> None:
        """Returns when the job's memory may be freed."""
        while job in self._board[LINE::LINE].tolist():
            time.sleep(0)

    def _ring(self) -> None:
        for bell in self._bells:
            if bell.locked():
                bell.release()
        while len(self._helpers) < THREADS - 1 and not self._board[_CLOSED]:
            self._bells.append(bell := threading.Lock())
            self._helpers.append(threading.Thread(None, self._serve, "kernels", (bell, len(self._bells)), daemon=True))
            self._helpers[-1].start()

    def _serve(self, bell: threading.Lock, thread: int) -> None:
        while bell.acquire() and not self._board[_CLOSED]:
            self._help(thread)

    def _close(self) -> None:
        """Python frees the kernels' code as it exits."""
        with self._leading:
            self._board[_CLOSED] = 1
            self._ring()
        for helper in self._helpers:
            helper.join()
