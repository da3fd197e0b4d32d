"""Training as the window and the command line do it: recorded in a run, and controlled from another thread."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ...proto.owner import this_program
from ..buffer import Floats
from ..iteration import DivergedError
from ..log import log
from ..observer import Observer
from ..random_stream import RandomStream
from ..snapshots import Snapshot, snapshot_prefix
from ..solver import Solver
from .caffe_log import error_line, logging_to
from .frozen import frozen_settings, seed_of
from .metrics import Point
from .net_log import log_solver
from .planning import claim, new_run, origin_of
from .recording import Recording
from .rules import Rules
from .run import Run
from .watcher import Status, Watcher

REPORT_SECONDS = 0.1
PAUSE_SECONDS = 0.01


class Trainer(Observer):
    """Trains `net` in place of the net that `solver` names, and records a run in `folder`/runs.

    Relative paths are tried against `folder`. If `net` is None, the solver's own is used. Without `record` no run is
    made, and snapshots go where Caffe would put them for a solver at `solver_path`. A recorded run follows `rules`,
    by default the project's, and has a doctor.
    """

    def __init__(
        self,
        net: NetDocument | None,
        solver: SolverDocument,
        folder: Path,
        watcher: Watcher | None = None,
        *,
        resume: Path | None = None,
        weights: Iterable[Path] = (),
        device: str | None = None,
        record: bool = True,
        solver_path: Path | None = None,
        rules: Rules | None = None,
        queued: Run | None = None,
    ) -> None:
        self.watcher = watcher or Watcher()
        self.is_paused = self._wants_snapshot = False
        self._points: list[Point] = []
        self._lines: list[str] = []
        self._marks: deque[tuple[float, int]] = deque(maxlen=30)  # recent times and iterations, for the speed
        self.run: Run | None = None
        self._recording: Recording | None = None
        self._has_ended = False
        weights = list(weights)
        settings = frozen_settings(net, solver, keep_weights=not (resume or weights))
        seed = seed_of(solver)
        with logging_to(self._log):
            self.solver = Solver(
                settings, folder=folder, observer=self, random=RandomStream(seed), device=device, inspectable=False
            )
            try:
                log_solver(self.solver)
                self.solver.load_weights(weights)
                if resume:
                    log.info("Resuming from %s", resume)
                    self.solver.restore(resume)
                self.solver.snapshot_prefix = snapshot_prefix(settings, solver_path, folder)
                self.watcher.prepared(self.solver, folder)
                self.solver.nets.check_can_learn()  # before there is a run, whose weights would count as the newest
                if record:
                    rules = rules or Rules.of(folder)
                    stem, facts = self.solver.snapshot_prefix.name, {"status": "running", "owner": this_program()}
                    self.run = queued or new_run(folder, net, solver, stem, seed, resume, weights, **facts)
                    self._recording = Recording(self.run, self.solver, rules, self.watcher.examined)
            except BaseException:
                self.close()
                raise

    @classmethod
    def of(cls, run: Run, watcher: Watcher | None = None, **options: Any) -> Self:
        """The trainer of a run that was queued. If it cannot start, the run says why."""
        claim(run)
        try:
            resume, weights = origin_of(run)
            documents = run.documents()
            return cls(*documents, run.project_folder, watcher, resume=resume, weights=weights, queued=run, **options)
        except BaseException as error:
            run.update_info(status="failed", error=str(error))
            raise

    def train(self) -> None:
        """Returns when max_iter is reached or a stop was requested."""
        self._marks.append((time.perf_counter(), self.solver.iteration))
        with logging_to(self._log):
            try:
                log.info("Starting Optimization")
                self.solver.solve()
                self._test_last_weights()
            except BaseException as error:
                self._lines.append(error_line(str(error)))
                with suppress(BlobwireError):  # a full disk must not hide the first error
                    self._finish("diverged" if isinstance(error, DivergedError) else "failed", error)
                raise
            log.info("Optimization Done.")  # Caffe's command says so once more after its solver
        if self.solver.iteration >= self.solver.settings.max_iter:
            self._finish("finished")
        else:
            self._finish("stopped early" if self._recording and self._recording.referee.has_stopped else "stopped")

    def _test_last_weights(self) -> None:
        """Caffe tests only at multiples of test_interval, but a run's scores should be those of its result."""
        solver, interval = self.solver, self.solver.settings.test_interval
        if self.run and interval and solver.iteration % interval:
            solver.test_all()

    def _finish(self, status: str, error: BaseException | None = None) -> None:
        self._has_ended = True
        try:
            self._report()
        finally:
            if self._recording:
                self._recording.finish(status, error)

    # Any thread, and a signal handler, may call these.

    def stop(self) -> None:
        self.solver.stop_requested = True

    def pause(self) -> None:
        self.is_paused = True

    def resume(self) -> None:
        self.is_paused = False

    def request_snapshot(self) -> None:
        self._wants_snapshot = True

    # The solver calls these.

    def starting(self, iteration: int) -> None:
        if self._recording:
            self._recording.doctor.starting(iteration)

    def trained(self, iteration: int, loss: float, rate: float) -> None:
        self._points += Point("loss", iteration, loss), Point("rate", iteration, rate)
        if self._recording:
            self._recording.doctor.trained(iteration, loss, rate)

    def tested(self, iteration: int, net: int, outputs: dict[str, Floats], loss: float) -> None:
        """An output that is called "loss" gives way to the weighted total."""
        values = {name: float(value.item()) for name, value in outputs.items() if value.size == 1} | {"loss": loss}
        prefix = f"test#{net}" if net else "test"
        self._points += (Point(f"{prefix} {name}", iteration, value) for name, value in values.items())
        if self._recording and net == 0:
            self._recording.referee.judge(values)

    def snapshotted(self, snapshot: Snapshot) -> None:
        self.watcher.snapshotted(snapshot)

    def between_batches(self) -> None:
        self._attend()
        if self.is_paused:
            self._report()
            while self.is_paused and not self.solver.stop_requested:
                time.sleep(PAUSE_SECONDS)
                self._attend()
            self._marks.clear()
            self._report()
        elif self._points and (len(self._marks) < 2 or time.perf_counter() - self._marks[-1][0] > REPORT_SECONDS):
            self._report()

    def breathe(self) -> None:
        self.watcher.serve()

    def _attend(self) -> None:
        self.watcher.serve()
        if self._wants_snapshot:
            self._wants_snapshot = False
            self.solver.snapshot()

    def _log(self, line: str) -> None:
        self._lines.append(line)
        self.watcher.logged(line)

    def _report(self) -> None:
        points, lines, self._points, self._lines = self._points, self._lines, [], []
        if self._recording:
            self._recording.writer.append(points, lines)
        self.watcher.progressed(self._status(), points)

    def _status(self) -> Status:
        settings, iteration, now = self.solver.settings, self.solver.iteration, time.perf_counter()
        self._marks.append((now, iteration))
        then, earlier = self._marks[min(len(self._marks) - 2, 1)]  # the first mark is from before any compiling
        speed = (iteration - earlier) / (now - then) if now > then else 0.0
        first_blob = next(iter(self.solver.net.blobs.values()))
        images = speed * settings.iter_size * (*first_blob.shape, 1)[0]
        return Status(iteration, settings.max_iter, images, (settings.max_iter - iteration) / speed if speed else None)

    def close(self) -> None:
        self.solver.close()
        if self._recording and not self._has_ended:
            with suppress(BlobwireError):
                self._finish("stopped")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
