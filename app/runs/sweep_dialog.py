"""Choosing the fields and values of a sweep."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from ...engine.problems import counted
from ...engine.runs.sweep import Variation, make_trials, read_values, sweepable_fields
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ..widgets.dialogs import Dialog
from ..widgets.parts import STRETCH, column, label, restyle, row, tool_button

_MOST_FIELDS = 6
_ADVICE = "Each combination is trained in turn, with the same seed."


class SweepDialog(Dialog):
    def __init__(self, parent: QWidget, net: NetDocument, solver: SolverDocument, last: list[Variation]) -> None:
        super().__init__(parent, "Sweep", "Start")
        self._net, self._solver, self._names = net, solver, sweepable_fields(net)
        self.lines: list[tuple[QComboBox, QLineEdit]] = []
        self.variations: list[Variation] = []
        self._stack, self.outcome = column(), label(wrap=True)
        self.outcome.setFixedSize(540, 2 * self.fontMetrics().lineSpacing() + 4)
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.more = tool_button("Vary another field", lambda: self._add_line()[0].setFocus(), "plus", "link")
        self.fill(self._stack, row(self.more, STRETCH), self.outcome, is_resizable=False)
        rates = [f"{solver.message.base_lr * factor:.3g}" for factor in (0.1, 0.3, 1)]
        for field, values in last or [Variation("base_lr", rates)]:
            self._add_line(field, ", ".join(values))
        self.lines[0][1].setFocus()

    def _add_line(self, name: str = "", text: str = "") -> tuple[QComboBox, QLineEdit]:
        field = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        field.setAccessibleName("Field")
        field.addItems(self._names)
        field.setCurrentText(name)
        field.setFixedWidth(240)
        if (completer := field.completer()) and (edit := field.lineEdit()):
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            completer.setCompletionMode(completer.CompletionMode.PopupCompletion)
            edit.setPlaceholderText("A field of the solver or of a layer")
        values = QLineEdit(text, placeholderText="Its values, separated by commas")
        values.setAccessibleName("Values")
        field.currentTextChanged.connect(self._check)
        values.textChanged.connect(self._check)
        self.lines.append((field, values))
        self._stack.addLayout(row(field, values))
        self.more.setVisible(len(self.lines) < _MOST_FIELDS)
        self._check()
        return field, values

    def _check(self) -> None:
        """Only the first value of each field is tried here. Every run is checked before any is queued."""
        typed = [(field.currentText().strip(), values.text()) for field, values in self.lines]
        try:
            self.variations = [Variation(field, read_values(text)) for field, text in typed if field]
            make_trials(self._net, self._solver, self.variations, only_first=True)
        except BlobwireError as error:
            self.variations, text = [], str(error)
        else:
            count = math.prod(len(values) for _, values in self.variations)
            text = f"{counted(count, 'run')}. {_ADVICE}" if self.variations else "Choose a field to vary."
        self.outcome.setText(text)
        restyle(self.outcome, "role", "muted" if self.variations else "error")
        self.ok.setEnabled(bool(self.variations))
