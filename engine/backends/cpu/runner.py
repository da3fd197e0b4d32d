"""Runs many kernel calls on all threads, in one trip out of Python.

A routine is a list of stages. A stage is a number of items, shared out as tasks, and ends when all its tasks are
done. Threads start on their own tasks and then take over others', so none ever waits for a thread that is not running
a task. Results depend on how items fall into tasks, never on which thread ran them.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types

from .calls import FIRST_GRID_COUNTER, THREAD, Call, Frame, Linear
from .compiling import Integers, Kernel, own_cache
from .machine import IS_X86, THREADS
from .vectors import INDEX, INT32, Emitter, Value, inline

_PASSED = 26  # arguments in every call; a kernel that takes fewer ignores the rest, as C's conventions allow
_COUNTERS = 96  # where a thread's counters start, after its arguments
_FRAME = 160
_LINE = 8  # numbers in a cache line
_SPINS_BEFORE_HELPING, _SPINS_BEFORE_YIELDING = 16, 2000

# A routine's header, a stage's record and a call's record
_RUN, _THREADS, _STAGES, _FRAMES, _YIELD, _HEADER = range(6)
_ITEMS, _TASKS, _FLAGS, _CALLS, _LAST_CALLS, _END, _STAGE = range(7)
_KERNEL, _CELLS, _ADVANCE, _LOOPS, _ARGUMENTS, _TERMS, _CAPS, _CALL = range(8)

_frames = np.zeros((THREADS, _FRAME), np.int64)
_lock = threading.Lock()  # numba's fallback threading layer aborts if two threads enter it
_give_way = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined,unused-ignore]


@inline()
def _call(emit: Emitter, function: Value, *arguments: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    emit.builder.call(emit.builder.inttoptr(function, signature.as_pointer()), arguments)


@inline()
def _call_with_frame(emit: Emitter, function: Value, frame: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [INDEX] * _PASSED)
    arguments = [emit.item(frame, position) for position in range(_PASSED)]
    emit.builder.call(emit.builder.inttoptr(function, signature.as_pointer()), arguments)


@inline(types.CPointer(types.int64))
def _pointer(emit: Emitter, address: Value) -> Value:
    return emit.builder.inttoptr(address, INDEX.as_pointer())


@inline(types.int64)
def _peek(emit: Emitter, pointer: Value, offset: Value) -> Value:
    return emit.builder.load_atomic(emit.at(pointer, offset), "acquire", 8)


@inline(types.int64)
def _atomic(emit: Emitter, operation: str, pointer: Value, offset: Value, operand: Value) -> Value:
    return emit.builder.atomic_rmw(operation, emit.at(pointer, offset), operand, "acq_rel")


@inline()
def _pause(emit: Emitter) -> None:
    if IS_X86:
        emit.call("llvm.x86.sse2.pause", ir.VoidType())


@inline(types.int64)
def _swap_float_mode(emit: Emitter, mode: Value) -> Value:
    """Sets x86's floating-point control word, and returns the old one."""
    if not IS_X86:
        return mode
    old, new = emit.variable(INT32(0)), emit.variable(emit.builder.trunc(mode, INT32))
    emit.call("llvm.x86.sse.stmxcsr", ir.VoidType(), old)
    emit.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), new)
    return emit.builder.zext(emit.builder.load(old), INDEX)


_FLUSH_DENORMALS = 0x9FC0  # they would slow late training many times over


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
        for loop in range(arguments - sizes - 1, -1, -1):
            size = np.uint64(code[sizes + loop])
            frame[_COUNTERS + FIRST_GRID_COUNTER + loop] = rest % size
            rest //= size
        for argument in range(terms - arguments):
            frame[argument] = code[arguments + argument]
        for term in range(terms, caps, 3):
            frame[code[term]] += code[term + 1] * frame[_COUNTERS + code[term + 2]]
        for cap in range(caps, end, 2):
            frame[code[cap]] = min(frame[code[cap]], code[cap + 1])
        _call_with_frame(code[at + _KERNEL], frame)
    return end


@numba.extending.register_jitable(error_model="numpy", _nrt=False)
def _try_task(code: Integers, stage: int, task: int, frame: Integers) -> None:
    flags, run = code[stage + _FLAGS], code[_RUN]
    claim = flags + (task + 1) * _LINE
    if _peek(code, claim) == run or _atomic("xchg", code, claim, run) == run:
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
    _atomic("add", code, flags, 1)


@Kernel
def _work(code: Integers, thread: int) -> None:
    threads, frame = code[_THREADS], _pointer(code[_FRAMES] + thread * _FRAME * 8)
    frame[_COUNTERS] = thread
    mode = _swap_float_mode(_FLUSH_DENORMALS)
    for stage in range(_HEADER, _HEADER + code[_STAGES] * _STAGE, _STAGE):
        tasks = code[stage + _TASKS]
        first, end = (tasks * thread + threads - 1) // threads, (tasks * (thread + 1) + threads - 1) // threads
        for task in range(first, end):
            _try_task(code, stage, task, frame)
        spins = 0
        while _peek(code, code[stage + _FLAGS]) < tasks * code[_RUN]:
            spins += 1
            _pause()
            if spins == _SPINS_BEFORE_HELPING:
                for back in range(tasks):
                    _try_task(code, stage, (first + tasks - 1 - back) % tasks, frame)
            elif spins > _SPINS_BEFORE_YIELDING:
                _call(code[_YIELD])
    _swap_float_mode(mode)


def _launch(work: int, code: int, threads: int) -> None:
    _pointer(code)[_RUN] += 1
    if threads == 1:
        _call(work, code, 0)
    else:
        for thread in numba.prange(threads):
            _call(work, code, thread)


@functools.cache
def launcher() -> Any:
    with own_cache():
        launch = numba.njit("void(int64, int64, int64)", parallel=True, nogil=True, cache=True)(_launch)
    return functools.partial(launch, _work.address)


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
        give_way = ctypes.cast(_give_way, ctypes.c_void_p).value or 0
        code = [0, self._threads, len(stages), _frames.ctypes.data, give_way] + [0] * (_STAGE * len(stages))
        for number, stage in enumerate(stages):
            flags = len(code) + _LINE
            code += [0] * (_LINE * (stage.tasks + 2))
            record = [stage.items, stage.tasks, flags]
            for calls in (stage.calls, stage.last_calls):
                record.append(len(code))
                for call in calls:
                    code += self._encode(call, stage.items if stage.shares_grid else 1, stage.shares_grid)
            start = _HEADER + number * _STAGE
            code[start : start + _STAGE] = [*record, len(code)]
        self._code = np.array(code, np.int64)
        self._launch = functools.partial(launcher(), self._code.ctypes.data, self._threads)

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
        cells = int(np.prod(sizes, dtype=np.int64)) // items
        counts = [len(sizes), len(bases), len(terms) // 3, len(caps) // 2]
        return [call.kernel.address, cells, cells if advances else 0, *counts, *sizes, *bases, *terms, *caps]

    def __call__(self) -> None:
        with _lock:
            self._launch()
