"""Recent projects, and templates to start from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QLayout, QPushButton, QScrollArea, QSizePolicy, QWidget

from ...engine.templates import TEMPLATES, read_template
from ..widgets.parts import STRETCH, column, label, row, tool_button, tooltip
from .net_sketch import NetSketch
from .recent import recent_paths

_COLUMNS = 4
_SIDE_WIDTH = 250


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
        self.cards = {}
        side, middle, page = QWidget(), QWidget(), QWidget()
        side.setLayout(self._side(open_name))
        side.setFixedWidth(_SIDE_WIDTH)
        templates = column(12, label("Start a new project", "title"), 4, self._templates(), STRETCH)
        middle.setLayout(body := row(side, templates, margin=28, spacing=28))
        body.setStretchFactor(templates, 1)
        middle.setMaximumWidth(1320)
        page.setLayout(line := row(STRETCH, middle, STRETCH))
        line.setStretchFactor(middle, 100)
        if old := self.takeWidget():
            old.deleteLater()  # not at once: the click that led here may have been on one of its cards
        self.setWidget(page)

    def _side(self, open_name: str | None) -> QLayout:
        links = [tool_button("Open a prototxt…", self.browse_chosen.emit, "folder-open-outline", "link")]
        if open_name:
            links.append(tool_button(f"Back to {self._fitted(open_name, 90)}", self.left.emit, "arrow-left", "link"))
        recent = [self._recent(path) for path in recent_paths()]
        logo = QLabel(pixmap=self.windowIcon().pixmap(36))
        side = column(
            row(logo, label("Blobwire", "display"), STRETCH, spacing=10),
            label("Draw, train and try Caffe networks.", "muted", wrap=True),
            12,
            *links,
            spacing=3,
        )
        if recent:
            side.addLayout(column(18, label("Recent", "heading"), 4, *recent, spacing=3))
        side.addStretch(1)
        return side

    def _fitted(self, text: str, margin: int) -> str:
        return self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, _SIDE_WIDTH - margin)

    def _recent(self, path: Path) -> QPushButton:
        name, place = label(self._fitted(path.name, 20)), label(self._fitted(str(path.parent), 20), "muted")
        content = column(name, place, margin=6, spacing=0)
        card = self.cards[path] = _card(path.name, content, partial(self.path_chosen.emit, path), "row")
        card.setToolTip(tooltip(str(path)))
        card.setFixedHeight(content.sizeHint().height())
        return card

    def _templates(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setSpacing(12)
        for position, (name, each) in enumerate(TEMPLATES.items()):
            sketch, about = NetSketch(read_template(name)[0].message), label(each.description, "muted", wrap=True)
            content = column(sketch, 4, label(each.title, "heading"), about, STRETCH, margin=12, spacing=3)
            card = self.cards[name] = _card(each.title, content, partial(self.template_chosen.emit, name), "card")
            card.setFixedHeight(sketch.height() + 4 * self.fontMetrics().lineSpacing() + 42)
            grid.addWidget(card, *divmod(position, _COLUMNS))
            grid.setColumnStretch(position % _COLUMNS, 1)
        return grid

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.left.emit()
        else:
            super().keyPressEvent(event)


def _card(title: str, content: QLayout, run: Callable[[], object], role: str) -> QPushButton:
    card = QPushButton(autoDefault=False)
    card.setProperty("role", role)
    card.setAccessibleName(title)
    card.setCursor(Qt.CursorShape.PointingHandCursor)
    card.clicked.connect(lambda: run())
    card.setLayout(content)
    card.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return card
