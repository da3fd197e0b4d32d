"""A document as text, always in step with the model. Every keystroke is an edit of the document."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPushButton, QWidget

from ...canvas.model import EditorModel
from ...engine.problems import Problem, Severity
from ...proto.document import Diagnostic, Document, Span
from ..widgets.appearance import appearance, theme
from ..widgets.panel import Panel
from ..widgets.parts import column, label, restyle, row
from .code_edit import CodeEdit
from .completion import Suggestion, suggestions
from .lines import common_ends, edited_text, shown_lines
from .marks import tint, underline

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
        tints = [tint(self.edit, self.document, span) for span in self.selected_spans()[:_MOST_MARKS]]
        waves = [
            underline(self.edit, self.document, each, self.diagnostic_of(each)) for each in self._problems.values()
        ]
        self.edit.setExtraSelections([*tints, *waves])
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

    def _suggest(self) -> tuple[str, list[Suggestion]]:
        offset, start = self.offset, 0
        for block in self.document.blocks[:-1]:  # reading can begin at the block before the cursor's
            if start + len(block.text) >= offset:
                break
            start += len(block.text)
        return suggestions(self._shown[start:offset], self.document.kind.DESCRIPTOR, self.blobs())
