"""Training queued runs in turn. Those that an earlier day or another program queued wait until the user starts them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from ...engine.problems import counted
from ...engine.runs.planning import queued_runs
from ...engine.runs.run import Run
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ..training.control import State
from ..training.threads import Job

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

TOPIC = "runs"


def documents_of(run: Run) -> tuple[NetDocument, SolverDocument]:
    net, solver = run.documents()
    if net is None:
        raise BlobwireError(f"The solver of run {run.name} holds its own net, which only the command line can use.")
    return net, solver


def _first_ready(folder: Path, runs: Sequence[Run]) -> tuple[Run, NetDocument, SolverDocument] | None:
    """Some may have been deleted meanwhile, or taken by another program."""
    queued = set(queued_runs(folder))
    return next(((run, *documents_of(run)) for run in runs if run in queued), None)


class RunQueue(QObject):
    added = Signal(object)  # the runs

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace, self._training = window, window.workspace, window.training
        self.waiting: list[Run] = []  # for the run in progress to end
        window.workspace.opened.connect(self.waiting.clear)
        self._training.state_changed.connect(self._follow)
        self._training.ended.connect(self._advance)

    def add(self, make: Callable[[], Run], *, start: bool = True, first: bool = False) -> None:
        """`make` queues a run, on the background thread."""
        folder = self.workspace.folder

        def done(run: Run) -> None:
            if folder == self.workspace.folder:
                self.take([run], start=start, first=first)

        self.window.background.submit(Job(make, done, self.fail))

    def take(self, runs: Sequence[Run], *, start: bool = True, first: bool = False) -> None:
        """Runs that have just been queued. With `start` they train as soon as they can."""
        self.window.notices.dismiss(TOPIC)
        if self._training.is_active or not start:
            self.window.say(f"Queued run {runs[0].name}." if len(runs) == 1 else f"Queued {len(runs)} runs.")
        if start:
            self.waiting[:] = [*runs, *self.waiting] if first else [*self.waiting, *runs]
            self._advance()
        self.added.emit(runs)

    def start(self) -> None:
        """All that are queued, whoever queued them."""
        self.window.background.submit(Job(partial(queued_runs, self.workspace.folder), self._start_all))

    def _start_all(self, runs: list[Run]) -> None:
        self.waiting += [run for run in runs if run not in self.waiting and run.project_folder == self.workspace.folder]
        self.window.say(f"{counted(len(runs), 'run')} in the queue." if runs else "The queue is empty.")
        self._advance()

    def _follow(self) -> None:
        """Stop means stop: the rest stay queued."""
        if self._training.state is State.STOPPING:
            self.waiting.clear()

    def _advance(self) -> None:
        if self.waiting and not self._training.is_active:
            find = partial(_first_ready, self.workspace.folder, list(self.waiting))
            self.window.background.request(self, Job(find, partial(self._begin, list(self.waiting)), self._halt))

    def _begin(self, asked: list[Run], found: tuple[Run, NetDocument, SolverDocument] | None) -> None:
        if asked != self.waiting or self._training.is_active:  # whatever changed that also asks again
            return
        del self.waiting[: asked.index(found[0]) + 1 if found else None]
        if found and not self.window.train_commands.start(*found[1:], queued=found[0]):
            self.waiting.clear()

    def _halt(self, message: str) -> None:
        self.waiting.clear()
        self.fail(message)

    def fail(self, message: str) -> None:
        self.window.notices.error(TOPIC, message)
