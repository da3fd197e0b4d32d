"""The small dialogs: a run's title and note, where to resume it, and the project's rules."""

from collections.abc import Sequence

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

from ...engine.runs.rules import Rules
from ...engine.runs.run import MOST_NOTE, MOST_TITLE
from ...engine.runs.summary import Summary
from ...engine.snapshots import Snapshot
from ...proto.messages import SolverParameter
from ...proto.values import format_float
from ..widgets.dialogs import Dialog
from ..widgets.parts import STRETCH, label, restyle, row

_MOST_ITERATIONS = 2**31 - 1


class NotesDialog(Dialog):
    def __init__(self, parent: QWidget, summary: Summary) -> None:
        super().__init__(parent, f"Run {summary.run.name}", "Save")
        self.title = QLineEdit(summary.title, placeholderText="Title", maxLength=MOST_TITLE)
        self.note = QPlainTextEdit(placeholderText="Note", tabChangesFocus=True)
        self.note.setPlainText(summary.note)
        self._excess = label(f"A note can have at most {MOST_NOTE:,} characters.", "error")
        self.note.textChanged.connect(self._check)
        self.fill(self.title, self.note, self._excess)
        self.resize(440, 260)
        self.title.selectAll()
        self._check()

    def _check(self) -> None:
        self.ok.setEnabled(fits := len(self.note.toPlainText()) <= MOST_NOTE)
        self._excess.setHidden(fits)


class ResumeDialog(Dialog):
    def __init__(self, parent: QWidget, summary: Summary, snapshots: Sequence[Snapshot], solver: SolverParameter):
        super().__init__(parent, f"Resume run {summary.run.name}", "Resume")
        self._planned = solver.max_iter
        self.snapshot = QComboBox()
        for snapshot in reversed(snapshots):
            is_best = snapshot.iteration == summary.best_iteration
            self.snapshot.addItem(f"Iteration {snapshot.iteration:,}" + " (the best)" * is_best, snapshot.iteration)
        self.snapshot.addItem("Its start", "start")
        self.max_iter = QSpinBox(maximum=_MOST_ITERATIONS, singleStep=100)
        self.rate = QLineEdit(format_float(solver.base_lr))
        form = QFormLayout()
        form.addRow("From", self.snapshot)
        form.addRow("max_iter", self.max_iter)
        form.addRow("base_lr", self.rate)
        self.fill(label("It goes on as a new run, with the same net and solver.", "muted"), form)
        self.snapshot.currentIndexChanged.connect(self._suggest)
        self.rate.textChanged.connect(self._check)
        self._suggest()

    @property
    def base_lr(self) -> float | None:
        try:
            return rate if 0 <= (rate := float(self.rate.text())) < 1e30 else None
        except ValueError:
            return None

    def _suggest(self) -> None:
        done = 0 if self.snapshot.currentData() == "start" else self.snapshot.currentData()
        self.max_iter.setMinimum(done + 1)
        self.max_iter.setValue(self._planned if self._planned > done else min(2 * done, _MOST_ITERATIONS))

    def _check(self) -> None:
        restyle(self.rate, "wrong", self.base_lr is None)
        self.ok.setEnabled(self.base_lr is not None)


class RulesDialog(Dialog):
    def __init__(self, parent: QWidget, rules: Rules) -> None:
        super().__init__(parent, "Best snapshot and early stopping", "Save")
        self.keep_best = QCheckBox("Keep a snapshot of the best test")
        self.keep_best.setChecked(rules.keep_best)
        self.stops = QCheckBox("Stop after")
        self.stops.setChecked(rules.patience > 0)
        self.patience = QSpinBox(minimum=1, maximum=9999, value=min(rules.patience, 9999) or 5)
        self.patience.setEnabled(rules.patience > 0)
        self.stops.toggled.connect(self.patience.setEnabled)
        text = "For this project's next runs, here and on the command line.\n"
        text += "Tests are ranked by accuracy or, if the net measures none, by loss."
        stopping = row(self.stops, self.patience, label("tests without a gain"), STRETCH)
        self.fill(label(text, "muted"), self.keep_best, stopping)

    @property
    def rules(self) -> Rules:
        return Rules(self.keep_best.isChecked(), self.patience.value() * self.stops.isChecked())
