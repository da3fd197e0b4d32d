"""Templates to start from, and recent projects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QScrollArea, QSizePolicy, QWidget

from ...engine.templates import TEMPLATES
from ..widgets.parts import STRETCH, column, label, row, tool_button
from .recent import recent_paths

_COLUMNS = 3


class StartPage(QScrollArea):
    template_chosen = Signal(str)
    path_chosen = Signal(object)
    browse_chosen = Signal()
    left = Signal()

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.cards: dict[str | Path, QPushButton] = {}

    def fill(self, open_name: str | None) -> None:
        """`open_name` is that of the project to which the user can go back."""
        templates = {
            name: _card(each.title, each.description, partial(self.template_chosen.emit, name))
            for name, each in TEMPLATES.items()
        }
        recent = {
            path: _card(path.name, str(path.parent), partial(self.path_chosen.emit, path), wrap=False)
            for path in recent_paths()[: 2 * _COLUMNS]
        }
        self.cards = dict([*templates.items(), *recent.items()])
        links = [tool_button("Open a prototxt…", self.browse_chosen.emit, "folder-open-outline", "link")]
        if open_name:
            links.append(tool_button(f"Back to {open_name[:40]}", self.left.emit, "arrow-left", "link"))
        body = column(
            row(label("Blobwire", "display"), STRETCH, *links),
            label("Draw, train and try Caffe networks.", "muted"),
            18,
            label("Start a new project", "title"),
            _grid(list(templates.values())),
            *([18, label("Recent", "title"), _grid(list(recent.values()))] if recent else []),
            STRETCH,
            margin=32,
            spacing=8,
        )
        middle, page = QWidget(), QWidget()
        middle.setLayout(body)
        middle.setMaximumWidth(1000)
        line = row(STRETCH, middle, STRETCH)
        line.setStretchFactor(middle, 100)
        page.setLayout(line)
        if old := self.takeWidget():
            old.deleteLater()  # not at once: the click that led here may have been on one of its cards
        self.setWidget(page)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.left.emit()
        else:
            super().keyPressEvent(event)


def _card(title: str, text: str, run: Callable[[], object], wrap: bool = True) -> QPushButton:
    card = QPushButton(autoDefault=False)
    card.setProperty("role", "card")
    card.setAccessibleName(title)
    card.setCursor(Qt.CursorShape.PointingHandCursor)
    card.clicked.connect(lambda: run())
    metrics = card.fontMetrics()
    shown = text if wrap else metrics.elidedText(text, Qt.TextElideMode.ElideLeft, 260)
    card.setLayout(column(label(title, "heading"), label(shown, "muted", wrap=wrap), STRETCH, margin=12, spacing=3))
    card.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    card.setFixedHeight(metrics.lineSpacing() * (5 if wrap else 2) + 32)
    return card


def _grid(cards: list[QPushButton]) -> QGridLayout:
    grid = QGridLayout()
    grid.setSpacing(10)
    for position, card in enumerate(cards):
        grid.addWidget(card, *divmod(position, _COLUMNS))
    for position in range(_COLUMNS):
        grid.setColumnStretch(position, 1)
    return grid
