"""The doctor in the window: its measurements on the nodes, and the way back from a run that has gone wrong."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QSettings, QTimer

from ...canvas.highlight import Highlight, Tone
from ...engine.doctor.checkup import Checkup, Health
from ...engine.runs.planning import Rollback, queue_rollback, rollback_point
from ...engine.runs.run import Run
from ...proto.document import SolverDocument
from ..training.threads import Job
from ..widgets.parts import action
from ..window.profile_command import TITLE as PROFILING
from ..window.train_commands import TOPIC
from .queue import RunQueue

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

_REDRAW_MS = 1000  # every millisecond spent drawing is taken from training
_SETTING = "doctor/on_nodes"


class _Advice(NamedTuple):
    run: Run
    point: Rollback | None
    solver: SolverDocument
    bad_layer: str | None


def _advice(run: Run) -> _Advice:
    return _Advice(run, rollback_point(run), run.documents()[1], run.info().get("bad_layer"))


def _highlight(health: Health) -> Highlight:
    if health.units:
        badge = f"{(health.dead or 0) / health.units:.0%} dead"
    else:
        badge = f"∇ {health.gradient:.0e}".replace("e-0", "e-").replace("e+0", "e") if health.gradient else "∇ 0"
    tone: Tone = "error" if health.is_dead else "warning" if health.finding else "neutral"
    return Highlight(badge, tone, f"{health.facts}\n{health.finding}".strip())


class DoctorView(QObject):
    def __init__(self, window: MainWindow, queue: RunQueue) -> None:
        super().__init__(window)
        self.window, self._training, self._queue = window, window.training, queue
        self.action = action(window, "Show &Gradients and Dead Units", self._toggle, "Ctrl+F12")
        self.action.setCheckable(True)
        self.action.setChecked(bool(QSettings().value(_SETTING, True, bool)))
        self._checkup: Checkup | None = None
        self._culprit: dict[str, Highlight] = {}
        self._shown: Mapping[str, Highlight] = {}
        self._has_warned = self._rolls_back = False
        self._pause = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._pause.timeout.connect(self._draw)
        self._training.started.connect(self._forget)
        self._training.examined.connect(self._take)
        self._training.ended.connect(self._end)
        window.workspace.opened.connect(self._forget)
        window.model.net_changed.connect(self._follow_edit)
        window.tasks.changed.connect(self._make_room_for_times)

    def _follow_edit(self) -> None:
        if not self._training.is_active:
            self._forget()

    def _make_room_for_times(self) -> None:
        if PROFILING in self.window.tasks.running:
            self._forget()

    def _toggle(self) -> None:
        QSettings().setValue(_SETTING, self.action.isChecked())
        self._draw()

    def _forget(self) -> None:
        self._checkup, self._culprit = None, {}
        self._has_warned = self._rolls_back = False
        self._draw()

    def _draw(self) -> None:
        layers = self._checkup.layers if self._checkup and self.action.isChecked() else {}
        wanted = {name: _highlight(health) for name, health in layers.items()} | self._culprit
        editor = self.window.editor
        if wanted != self._shown and (wanted or editor.view.highlights is self._shown):  # others' marks stay
            editor.set_highlights(wanted)
            self._shown = wanted

    def _take(self, checkup: Checkup) -> None:
        is_first, self._checkup = self._checkup is None, checkup
        if is_first:
            self._draw()
        elif not self._pause.isActive():
            self._pause.start()
        if checkup.alarm and not self._has_warned:
            text = f"This run seems to have gone wrong. {checkup.alarm}"
            self.window.notices.tell(TOPIC, text, {"Stop and roll back": self._stop_and_roll_back}, "warning")
        elif self._has_warned and not checkup.alarm:
            self.window.notices.dismiss(TOPIC)
        self._has_warned = bool(checkup.alarm)

    def _stop_and_roll_back(self) -> None:
        self._rolls_back = True
        self._training.stop()

    def _end(self) -> None:
        self._draw()
        if (run := self._training.run) and (self._training.error or self._has_warned or self._rolls_back):
            self.window.background.submit(Job(partial(_advice, run), self._offer))

    def _offer(self, advice: _Advice) -> None:
        window, error = self.window, self._training.error
        if advice.run != self._training.run or advice.point is None:
            return
        if self._rolls_back:
            self._roll_back(advice)
            return
        choices = {f"Roll back to {advice.point}": partial(self._roll_back, advice)}
        if not error:
            text = f"Run {advice.run.name} went wrong. {self._checkup.alarm if self._checkup else ''}"
            window.notices.tell(TOPIC, text, choices, "warning")
            return
        window.notices.error(TOPIC, f"Training diverged. {error}", choices)
        if name := advice.bad_layer:
            self._culprit = {name: Highlight("diverged", "error", "The first values that are not finite are here.")}
            self._draw()
            for layer in [each for each in window.model.net.layers if each.message.name == name][:1]:
                window.editor.reveal(layer.id)

    def roll_back(self, run: Run) -> None:
        self.window.background.submit(Job(partial(_advice, run), self._roll_back, self._queue.fail))

    def _roll_back(self, advice: _Advice) -> None:
        """The editor takes the lower rate too, or the next run would go wrong in the same way."""
        model = self.window.model
        if advice.point and model.solver.message.base_lr == advice.solver.message.base_lr:
            model.set_solver_field("base_lr", advice.point.base_lr)
        self._queue.add(partial(queue_rollback, advice.run), first=True)
