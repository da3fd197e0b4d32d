"""What panels have in common."""

from PySide6.QtCore import Qt, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from .appearance import appearance
from .parts import label, tooltip


class Panel(QWidget):
    """Calls `refresh` after any of the signals or a change of theme, but not until it is on the screen."""

    def __init__(self, *signals: SignalInstance) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self._is_stale = True
        for signal in (*signals, appearance().changed):
            signal.connect(self.invalidate)

    def refresh(self) -> None:
        raise NotImplementedError

    def invalidate(self) -> None:
        self._is_stale = not self.isVisible()
        if not self._is_stale:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_stale:
            self.invalidate()


class Caption(QLabel):
    """One plain line in a heading. It takes the room that is left, and its tooltip has what does not fit."""

    def __init__(self, role: str = "muted") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        policy.setHorizontalStretch(1)
        self.setSizePolicy(policy)

    def say(self, text: str, more: str = "") -> None:
        self.setText(text)
        self.setToolTip(tooltip(f"{text}\n{more}".strip()))


def hint(text: str) -> QLabel:
    """What an empty panel says."""
    made = label(text, "muted", wrap=True)
    made.setAlignment(Qt.AlignmentFlag.AlignCenter)
    made.setMargin(16)
    return made


def show_either(content: QWidget, empty: QWidget, has_content: bool) -> None:
    (empty if has_content else content).hide()
    (content if has_content else empty).show()
