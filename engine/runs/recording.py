"""What a run gains over plain training: its files, a doctor, and a referee of its tests."""

from collections.abc import Callable
from typing import Any

from ..doctor.checkup import Checkup
from ..doctor.doctor import Doctor
from ..iteration import DivergedError
from ..solver import Solver
from .best import Referee, accuracy_output
from .rules import Rules
from .run import Run
from .summary import final_scores, timestamp
from .writer import RunWriter


class Recording:
    def __init__(self, run: Run, solver: Solver, rules: Rules, examined: Callable[[Checkup], object]) -> None:
        self._run, self._solver = run, solver
        solver.snapshot_prefix = run.folder.absolute() / solver.snapshot_prefix.name
        run.update_info(started=timestamp(), accuracy=(name := accuracy_output(solver)) and f"test {name}")
        self.writer, self.doctor, self.referee = RunWriter(run), Doctor(solver, examined), Referee(solver, run, rules)

    def finish(self, status: str, error: BaseException | None) -> None:
        facts: dict[str, Any] = {"error": str(error)} if error else {}
        if isinstance(error, DivergedError):
            facts["bad_layer"] = error.layer
        try:
            self.referee.finish()
            facts |= self._diagnosis(status == "diverged")
        finally:
            facts |= final_scores(self._run.metrics())
            self._run.update_info(
                status=status, owner=None, ended=timestamp(), iteration=self._solver.iteration, **facts
            )

    def _diagnosis(self, has_diverged: bool) -> dict[str, Any]:
        """The last checkup and, if the run has gone wrong, the way back."""
        doctor = self.doctor
        if not doctor.checkup:
            return {}
        facts: dict[str, Any] = {"checkup": doctor.checkup.to_json()}
        if has_diverged or doctor.checkup.alarm:
            if doctor.safe and all(each.iteration != doctor.safe_iteration for each in self._run.snapshots()):
                doctor.safe.write()
            facts["rollback"] = {"iteration": doctor.safe_iteration, "factor": doctor.rate_factor}
        return facts
