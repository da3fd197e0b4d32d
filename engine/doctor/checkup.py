"""What the doctor measured, and what it makes of that."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

MANY_DEAD, ALL_DEAD = 0.6, 0.98  # shares of a layer's units
VANISHING = 1e-4  # of the largest gradient in the net
LEAP = 0.25  # of a layer's weights, in one step
SETTLING = 32  # iterations, in which weights that start tiny rightly leap


class Health(NamedTuple):
    """A layer with weights has the first two numbers, and an activation the next two."""

    gradient: float | None = None  # the root mean square over its weights
    change: float | None = None  # the size of the last step, as a share of the weights' size
    dead: int | None = None  # units that passed no gradient for any recent sample
    units: int | None = None
    finding: str = ""  # what is wrong, and what to try

    @property
    def is_dead(self) -> bool:
        return bool(self.dead and self.units and self.dead >= ALL_DEAD * self.units)

    @property
    def facts(self) -> str:
        if self.units is not None:
            return f"{self.dead:,} of {self.units:,} units are dead."
        step = f" A step changes the weights by {self.change:.2g} of their size." if self.change is not None else ""
        return f"The gradient is about {self.gradient:.2g} for each weight.{step}"


class Checkup(NamedTuple):
    iteration: int
    layers: dict[str, Health]
    alarm: str = ""  # why going on seems useless

    def to_json(self) -> list[Any]:
        return [self.iteration, {name: list(health) for name, health in self.layers.items()}, self.alarm]

    @classmethod
    def from_json(cls, content: list[Any]) -> Checkup:
        iteration, layers, alarm = content
        return cls(iteration, {name: Health(*health) for name, health in layers.items()}, alarm)


def diagnosed(layers: dict[str, Health], steps: int) -> dict[str, Health]:
    """With their findings, after so many steps of training."""
    largest = max((health.gradient for health in layers.values() if health.gradient), default=0.0)
    return {name: health._replace(finding=_finding(health, largest, steps)) for name, health in layers.items()}


def _finding(health: Health, largest: float, steps: int) -> str:
    if health.gradient is None:
        if (health.dead or 0) < MANY_DEAD * (health.units or 1):
            return ""
        share = "Its units are" if health.is_dead else "Most of its units are"
        return f"{share} dead: they pass no gradient. Try a lower base_lr, or smaller initial weights."
    if not math.isfinite(health.gradient):
        return "Its gradient is not finite. Try a lower base_lr, or clip_gradients."
    if health.gradient == 0:
        return "No gradient reaches it, so it does not learn."
    if health.gradient < VANISHING * largest:
        return "Its gradient vanishes, so it hardly learns. Try ReLU activations, BatchNorm or an msra filler."
    if steps >= SETTLING and (health.change or 0) > LEAP:
        return "Its steps are nearly as large as its weights. Try a lower base_lr."
    return ""
