"""A text box for prototxt: line numbers with problem marks, indentation and completion. It keeps no undo history."""

import re
from collections.abc import Callable

from PySide6.QtCore import QEvent, QModelIndex, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QStandardItem,
    QStandardItemModel,
    QTextCursor,
)
from PySide6.QtWidgets import QCompleter, QPlainTextEdit, QWidget

from ..widgets.appearance import code_font, theme
from ..widgets.parts import is_undo_key, restyle, tooltip
from .completion import Suggestion
from .highlighter import Highlighter, utf16_length

_INDENT = "  "
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_TEXT = Qt.ItemDataRole.UserRole


class CodeEdit(QPlainTextEdit):
    def __init__(self, suggest: Callable[[], tuple[str, list[Suggestion]]]) -> None:
        super().__init__(undoRedoEnabled=False, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFont(code_font())
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.highlighter = Highlighter(self.document())
        self.marks: dict[int, str] = {}  # a colour for some lines, counted from 1
        self._suggest, self._prefix = suggest, ""
        self._choices = QStandardItemModel(self)
        self.completer = QCompleter(self._choices, self)
        self.completer.setWidget(self)
        self.completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.completer.activated[QModelIndex].connect(self._complete)  # type: ignore[index]
        self.gutter = _Gutter(self)
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(lambda: self.gutter.update())
        self._place_gutter()

    def cursor_at(self, line: int, column: int = 1) -> QTextCursor:
        """Both count from 1, and the column counts characters."""
        block = self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)
        cursor = QTextCursor(block)
        cursor.setPosition(block.position() + utf16_length(block.text()[: column - 1]))
        return cursor

    def line_before_cursor(self) -> str:
        cursor = self.textCursor()
        cursor.clearSelection()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText()

    def event(self, event: QEvent) -> bool:
        return not is_undo_key(event) and super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, popup, before = event.key(), self.completer.popup(), self.line_before_cursor()
        assert popup is not None
        if popup.isVisible() and key in (*_ENTER, Qt.Key.Key_Tab, Qt.Key.Key_Escape):
            event.ignore()  # the completer acts on it
        elif key == Qt.Key.Key_Space and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._offer(is_asked=True)
        elif key in _ENTER:
            indent = before[: len(before) - len(before.lstrip())]
            self.insertPlainText("\n" + indent + (_INDENT if before.rstrip().endswith("{") else ""))
        elif key == Qt.Key.Key_Tab and not self.textCursor().hasSelection():
            self.insertPlainText(_INDENT)
        elif key in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab):
            self._shift_lines(key == Qt.Key.Key_Tab)
        elif event.text() == "}" and before.isspace() and before.endswith(_INDENT):
            self._replace_before_cursor(_INDENT, "}")
        else:
            super().keyPressEvent(event)
            if re.fullmatch(r'[\w"]', event.text()) or (popup.isVisible() and key == Qt.Key.Key_Backspace):
                self._offer()
            elif key != Qt.Key.Key_Shift:
                popup.hide()

    def _shift_lines(self, inwards: bool) -> None:
        cursor, document = self.textCursor(), self.document()
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        first, last = (document.findBlock(place).blockNumber() for place in (start, max(start, end - 1)))
        cursor.beginEditBlock()
        for block in map(document.findBlockByNumber, range(first, last + 1)):
            line = QTextCursor(block)
            if inwards:
                line.insertText(_INDENT)
            elif spaces := re.match(r" {1,2}|\t", block.text()):
                line.setPosition(block.position() + spaces.end(), QTextCursor.MoveMode.KeepAnchor)
                line.removeSelectedText()
        cursor.endEditBlock()

    def _offer(self, is_asked: bool = False) -> None:
        self._prefix, found = self._suggest()
        popup = self.completer.popup()
        assert popup is not None
        if not found or (not is_asked and (not self._prefix or any(each.text == self._prefix for each in found))):
            popup.hide()
            return
        self._choices.clear()
        for each in found:
            item = QStandardItem(each.name)
            item.setData(each.text, _TEXT)
            item.setToolTip(tooltip(each.help))
            self._choices.appendRow(item)
        place = self.cursorRect().translated(
            self.viewport().x() - self.fontMetrics().horizontalAdvance(self._prefix), 2
        )
        popup.setFont(self.font())
        restyle(popup, "role", "completions")
        place.setWidth(popup.sizeHintForColumn(0) + 32)
        self.completer.complete(place)
        popup.setCurrentIndex(self.completer.completionModel().index(0, 0))

    def _complete(self, index: QModelIndex) -> None:
        text, cursor = index.data(_TEXT), self.textCursor()
        after = cursor.block().text()[len(self.line_before_cursor()) :]
        rest = re.match(r'[^"]*"' if self._prefix.startswith('"') else r"\w*", after)
        self._replace_before_cursor(self._prefix, text, rest[0] if rest else "")
        if text.endswith(": "):
            self._offer(is_asked=True)

    def _replace_before_cursor(self, old: str, new: str, and_after: str = "") -> None:
        cursor = self.textCursor()
        position = cursor.position()
        cursor.setPosition(position - utf16_length(old))
        cursor.setPosition(position + utf16_length(and_after), QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(new)
        self.setTextCursor(cursor)

    def _place_gutter(self) -> None:
        width = self.fontMetrics().horizontalAdvance("9" * max(len(str(self.blockCount())), 2)) + 18
        self.setViewportMargins(width, 0, 0, 0)
        self.gutter.setGeometry(QRect(0, 0, width, self.height()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()
        if self.hasFocus() and 0 <= self.cursorRect().center().y() < event.oldSize().height():
            self.ensureCursorVisible()  # a message or a scroll bar has come up where the user is typing


class _Gutter(QWidget):
    def __init__(self, edit: CodeEdit) -> None:
        super().__init__(edit)
        self.edit = edit

    def paintEvent(self, event: QPaintEvent) -> None:
        edit, painter, block = self.edit, QPainter(self), self.edit.firstVisibleBlock()
        painter.fillRect(self.rect(), QColor(theme().field))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(edit.font())
        while block.isValid():
            place = edit.blockBoundingGeometry(block).translated(edit.contentOffset())
            if place.top() > self.height():
                break
            line = QRectF(0, place.top(), self.width() - 5, edit.fontMetrics().height())
            mark = edit.marks.get(number := block.blockNumber() + 1)
            painter.setPen(QColor(mark or theme().wire))
            painter.drawText(line, Qt.AlignmentFlag.AlignRight, str(number))
            if mark:
                painter.setBrush(QColor(mark))
                painter.drawEllipse(QPointF(6, line.center().y()), 2.5, 2.5)
            block = block.next()
