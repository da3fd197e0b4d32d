"""The observer that takes checkups, and remembers the last state that was healthy."""

import math
import statistics
from collections.abc import Callable

from ..log import log
from ..observer import Observer
from ..snapshots import HeldSnapshot
from ..solver import Solver
from .checkup import Checkup, diagnosed
from .probe import Probe

CHECKUP_INTERVAL = 100
STRETCH = 200  # iterations between states that are held for a rollback
_USUAL_CHANGE = 0.01  # of the weights, in the first step of a net that trains well


class Doctor(Observer):
    """Make it the solver's observer, or pass `starting` and `trained` on to it. It changes nothing that is learned."""

    def __init__(self, solver: Solver, receive: Callable[[Checkup], object] = lambda checkup: None) -> None:
        self.solver, self.receive = solver, receive
        self.checkup: Checkup | None = None
        self.safe_iteration = self._first = solver.iteration  # training went well for a stretch after it
        self.safe: HeldSnapshot | None = None  # of that iteration, unless it is the first or the net is huge
        self._candidate: tuple[int, HeldSnapshot | None] = solver.iteration, None
        self._probe = Probe(solver)
        self._is_measuring = False
        self._losses: list[float] = []  # of this stretch
        self._first_loss = self._lowest = math.nan
        self._first_change = 0.0
        self._reported: set[tuple[str, str]] = set()

    @property
    def rate_factor(self) -> float:
        """What to multiply base_lr by after a failure: a tenth, or less if the very first step was wild."""
        is_wild = self.safe_iteration == self._first and self._first_change > 10 * _USUAL_CHANGE
        return 10.0 ** math.floor(math.log10(_USUAL_CHANGE / self._first_change)) if is_wild else 0.1

    def starting(self, iteration: int) -> None:
        steps = iteration - self._first
        self._is_measuring = steps % CHECKUP_INTERVAL == 0 or (steps < CHECKUP_INTERVAL and steps.bit_count() == 1)
        if self._is_measuring:
            self._probe.begin()

    def trained(self, iteration: int, loss: float, rate: float) -> None:
        self._losses.append(loss)
        if iteration == self._first:
            self._first_loss = self._lowest = loss
        if self._is_measuring:
            self._check(iteration)
        if len(self._losses) == STRETCH:
            self._end_stretch()

    def _check(self, iteration: int) -> None:
        layers = diagnosed(self._probe.end(), iteration - self._first)
        if iteration == self._first:
            changes = [each.change for each in layers.values() if each.change and math.isfinite(each.change)]
            self._first_change = statistics.median(changes or [0.0])
        recent, first = statistics.median(self._losses[-20:]), self._first_loss
        alarm = ""
        if recent > first + 4 * abs(first) + 1 and len(self._losses) >= 10:
            alarm = f"The loss has grown from {first:.3g} to {recent:.3g}."
        elif dead := next((name for name, health in layers.items() if health.is_dead), None):
            # In a net with branches, others may well carry on without it.
            margin = 0.75 if self.checkup and self.checkup.alarm else 0.95  # so that noise does not end an alarm
            has_stalled = recent > self._lowest + (first - self._lowest) / 2 or recent > margin * first
            alarm = f'The units of layer "{dead}" are dead.' if has_stalled and iteration > self._first else ""
        if alarm and not (self.checkup and self.checkup.alarm):
            log.warning("The run seems to have gone wrong, by step %d. %s", iteration, alarm)
        self.checkup = Checkup(iteration, layers, alarm)
        for name, health in layers.items():
            if health.finding and (name, health.finding) not in self._reported:
                self._reported.add((name, health.finding))
                log.warning('Layer "%s", in step %d: %s', name, iteration, health.finding)
        self.receive(self.checkup)

    def _end_stretch(self) -> None:
        """A state is safe once the stretch after it has gone well, since the loss shows damage late."""
        loss, self._losses = statistics.fmean(self._losses), []
        went_well = loss <= self._lowest + abs(self._lowest) / 2 + abs(self._first_loss) / 20
        if went_well and not (self.checkup and self.checkup.alarm):
            self.safe_iteration, self.safe = self._candidate
        self._lowest = min(self._lowest, loss)
        solver = self.solver
        self._candidate = solver.iteration, None  # frees the old one first
        if HeldSnapshot.suits(solver):
            self._candidate = solver.iteration, HeldSnapshot(solver, solver.snapshot_prefix)
