"""Turning formulas into vector instructions."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence

from llvmlite import ir

from ...formula import Formula, Function, Term, exp, maximum, minimum, record, where
from .machine import LANES
from .vectors import INTEGERS, VECTOR, Emitter, Value, Vector, inline

_LN2_HIGH = 0.693359375  # has few bits, so that whole multiples of it are exact
_LN2_LOW = math.log(2) - _LN2_HIGH


def _series(x: Term, coefficients: Sequence[float]) -> Term:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def _exp(x: Term) -> Term:
    x = minimum(maximum(x, -104), 89)  # beyond these the result is 0 or infinite anyway
    twos = Term("round", x * math.log2(math.e))
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    half = Term("round", twos * 0.5)  # in two factors, because 2 ** twos alone may not fit
    near_one = _series(rest, [1 / math.factorial(power) for power in range(8)])
    return near_one * Term("power_of_two", half) * Term("power_of_two", twos - half)


def _log(x: Term) -> Term:
    mantissa = Term("mantissa", x)
    is_high = mantissa > math.sqrt(2)
    mantissa, twos = where(is_high, mantissa * 0.5, mantissa), Term("exponent", x) + is_high
    ratio = (mantissa - 1) / (mantissa + 1)
    result = ratio * _series(ratio * ratio, [2 / power for power in (1, 3, 5, 7, 9)]) + twos * math.log(2)
    return where(x > 0, where(x < math.inf, result, x), where(x >= 0, -math.inf, math.nan))


def _tanh(x: Term) -> Term:
    near_zero = x * _series(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return where(abs(x) < 0.25, near_zero, 1 - 2 / (exp(2 * x) + 1))


# A library call for each lane would be many times slower.
_EXPANSIONS: dict[str, Function] = {"exp": _exp, "log": _log, "tanh": _tanh}
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "<", "at_most": "<=", "equal": "=="}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "truncate": "trunc", "round": "rint"}


def _integers(number: int) -> Value:
    return ir.Constant(INTEGERS, [number] * LANES)


def _number(emit: Emitter, value: Value) -> Value:
    return value if value.type == VECTOR else emit.builder.select(value, emit.constant(1), emit.constant(0))


def _truth(emit: Emitter, value: Value) -> Value:
    return emit.builder.fcmp_unordered("!=", value, emit.constant(0)) if value.type == VECTOR else value


def _bit_operation(emit: Emitter, operation: str, x: Value) -> Value:
    builder = emit.builder
    if operation == "power_of_two":
        whole = builder.bitcast(builder.fadd(x, emit.constant(2**23 + 127)), INTEGERS)  # lands in the lowest bits
        return builder.bitcast(builder.shl(whole, _integers(23)), VECTOR)
    bits = builder.bitcast(x, INTEGERS)
    if operation == "exponent":
        return builder.sitofp(builder.sub(builder.lshr(bits, _integers(23)), _integers(127)), VECTOR)
    return builder.bitcast(builder.or_(builder.and_(bits, _integers(2**23 - 1)), _integers(127 << 23)), VECTOR)


def _step(emit: Emitter, operation: str, operands: list[Value]) -> Value:
    builder = emit.builder
    if operation == "where":
        return builder.select(_truth(emit, operands[0]), _number(emit, operands[1]), _number(emit, operands[2]))
    if operation in ("both", "either"):
        return (builder.and_ if operation == "both" else builder.or_)(*(_truth(emit, each) for each in operands))
    numbers = [_number(emit, operand) for operand in operands]
    if operation in _ARITHMETIC:
        return getattr(builder, _ARITHMETIC[operation])(*numbers, flags=["contract"])  # no flag that hides NaN
    if operation in _COMPARISONS:
        return builder.fcmp_ordered(_COMPARISONS[operation], *numbers)
    if operation in _INTRINSICS:
        return emit.vector_call(_INTRINSICS[operation], *numbers)
    if operation in _EXPANSIONS:
        return evaluate(emit, record(_EXPANSIONS[operation], 1), numbers)[0]
    return builder.fneg(numbers[0]) if operation == "negate" else _bit_operation(emit, operation, numbers[0])


def evaluate(emit: Emitter, formula: Formula, inputs: Sequence[Value]) -> list[Value]:
    values = list(inputs)
    for operation, operands in formula.steps:
        if operation == "constant":
            values.append(emit.constant(operands[0]))
        else:
            values.append(_step(emit, operation, [values[int(operand)] for operand in operands]))
    return [_number(emit, values[result]) for result in formula.results]


def as_text(formula: Formula) -> str:
    """A kernel that closes over this text is cached by what it computes."""
    return json.dumps(formula)


def from_text(text: str) -> Formula:
    return Formula(*json.loads(text))


def vectorised(function: Callable[..., Term]) -> Callable[..., Value]:
    """Lets a kernel call a formula with one result on vectors."""

    @inline(Vector)
    def apply(emit: Emitter, *inputs: Value) -> Value:
        return evaluate(emit, record(function, len(inputs)), inputs)[0]

    return apply
