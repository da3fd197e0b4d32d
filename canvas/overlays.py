"""Small widgets that float over the canvas: messages, the search box and the minimap."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QIcon, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QFrame, QLabel, QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from .geometry import Direction
from .node_item import distant_color, has_mistake
from .painting import color, pen
from .viewport import Viewport

_MOST_CHOICES = 200
_ROWS = 9
_MINIMAP_LAG_MS = 120


class Toast(QLabel):
    """One sentence at the top of the canvas."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText, wordWrap=True, objectName="toast")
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
        super().__init__(parent, objectName="picker")
        self._canvas, self._home = parent, returns_focus_to
        self._choices: Sequence[Choice] = ()
        self._shown: list[Choice] = []
        self._answer: Callable[[str], object] | None = None
        self.title = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.field = QLineEdit()
        self.list = QListWidget(uniformItemSizes=True)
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
        self._narrow()
        self.list.setVisible(self._answer is None)
        self.list.setFixedHeight(max(self.list.sizeHintForRow(0), 22) * min(max(len(self._choices), 1), _ROWS) + 4)
        self.show()
        self.setFixedWidth(310)
        self.adjustSize()
        room = self._canvas.size() - self.size()
        self.move(max(min(at.x(), room.width() - 8), 8), max(min(at.y(), room.height() - 8), 8))
        self.raise_()
        self.field.setFocus()

    def _narrow(self) -> None:
        typed = self.field.text().strip().lower()
        ranked = [(rank, choice) for choice in self._choices if (rank := _match(typed, choice)) is not None]
        self._shown = [choice for _, choice in sorted(ranked, key=lambda pair: pair[0])][:_MOST_CHOICES]
        self.list.clear()
        for choice in self._shown:
            QListWidgetItem(choice.icon, f"{choice.text}   {choice.detail}".rstrip(), self.list)
        self.list.setCurrentRow(0)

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


class Minimap(QWidget):
    """The whole net, shown while it does not fit the view. A deep net is squeezed lengthwise, to keep some breadth."""

    def __init__(self, view: Viewport, parent: QWidget) -> None:
        super().__init__(parent)
        self.view = view
        self.wanted = True
        self._picture: QPixmap | None = None
        self._outdated = QTimer(self, singleShot=True, interval=_MINIMAP_LAG_MS)
        self._outdated.timeout.connect(self.redraw)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Minimap")
        self.hide()

    def redraw(self) -> None:
        self._picture = None
        self.follow()

    def redraw_soon(self) -> None:
        """After an edit, which the canvas shows first."""
        self._outdated.start()
        self.follow()

    def follow(self) -> None:
        scene, view = self.view.diagram_scene, self.view
        self.setVisible(self.wanted and len(scene.nodes) > 15 and not view.visible.contains(scene.bounds))
        down = scene.diagram.direction is Direction.DOWN
        size = (84, min(view.height() - 24, 240)) if down else (min(view.width() // 2, 300), 72)
        if size != (self.width(), self.height()):
            self._picture = None
        self.setGeometry(view.width() - size[0] - 12, view.height() - size[1] - 12, *size)
        self.update()

    def _to_map(self) -> QTransform:
        bounds, room = self.view.diagram_scene.bounds, QRectF(self.rect()).adjusted(8, 8, -8, -8)
        x, y = (
            min(have / max(need, 1), 0.12)
            for have, need in ((room.width(), bounds.width()), (room.height(), bounds.height()))
        )
        transform = QTransform.fromTranslate(room.center().x(), room.center().y()).scale(x, y)
        return transform.translate(-bounds.center().x(), -bounds.center().y())

    def _draw_net(self) -> QPixmap:
        theme, scene = self.view.theme, self.view.diagram_scene
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        to_map = self._to_map()
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen(theme.border))
            painter.setBrush(color(theme.panel))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            for key, node in scene.diagram.nodes.items():
                area = to_map.mapRect(QRectF(*scene.positions[key], *node.size))
                if has_mistake(node):
                    painter.fillRect(area.adjusted(-0.5, -0.5, 0.5, 0.5), color(theme.error))
                else:
                    painter.fillRect(area, color(distant_color(node, theme, scene.kit.dimmed)))
        return picture

    def paintEvent(self, event: QPaintEvent) -> None:
        self._picture = self._picture or self._draw_net()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen(self.view.theme.accent, 1.2))
            painter.setBrush(color(self.view.theme.accent, 36))
            seen = self._to_map().mapRect(self.view.visible).intersected(QRectF(self.rect()).adjusted(2, 2, -2, -2))
            painter.drawRoundedRect(seen, 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x, y = event.position().x(), event.position().y()
        inside = QPointF(min(max(x, 8), self.width() - 8), min(max(y, 8), self.height() - 8))
        self.view.look_at(self._to_map().inverted()[0].map(inside))
