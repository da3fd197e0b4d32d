"""The controls of a form. Each shows values and reports edits; none reacts to the wheel, which scrolls the form."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QComboBox, QLineEdit, QSizePolicy

from ...proto.values import Raw, format_float
from ..widgets.parts import is_undo_key, restyle
from ..widgets.segments import Segments
from .outline import Entry

MIXED = object()  # the value of a field that differs between the selected layers
Commit = Callable[..., None]  # given the new value (None clears), and `merge=True` for one of a quick series


def make_control(entry: Entry, commit: Commit) -> "Control":
    field = entry.field
    if field is None:
        return TextBox(commit, Raw)
    is_list = field.is_repeated and not isinstance(entry.path[-1], int)
    if entry.choices:
        return Choice(entry, commit)
    if field.type == field.TYPE_STRING:
        return TextBox(commit, (lambda text: re.split(r"\s*,\s*", text)) if is_list else str)
    if field.type == field.TYPE_BOOL:
        return TextBox(commit, _words) if is_list else Switch(commit)
    return NumberBox(field, commit)


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[\s,×]+", text) if word]


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return format_float(value) if isinstance(value, float) else str(value)


class _Typed:
    """Typed text is committed by Enter or by leaving the field, dropped by Escape, and safe from refreshes."""

    edit: QLineEdit
    _shown = ""
    _is_typed = False  # a spin box clears its line's own flag before it says that editing has finished
    _commit: Commit

    def note_typing(self) -> None:
        self._is_typed = True

    def parse(self, text: str) -> Any:
        raise NotImplementedError

    def show_value(self, value: Any, is_set: bool) -> None:
        self._shown = _as_text(value) if is_set and value is not MIXED else ""
        self.edit.setPlaceholderText("mixed" if value is MIXED else "" if is_set else _as_text(value))
        if not self._is_typed and self.edit.text() != self._shown:
            self.edit.setText(self._shown)
            if not self.edit.hasFocus():
                self.edit.setCursorPosition(0)

    def finish(self) -> None:
        if self._is_typed:
            self._is_typed = False
            text = self.edit.text().strip()
            self._commit(self.parse(text) if text else None)

    def yields(self, event: QEvent) -> bool:
        """Undo is the document's, except in the middle of typing."""
        return is_undo_key(event) and not self._is_typed

    def escapes(self, event: QKeyEvent) -> bool:
        if escaped := event.key() == Qt.Key.Key_Escape:
            self._is_typed = False
            self.edit.setText(self._shown)
        return escaped


class TextBox(QLineEdit, _Typed):
    def __init__(self, commit: Commit, parse: Callable[[str], Any]) -> None:
        super().__init__()
        self.edit, self._commit, self._parse = self, commit, parse
        self.edit.textEdited.connect(self.note_typing)
        self.editingFinished.connect(self.finish)

    def parse(self, text: str) -> Any:
        return self._parse(text)

    def event(self, event: QEvent) -> bool:
        return not self.yields(event) and super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.escapes(event):
            super().keyPressEvent(event)


class NumberBox(QAbstractSpinBox, _Typed):
    """A number as prototxt writes it, or several for a repeated field. It is empty while the default applies."""

    def __init__(self, field: FieldDescriptor, commit: Commit) -> None:
        super().__init__()
        self.edit, self._commit, self._field = self.lineEdit(), commit, field
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.edit.textEdited.connect(self.note_typing)
        self.editingFinished.connect(self.finish)

    def parse(self, text: str) -> Any:
        return _words(text) if self._field.is_repeated else text

    def stepEnabled(self) -> QAbstractSpinBox.StepEnabledFlag:
        return self.StepEnabledFlag.StepUpEnabled | self.StepEnabledFlag.StepDownEnabled

    def stepBy(self, steps: int) -> None:
        """Whole numbers step by 1, and others in their last digit."""
        try:
            number = Decimal(self.edit.text() or self.edit.placeholderText() or 0)
            if not number.is_finite():
                return
            number += steps * Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
        except ArithmeticError:
            return
        if number >= 0 or self._field.type != self._field.TYPE_UINT32:
            self._is_typed = False
            self._commit(self.parse(f"{number:f}"), merge=True)

    def event(self, event: QEvent) -> bool:
        return not self.yields(event) and super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.escapes(event):
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class ComboBox(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Choice(ComboBox):
    def __init__(self, entry: Entry, commit: Commit) -> None:
        super().__init__()
        self._enum = entry.field and entry.field.enum_type
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.addItems(list(entry.choices))
        self.textActivated.connect(commit)

    def show_value(self, value: Any, is_set: bool) -> None:
        name = "mixed" if value is MIXED else self._enum.values_by_number[value].name if self._enum else value
        self.setPlaceholderText(name or " ")
        self.setCurrentIndex(self.findText(name))
        restyle(self, "unset", not is_set)


class Switch(QCheckBox):
    def __init__(self, commit: Commit) -> None:
        super().__init__()
        self._commit = commit
        self.setMinimumHeight(23)

    def show_value(self, value: Any, is_set: bool) -> None:
        states = Qt.CheckState
        self.setCheckState(states.PartiallyChecked if value is MIXED else states.Checked if value else states.Unchecked)

    def nextCheckState(self) -> None:
        self._commit(self.checkState() != Qt.CheckState.Checked)


class SegmentChoice(Segments):
    """A few choices side by side. None is lit if the value is none of them."""

    def __init__(self, choices: Sequence[str], commit: Commit) -> None:
        super().__init__(choices)
        for button in self.buttons:
            button.setAutoExclusive(False)
        self.chosen.connect(lambda: commit(choices[self.current]))

    def show_value(self, value: Any, is_set: bool) -> None:
        for button in self.buttons:
            button.setChecked(button.text() == value)


Control = TextBox | NumberBox | Choice | Switch | SegmentChoice
