"""The newest good weights go to the pad when a project opens, and when a run diverges or fails at once."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer

from ...engine.net import Net
from ...engine.project import Project
from ...engine.results import Trained
from ...engine.runs.metrics import Curves
from ...engine.runs.run import Run, list_runs
from ...engine.snapshots import Snapshot
from ...proto.document import SolverDocument
from ...proto.messages import NetParameter
from ...proto.net_document import NetDocument
from ..training.threads import Job

if TYPE_CHECKING:
    from .main_window import MainWindow

_PAINT_MS = 300  # the first plot is slow to make, so a new window is painted first


class _Found(NamedTuple):
    run: Run
    net: NetParameter
    snapshot: Snapshot
    curves: Curves
    max_iter: int


class LastRun(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        window.workspace.opened.connect(self._look)
        window.training.ended.connect(self._leave_useless)

    def _look(self) -> None:
        window, project = self.window, self.window.workspace.project
        assert project
        window.training.forget()
        window.recognizer.forget()
        window.plots.start(0)
        window.log.clear()
        find = partial(window.background.submit, Job(partial(_find, project), partial(self._show, project)))
        QTimer.singleShot(0 if window.isVisible() else _PAINT_MS, self, find)

    def _show(self, project: Project, found: _Found | None) -> None:
        window = self.window
        if found and window.workspace.project == project and not window.training.order:
            window.plots.start(found.max_iter)
            window.plots.add(found.curves)
            self._use(found, f"run {found.run.name}")

    def _use(self, found: _Found, source: str) -> None:
        if not self.window.consent.missing(found.net):
            self.window.recognizer.use(found.net, found.snapshot.weights, found.run.project_folder, source)

    def _leave_useless(self) -> None:
        """Saved weights that the user chose during the run stay."""
        training, live = self.window.training, self.window.recognizer.trained
        failed_at_once = training.error and training.run and not (training.status and training.status.iteration)
        if training.order and (training.has_diverged or failed_at_once) and live and isinstance(live.weights, Net):
            go_back = partial(self._go_back, live)
            self.window.background.submit(Job(partial(_find, training.order.project), go_back, lambda _: go_back(None)))

    def _go_back(self, useless: Trained, found: _Found | None) -> None:
        recognizer = self.window.recognizer
        if recognizer.trained is useless:
            recognizer.forget()
            if found:
                self._use(found, f"run {found.run.name} at iteration {found.snapshot.iteration:,}")
            if recognizer.source:
                self.window.say(f"The pad and Results are back on the last good weights, those of {recognizer.source}.")


def _find(project: Project) -> _Found | None:
    """Several bare nets may share a folder, and so its runs. One of those counts only if it trained this very net."""
    for run in reversed(list_runs(project.folder)):
        if snapshot := run.last_good_snapshot():
            net = NetDocument.read(run.net_path).message
            if not project.is_bare or net == project.read_net().message:
                max_iter = SolverDocument.read(run.solver_path).message.max_iter
                return _Found(run, net, snapshot, run.metrics(), max_iter)
    return None
