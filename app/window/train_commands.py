"""The Train menu, and what the window does as a run starts and ends."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ...engine.runs.run import Run
from ...engine.snapshots import Snapshot
from ...proto.document import SolverDocument
from ...proto.net_document import NetDocument
from ..training.control import Order, State
from ..widgets.appearance import set_icon
from ..widgets.parts import action, add_actions, finish_typing

if TYPE_CHECKING:
    from .main_window import MainWindow

TOPIC = "training"


class TrainCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.training = window, window.training
        training = self.training
        self.train = action(window, "&Train", self._train_or_resume, "F5", "Ctrl+Return")
        set_icon(self.train, "play", "on_accent")
        self.train.setIconVisibleInMenu(False)
        self.pause = action(window, "&Pause", self._pause_or_resume, "F6", icon="pause")
        self.pause.setCheckable(True)
        self.stop = action(window, "&Stop", training.stop, "Shift+F5", icon="stop")
        self.snapshot = action(window, "S&napshot", training.snapshot, "F7", icon="camera-outline")
        add_actions(window.menus["Train"], [self.train, self.pause, self.stop, self.snapshot, None])
        window.toolbar.add_primary(self.train, "Resume")
        window.toolbar.add(self.pause, self.stop, self.snapshot, None)
        for signal in (training.state_changed, window.page_changed):
            signal.connect(self._enable)
        training.started.connect(self._show_start)
        training.progressed.connect(window.plots.add)
        training.logged.connect(window.log.add)
        training.snapshotted.connect(self._show_snapshot)
        training.ended.connect(self._show_end)
        self._enable()

    def start(
        self, net: NetDocument | None = None, solver: SolverDocument | None = None, *, queued: Run | None = None
    ) -> bool:
        """Train the given documents, or else those in the editor. If that cannot begin, the user is told why."""
        finish_typing()
        window, project = self.window, self.window.workspace.project
        if project is None or self.training.is_active or (net is None and not window.readiness.check("train")):
            return False
        net, solver = net or window.model.net, solver or window.model.solver
        order = Order(project, net, solver, window.device, queued)
        if not window.consent.to_run(order.net.message):
            return False
        window.notices.dismiss(TOPIC)
        window.log.clear()
        self.training.start(order)
        return True

    def _train_or_resume(self) -> None:
        if self.training.state is State.PAUSED:
            self.training.resume()
        else:
            self.start()

    def _pause_or_resume(self) -> None:
        (self.training.resume if self.training.state is State.PAUSED else self.training.pause)()

    def _enable(self) -> None:
        state = self.training.state
        self.window.plots.expect(state is State.STARTING)
        self.train.setText("&Resume" if state is State.PAUSED else "&Train")
        self.train.setEnabled(state is State.PAUSED or (state is State.IDLE and self.window.is_editing))
        self.pause.setEnabled(state in (State.RUNNING, State.PAUSED))
        self.pause.setChecked(state is State.PAUSED)
        self.stop.setEnabled(state not in (State.IDLE, State.STOPPING))
        self.snapshot.setEnabled(state in (State.RUNNING, State.PAUSED))

    def _show_start(self) -> None:
        assert self.training.order
        self.window.plots.start(self.training.order.solver.message.max_iter)
        if getattr(self.window.bottom.currentWidget(), "gives_way_to_plots", False):
            self.window.show_panel(self.window.plots)

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        self.window.say(f"Saved a snapshot: {Path(*snapshot.weights.parts[-3:])}")

    def _show_end(self) -> None:
        if error := self.training.error:
            text = f"Training {'stopped' if self.training.run else 'cannot start'}. {error}"
            on_gpu = self.training.order and self.training.order.device != "cpu"
            self.window.notices.error(TOPIC, text, {"Use the CPU": self.window.devices.use_cpu} if on_gpu else None)
