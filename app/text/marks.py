"""What is drawn over the text: a tint behind selected layers, and waves under problems."""

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QTextEdit

from ...engine.problems import Problem
from ...proto.document import Diagnostic, Document, Span
from ..widgets.appearance import theme
from .code_edit import CodeEdit


def _selection(edit: CodeEdit, document: Document, span: Span, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
    end, cursor = document.span(span.end, span.end), edit.cursor_at(span.line, span.column)
    cursor.setPosition(edit.cursor_at(end.line, end.column).position(), QTextCursor.MoveMode.KeepAnchor)
    selection = QTextEdit.ExtraSelection()
    selection.cursor, selection.format = cursor, look
    return selection


def tint(edit: CodeEdit, document: Document, span: Span) -> QTextEdit.ExtraSelection:
    look, color = QTextCharFormat(), QColor(theme().accent)
    color.setAlpha(22)
    look.setBackground(color)
    look.setProperty(QTextFormat.Property.FullWidthSelection, True)
    after = document.text.find("\n", span.end) + 1
    return _selection(edit, document, span._replace(end=after or span.end), look)


def underline(
    edit: CodeEdit, document: Document, problem: Problem, diagnostic: Diagnostic | None
) -> QTextEdit.ExtraSelection:
    look = QTextCharFormat()
    look.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
    look.setUnderlineColor(QColor(theme().severity(problem.severity)))
    if diagnostic and 0 < diagnostic.span.end - diagnostic.span.start < 200:
        return _selection(edit, document, diagnostic.span, look)
    text = edit.cursor_at(line := problem.line or 1).block().text()
    selection = QTextEdit.ExtraSelection()
    cursor = edit.cursor_at(line, len(text) - len(text.lstrip()) + 1)
    cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
    selection.cursor, selection.format = cursor, look
    return selection
