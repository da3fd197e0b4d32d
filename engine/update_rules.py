"""How each kind of solver turns a gradient into a step."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..proto.messages import SolverParameter
from .buffer import Buffer
from .formula import Function, Term, multiply, sign, sqrt, where
from .graph import Learnable
from .operations import Operation
from .program import Operand, Program
from .tensor import Tensor


def _sgd(gradient: Term, rate: Term, history: Term, momentum: Term) -> tuple[Term, ...]:
    step = momentum * history + rate * gradient
    return step, step


def _nesterov(gradient: Term, rate: Term, history: Term, momentum: Term) -> tuple[Term, ...]:
    velocity = momentum * history + rate * gradient
    return (1 + momentum) * velocity - momentum * history, velocity


def _adagrad(gradient: Term, rate: Term, squares: Term, delta: Term) -> tuple[Term, ...]:
    squares = squares + gradient * gradient
    return rate * gradient / (sqrt(squares) + delta), squares


def _blend(old: Term, new: Term, keep: Term) -> Term:
    return keep * old + (1 - keep) * new


def _rmsprop(gradient: Term, rate: Term, squares: Term, decay: Term, delta: Term) -> tuple[Term, ...]:
    squares = _blend(squares, gradient * gradient, decay)
    return rate * gradient / (sqrt(squares) + delta), squares


def _adadelta(gradient: Term, rate: Term, squares: Term, steps: Term, momentum: Term, delta: Term) -> tuple[Term, ...]:
    squares = _blend(squares, gradient * gradient, momentum)
    step = gradient * sqrt((steps + delta) / (squares + delta))
    return rate * step, squares, _blend(steps, step * step, momentum)


def _adam(
    gradient: Term, rate: Term, mean: Term, squares: Term, momentum: Term, momentum2: Term, delta: Term
) -> tuple[Term, ...]:
    mean, squares = _blend(mean, gradient, momentum), _blend(squares, gradient * gradient, momentum2)
    return rate * mean / (sqrt(squares) + delta), mean, squares


class Rule(NamedTuple):
    step: Callable[..., tuple[Term, ...]]  # (gradient, rate, *histories, *settings) -> (step, *histories)
    histories: int
    settings: tuple[str, ...]


RULES = {
    "SGD": Rule(_sgd, 1, ("momentum",)),
    "Nesterov": Rule(_nesterov, 1, ("momentum",)),
    "AdaGrad": Rule(_adagrad, 1, ("delta",)),
    "RMSProp": Rule(_rmsprop, 1, ("rms_decay", "delta")),
    "AdaDelta": Rule(_adadelta, 2, ("momentum", "delta")),
    "Adam": Rule(_adam, 2, ("momentum", "momentum2", "delta")),
}


@functools.cache
def _update(rule: Rule, regularization: str) -> Function:
    def update(
        weight: Term, diff: Term, scale: Term, decay: Term, rate: Term, mult: Term, *rest: Term
    ) -> tuple[Term, ...]:
        gradient = diff * scale + decay * (sign(weight) if regularization == "L1" else weight)
        step, *histories = rule.step(gradient, rate * mult, *rest)
        return weight - step, step, *histories

    return update


def _clipped_scale(squares: Term, limit: Term, scale: Term) -> Term:
    return where(sqrt(squares) > limit, limit / sqrt(squares), 1) * scale


class Updater:
    """Clips, averages over iter_size, adds weight decay and takes the step, which it leaves in each diff."""

    def __init__(self, settings: SolverParameter, learnables: Sequence[Learnable]) -> None:
        self.settings, self.learnables, self.rule = settings, learnables, RULES[settings.type]
        # In Caffe's order: every parameter's first history, then every second.
        self.history = [
            Buffer(each.blob.shape, persistent=True) for _ in range(self.rule.histories) for each in learnables
        ]
        self._rate = Buffer.holding(0)

    def set_rate(self, rate: float, iteration: int) -> None:
        if self.settings.type == "Adam":
            steps = iteration + 1
            rate *= math.sqrt(1 - self.settings.momentum2**steps) / (1 - self.settings.momentum**steps)
        self._rate.write(rate)

    def clearing(self) -> list[Operation]:
        ops = Program()
        for each in self.learnables:
            if each.lr_mult or each.blob.diff_buffer.pinned:
                ops.clear(Tensor.of(each.blob.diff_buffer))
        return ops.operations

    def updating(self) -> list[Operation]:
        ops, settings = Program(), self.settings
        learning = [(position, each) for position, each in enumerate(self.learnables) if each.lr_mult]
        scale: Operand = 1 / settings.iter_size
        if settings.clip_gradients >= 0:
            squares = Tensor.new(())
            ops.clear(squares)
            for _, each in learning:
                diff = Tensor.of(each.blob.diff_buffer)
                ops.reduce(squares, multiply, diff, diff, accumulate=True)
            ops.map(squares, _clipped_scale, squares, settings.clip_gradients, scale)
            scale = squares
        formula = _update(self.rule, settings.regularization_type)
        constants = [getattr(settings, name) for name in self.rule.settings]
        for position, each in learning:
            weight, diff = Tensor.of(each.blob.data_buffer), Tensor.of(each.blob.diff_buffer)
            histories = [Tensor.of(buffer) for buffer in self.history[position :: len(self.learnables)]]
            factors = (scale, settings.weight_decay * each.decay_mult, Tensor.of(self._rate), each.lr_mult)
            ops.map((weight, diff, *histories), formula, weight, diff, *factors, *histories, *constants)
        return ops.operations
