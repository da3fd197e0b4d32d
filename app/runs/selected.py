"""What can be done with the runs that are selected in the table."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject

from ...engine.problems import counted
from ...engine.runs.frozen import thawed_solver
from ...engine.runs.planning import delete_runs, queue_resume
from ...engine.runs.run import Run
from ...engine.runs.summary import Summary
from ...engine.snapshots import Snapshot
from ...proto.document import SolverDocument
from ...proto.messages import SolverParameter
from ...proto.net_document import NetDocument
from ..training.threads import Job
from ..widgets.dialogs import ask
from ..widgets.parts import action, finish_typing
from ..window.workspace import Contents
from .compare_dialog import CompareDialog, compare
from .dialogs import NotesDialog, ResumeDialog
from .doctor import DoctorView
from .panel import RunsPanel
from .queue import RunQueue, documents_of

if TYPE_CHECKING:
    from ..window.main_window import MainWindow


class SelectedRuns(QObject):
    def __init__(self, window: MainWindow, panel: RunsPanel, queue: RunQueue, doctor: DoctorView) -> None:
        super().__init__(window)
        self.window, self._panel, self._queue = window, panel, queue
        self.annotate = action(window, "&Title and Note…", self._annotate, "Ctrl+F2", icon="pencil-outline")
        self.resume = action(window, "&Resume…", self._resume, "Ctrl+F9", icon="step-forward")
        self.roll_back = action(window, "Roll &Back", lambda: doctor.roll_back(self._chosen.run), "Ctrl+Alt+B")
        self.compare = action(window, "&Compare", self._compare, "Ctrl+F3", icon="compare-horizontal")
        self.compare.setToolTip("Compare the two selected runs")
        self.use = action(window, "Use Its Best &Weights", self._use, "Ctrl+F10", icon="star-outline")
        self.restore = action(window, "&Edit Its Net and Solver", self._restore, "Ctrl+F1", icon="history")
        self.delete = action(window, "&Delete…", self._delete, "Ctrl+Shift+Del", icon="trash-can-outline")
        self.actions = [self.annotate, self.resume, self.roll_back, self.compare, self.use, self.restore, self.delete]
        panel.table.itemActivated.connect(self.annotate.trigger)
        for signal in (panel.changed, window.page_changed):
            signal.connect(self._enable)
        self._enable()

    @property
    def _chosen(self) -> Summary:
        return self._panel.table.chosen[0]

    def _enable(self) -> None:
        chosen = self._panel.table.chosen if self.window.is_editing else []
        statuses = {each.status for each in chosen}
        is_one, have_nets = len(chosen) == 1, not statuses & {"imported", "damaged"}
        self.annotate.setEnabled(is_one and "damaged" not in statuses)
        self.restore.setEnabled(is_one and have_nets)
        for each in (self.resume, self.use):
            each.setEnabled(is_one and have_nets and "queued" not in statuses)
        self.roll_back.setEnabled(is_one and chosen[0].can_roll_back)
        self.compare.setEnabled(len(chosen) == 2 and have_nets)
        self.delete.setEnabled(bool(chosen) and "running" not in statuses)

    def _do(self, work: Callable[[], Any], done: Callable[[Any], object] = lambda result: None) -> None:
        source = self._panel.source

        def end(receive: Callable[[Any], object], result: object) -> None:
            self._panel.look()
            if source is self._panel.source:  # else another project has been opened
                receive(result)

        self.window.background.submit(Job(work, partial(end, done), partial(end, self._queue.fail)))

    def _annotate(self) -> None:
        run, dialog = self._chosen.run, NotesDialog(self.window, self._chosen)
        dialog.accepted.connect(
            lambda: self._do(partial(run.annotate, title=dialog.title.text(), note=dialog.note.toPlainText()))
        )
        dialog.open()

    def _resume(self) -> None:
        summary, run = self._chosen, self._chosen.run

        def offer(found: tuple[list[Snapshot], SolverParameter]) -> None:
            def queue() -> None:
                choice, max_iter = dialog.snapshot.currentData(), dialog.max_iter.value()
                self._queue.add(partial(queue_resume, run, choice, max_iter=max_iter, base_lr=dialog.base_lr))

            dialog = ResumeDialog(self.window, summary, *found)
            dialog.accepted.connect(queue)
            dialog.open()

        self._do(lambda: (run.all_snapshots(), run.documents()[1].message), offer)

    def _compare(self) -> None:
        self._do(partial(compare, *self._panel.table.chosen), lambda found: CompareDialog(self.window, found).open())

    def _use(self) -> None:
        """For the pad, the results and exports."""
        window, run = self.window, self._chosen.run
        choice = "last" if self._chosen.best_iteration is None else "best"

        def use(found: tuple[NetDocument, Snapshot]) -> None:
            net, snapshot = found
            if window.consent.to_run(net.message):
                window.recognizer.use(net.message, snapshot.weights, run.project_folder, f"run {run.name}")
                window.say(f"Using the weights of run {run.name} at iteration {snapshot.iteration:,}.")

        self._do(lambda: (documents_of(run)[0], run.snapshot(choice)), use)

    def _restore(self) -> None:
        window, run = self.window, self._chosen.run

        def restore(found: tuple[NetDocument, SolverDocument]) -> None:
            finish_typing()
            contents = Contents(found[0], thawed_solver(found[1], window.model.solver))
            window.workspace.replace(f"Edit run {run.name}", contents)
            window.say(f"The editor has the net, solver and seed of run {run.name}. Undo brings yours back.")

        self._do(partial(documents_of, run), restore)

    def _delete(self) -> None:
        runs = [each.run for each in self._panel.table.chosen]
        what = f"run {self._chosen.label}" if len(runs) == 1 else counted(len(runs), "run")
        detail = "Curves, snapshots and notes are deleted too. This cannot be undone."
        if ask(self.window, f"Delete {what}?", detail, "Delete", cancels_by_default=True):
            self._do(partial(delete_runs, runs), lambda _: self._let_go(runs))

    def _let_go(self, runs: list[Run]) -> None:
        if self.window.recognizer.source in [f"run {run.name}" for run in runs]:
            self.window.recognizer.forget()
