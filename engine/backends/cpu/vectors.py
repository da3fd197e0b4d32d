"""Vector instructions for numba, whose own vectoriser keeps no block of sums in registers."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .machine import LANES

Value = Any  # an LLVM value

FLOAT, INDEX, INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
VECTOR, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)


class Emitter:
    """Writes vector code. Loads never need a mask, because all memory has slack after its end."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def call(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), arguments)

    def vector_call(self, name: str, *arguments: Value) -> Value:
        return self.call(f"llvm.{name}.v{LANES}f32", VECTOR, *arguments)

    def constant(self, number: float) -> Value:
        return ir.Constant(VECTOR, [number] * LANES)

    def splat(self, scalar: Value) -> Value:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        return self.shuffle(self.builder.insert_element(empty, scalar, INT32(0)), empty, [0] * LANES)

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        return self.builder.shuffle_vector(a, b, ir.Constant(INTEGERS, list(lanes)))

    def at(self, pointer: Value, offset: Value | int) -> Value:
        return self.builder.gep(pointer, [INDEX(offset) if isinstance(offset, int) else offset])

    def item(self, pointer: Value, offset: Value | int = 0) -> Value:
        return self.builder.load(self.at(pointer, offset))

    def load(self, pointer: Value, offset: Value | int = 0) -> Value:
        return self.builder.load(self.builder.bitcast(self.at(pointer, offset), VECTOR.as_pointer()), align=4)

    def store(self, vector: Value, pointer: Value, offset: Value | int = 0, count: Value | None = None) -> None:
        """With `count`, only that many lanes are written."""
        target = self.builder.bitcast(self.at(pointer, offset), VECTOR.as_pointer())
        if count is None:
            self.builder.store(vector, target, align=4)
        elif LANES == 16:
            self._masked_store(vector, target, count)
        else:  # without AVX-512 a masked store is slow
            with self.builder.if_else(self.less(count, LANES), likely=False) as (partly, wholly):
                with partly:
                    self._masked_store(vector, target, count)
                with wholly:
                    self.builder.store(vector, target, align=4)

    def _masked_store(self, vector: Value, target: Value, count: Value) -> None:
        self.call(f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), vector, target, INT32(4), self.first_lanes(count))

    def prefetch(self, pointer: Value) -> None:
        """For reading, into the second cache. Any address will do."""
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))

    def first_lanes(self, count: Value) -> Value:
        limit = self.splat(self.builder.trunc(count, INT32))
        return self.builder.icmp_signed("<", ir.Constant(INTEGERS, list(range(LANES))), limit)

    def less(self, a: Value, b: Value | int) -> Value:
        return self.builder.icmp_signed("<", a, INDEX(b) if isinstance(b, int) else b)

    def smaller(self, a: Value, b: Value) -> Value:
        return self.builder.select(self.less(a, b), a, b)

    def is_set(self, number: Value) -> Value:
        return self.builder.icmp_signed("!=", number, INDEX(0))

    def rectified(self, vector: Value, floor: Value) -> Value:
        """NaN comes through."""
        return self.builder.select(self.builder.fcmp_ordered("<", vector, floor), floor, vector)

    def variable(self, value: Value) -> Value:
        """A slot that LLVM will keep in a register, set here and now."""
        slot = cgutils.alloca_once(self.builder, value.type)
        self.builder.store(value, slot)
        return slot

    def scratch(self, vectors: int) -> Value:
        return self.builder.bitcast(cgutils.alloca_once(self.builder, VECTOR, size=vectors), FLOAT.as_pointer())

    @contextlib.contextmanager
    def loop(self, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """Gives the index. LLVM must not unroll it, because a tile's sums would no longer fit the registers."""
        builder, counter = self.builder, self.variable(INDEX(0))
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        index = builder.load(counter)
        builder.cbranch(self.less(index, stop), body, end)
        builder.position_at_end(body)
        yield index
        builder.store(builder.add(index, INDEX(step), flags=["nsw"]), counter)
        hint = builder.module.add_metadata(["llvm.loop.unroll.disable"])
        identity = ir.MDValue(builder.module, (), str(len(builder.module.metadata)))
        identity.operands = (identity, hint)
        builder.branch(test).set_metadata("llvm.loop", identity)
        builder.position_at_end(end)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"BlobwireVector{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


Vector = _VectorType()


def inline(result: Any = types.void) -> Callable[[Callable[..., Value]], Any]:
    """Lets a kernel call `write(emit, *arguments)` as `write(*arguments)`, to have the code that it writes in place.

    Whole numbers arrive as 64-bit values, and literal strings as Python strings.
    """

    def decorate(write: Callable[..., Value]) -> Any:
        def typed(typing_context: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Value:
                arguments = [
                    kind.literal_value
                    if isinstance(kind, types.StringLiteral)
                    else context.cast(builder, value, kind, types.int64)
                    if isinstance(kind, types.Integer | types.Boolean)
                    else value
                    for kind, value in zip(kinds, cgutils.unpack_tuple(builder, packed[0]), strict=True)
                ]
                value = write(Emitter(builder), *arguments)
                return context.get_dummy_value() if value is None else value

            return result(types.StarArgTuple(kinds)), generate

        typed.__name__ = write.__name__
        return intrinsic(prefer_literal=True)(typed)

    return decorate


@inline(types.CPointer(types.float32))
def floats_at(emit: Emitter, pointer: Value, offset: Value) -> Value:
    return emit.at(pointer, offset)


@inline(Vector)
def load(emit: Emitter, pointer: Value, offset: Value) -> Value:
    return emit.load(pointer, offset)


@inline()
def store(emit: Emitter, vector: Value, pointer: Value, offset: Value, count: Value) -> None:
    emit.store(vector, pointer, offset, count)


@inline(Vector)
def splat(emit: Emitter, number: Value) -> Value:
    """From a float32."""
    return emit.splat(number)
