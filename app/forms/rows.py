"""The lines of a form: a field with its label and marks, a heading, a link or a fold."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QWidget

from ...engine.problems import Problem, Severity
from ..widgets.appearance import theme
from ..widgets.parts import STRETCH, column, label, restyle, row, tool_button, tooltip
from .controls import Control
from .outline import Adder, Entry, Fold, Heading

_INDENT = 12
_LABEL_CHARACTERS = 19


class ProblemNote(QLabel):
    """A problem's sentence, with its fix as a link."""

    fix_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.setMinimumWidth(1)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._problems: Sequence[Problem] = ()
        self.linkActivated.connect(lambda number: self.fix_chosen.emit(self._problems[int(number)]))

    def show_problems(self, problems: Sequence[Problem]) -> None:
        self._problems, lines = problems, []
        for number, each in enumerate(problems):
            style = f'style="color: {theme().accent}"'
            link = f' <a href="{number}" {style}>{html.escape(each.fix.label)}</a>' if each.fix else ""
            lines.append(
                f'<span style="color: {theme().severity(each.severity)}">{html.escape(each.message)}</span>{link}'
            )
        self.setText("<br>".join(lines))
        self.setHidden(not problems)


class FieldRow(QWidget):
    """A field that is set in the file has a dot, and a button that clears it."""

    pointed_at = Signal(object)

    def __init__(self, entry: Entry, control: Control, clear: Callable[[], object] | None) -> None:
        super().__init__()
        self.entry, self.control = entry, control
        self._is_marked, self._is_clearable = False, clear is not None
        width = self.fontMetrics().horizontalAdvance("x" * _LABEL_CHARACTERS) - _INDENT * entry.depth
        self._label = label(self.fontMetrics().elidedText(entry.label, Qt.TextElideMode.ElideMiddle, width))
        self._label.setFixedWidth(width)
        self._label.setToolTip(tooltip(f"{entry.label}: {entry.help}"))
        self.clear_button = tool_button("Clear it, and use the default", clear or (lambda: None), "close")
        self.clear_button.setFixedSize(20, 20)
        self.clear_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        policy = self.clear_button.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.clear_button.setSizePolicy(policy)
        self.message = ProblemNote()
        self.message.setContentsMargins(_INDENT * (entry.depth + 1), 0, 20, 2)
        line = row(_INDENT * (entry.depth + 1), self._label, control, self.clear_button, spacing=2)
        line.setStretchFactor(control, 1)
        self.setLayout(column(line, self.message, spacing=2))
        control.setAccessibleName(entry.label)
        control.installEventFilter(self)

    def show_value(self, value: Any, is_set: bool, problem: Problem | None) -> None:
        self.control.show_value(value, is_set)
        self._is_marked = is_set and self._is_clearable
        self.clear_button.setVisible(self._is_marked)
        restyle(self._label, "role", "" if is_set or not self._is_clearable else "muted")
        self.show_problem(problem)
        self.update()

    def show_problem(self, problem: Problem | None) -> None:
        self.message.show_problems([problem] if problem else [])
        restyle(self.control, "wrong", problem is not None and problem.severity is Severity.ERROR)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._is_marked:
            painter = QPainter(self)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme().accent))
            painter.drawEllipse(QPointF(self._label.x() - 7, self._label.geometry().center().y() + 1.5), 2.2, 2.2)

    def enterEvent(self, event: QEvent) -> None:
        self.pointed_at.emit(self.entry)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            self.pointed_at.emit(self.entry)
        return False


def heading_row(heading: Heading, remove: Callable[[], object]) -> QWidget:
    title = label(heading.title, "muted" if heading.depth or heading.is_removable else "heading")
    title.setMinimumWidth(1)
    buttons = [tool_button("Remove", remove, role="link")] if heading.is_removable else []
    return _line(heading.depth, title, STRETCH, *buttons, above=2 if heading.is_removable else 9)


def adder_row(adder: Adder, add: Callable[[], object]) -> QWidget:
    return _line(adder.depth, tool_button(adder.title, add, "plus", "link"), STRETCH)


def fold_row(fold: Fold, toggle: Callable[[], object]) -> QWidget:
    text, icon = ("Less", "chevron-up") if fold.is_open else ("More", "chevron-down")
    return _line(0, tool_button(text, toggle, icon, "fold"), STRETCH)


def _line(depth: int, *parts: QWidget | None, above: int = 0) -> QWidget:
    widget, line = QWidget(), row(*parts)
    line.setContentsMargins(_INDENT * (depth + 1), above, 20, 0)
    widget.setLayout(line)
    return widget
