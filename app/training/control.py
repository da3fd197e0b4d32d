"""Training on the engine thread, as the GUI thread sees and steers it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from PySide6.QtCore import QObject, Signal

from ...canvas.waiting import wait_for
from ...engine.doctor.checkup import Checkup
from ...engine.iteration import DivergedError
from ...engine.project import Project
from ...engine.runs.metrics import Point
from ...engine.runs.run import Run
from ...engine.runs.trainer import Trainer
from ...engine.runs.watcher import Status, Watcher
from ...engine.snapshots import Snapshot
from ...proto.document import SolverDocument
from ...proto.net_document import NetDocument
from .recognizer import Recognizer
from .threads import Job, Worker


class State(Enum):
    IDLE = auto()
    STARTING = auto()
    RUNNING = auto()
    PAUSED = auto()
    STOPPING = auto()


@dataclass(frozen=True)
class Order:
    """What to train. Documents are immutable, so later edits do not reach the run."""

    project: Project
    net: NetDocument
    solver: SolverDocument
    device: str = "cpu"
    queued: Run | None = None  # which holds these documents, and knows what it starts from


class Training(QObject):
    """`order`, `run`, `status`, `error` and `has_diverged` describe the run in progress, or else the last one."""

    state_changed = Signal()
    started = Signal()  # the nets are built, and the run has its folder
    progressed = Signal(object)  # the new iterations and values of each series, about ten times a second
    logged = Signal(object)  # the new lines
    snapshotted = Signal(object)
    examined = Signal(object)  # the doctor's checkup
    ended = Signal()

    def __init__(self, engine: Worker, recognizer: Recognizer) -> None:
        super().__init__(engine)
        self.engine, self.recognizer = engine, recognizer
        self.state = State.IDLE
        self.order: Order | None = None
        self.run: Run | None = None
        self.status: Status | None = None
        self.error: str | None = None
        self.has_diverged = False
        self._attempt: _Attempt | None = None

    @property
    def is_active(self) -> bool:
        return self.state is not State.IDLE

    def start(self, order: Order) -> None:
        assert not self.is_active
        self.forget()
        self.order = order
        self._attempt = attempt = _Attempt(self, order)
        self.engine.submit(Job(attempt.run, partial(self._end, attempt), partial(self._end, attempt)))
        self._enter(State.STARTING)

    def forget(self) -> None:
        self.order = self.run = self.status = self.error = None
        self.has_diverged = False
        self.state_changed.emit()

    def pause(self) -> None:
        if self.state is State.RUNNING:
            self._steer(Trainer.pause)
            self._enter(State.PAUSED)

    def resume(self) -> None:
        if self.state is State.PAUSED:
            self._steer(Trainer.resume)
            self._enter(State.RUNNING)

    def snapshot(self) -> None:
        self._steer(Trainer.request_snapshot)

    def stop(self) -> None:
        if attempt := self._attempt:
            attempt.is_stopped = True  # set before `has_begun` is read; the engine thread does the reverse
            self._steer(Trainer.stop)
            self._enter(State.STOPPING)
            if not attempt.has_begun:
                self._end(attempt, None)

    def finish(self) -> None:
        """Stop with a snapshot, whatever the solver says, and return once it is written."""
        if self._attempt:
            self._attempt.must_snapshot = True
            self.stop()
            wait_for(lambda: not self.is_active)

    def _steer(self, command: Callable[[Trainer], None]) -> None:
        if self._attempt and (trainer := self._attempt.trainer):
            command(trainer)

    def _enter(self, state: State) -> None:
        self.state = state
        self.state_changed.emit()

    def _begin(self, trainer: Trainer) -> None:
        assert self.order and trainer.run
        self.run, net = trainer.run, trainer.solver.net
        self.recognizer.use(self.order.net.message, net, net.folder, f"run {self.run.name}", self.order.device)
        if self.state is State.STARTING:
            self._enter(State.RUNNING)
        self.started.emit()

    def _progress(self, status: Status, series: object) -> None:
        self.status = status
        self.progressed.emit(series)

    def _end(self, attempt: "_Attempt", error: str | None) -> None:
        if attempt is self._attempt:
            self._attempt, self.error, self.has_diverged = None, error, attempt.has_diverged
            self._enter(State.IDLE)
            self.ended.emit()


class _Attempt(Watcher):
    """The engine thread's side."""

    def __init__(self, training: Training, order: Order) -> None:
        self.training, self.order, self.post = training, order, training.engine.courier.post
        self.trainer: Trainer | None = None
        self.has_begun = self.is_stopped = self.must_snapshot = self.has_diverged = False
        self._lines: list[str] = []
        self._saved_at: int | None = None

    def run(self) -> None:
        self.has_begun = True
        if self.is_stopped:
            return
        try:
            with self._make_trainer() as trainer:
                self.trainer = trainer
                if self.is_stopped:
                    trainer.stop()
                self.post(self.training._begin, trainer)
                trainer.train()
                if self.must_snapshot and self._saved_at != trainer.solver.iteration:
                    trainer.solver.snapshot()
        except DivergedError:
            self.has_diverged = True
            raise
        finally:
            self.trainer = None
            self._send_lines()

    def _make_trainer(self) -> Trainer:
        order = self.order
        if order.queued:
            return Trainer.of(order.queued, self, device=order.device)
        project = order.project
        return Trainer(
            order.net, order.solver, project.folder, self, device=order.device, solver_path=project.solver_path
        )

    def progressed(self, status: Status, points: list[Point]) -> None:
        series: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        for name, iteration, value in points:
            series[name][0].append(iteration)
            series[name][1].append(value)
        self._send_lines()
        self.post(self.training._progress, status, series)

    def logged(self, line: str) -> None:
        self._lines.append(line)

    def snapshotted(self, snapshot: Snapshot) -> None:
        self._saved_at = snapshot.iteration
        self._send_lines()
        self.post(self.training.snapshotted.emit, snapshot)

    def examined(self, checkup: Checkup) -> None:
        self.post(self.training.examined.emit, checkup)

    def serve(self) -> None:
        self.training.engine.serve()

    def _send_lines(self) -> None:
        if lines := self._lines:
            self._lines = []
            self.post(self.training.logged.emit, lines)
