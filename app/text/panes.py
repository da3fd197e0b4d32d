"""The net and the solver as text, always in step with the model. Every keystroke is an edit of the document."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QPushButton, QTextEdit, QWidget

from ...canvas.model import EditorModel
from ...engine.problems import Problem, Severity
from ...proto.document import Diagnostic, Document, Span
from ..widgets.appearance import appearance, theme
from ..widgets.panel import Panel
from ..widgets.parts import column, label, restyle, row
from .code_edit import CodeEdit
from .completion import Suggestion, suggestions
from .lines import common_ends, edited_text, shown_lines

_MOST_MARKS = 200


class TextPane(Panel):
    def __init__(self, model: EditorModel, *signals: SignalInstance) -> None:
        super().__init__(model.report_changed, *signals)
        self.model = model
        self._shown = ""  # the document's text that the box holds
        self._is_busy = False
        self._problems: dict[int, Problem] = {}  # the worst of each line
        self.edit = CodeEdit(self._suggest)
        self.message, self.fix, self._footer = label(wrap=True), QPushButton(), QWidget()
        self.message.setMinimumWidth(1)
        self._footer.setLayout(column(self.message, row(self.fix, None), margin=8))
        self.setLayout(column(self.edit, self._footer, spacing=0))
        self.setFocusProxy(self.edit)
        self.edit.document().contentsChange.connect(self._note_change)
        self.edit.textChanged.connect(self._commit)
        self.edit.cursorPositionChanged.connect(self._follow_cursor)
        self.fix.clicked.connect(self._apply_fix)
        appearance().changed.connect(self.edit.highlighter.rehighlight)
        self._has_changed = False

    # What a subclass says

    @property
    def document(self) -> Document:
        raise NotImplementedError

    def write(self, text: str) -> None:
        raise NotImplementedError

    def owns(self, problem: Problem) -> bool:
        raise NotImplementedError

    def selected_spans(self) -> list[Span]:
        return []

    def blobs(self) -> Iterable[str]:
        return ()

    def cursor_moved(self) -> None:
        pass

    # The rest

    def diagnostic_of(self, problem: Problem) -> Diagnostic | None:
        """For a mistake in the text itself, which has an exact place."""
        wanted = (problem.message, problem.line)
        return next((each for each in self.document.diagnostics if (each.message, each.span.line) == wanted), None)

    def go_to(self, line: int, column: int) -> None:
        with self.quietly():
            self.edit.setTextCursor(self.edit.cursor_at(line, column))
        self.edit.centerCursor()
        self.edit.setFocus()
        self._explain()

    @property
    def offset(self) -> int:
        """The cursor's place in the document's text."""
        earlier = self._shown.split("\n", number := self.edit.textCursor().blockNumber())[:number]
        return sum(map(len, earlier)) + number + len(self.edit.line_before_cursor())

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """What happens to the box meanwhile is not the user's doing."""
        was_busy, self._is_busy = self._is_busy, True
        try:
            yield
        finally:
            self._is_busy = was_busy

    def refresh(self) -> None:
        if self.document.text != self._shown:
            self._show(shown_lines(self._shown), self.document.text)
        worst_last = sorted(filter(self.owns, self.model.problems), key=lambda each: each.severity is Severity.ERROR)
        self._problems = {each.line: each for each in worst_last[-_MOST_MARKS:] if each.line}
        self.edit.marks = {line: theme().severity(each.severity) for line, each in self._problems.items()}
        tints = map(self._tint, self.selected_spans()[:_MOST_MARKS])
        self.edit.setExtraSelections([*tints, *map(self._underline, self._problems.values())])
        self.edit.gutter.update()
        self._explain()

    def _show(self, old: list[str], text: str) -> None:
        """Only the lines that differ are replaced, so that the cursor and the view stay."""
        new = shown_lines(text)
        head, tail = common_ends(old, new)
        here = self.edit.textCursor()
        line, column = here.blockNumber() + 1, len(self.edit.line_before_cursor()) + 1
        cursor, end = self.edit.cursor_at(head + 1), self.edit.cursor_at(len(old) - tail)
        end.movePosition(QTextCursor.MoveOperation.EndOfBlock)
        cursor.setPosition(end.position(), QTextCursor.MoveMode.KeepAnchor)
        with self.quietly():
            cursor.insertText("\n".join(new[head : len(new) - tail]))
            if head < line <= len(old) - tail:
                self.edit.setTextCursor(self.edit.cursor_at(min(line, len(new) - tail), column))
        self._shown = text

    def _note_change(self) -> None:
        self._has_changed = not self._is_busy

    def _commit(self) -> None:
        """Highlighting also reports a change of text, but no change of contents."""
        if self._is_busy or not self._has_changed:
            return
        self._has_changed = False
        lines = self.edit.document().toRawText().split("\u2029")
        self._shown = text = edited_text(self.document.text, lines, self.document.style.newline)
        with self.quietly():
            self.write(text)
        if shown_lines(self.document.text) != lines:  # refused, or with characters that the box cannot hold
            self._show(lines, self.document.text)
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        if not self._is_busy and not self._has_changed:
            self._explain()
            with self.quietly():
                self.cursor_moved()

    def _explain(self) -> None:
        problem = self._problem_here
        self._footer.setVisible(problem is not None)
        if problem:
            diagnostic = self.diagnostic_of(problem)
            place = f"Line {problem.line}" + (f", column {diagnostic.span.column}" if diagnostic else "")
            self.message.setText(f"{place}: {problem.message}")
            restyle(self.message, "role", problem.severity.value)
            self.fix.setVisible(problem.fix is not None)
            self.fix.setText(problem.fix.label[:40].replace("&", "&&") if problem.fix else "")

    @property
    def _problem_here(self) -> Problem | None:
        """That of the cursor's line, or else the nearest error."""
        line = self.edit.textCursor().blockNumber() + 1
        lines = [other for other, each in self._problems.items() if other == line or each.severity is Severity.ERROR]
        return self._problems[min(lines, key=lambda other: abs(other - line))] if lines else None

    def _apply_fix(self) -> None:
        if problem := self._problem_here:
            self.edit.setFocus()
            self.model.apply_fix(problem)

    def _selection(self, span: Span, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
        end, cursor = self.document.span(span.end, span.end), self.edit.cursor_at(span.line, span.column)
        cursor.setPosition(self.edit.cursor_at(end.line, end.column).position(), QTextCursor.MoveMode.KeepAnchor)
        selection = QTextEdit.ExtraSelection()
        selection.cursor, selection.format = cursor, look
        return selection

    def _tint(self, span: Span) -> QTextEdit.ExtraSelection:
        look, color = QTextCharFormat(), QColor(theme().accent)
        color.setAlpha(22)
        look.setBackground(color)
        look.setProperty(QTextFormat.Property.FullWidthSelection, True)
        after = self.document.text.find("\n", span.end) + 1
        return self._selection(span._replace(end=after or span.end), look)

    def _underline(self, problem: Problem) -> QTextEdit.ExtraSelection:
        look = QTextCharFormat()
        look.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        look.setUnderlineColor(QColor(theme().severity(problem.severity)))
        diagnostic = self.diagnostic_of(problem)
        if diagnostic and 0 < diagnostic.span.end - diagnostic.span.start < 200:
            return self._selection(diagnostic.span, look)
        text = self.edit.cursor_at(line := problem.line or 1).block().text()
        selection = QTextEdit.ExtraSelection()
        cursor = self.edit.cursor_at(line, len(text) - len(text.lstrip()) + 1)
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        selection.cursor, selection.format = cursor, look
        return selection

    def _suggest(self) -> tuple[str, list[Suggestion]]:
        offset, start = self.offset, 0
        for block in self.document.blocks[:-1]:  # reading can begin at the block before the cursor's
            if start + len(block.text) >= offset:
                break
            start += len(block.text)
        return suggestions(self._shown[start:offset], self.document.kind.DESCRIPTOR, self.blobs())


class NetText(TextPane):
    def __init__(self, model: EditorModel) -> None:
        super().__init__(model, model.selection_changed)
        self._followed: tuple[int, ...] = ()

    @property
    def document(self) -> Document:
        return self.model.net

    def write(self, text: str) -> None:
        self.model.set_net_text(text)

    def owns(self, problem: Problem) -> bool:
        return not problem.in_solver

    def selected_spans(self) -> list[Span]:
        return [self.model.net.locate_in_layer(layer) for layer in self.model.selection]

    def blobs(self) -> Iterable[str]:
        return dict.fromkeys(top for layer in self.model.net.layers for top in layer.message.top)

    def cursor_moved(self) -> None:
        if self.edit.hasFocus():
            layer = self.model.net.layer_at(self.offset)
            self.model.select([] if layer is None else [layer])

    def refresh(self) -> None:
        super().refresh()
        selection, is_new = self.model.selection, self.model.selection != self._followed
        self._followed = selection
        if selection and is_new and not self._is_busy:
            span = self.model.net.locate_in_layer(selection[-1])
            with self.quietly():
                self.edit.setTextCursor(self.edit.cursor_at(span.line))
            self.edit.verticalScrollBar().setValue(span.line - 3)
            self._explain()


class SolverText(TextPane):
    @property
    def document(self) -> Document:
        return self.model.solver

    def write(self, text: str) -> None:
        self.model.set_solver_text(text)

    def owns(self, problem: Problem) -> bool:
        return problem.in_solver
