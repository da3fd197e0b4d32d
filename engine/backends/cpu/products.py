"""Writing products with the kernel's layout demands met, and whatever follows them fused in."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...buffer import Shape
from ...formula import add, multiply, record, rectify
from ...tensor import Tensor
from ..axes import ceiling
from .kernels.product import ProductStep
from .machine import LANES
from .steps import Steps, has_unit_columns, odd_lines


@dataclass(frozen=True)
class Finish:
    """What happens to a result before it is stored: + bias, + addend, then ReLU."""

    bias: Tensor | None = None  # along the last axis
    addend: Tensor | None = None
    rectifies: bool = False
    accumulate: bool = False

    def extras(self, shape: Shape) -> tuple[list[Tensor], dict[str, Any]]:
        """The last inputs of a FinishingStep, and its settings."""
        flags = {"has_bias": self.bias is not None, "has_addend": self.addend is not None}
        inputs = [each.broadcast_to(shape) for each in (self.bias, self.addend) if each is not None]
        return inputs, {**flags, "rectifies": self.rectifies, "accumulate": self.accumulate}


def write_result(steps: Steps, target: Tensor, finish: Finish, write: Callable[[Tensor, Finish], None]) -> None:
    """`write` gets a target with contiguous columns, and an addend, if any, that is laid out in the same way."""
    addend = finish.addend
    if has_unit_columns(target) and (addend is None or addend.strides == target.strides):
        write(target, finish)
        return
    result = Tensor.new(target.shape)
    write(result, Finish(finish.bias, rectifies=finish.rectifies and addend is None))
    if addend is not None:
        steps.map((result,), record(add, 2), (result, addend))
        if finish.rectifies:
            steps.map((result,), record(rectify, 1), (result,))
    steps.copy(target, result, accumulate=finish.accumulate)


def product(steps: Steps, c: Tensor, a: Tensor, b: Tensor, finish: Finish, **options: Any) -> None:
    """All tensors, those of `finish` too, broadcast against each other. See ProductStep."""
    shape = np.broadcast_shapes(c.shape, a.shape, b.shape)
    extras, flags = finish.extras(shape)
    inputs = (a.broadcast_to(shape), b.broadcast_to(shape), *extras)
    steps.add(ProductStep((c.broadcast_to(shape),), inputs, **flags, **options))


class Matrices(NamedTuple):
    c: Tensor
    a: Tensor
    b: Tensor

    def flipped(self) -> Matrices:
        return Matrices(self.c.transpose(), self.b.transpose(), self.a.transpose())

    def cycles(self, uses: Callable[[Tensor], int]) -> float:
        rows, columns = self.c.shape
        vectors = ceiling(columns, LANES)
        arithmetic = ceiling(rows, 2) * self.a.shape[1] * vectors * (1.5 if vectors == 1 else 1)
        copies = 0 if has_unit_columns(self.b) else self.b.count / uses(self.b)
        return arithmetic + copies + (0 if has_unit_columns(self.c) else self.c.count + 200)


def lower_matmul(steps: Steps, matrices: Matrices, finish: Finish, uses: Callable[[Tensor], int]) -> None:
    """Large weights stay as they are: if they lie the wrong way, the small activations are transposed instead."""
    c, a, b = matrices
    if not c.count or not a.count:
        if not finish.accumulate:
            steps.clear(c)
        if finish.bias is not None:
            steps.copy(c, finish.bias.broadcast_to(c.shape), accumulate=True)
    elif c.shape[0] == 1 and b.strides[0] == 1 and a.strides[1] == 1:
        shape = b.transpose().shape
        operands = (a.broadcast_to(shape), b.transpose())
        _finished(steps, c, finish, lambda dots: steps.reduce(
            (dots.transpose().broadcast_to(shape),), record(multiply, 2), operands, "sum", accumulate=False
        ))  # fmt: skip
    elif matrices.flipped().cycles(uses) < matrices.cycles(uses):
        if finish.bias is None and finish.addend is None:
            _multiply(steps, matrices.flipped(), finish)
        else:
            _finished(steps, c, finish, lambda plain: _multiply(steps, Matrices(plain, a, b).flipped(), Finish()))
    else:
        _multiply(steps, matrices, finish, uses(b) if b.buffer.persistent else 0)


def _finished(steps: Steps, c: Tensor, finish: Finish, write: Callable[[Tensor], None]) -> None:
    """For methods that cannot finish their result themselves."""
    result = Tensor.new(c.shape) if finish.accumulate else c
    write(result)
    for extra in (finish.bias, finish.addend):
        if extra is not None:
            steps.map((result,), record(add, 2), (result, extra.broadcast_to(c.shape)))
    if finish.rectifies:
        steps.map((result,), record(rectify, 1), (result,))
    if finish.accumulate:
        steps.copy(c, result, accumulate=True)


def _collides(stride: int, lines: int) -> bool:
    """Rows that lie a large power of two apart fall on few cache sets."""
    return stride != 0 and math.gcd(stride, 1024) * lines > 16 * 1024


def _multiply(steps: Steps, matrices: Matrices, finish: Finish, weight_uses: int = 0) -> None:
    c, a, b = matrices
    # Weights used once can be taken a few rows at a time through this product, their gradient and their update.
    by_depth = weight_uses == 1 and has_unit_columns(b) and b.count > 6 * c.count
    is_awkward = _collides(b.strides[0], b.shape[0]) or b.strides[0] % LANES  # its vectors would straddle cache lines
    is_worth_packing = weight_uses > 3 or (is_awkward and c.shape[0] > 48 and not by_depth)
    b, panel_stride = steps.packed(b) if is_worth_packing or not has_unit_columns(b) else (b, 0)
    is_scattered = a.strides[1] > 4 * LANES and a.shape[1] >= 96 and c.shape[1] >= 16 * LANES
    if not by_depth and (is_scattered or (_collides(a.strides[1], a.shape[1] // 4) and c.shape[1] >= 4 * LANES)):
        rows = Tensor.new((a.shape[0], odd_lines(a.shape[1])))[:, : a.shape[1]]
        steps.copy(rows, a)
        a = rows

    def write(target: Tensor, finish: Finish) -> None:
        if by_depth and finish == Finish(accumulate=finish.accumulate):
            product(steps, target[None], a.transpose()[..., None], b[:, None], finish)
            return
        addend = None if finish.addend is None else finish.addend[:, None]
        finish = Finish(finish.bias, addend, finish.rectifies, finish.accumulate)
        product(steps, target[:, None], a[:, :, None], b, finish, panel_stride=panel_stride)

    write_result(steps, c, finish, write)
