"""A layer or a folded group on the canvas, with its ports and the labels of the blobs that it makes."""

from collections.abc import Iterable, Iterator
from functools import cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPolygonF
from PySide6.QtWidgets import QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from ..engine.problems import Severity
from .face import CHIP_WIDTH, Face, Label, Text
from .geometry import NODE_HEIGHT, Direction, Point, port_offset
from .graph import Port
from .nodes import Node, Socket
from .painting import Kit, color, glyph, mix, pen
from .theme import FAMILY_ICONS, Theme

FULL_DETAIL = 0.5  # the zoom below which nodes show just a name
NAMES_ONLY = 0.26  # and below this, just a colour

_RADIUS = 5
_PORT = 3.2


def has_mistake(node: Node) -> bool:
    return node.severity is Severity.ERROR and not node.is_from_fork


def distant_color(node: Node, theme: Theme, dimmed: bool) -> str:
    """The one colour that stands for a node from afar."""
    return _tinted(node, theme, theme.node_border, 1) if dimmed else theme.family(node.family)


def _tinted(node: Node, theme: Theme, base: str, amount: float) -> str:
    if node.highlight is None or node.highlight.tone == "neutral":
        return base
    return mix(base, theme.tone(node.highlight.tone), round(amount * min(max(0, node.highlight.strength), 1), 2))


class NodeItem(QGraphicsRectItem):
    """Draws a `Node`. It never edits: gestures find it and ask the model."""

    def __init__(self, key: int, node: Node, direction: Direction, kit: Kit) -> None:
        super().__init__()
        self.key, self.kit = key, kit
        self.chosen = self.hovered = False
        self.target: tuple[bool, Port, bool] | None = None  # (is a top, port, would be accepted) during a wire drag
        self.joined = (False, False)  # to the link before it in a chain, and to the one after
        self.in_line: int | None = None  # the bottom whose wire comes straight at its middle
        self.show_node(node, direction)

    def show_node(self, node: Node, direction: Direction) -> None:
        self.node, self.direction = node, direction
        self._face: Face | None = None
        width, height = node.size
        beside, below = (20, 20) if direction is Direction.DOWN else (direction.spacing.label, 12)
        self.setRect(-12, -12, width + 12 + beside, height + 12 + below)  # with room for labels, ports and marks
        self.update()

    def join(self, before: bool, after: bool, in_line: int | None) -> None:
        if self.joined != (before, after) or self.in_line != in_line:
            self.joined, self.in_line = (before, after), in_line
            self.update()

    @property
    def body(self) -> QRectF:
        return QRectF(0, 0, *self.node.size)

    @property
    def scene_body(self) -> QRectF:
        return self.body.translated(self.pos())

    def port_point(self, is_top: bool, slot: int) -> Point:
        count = len(self.node.tops if is_top else self.node.bottoms)
        return port_offset(self.direction, self.node.size, is_top, slot, count, None if is_top else self.in_line)

    def sockets(self, is_top: bool) -> Iterator[tuple[Socket, QPointF, bool]]:
        """Each port on one side, where it is in the item, and whether it is the spare one."""
        sockets = self.node.tops if is_top else self.node.bottoms
        for slot, socket in enumerate(sockets):
            yield socket, QPointF(*self.port_point(is_top, slot)), False
        if self.node.spare_top if is_top else self.node.spare_bottom:
            yield Socket(Port(self.key, len(sockets)), False), QPointF(*self.port_point(is_top, len(sockets))), True

    @property
    def labels(self) -> list[Label]:
        """A chain carries one blob, so only its last link has a label."""
        return [] if self.joined[1] else self.face.labels

    @property
    def face(self) -> Face:
        if self._face is None:
            self._face = Face(self.node, self.direction, self.kit)
        return self._face

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        if self.kit.zoom < FULL_DETAIL:
            self._paint_from_afar(painter)
            return
        self._paint_body(painter)
        self._paint_badges(painter)
        self._write(painter, [*self.face.texts, *(text for label in self.labels for text in label.texts)])
        self._paint_ports(painter)
        if self.node.severity:
            self._paint_mark(painter, self.node.severity)

    def _write(self, painter: QPainter, texts: Iterable[Text]) -> None:
        theme = self.kit.theme
        for lettering, x, middle, text, strong in texts:
            if text:
                lettering.draw(painter, x, middle, text, theme.text if strong else theme.muted)

    def _paint_from_afar(self, painter: QPainter) -> None:
        kit, node = self.kit, self.node
        outline = kit.theme.text if self.chosen else kit.theme.error if has_mistake(node) else None
        painter.setPen(pen(outline, 2, cosmetic=True) if outline else Qt.PenStyle.NoPen)
        painter.setBrush(color(distant_color(node, kit.theme, kit.dimmed)))
        if kit.zoom < NAMES_ONLY / 2:
            painter.drawRect(self.body)
            return
        painter.drawRoundedRect(self.body, _RADIUS, _RADIUS)
        if kit.zoom >= NAMES_ONLY and node.size[1] >= NODE_HEIGHT:
            title = kit.distant.fit(node.title, node.size[0] - 12, Qt.TextElideMode.ElideLeft)
            ink = kit.theme.text if kit.dimmed else kit.theme.on_accent
            kit.distant.draw(painter, (node.size[0] - kit.distant.width(title)) / 2, node.size[1] / 2, title, ink)

    def _paint_body(self, painter: QPainter) -> None:
        theme, node, body = self.kit.theme, self.node, self.body
        hue = theme.family(node.family)
        is_link = body.height() < NODE_HEIGHT
        painter.setPen(Qt.PenStyle.NoPen)
        if self.chosen:
            painter.setBrush(color(theme.accent, 60))
            painter.drawRoundedRect(body.adjusted(-3, -3, 3, 3), _RADIUS + 3, _RADIUS + 3)
        edge = _tinted(node, theme, mix(theme.node_border, hue, 0.9 if self.hovered else 0.45), 0.9)
        painter.setBrush(color(_tinted(node, theme, theme.node, 0.24)))
        if node.is_group:  # a stack of cards
            painter.setPen(pen(edge))
            for shift in (6, 3):
                painter.drawRoundedRect(body.adjusted(shift, -shift, shift, -shift), _RADIUS, _RADIUS)
            painter.setPen(Qt.PenStyle.NoPen)
        painter.drawRoundedRect(body, _RADIUS, _RADIUS)
        painter.fillPath(_chip(body.height()), color(mix(theme.node, hue, 0.2) if is_link else hue))
        icon = glyph("mdi6.layers-triple" if node.is_group else FAMILY_ICONS[node.family], 14 if is_link else 17)
        painter.fillPath(icon.translated(CHIP_WIDTH / 2, body.height() / 2), color(hue if is_link else theme.on_accent))
        if self.chosen or has_mistake(node):
            painter.setPen(pen(theme.accent if self.chosen else theme.error, 1.5))
        else:
            painter.setPen(pen(edge))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(body, _RADIUS, _RADIUS)

    def _paint_badges(self, painter: QPainter) -> None:
        theme, highlight = self.kit.theme, self.node.highlight
        for area, text, is_rule in self.face.badges:
            if is_rule or highlight is None:
                ink = (
                    theme.train if text.startswith("TRAIN") else theme.test if text.startswith("TEST") else theme.muted
                )
                fill = mix(theme.node, ink, 0.16)
            elif highlight.tone == "neutral":
                ink, fill = theme.text, theme.hover
            else:
                ink, fill = theme.on_accent, theme.tone(highlight.tone)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color(fill))
            painter.drawRoundedRect(area, 3.5, 3.5)
            (self.kit.badge if is_rule else self.kit.caption).draw(
                painter, area.left() + 4, area.center().y(), text, ink
            )

    def _paint_ports(self, painter: QPainter) -> None:
        """At rest, a wired bottom is an arrowhead and the joints of a chain are bare; under the mouse all are rings."""
        theme = self.kit.theme
        for is_top in (False, True):
            for socket, centre, spare in self.sockets(is_top):
                ink, radius = theme.family(self.node.family), _PORT + 1.3 * self.hovered
                aimed_at = self.target is not None and self.target[:2] == (is_top, socket.port)
                if self.target and aimed_at:
                    ink, radius = theme.success if self.target[2] else theme.error, _PORT + 2.6
                elif not self.hovered and (spare or self.joined[is_top]):
                    continue
                elif not self.hovered and socket.wired and not is_top:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(color(theme.accent if self.chosen else theme.wire))
                    painter.drawPolygon(_arrow(self.direction).translated(centre))
                    continue
                elif not self.hovered and socket.wired:
                    radius -= 0.8
                painter.setPen(pen(theme.muted if spare and not aimed_at else ink, 1.3))
                painter.setBrush(color(ink if socket.wired or aimed_at else theme.node))
                painter.drawEllipse(centre, radius, radius)
                if spare:
                    painter.fillPath(glyph("mdi6.plus-thick", 8).translated(centre), color(theme.muted))

    def _paint_mark(self, painter: QPainter, severity: Severity) -> None:
        theme, centre = self.kit.theme, QPointF(self.node.size[0] - 1, 1)
        painter.setPen(pen(theme.canvas, 1.5))
        painter.setBrush(color(theme.family(None) if self.node.is_from_fork else theme.severity(severity)))
        painter.drawEllipse(centre, 7.5, 7.5)
        icon = "mdi6.information-variant" if severity is Severity.NOT_IN_CAFFE else "mdi6.exclamation-thick"
        icon = "mdi6.source-fork" if self.node.is_from_fork else icon
        painter.fillPath(glyph(icon, 11).translated(centre), color(theme.on_accent))


@cache
def _arrow(direction: Direction) -> QPolygonF:
    return QPolygonF([QPointF(*direction.flow(*point)) for point in ((-3.4, -6), (3.4, -6), (0, 0.6))])


@cache
def _chip(height: float) -> QPainterPath:
    """The coloured left end of a node."""
    path = QPainterPath(QPointF(CHIP_WIDTH, 0))
    path.arcTo(0, 0, 2 * _RADIUS, 2 * _RADIUS, 90, 90)
    path.arcTo(0, height - 2 * _RADIUS, 2 * _RADIUS, 2 * _RADIUS, 180, 90)
    path.lineTo(CHIP_WIDTH, height)
    path.closeSubpath()
    return path
