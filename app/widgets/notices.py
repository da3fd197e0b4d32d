"""Messages above the canvas, which wait to be read and never block the window."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QFrame, QLabel, QLayout, QProgressBar, QPushButton, QToolButton, QWidget

from .parts import column, label, row, show_progress, tool_button

Choices = Mapping[str, Callable[[], object]]
_MOST_SHOWN = 2
_MOST_LINES = 5
_MOST_CHARACTERS = 900


class Notices(QWidget):
    """There is at most one notice on each topic. Only the newest show, and the earlier ones wait behind a link."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}
        self._frames: dict[str, QFrame] = {}
        self._links: dict[str, QToolButton] = {}  # of the messages, oldest first; a task's progress always shows
        self._shows_all = False
        self._stack = column(spacing=0)
        self.setLayout(self._stack)

    def tell(self, topic: str, text: str, choices: Choices | None = None, severity: str = "") -> None:
        self.dismiss(topic)
        shown = "\n".join(text.splitlines()[:_MOST_LINES])[:_MOST_CHARACTERS]
        message = label(shown + (" …" if len(shown) < len(text.rstrip()) else ""), wrap=True)
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        buttons = [QPushButton(name.replace("&", "&&")) for name in choices or {}]
        for button, run in zip(buttons, (choices or {}).values(), strict=True):
            button.clicked.connect(partial(self._choose, topic, run))
        self._links[topic] = link = tool_button("", self._fold_or_unfold, role="link")
        line = row(4, message, link, *buttons, tool_button("Dismiss", partial(self.dismiss, topic), "close"), margin=6)
        line.setStretchFactor(message, 1)
        self._add(topic, text, line, severity)
        self._shows_all = False
        self._show_newest()

    def progress(self, topic: str, text: str, done: int, total: int, cancel: Callable[[], object]) -> None:
        """A total of 0 is unknown."""
        if topic not in self._frames:
            bar, button = QProgressBar(textVisible=False), QPushButton("Cancel")
            bar.setFixedWidth(160)
            button.clicked.connect(lambda: cancel())
            message = label(wrap=True)
            line = row(4, message, bar, 6, button, margin=6)
            line.setStretchFactor(message, 1)
            self._add(topic, text, line, "")
        frame, self.texts[topic] = self._frames[topic], text
        frame.findChildren(QLabel)[0].setText(text)
        show_progress(frame.findChildren(QProgressBar)[0], done, total)

    def _add(self, topic: str, text: str, line: QLayout, severity: str) -> None:
        frame = QFrame()
        frame.setProperty("role", "notice")
        frame.setProperty("severity", severity)
        frame.setLayout(line)
        for button in frame.findChildren(QAbstractButton):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the focus where the user was working
        self.texts[topic], self._frames[topic] = text, frame
        self._stack.addWidget(frame)

    def _fold_or_unfold(self) -> None:
        self._shows_all = not self._shows_all
        self._show_newest()

    def _show_newest(self) -> None:
        earlier = len(self._links) - _MOST_SHOWN
        first = 0 if self._shows_all else earlier
        for place, (topic, link) in enumerate(self._links.items()):
            self._frames[topic].setVisible(place >= first)
            link.setText("Show fewer" if self._shows_all else f"{earlier} earlier")
            link.setVisible(earlier > 0 and place == first)

    def error(self, topic: str, text: str, choices: Choices | None = None) -> None:
        self.tell(topic, text, choices, "error")

    def dismiss(self, topic: str) -> None:
        if frame := self._frames.pop(topic, None):
            del self.texts[topic]
            frame.hide()
            frame.deleteLater()
            self._links.pop(topic, None)
            self._show_newest()

    def clear(self) -> None:
        for topic in list(self._frames):
            self.dismiss(topic)

    def _choose(self, topic: str, run: Callable[[], object]) -> None:
        self.dismiss(topic)
        run()
