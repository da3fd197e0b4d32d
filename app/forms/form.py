"""A scrolling form that follows the model. Lines that stay are kept, so that the focus stays too."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from PySide6.QtCore import Qt, SignalInstance
from PySide6.QtGui import QAction, QFocusEvent
from PySide6.QtWidgets import QFileDialog, QLayout, QLineEdit, QScrollArea, QWidget

from ...canvas.model import EditorModel
from ...engine.problems import Problem, Severity
from ...proto.syntax import FieldPath, Node
from ...proto.values import PATH_FIELDS
from ..widgets.appearance import set_icon
from ..widgets.panel import Panel
from ..widgets.parts import STRETCH, column, label
from .controls import MIXED, Commit, Control, TextBox, make_control
from .outline import Adder, Entry, Fold, Heading, Item, Outline, lookup
from .rows import FieldRow, adder_row, fold_row, heading_row

_FOLDER_FIELDS = ("caffe.DataParameter.source", "caffe.ImageDataParameter.root_folder")
_IMPLIED = {f"caffe.ConvolutionParameter.{name}": value for name, value in (("stride", 1), ("pad", 0), ("dilation", 1))}
_MOST_SPARE = 100
_NO_HELP = "Point at a field to read about it. A dot marks those that are set; the others show their default."


class Form(Panel):
    def __init__(self, model: EditorModel, *signals: SignalInstance) -> None:
        super().__init__(model.report_changed, *signals)
        self.model = model
        self.open_folds: set[str] = set()
        self._widgets: dict[Item, QWidget] = {}
        self._spare: dict[Item, QWidget] = {}  # making rows takes longer than all the rest of an edit
        self._refusal: str | None = None
        self.header, self._lines = column(), column(spacing=3)
        body = QWidget()
        self.page = column(self.header, self._lines, STRETCH, margin=6, spacing=2)
        body.setLayout(self.page)
        self.page.setVerticalSizeConstraint(QLayout.SizeConstraint.SetMinimumSize)  # or new lines flash by squashed
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setWidget(body)
        self.help = label(_NO_HELP, "footer", wrap=True)
        self.help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.help.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 14)
        self.setLayout(column(self.scroller, self.help, spacing=0))
        model.refused.connect(self._note_refusal)

    # What a subclass says

    def messages(self) -> Sequence[Message]:
        raise NotImplementedError

    def syntax_tree(self) -> Node | None:
        """Where the fields that the schema lacks are read."""
        raise NotImplementedError

    def items(self, outline: Outline) -> list[Item]:
        raise NotImplementedError

    def problems(self) -> list[Problem]:
        raise NotImplementedError

    def write(self, path: FieldPath, value: Any, merge: bool) -> None:
        raise NotImplementedError

    def control(self, entry: Entry, commit: Commit) -> Control:
        control = make_control(entry, commit)
        if isinstance(control, TextBox) and entry.field and entry.field.name in PATH_FIELDS:
            browse = QAction("Choose…", control)
            set_icon(browse, "folder-open-outline", "muted")
            browse.triggered.connect(lambda: self._browse(entry, commit))
            control.addAction(browse, QLineEdit.ActionPosition.TrailingPosition)
        return control

    def is_clearable(self, entry: Entry) -> bool:
        return True

    def value(self, entry: Entry) -> tuple[Any, bool]:
        if entry.field is None:
            tree = self.syntax_tree()
            return (nodes[0].value, True) if (nodes := tree.find(entry.path) if tree else []) else ("", False)
        values, marks = zip(*(lookup(message, entry.path) for message in self.messages()), strict=True)
        if any(value != values[0] for value in values):
            return MIXED, True
        if not any(marks) and entry.field.full_name in _IMPLIED:
            return _IMPLIED[entry.field.full_name], False
        has_default = entry.field.has_default_value or entry.choices or entry.field.type == entry.field.TYPE_BOOL
        return values[0] if any(marks) or has_default else "", any(marks)

    # The rest

    @property
    def rows(self) -> dict[FieldPath, FieldRow]:
        return {row.entry.path: row for row in self._widgets.values() if isinstance(row, FieldRow)}

    def refresh(self) -> None:
        items = list(dict.fromkeys(self.items(Outline(self.messages(), self.open_folds))))
        if items != list(self._widgets):
            self._lay_out(items)
        problems = self.problems()
        for path, row in self.rows.items():
            problem = next((problem for problem in problems if is_about(problem, path)), None)
            row.show_value(*self.value(row.entry), problem)

    def reveal(self, field: FieldPath) -> None:
        """Put the cursor in a field, or in the first one inside that block."""
        for path, row in self.rows.items():
            if field and (path[: len(field)] == field or field[: len(path)] == path):
                self.scroller.ensureWidgetVisible(row)
                row.control.setFocus(Qt.FocusReason.TabFocusReason)
                return

    def focusInEvent(self, event: QFocusEvent) -> None:
        """The panel's shortcut leads to its first field."""
        self.reveal(next(iter(self.rows), ()))

    def _lay_out(self, items: list[Item]) -> None:
        old = self._widgets
        self._widgets = {item: old.pop(item) if item in old else self._make(item) for item in items}
        if old:
            self.help.setText(_NO_HELP)
        for item, widget in old.items():
            self._put_away(item, widget)
        for position, widget in enumerate(self._widgets.values()):
            if self._lines.indexOf(widget) != position:
                self._lines.removeWidget(widget)
                self._lines.insertWidget(position, widget)
                widget.show()
        stops = [
            child
            for widget in self._widgets.values()
            for child in widget.findChildren(QWidget)
            if child.focusPolicy() & Qt.FocusPolicy.TabFocus
            and not child.focusProxy()
            and child.window() is self.window()
        ]
        for first, second in itertools.pairwise(stops):
            QWidget.setTabOrder(first, second)

    def _put_away(self, item: Item, widget: QWidget) -> None:
        if widget.focusWidget() is None and len(self._spare) < _MOST_SPARE:
            self._spare[item] = widget
        else:
            widget.blockSignals(True)
            if isinstance(widget, FieldRow):
                widget.control.blockSignals(True)  # hiding takes its focus, which must not commit to another layer
            widget.deleteLater()
        self._lines.removeWidget(widget)
        widget.hide()

    def _make(self, item: Item) -> QWidget:
        if item in self._spare:
            return self._spare.pop(item)
        match item:
            case Heading():
                return heading_row(item, partial(self.write, item.path, None, False))
            case Adder():
                return adder_row(item, partial(self.write, item.path, {}, False))
            case Fold():
                return fold_row(item, partial(self._toggle, item.key))
        commit = partial(self._commit, item)
        row = FieldRow(item, self.control(item, commit), partial(commit, None) if self.is_clearable(item) else None)
        row.pointed_at.connect(self._explain)
        row.message.fix_chosen.connect(self.model.apply_fix)
        return row

    def _commit(self, entry: Entry, value: Any, merge: bool = False) -> None:
        self._refusal = None
        self.write(entry.path, value, merge)
        if row := self.rows.get(entry.path):
            row.control.show_value(*self.value(entry))  # also where the document did not change
            if self._refusal:
                row.show_problem(Problem(Severity.ERROR, self._refusal))

    def _note_refusal(self, message: str) -> None:
        self._refusal = message

    def _toggle(self, key: str) -> None:
        self.open_folds ^= {key}
        self.refresh()

    def _explain(self, entry: Entry) -> None:
        self.help.setText(f"{entry.label}: {entry.help}")

    def _browse(self, entry: Entry, commit: Commit) -> None:
        assert entry.field is not None
        folder, title = self.model.facts.folder or Path.cwd(), f"Choose {entry.label}"
        if entry.field.full_name in _FOLDER_FIELDS:
            chosen = QFileDialog.getExistingDirectory(self, title, str(folder))
        elif entry.field.name in ("snapshot_prefix", "file_name"):
            chosen = QFileDialog.getSaveFileName(self, title, str(folder))[0]
        else:
            chosen = QFileDialog.getOpenFileName(self, title, str(folder))[0]
        if chosen:
            path = Path(chosen)
            name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
            name += "/" if entry.field.name == "root_folder" else ""  # Caffe joins it to each file's name as it is
            commit([name] if entry.field.is_repeated else name)


def is_about(problem: Problem, path: FieldPath) -> bool:
    """A problem with a whole filler belongs to its type, which stands for it in the form."""
    field = problem.field
    return bool(field) and (field[: len(path)] == path or path in ((*field, "type"), (*field, "dim"), (*field, 0)))
