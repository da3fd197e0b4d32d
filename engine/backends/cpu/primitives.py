"""What the runner needs from the processor and the system, as instructions for numba."""

from __future__ import annotations

import ctypes
import sys

from llvmlite import ir
from numba import types

from .compiling import PASSED
from .machine import IS_X86
from .vectors import INDEX, INT32, Emitter, Value, inline

LINE = 8  # whole numbers in a cache line
FLUSH_DENORMALS = 0x9FC0  # they would slow late training many times over

if sys.platform == "win32":
    _give_way = ctypes.windll.kernel32.SwitchToThread
else:
    _give_way = ctypes.CDLL(None).sched_yield
GIVE_WAY = ctypes.cast(_give_way, ctypes.c_void_p).value or 0  # lets another thread have this core


@inline()
def call(emit: Emitter, function: Value, *arguments: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    emit.builder.call(emit.builder.inttoptr(function, signature.as_pointer()), arguments)


@inline()
def call_with_frame(emit: Emitter, function: Value, frame: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [INDEX] * PASSED)
    arguments = [emit.item(frame, position) for position in range(PASSED)]
    emit.builder.call(emit.builder.inttoptr(function, signature.as_pointer()), arguments)


@inline(types.CPointer(types.int64))
def pointer(emit: Emitter, address: Value) -> Value:
    return emit.builder.inttoptr(address, INDEX.as_pointer())


@inline(types.int64)
def peek(emit: Emitter, numbers: Value, offset: Value) -> Value:
    return emit.builder.load_atomic(emit.at(numbers, offset), "seq_cst", 8)


@inline(types.int64)
def atomic(emit: Emitter, operation: str, numbers: Value, offset: Value, operand: Value) -> Value:
    """Returns the old value."""
    return emit.builder.atomic_rmw(operation, emit.at(numbers, offset), operand, "seq_cst")


@inline()
def pause(emit: Emitter) -> None:
    if IS_X86:
        emit.call("llvm.x86.sse2.pause", ir.VoidType())


@inline(types.int64)
def swap_float_mode(emit: Emitter, mode: Value) -> Value:
    """Sets x86's floating-point control word, and returns the old one."""
    if not IS_X86:
        return mode
    old, new = emit.variable(INT32(0)), emit.variable(emit.builder.trunc(mode, INT32))
    emit.call("llvm.x86.sse.stmxcsr", ir.VoidType(), old)
    emit.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), new)
    return emit.builder.zext(emit.builder.load(old), INDEX)
