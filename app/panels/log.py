"""The training log, in Caffe's format."""

from collections import deque
from collections.abc import Iterable

from PySide6.QtWidgets import QPlainTextEdit

from ..widgets.appearance import code_font
from ..widgets.panel import Panel, hint, show_either
from ..widgets.parts import column

MOST_LINES = 2000  # the run's folder has them all


class LogPanel(Panel):
    def __init__(self) -> None:
        super().__init__()
        self._unshown: deque[str] = deque(maxlen=MOST_LINES)
        self.view = QPlainTextEdit(readOnly=True, maximumBlockCount=MOST_LINES)
        self.view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.view.setFont(code_font())
        self._hint = hint("Press Train (F5). The log appears here, and is also saved in the run's folder.")
        self.setLayout(column(self._hint, self.view))
        self.setFocusProxy(self.view)
        self._end = 0
        self.view.verticalScrollBar().rangeChanged.connect(self._stay_at_end)

    def _stay_at_end(self, start: int, end: int) -> None:
        """Also when the panel shrinks, unless the user has scrolled back."""
        bar = self.view.verticalScrollBar()
        if bar.value() >= self._end:
            bar.setValue(end)
        self._end = end

    def clear(self) -> None:
        self._unshown.clear()
        self.view.clear()
        self.invalidate()

    def add(self, lines: Iterable[str]) -> None:
        self._unshown.extend(lines)
        self.invalidate()

    def refresh(self) -> None:
        if self._unshown:
            self.view.appendPlainText("\n".join(self._unshown))
            self._unshown.clear()
        show_either(self.view, self._hint, not self.view.document().isEmpty())
