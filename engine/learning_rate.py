"""How the learning rate changes over a run."""

import itertools
import math
from collections.abc import Callable

from ..proto.messages import SolverParameter


def step_number(settings: SolverParameter, iteration: int) -> int:
    """How many times the rate has been multiplied by gamma."""
    if settings.lr_policy == "multistep":
        due = itertools.accumulate(settings.stepvalue, lambda last, step: max(step, last + 1))  # one step an iteration
        return sum(step <= iteration for step in due)
    return iteration // settings.stepsize if settings.lr_policy == "step" else 0


def _stepped(settings: SolverParameter, iteration: int) -> float:
    return math.pow(settings.gamma, step_number(settings, iteration))


POLICIES: dict[str, Callable[[SolverParameter, int], float]] = {
    "fixed": lambda settings, iteration: 1,
    "step": _stepped,
    "multistep": _stepped,
    "exp": lambda settings, iteration: math.pow(settings.gamma, iteration),
    "inv": lambda settings, iteration: math.pow(1 + settings.gamma * iteration, -settings.power),
    "poly": lambda settings, iteration: math.pow(max(0, 1 - iteration / settings.max_iter), settings.power),
    "sigmoid": lambda settings, iteration: (1 + math.tanh(settings.gamma * (iteration - settings.stepsize) / 2)) / 2,
}


def learning_rate(settings: SolverParameter, iteration: int) -> float:
    try:
        return settings.base_lr * POLICIES[settings.lr_policy](settings, iteration)
    except OverflowError:
        return math.inf
