"""The small picture of the whole net, in a corner of the canvas."""

from PySide6.QtCore import QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from .geometry import Direction
from .node_item import FULL_DETAIL, distant_color, has_mistake
from .painting import color, pen
from .viewport import Viewport

_LAG_MS = 120


class Minimap(QWidget):
    """The whole net, shown while it does not fit the view. A deep net is squeezed lengthwise, to keep some breadth."""

    def __init__(self, view: Viewport, parent: QWidget) -> None:
        super().__init__(parent)
        self.view = view
        self.wanted = True
        self._picture: QPixmap | None = None
        self._outdated = QTimer(self, singleShot=True, interval=_LAG_MS)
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
        is_large = len(scene.nodes) > 15 or view.fitting_zoom(scene.bounds) < min(view.zoom / 2, FULL_DETAIL)
        self.setVisible(self.wanted and is_large and not view.visible.contains(scene.bounds))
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
