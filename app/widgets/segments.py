"""A row of buttons of which one is down."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from .parts import row, tool_button


class Segments(QWidget):
    chosen = Signal()

    def __init__(self, titles: Sequence[str], current: int = 0) -> None:
        super().__init__()
        self.current = current
        self.buttons = [tool_button(each, partial(self.choose, n), role="segment") for n, each in enumerate(titles)]
        for button in self.buttons:
            button.setCheckable(True)
            button.setAutoExclusive(True)
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.buttons[current].setChecked(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setLayout(row(*self.buttons, spacing=2))

    def choose(self, position: int) -> None:
        self.current = position
        self.buttons[position].setChecked(True)
        self.chosen.emit()
