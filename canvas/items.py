"""The scene's plain items: wires, and the frames of open groups."""

from functools import lru_cache
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from .arrangement import Group
from .diagram import Wire
from .geometry import Direction
from .node_item import FULL_DETAIL
from .painting import Kit, color, mix, pen
from .routing import Course

_CORNER = 8


@lru_cache(maxsize=4096)
def wire_path(course: Course, direction: Direction) -> QPainterPath:
    """The course with its corners rounded."""
    points = [QPointF(*direction.flow(*point)) for point, _ in groupby(course)]
    path = QPainterPath(points[0])
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        arriving, leaving = corner - before, after - corner
        radius = min(_CORNER, arriving.manhattanLength() / 2, leaving.manhattanLength() / 2)
        path.lineTo(corner - arriving * (radius / arriving.manhattanLength()))
        path.quadTo(corner, corner + leaving * (radius / leaving.manhattanLength()))
    path.lineTo(points[-1])
    return path


class WireItem(QGraphicsPathItem):
    def __init__(self, wire: Wire) -> None:
        super().__init__()
        self.wire = wire
        self.course: Course = ()
        self._outline: Course = ()
        self.setZValue(-2)

    def follow(self, course: Course, direction: Direction) -> None:
        """The path counts from the wire's start, since most wires keep their outline when the layout shifts."""
        self.course, (x0, y0) = course, course[0]
        if (outline := tuple([(x - x0, y - y0) for x, y in course])) != self._outline:
            self._outline = outline
            self.setPath(wire_path(outline, direction))
        self.setPos(*direction.flow(x0, y0))


class FrameItem(QGraphicsRectItem):
    """The outline of an open group, with its name in the top left corner."""

    def __init__(self, group: Group, members: QRectF, direction: Direction, kit: Kit) -> None:
        super().__init__(members.adjusted(-10, -22, 10, 21 if direction is Direction.DOWN else 10))
        self.layers, self.kit = group.layers, kit
        self.name = kit.caption.fit(group.name, 98, Qt.TextElideMode.ElideLeft)
        self.title = QRectF(self.rect().left(), self.rect().top(), kit.caption.width(self.name) + 20, 20)
        self.setZValue(-3)

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        theme = self.kit.theme
        painter.setPen(pen(mix(theme.canvas, theme.node_border, 0.7)))
        painter.setBrush(color(theme.wire, 20))
        painter.drawRoundedRect(self.rect(), 10, 10)
        if self.kit.zoom >= FULL_DETAIL:
            self.kit.caption.draw(painter, self.title.left() + 10, self.title.center().y(), self.name, theme.muted)
