"""Small widgets that float over the canvas: messages and the search box."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QIcon, QKeyEvent
from PySide6.QtWidgets import QFrame, QLabel, QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

_MOST_CHOICES = 200
_ROWS = 9


class Toast(QLabel):
    """One sentence at the top of the canvas."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setObjectName("toast")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._canvas = parent
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def say(self, message: str, warning: bool = True) -> None:
        self.setText(message[:400])
        self.setProperty("warning", warning)
        self.style().polish(self)
        width = min(self.fontMetrics().horizontalAdvance(self.text()) + 36, self._canvas.width() - 40)
        self.setGeometry((self._canvas.width() - width) // 2, 12, width, self.heightForWidth(width))
        self.setVisible(bool(message))
        self.raise_()
        self._timer.start(3000 + 40 * len(message))


class Choice(NamedTuple):
    text: str
    detail: str
    icon: QIcon
    action: Callable[[], object]


class Picker(QFrame):
    """A box to type in, with a list that narrows to match. Without choices it asks for a word."""

    def __init__(self, parent: QWidget, returns_focus_to: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("picker")
        self._canvas, self._home = parent, returns_focus_to
        self._choices: Sequence[Choice] = ()
        self._shown: list[Choice] = []
        self._answer: Callable[[str], object] | None = None
        self.title = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.field = QLineEdit()
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setIconSize(QSize(16, 16))
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusProxy(self.field)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 8)
        layout.setSpacing(6)
        for widget in (self.title, self.field, self.list):
            layout.addWidget(widget)
        self.field.textChanged.connect(self._narrow)
        self.field.installEventFilter(self)
        self.list.itemClicked.connect(self._accept)
        self.hide()

    def choose(self, title: str, choices: Sequence[Choice], at: QPoint, text: str = "") -> None:
        self._choices, self._answer = choices, None
        self._open(title, text, at)

    def ask(self, title: str, text: str, at: QPoint, answer: Callable[[str], object]) -> None:
        self._choices, self._answer = (), answer
        self._open(title, text, at)
        self.field.selectAll()

    def _open(self, title: str, text: str, at: QPoint) -> None:
        self.title.setText(self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, 280))
        self.field.setAccessibleName(title)
        self.field.setText(text)
        self.setFixedWidth(310)
        self.show()
        self._narrow()
        self._fit(len(self._choices))  # so that it stays in the canvas however the list changes
        room = self._canvas.size() - self.size()
        self.move(max(min(at.x(), room.width() - 8), 8), max(min(at.y(), room.height() - 8), 8))
        self._fit(len(self._shown))
        self.raise_()
        self.field.setFocus()

    def _fit(self, rows: int) -> None:
        self.list.setVisible(rows > 0)
        self.list.setFixedHeight(max(self.list.sizeHintForRow(0), 22) * min(rows, _ROWS) + 4)
        self.adjustSize()

    def _narrow(self) -> None:
        typed = self.field.text().strip().lower()
        ranked = [(rank, choice) for choice in self._choices if (rank := _match(typed, choice)) is not None]
        self._shown = [choice for _, choice in sorted(ranked, key=lambda pair: pair[0])][:_MOST_CHOICES]
        self.list.clear()
        for choice in self._shown:
            QListWidgetItem(choice.icon, f"{choice.text}   {choice.detail}".rstrip(), self.list)
        self.list.setCurrentRow(0)
        self._fit(len(self._shown))

    def _accept(self) -> None:
        row = self.list.currentRow()
        if self._answer is None and row < 0:
            return
        self._home.setFocus()
        self.hide()
        if self._answer:
            self._answer(self.field.text().strip())
        else:
            self._shown[row].action()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.hide()
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            self._accept()
        elif event.key() == Qt.Key.Key_Escape:
            self._home.setFocus()
            self.hide()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.list.keyPressEvent(event)
        else:
            return False
        return True


def _match(typed: str, choice: Choice) -> int | None:
    """Lower is better: the name, its start, its initials (ip for InnerProduct), a part of it or of the detail."""
    name = choice.text.lower()
    initials = "".join(filter(str.isupper, choice.text)).lower()
    ways = (name == typed, name.startswith(typed), initials == typed, typed in name, typed in choice.detail.lower())
    return ways.index(True) if any(ways) else None
