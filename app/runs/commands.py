"""Puts the Runs tab and its commands into the window, and starts queues and sweeps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from ...engine.runs.planning import queue_run
from ...engine.runs.rules import Rules
from ...engine.runs.run import Run
from ...engine.runs.sweep import Variation, queue_sweep
from ..training.control import State
from ..training.threads import Job
from ..widgets.parts import action, add_actions, finish_typing
from .dialogs import RulesDialog
from .doctor import DoctorView
from .exports import RunFiles
from .panel import RunsPanel
from .queue import RunQueue
from .selected import SelectedRuns
from .sweep_dialog import SweepDialog

if TYPE_CHECKING:
    from ..window.main_window import MainWindow


class RunCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self._variations = list[Variation]()
        self.panel = panel = RunsPanel(window.workspace, window.background)
        self.queue = RunQueue(window)
        self.doctor = DoctorView(window, self.queue)
        self.selected, self.files = SelectedRuns(window, panel, self.queue, self.doctor), RunFiles(window, panel)
        window.add_panel("Runs", panel, "Ctrl+Alt+1")
        self._add_actions()
        self.queue.added.connect(self._show_queued)
        window.training.started.connect(self._show_start)
        window.training.ended.connect(panel.look)
        window.training.state_changed.connect(self._show_pause)
        window.workspace.opened.connect(self._variations.clear)

    def _add_actions(self) -> None:
        window, selected, files = self.window, self.selected, self.files
        add = action(window, "Add to &Queue", self._add, "Ctrl+F5", icon="playlist-plus")
        add.setIconText("Queue")
        add.setToolTip("Queue the net and solver as they are now")
        start = action(window, "St&art the Queue", self.queue.start, "Ctrl+F6", icon="playlist-play")
        sweep = action(window, "S&weep…", self._ask_sweep, "Ctrl+F7", icon="tune-variant")
        sweep.setToolTip("Train once for each value of some fields")
        rules = action(window, "&Best Snapshot and Early Stopping…", self._ask_rules, "Ctrl+F8")
        own = [*selected.actions, None, files.points, files.picture, files.table]
        add_actions(submenu := QMenu("S&elected Runs", window), own)
        general = [add, start, sweep, rules, None, submenu.menuAction(), files.log, self.doctor.action]
        add_actions(window.menus["Train"], [None, *general])
        window.needs_project += [each for each in general if each]
        add_actions(menu := QMenu(self.panel), [*own, None, files.log, rules])
        self.panel.add_buttons([sweep, add, start, selected.resume, selected.compare], [selected.delete], menu)
        self.panel.changed.connect(partial(self._offer_start, start))

    def _offer_start(self, start: QAction) -> None:
        idle = [each for each in self.panel.summaries if each.status == "queued" and each.run not in self.queue.waiting]
        start.setIconText(f"Start {len(idle)}")
        self.panel.buttons[start].setVisible(bool(idle))

    def _is_ready(self, verb: str) -> bool:
        finish_typing()
        return self.window.readiness.check(verb) and self.window.consent.to_run(self.window.model.net.message)

    def _add(self) -> None:
        """While the engine is free, users may queue several before they start any."""
        if self._is_ready("queue"):
            make = partial(queue_run, self.workspace.folder, *self.workspace.contents)
            self.queue.add(make, start=self.window.training.is_active)

    def _ask_sweep(self) -> None:
        if self._is_ready("sweep"):
            dialog = SweepDialog(self.window, *self.workspace.contents, self._variations)
            dialog.accepted.connect(lambda: self._sweep(dialog.variations))
            dialog.open()

    def _sweep(self, variations: list[Variation]) -> None:
        self._variations[:] = variations
        queue = partial(queue_sweep, self.workspace.folder, *self.workspace.contents, variations)
        remedies = {"Change the sweep…": self._ask_sweep}
        self.window.tasks.start("Sweep", lambda progress: queue(progress=progress), self.queue.take, remedies=remedies)

    def _ask_rules(self) -> None:
        folder, submit, fail = self.workspace.folder, self.window.background.submit, self.queue.fail

        def offer(rules: Rules) -> None:
            dialog = RulesDialog(self.window, rules)
            dialog.accepted.connect(lambda: submit(Job(partial(dialog.rules.write, folder), failed=fail)))
            dialog.open()

        submit(Job(partial(Rules.of, folder), offer, fail))

    def _show_queued(self, runs: Sequence[Run]) -> None:
        self.window.show_panel(self.panel)
        self.panel.choose(runs)

    def _show_pause(self) -> None:
        training = self.window.training
        self.panel.table.show_paused(training.run if training.state is State.PAUSED else None)

    def _show_start(self) -> None:
        order, run = self.window.training.order, self.window.training.run
        if order and run and not order.queued:
            self.panel.choose([run])
        else:
            self.panel.look()
