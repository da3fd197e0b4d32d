"""Per-element arithmetic, written once as plain functions and compiled by each backend.

A formula is a function of `Term`s that uses arithmetic, comparisons and the functions here:

    def leaky(x, slope):
        return where(x < 0, x * slope, x)

Calling it on placeholders records what it computes. Numbers in its body are compiled in, so a setting should be an
argument: then changing it compiles nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

Value: TypeAlias = "Term | float"
Function: TypeAlias = Callable[..., "Value | tuple[Value, ...]"]


def _operator(name: str, *, reflected: bool = False) -> Callable[[Term, Value], Term]:
    return (lambda a, b: Term(name, b, a)) if reflected else (lambda a, b: Term(name, a, b))


class Term:
    """One element's value inside a formula. A comparison counts as 1 or 0 in arithmetic."""

    def __init__(self, operation: str, *operands: Value) -> None:
        self.operation, self.operands = operation, operands

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", reflected=True)
    __and__, __or__ = _operator("both"), _operator("either")

    def __neg__(self) -> Term:
        return Term("negate", self)

    def __abs__(self) -> Term:
        return Term("absolute", self)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on an element's value: use where(condition, a, b).")


def where(condition: Value, chosen: Value, otherwise: Value) -> Term:
    return Term("where", condition, chosen, otherwise)


def equal(a: Value, b: Value) -> Term:
    return Term("equal", a, b)


def exp(x: Value) -> Term:
    return Term("exp", x)


def log(x: Value) -> Term:
    return Term("log", x)


def tanh(x: Value) -> Term:
    return Term("tanh", x)


def sqrt(x: Value) -> Term:
    return Term("sqrt", x)


def truncate(x: Value) -> Term:
    return Term("truncate", x)


def maximum(x: Term, floor: Value) -> Term:
    """NaN in `x` comes through, so that divergence is seen."""
    return where(x < floor, floor, x)


def minimum(x: Term, ceiling: Value) -> Term:
    return where(x > ceiling, ceiling, x)


def sign(x: Term) -> Term:
    return (x > 0) - (x < 0)


def identity(x: Term) -> Term:
    return x


def add(x: Term, y: Term) -> Term:
    return x + y


def subtract(x: Term, y: Term) -> Term:
    return x - y


def multiply(x: Term, y: Term) -> Term:
    return x * y


def divide(x: Term, y: Term) -> Term:
    return x / y


def affine(x: Term, scale: Term, shift: Term) -> Term:
    return x * scale + shift


def sigmoid(x: Term) -> Term:
    return 1 / (1 + exp(-x))


def softplus(x: Term) -> Term:
    return maximum(x, 0) + log(1 + exp(-abs(x)))


def rectify(x: Term) -> Term:
    return maximum(x, 0)


class Formula(NamedTuple):
    """A recorded function. Values are numbered: first the inputs, then the steps in order.

    A step is an operation and the numbers of its operands, or "constant" and its value.
    """

    inputs: int
    steps: tuple[tuple[str, tuple[float, ...]], ...]
    results: tuple[int, ...]


@functools.lru_cache(maxsize=1024)
def record(function: Function, inputs: int) -> Formula:
    placeholders = [Term("input") for _ in range(inputs)]
    numbers = {id(term): number for number, term in enumerate(placeholders)}
    steps: list[tuple[str, tuple[float, ...]]] = []

    def number(value: Value) -> int:
        if id(value) not in numbers:
            if isinstance(value, Term):
                steps.append((value.operation, tuple([number(operand) for operand in value.operands])))
            else:
                steps.append(("constant", (float(value),)))
            numbers[id(value)] = inputs + len(steps) - 1
        return numbers[id(value)]

    returned = function(*placeholders)
    results = tuple([number(value) for value in (returned if isinstance(returned, tuple) else (returned,))])
    return Formula(inputs, tuple(steps), results)
