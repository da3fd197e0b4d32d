"""The Runs tab. While it shows, it looks at the runs' folder every second, and so follows other programs' runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QToolButton, QWidget

from ...engine.runs.run import Run
from ...engine.runs.summary import RunList, Summary
from ..training.threads import Job, Worker
from ..widgets.appearance import appearance
from ..widgets.panel import hint, show_either
from ..widgets.parts import STRETCH, action_button, column, more_button, row
from ..window.workspace import Workspace
from .table import RunTable

if TYPE_CHECKING:
    from .curves import CurvesView

_LOOK_MS = 1000
_EMPTY = "Each run is kept here, with its net, solver, curves and snapshots. Press Train (F5) to make the first."


class RunsPanel(QWidget):
    wants_room = True
    changed = Signal()  # the runs, or which of them are selected

    def __init__(self, workspace: Workspace, background: Worker) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self._workspace, self._background = workspace, background
        self.summaries: list[Summary] = []
        self.source: RunList | None = None
        self._wanted: Sequence[Run] = ()
        self.table, self._hint = RunTable(), hint(_EMPTY)
        self.buttons: dict[QAction, QToolButton] = {}
        self.curves: CurvesView | None = None
        self._body = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._body.setObjectName("runs")
        self._body.addWidget(self.table)
        self._body.hide()
        self._heading = row(STRETCH, margin=4, spacing=2)
        self.setLayout(layout := column(self._heading, self._hint, self._body, spacing=0))
        for part in (self._hint, self._body):
            layout.setStretchFactor(part, 1)
        self.setFocusProxy(self.table)
        self._timer = QTimer(self, interval=_LOOK_MS)
        self._timer.timeout.connect(self.look)
        self.table.chosen_changed.connect(self._show_curves)
        workspace.opened.connect(self._start_project)
        appearance().changed.connect(self._follow_theme)

    def add_buttons(self, named: Sequence[QAction], plain: Sequence[QAction], menu: QMenu) -> None:
        self.buttons = {each: action_button(each, with_text=each in named) for each in (*named, *plain)}
        self._heading.insertLayout(0, row(*self.buttons.values(), more_button("More", menu), spacing=2))
        self.table.customContextMenuRequested.connect(lambda at: menu.popup(self.table.viewport().mapToGlobal(at)))

    def choose(self, runs: Sequence[Run]) -> None:
        """Select these, which may be so new that they are not listed yet."""
        self._wanted = runs
        self.look()

    def look(self) -> None:
        if self.source and self.isVisible():
            self._background.request(self, Job(self.source.read, partial(self._take, self.source)))

    def _start_project(self) -> None:
        self.source, self._wanted = RunList(self._workspace.folder), ()
        self.table.forget()
        self._take(self.source, [])
        self._show_curves()
        self.look()

    def _take(self, source: RunList, summaries: list[Summary]) -> None:
        if source is not self.source:
            return
        known, self.summaries = set(self.table.rows), summaries
        if summaries and not self.curves:
            self._build_curves()
        show_either(self._body, self._hint, bool(summaries))
        if self.curves:
            self.curves.controls.setVisible(bool(summaries))
        self.table.show_runs(summaries)
        rows, chosen = self.table.rows, self.table.chosen
        if self._wanted and all(run in rows for run in self._wanted):
            self.table.choose(self._wanted)
            self._wanted = ()
        elif summaries and not chosen and known != rows.keys():
            self.table.choose([next((each for each in summaries[::-1] if each.status != "queued"), summaries[-1]).run])

    def _build_curves(self) -> None:
        from .curves import CurvesView  # pyqtgraph is slow to import, and the window opens without it

        self.curves = CurvesView(self._background)
        self.curves.colored.connect(self.table.show_colors)
        self._heading.addLayout(row(self.curves.controls, 6))
        self._body.addWidget(self.curves)
        self._body.setSizes([self.width() * 11 // 20, self.width() * 9 // 20])

    def _show_curves(self) -> None:
        if self.curves:
            self.curves.show_runs(self.table.chosen)
        self.changed.emit()

    def _follow_theme(self) -> None:
        self.table.show_runs(self.summaries, afresh=True)
        if self.curves:
            self.curves.follow_theme()

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self.look()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()
