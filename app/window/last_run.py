"""When a project opens, its newest run's curves are plotted and its newest weights go to the pad."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer

from ...engine.project import Project
from ...engine.runs.metrics import Curves
from ...engine.runs.run import Run, list_runs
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
    weights: Path
    curves: Curves
    max_iter: int


class LastRun(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        window.workspace.opened.connect(self._look)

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
            if not window.consent.missing(found.net):
                window.recognizer.use(found.net, found.weights, project.folder, f"run {found.run.name}")


def _find(project: Project) -> _Found | None:
    """Several bare nets may share a folder, and so its runs. One of those counts only if it trained this very net."""
    for run in reversed(list_runs(project.folder)):
        if snapshots := run.snapshots():
            net = NetDocument.read(run.net_path).message
            if not project.is_bare or net == project.read_net().message:
                max_iter = SolverDocument.read(run.solver_path).message.max_iter
                return _Found(run, net, snapshots[-1].weights, run.metrics(), max_iter)
    return None
