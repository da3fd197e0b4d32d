"""Judging each test: the best one keeps its snapshot, and too many without a gain stop the run."""

import math
import time
from collections.abc import Mapping

from ..log import log
from ..problems import counted
from ..snapshots import HeldSnapshot, Snapshot, delete_snapshot, write_snapshot
from ..solver import Solver
from .rules import Rules
from .run import Run

# A quick run improves many times a second, so its best is held in memory. A crash loses at most this much.
_HELD_SECONDS = 60


def accuracy_output(solver: Solver) -> str | None:
    """The first test net's main accuracy: the strictest, and of those the last."""
    found = [
        node
        for net in solver.test_nets[:1]
        for node in reversed(net.nodes)
        if node.layer.type_name == "Accuracy" and node.tops and node.tops[0].name in set(net.outputs) - {"loss"}
    ]
    return min(found, key=lambda node: node.layer.spec.accuracy_param.top_k).tops[0].name if found else None


class Referee:
    """Tests are ranked by accuracy or, if the net measures none, by loss. Of equals, the first is the best."""

    def __init__(self, solver: Solver, run: Run, rules: Rules) -> None:
        self.solver, self.run, self.rules = solver, run, rules
        self.has_stopped = False
        self._accuracy = accuracy_output(solver)
        self._best, self._best_iteration, self._since_best = -math.inf, solver.iteration, 0
        self._held: HeldSnapshot | None = None
        self._written: Snapshot | None = None
        self._written_at = time.monotonic()
        if rules.patience and not any(solver.settings.test_iter[:1]):
            log.warning("The run cannot stop early, because the solver runs no tests.")

    def judge(self, values: Mapping[str, float]) -> None:
        """`values` are the outputs of the test that has just ended, and its total "loss"."""
        solver = self.solver
        if not solver.iteration:  # nothing has been learned yet
            return
        score = values[self._accuracy] if self._accuracy else -values["loss"]
        self._since_best += 1
        if score > self._best:
            self._best, self._best_iteration, self._since_best = score, solver.iteration, 0
            if self.rules.keep_best:
                self._take()
        if self._held and time.monotonic() - self._written_at > _HELD_SECONDS:
            self._replace(self._held.write())
        if 0 < self.rules.patience <= self._since_best and solver.iteration < solver.settings.max_iter:
            tests = counted(self._since_best, "test")
            log.info("Stopping early, after %s without a gain. The best was at step %d.", tests, self._best_iteration)
            self.has_stopped = solver.stop_requested = True

    def finish(self) -> None:
        """The best needs no files of its own if an ordinary snapshot has its iteration."""
        if any(snapshot.iteration == self._best_iteration for snapshot in self.run.snapshots()):
            if self._held or self._written:
                self._replace(None)
        elif self._held:
            self._replace(self._held.write())

    def _take(self) -> None:
        prefix = self.run.best_folder.absolute() / self.solver.snapshot_prefix.name
        if HeldSnapshot.suits(self.solver):
            self._held = HeldSnapshot(self.solver, prefix)
        else:
            self._replace(write_snapshot(self.solver, prefix))

    def _replace(self, snapshot: Snapshot | None) -> None:
        self.run.update_info(best_iteration=self._best_iteration)
        if self._written:
            delete_snapshot(self._written)
        self._held, self._written, self._written_at = None, snapshot, time.monotonic()
