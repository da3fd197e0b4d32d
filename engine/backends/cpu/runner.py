"""Runs many kernel calls on all threads, in one trip out of Python.

A routine is a list of stages. A stage is a number of items, shared out as tasks, and ends when all its tasks are
done. Threads start on their own tasks and then take over others', so none ever waits for a thread that is not running
a task. Results depend on how items fall into tasks, never on which thread ran them.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from .calls import FIRST_GRID_COUNTER, THREAD, Call, Frame, Linear
from .compiling import Integers, Kernel
from .crew import Crew
from .machine import THREADS
from .primitives import (
    FLUSH_DENORMALS,
    GIVE_WAY,
    LINE,
    atomic,
    call,
    call_with_frame,
    pause,
    peek,
    pointer,
    swap_float_mode,
)

_COUNTERS = 96  # where a thread's counters start, after its arguments
_FRAME = 160
_SPINS_BEFORE_HELPING, _SPINS_BEFORE_YIELDING = 16, 2000

# A routine's header, a stage's record and a call's record
_RUN, _THREADS, _STAGES, _FRAMES, _YIELD, _HEADER = range(6)
_ITEMS, _TASKS, _FLAGS, _CALLS, _LAST_CALLS, _END, _STAGE = range(7)
_KERNEL, _CELLS, _ADVANCE, _LOOPS, _ARGUMENTS, _TERMS, _CAPS, _CALL = range(8)

_frames = np.zeros((THREADS, _FRAME), np.int64)


@numba.extending.register_jitable(error_model="numpy", _nrt=False)
def _run_call(code: Integers, at: int, frame: Integers) -> int:
    """Runs the current item's cells of the call at `at`, and returns where the next call starts."""
    sizes = at + _CALL
    arguments = sizes + code[at + _LOOPS]
    terms = arguments + code[at + _ARGUMENTS]
    caps = terms + 3 * code[at + _TERMS]
    end = caps + 2 * code[at + _CAPS]
    first = frame[_COUNTERS + 2] * code[at + _ADVANCE]
    for cell in range(first, first + code[at + _CELLS]):
        rest = np.uint64(cell)
        for loop in range(arguments - sizes - 1, 0, -1):
            size = np.uint64(code[sizes + loop])
            frame[_COUNTERS + FIRST_GRID_COUNTER + loop] = rest % size
            rest //= size
        frame[_COUNTERS + FIRST_GRID_COUNTER] = rest
        for argument in range(terms - arguments):
            frame[argument] = code[arguments + argument]
        for term in range(terms, caps, 3):
            frame[code[term]] += code[term + 1] * frame[_COUNTERS + code[term + 2]]
        for cap in range(caps, end, 2):
            frame[code[cap]] = min(frame[code[cap]], code[cap + 1])
        call_with_frame(code[at + _KERNEL], frame)
    return end


@numba.extending.register_jitable(error_model="numpy", _nrt=False)
def _try_task(code: Integers, stage: int, task: int, frame: Integers, run: int) -> None:
    flags = code[stage + _FLAGS]
    claim = flags + (task + 1) * LINE
    if peek(code, claim) >= run or atomic("max", code, claim, run) >= run:
        return
    items, tasks = code[stage + _ITEMS], code[stage + _TASKS]
    first = items * task // tasks
    frame[_COUNTERS + 1] = task
    for item in range(first, items * (task + 1) // tasks):
        frame[_COUNTERS + 2], frame[_COUNTERS + 3] = item, item - first
        at, end = code[stage + _CALLS], code[stage + _LAST_CALLS]
        if item == items - 1 and end < code[stage + _END]:
            at, end = end, code[stage + _END]
        while at < end:
            at = _run_call(code, at, frame)
    atomic("add", code, flags, 1)


@Kernel
def _work(code: Integers, thread: int, run: int) -> None:
    threads, frame = code[_THREADS], pointer(code[_FRAMES] + thread * _FRAME * 8)
    frame[_COUNTERS] = thread
    mode = swap_float_mode(FLUSH_DENORMALS)
    for stage in range(_HEADER, _HEADER + code[_STAGES] * _STAGE, _STAGE):
        tasks = code[stage + _TASKS]
        first, end = (tasks * thread + threads - 1) // threads, (tasks * (thread + 1) + threads - 1) // threads
        for task in range(first, end):
            _try_task(code, stage, task, frame, run)
        spins = 0
        while peek(code, code[stage + _FLAGS]) < tasks * run:
            spins += 1
            pause()
            if spins == _SPINS_BEFORE_HELPING:
                for back in range(tasks):
                    _try_task(code, stage, (first + tasks - 1 - back) % tasks, frame, run)
            elif spins > _SPINS_BEFORE_YIELDING:
                call(code[_YIELD])
    swap_float_mode(mode)


@functools.cache
def crew() -> Crew:
    return Crew(_work)


def _release(code: np.ndarray) -> None:
    crew().withdraw(code.ctypes.data)


class Stage(NamedTuple):
    """Each item runs all `calls`, but the last runs `last_calls` if there are any.

    With `shares_grid` there is one call, and an item is one of the cells that may run in any order.
    """

    items: int
    tasks: int
    calls: Sequence[Call]
    last_calls: Sequence[Call] = ()
    shares_grid: bool = False


class Routine:
    def __init__(self, stages: Sequence[Stage]) -> None:
        self._tables: list[object] = []  # kept alive for as long as their addresses are in use
        self._threads = THREADS if any(stage.tasks > 1 for stage in stages) else 1
        code = [0, self._threads, len(stages), _frames.ctypes.data, GIVE_WAY] + [0] * (_STAGE * len(stages))
        for number, stage in enumerate(stages):
            flags = len(code) + LINE
            code += [0] * (LINE * (stage.tasks + 2))
            record = [stage.items, stage.tasks, flags]
            for calls in (stage.calls, stage.last_calls):
                record.append(len(code))
                for each in calls:
                    code += self._encode(each, stage.items if stage.shares_grid else 1, stage.shares_grid)
            start = _HEADER + number * _STAGE
            code[start : start + _STAGE] = [*record, len(code)]
        self._code = np.array(code, np.int64)
        self._run = functools.partial(crew().run, self._code.ctypes.data, self._threads > 1)
        weakref.finalize(self, _release, self._code).atexit = False

    def _encode(self, call: Call, items: int, advances: bool) -> list[int]:
        bases, terms, caps = [], [], []
        for position, argument in enumerate(call.arguments):
            if isinstance(argument, np.ndarray):
                self._tables.append(argument)
                argument = argument.ctypes.data
            elif isinstance(argument, Frame):
                argument = THREAD * (_FRAME * 8) + (_frames.ctypes.data + 8 * (position + 1))
            if isinstance(argument, Linear):
                terms += [each for counter, factor in argument.terms for each in (position, factor, counter)]
                caps += [] if argument.cap is None else [position, argument.cap]
                argument = argument.base
            bases.append(argument)
        sizes = call.grid.sizes
        if len(bases) > _COUNTERS or len(sizes) > _FRAME - _COUNTERS - FIRST_GRID_COUNTER:
            raise ValueError("an operation has too many operands")
        cells = math.prod(sizes) // items
        counts = [len(sizes), len(bases), len(terms) // 3, len(caps) // 2]
        return [call.kernel.address, cells, cells if advances else 0, *counts, *sizes, *bases, *terms, *caps]

    def __call__(self) -> None:
        self._run()
