"""A layer or a folded group on the canvas, with its ports and the labels of the blobs that it makes."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from ..engine.problems import Severity
from .diagram import Node, Socket
from .geometry import NODE_HEIGHT, Direction, Point, port_offset
from .graph import Port
from .painting import Kit, Lettering, color, glyph, mix, pen
from .theme import FAMILY_ICONS

FULL_DETAIL = 0.5  # the zoom below which nodes show just a name
NAMES_ONLY = 0.22  # and below this, just a colour

_RADIUS = 6
_CHIP = 30
_PORT = 3.4
_LONGEST_LABEL = 256
_MARKS = {Severity.ERROR: "mdi6.exclamation-thick", Severity.WARNING: "mdi6.exclamation-thick"}


class _Text(NamedTuple):
    lettering: Lettering
    x: float
    middle: float
    text: str
    strong: bool


class _Face(NamedTuple):
    """What takes time to work out, kept until the node changes."""

    texts: list[_Text]
    labels: list[tuple[QRectF, Socket]]
    badge: tuple[QRectF, str] | None
    chip: QPainterPath


class NodeItem(QGraphicsRectItem):
    """Draws a `Node`. It never edits: gestures find it and ask the model."""

    def __init__(self, key: int, node: Node, direction: Direction, kit: Kit) -> None:
        super().__init__()
        self.key, self.kit = key, kit
        self.chosen = self.hovered = False
        self.target: tuple[bool, Port, bool] | None = None  # (is a top, port, would be accepted) during a wire drag
        self.show_node(node, direction)

    def show_node(self, node: Node, direction: Direction) -> None:
        self.node, self.direction = node, direction
        self._face: _Face | None = None
        width, height = node.size
        self.setRect(-70, -14, width + 230, height + 38)  # with room for labels, notes and marks
        self.update()

    @property
    def body(self) -> QRectF:
        return QRectF(0, 0, *self.node.size)

    @property
    def scene_body(self) -> QRectF:
        return self.body.translated(self.pos())

    def port_point(self, is_top: bool, slot: int) -> Point:
        count = len(self.node.tops if is_top else self.node.bottoms)
        return port_offset(self.direction, self.node.size, is_top, slot, count)

    def sockets(self, is_top: bool) -> Iterator[tuple[Socket, QPointF, bool]]:
        """Each port on one side, where it is in the item, and whether it is the spare one."""
        sockets = self.node.tops if is_top else self.node.bottoms
        for slot, socket in enumerate(sockets):
            yield socket, QPointF(*self.port_point(is_top, slot)), False
        if self.node.spare_top if is_top else self.node.spare_bottom:
            yield Socket(Port(self.key, len(sockets)), False), QPointF(*self.port_point(is_top, len(sockets))), True

    @property
    def labels(self) -> list[tuple[QRectF, Socket]]:
        return self.face.labels

    @property
    def face(self) -> _Face:
        if self._face is None:
            self._face = self._lay_out_face()
        return self._face

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        if self.kit.zoom < FULL_DETAIL:
            self._paint_from_afar(painter)
            return
        theme, face = self.kit.theme, self.face
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color(theme.canvas, 225))
        for rect, _ in face.labels:
            painter.drawRoundedRect(rect, 3, 3)
        self._paint_body(painter, face)
        if face.badge:
            rect, rule = face.badge
            ink = theme.train if rule.startswith("TRAIN") else theme.test if rule.startswith("TEST") else theme.muted
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(color(mix(theme.node, ink, 0.17)))
            painter.drawRoundedRect(rect, 3.5, 3.5)
            self.kit.badge.draw(painter, rect.left() + 4, rect.center().y(), rule, ink)
        for lettering, x, middle, text, strong in face.texts:
            lettering.draw(painter, x, middle, text, theme.text if strong else theme.muted)
        self._paint_ports(painter)
        if self.node.severity:
            self._paint_mark(painter, self.node.severity)

    def _paint_from_afar(self, painter: QPainter) -> None:
        kit, node = self.kit, self.node
        hue = kit.theme.family(node.family)
        outline = kit.theme.text if self.chosen else kit.theme.error if node.severity is Severity.ERROR else None
        painter.setPen(pen(outline, 2, cosmetic=True) if outline else Qt.PenStyle.NoPen)
        painter.setBrush(color(hue))
        if kit.zoom < NAMES_ONLY:
            painter.drawRect(self.body)
            return
        painter.drawRoundedRect(self.body, _RADIUS, _RADIUS)
        title = kit.distant.fit(node.title, node.size[0] - 16, Qt.TextElideMode.ElideLeft)
        x = (node.size[0] - kit.distant.width(title)) / 2
        kit.distant.draw(painter, x, node.size[1] / 2, title, kit.theme.on_accent)

    def _paint_body(self, painter: QPainter, face: _Face) -> None:
        theme, node, body = self.kit.theme, self.node, self.body
        hue = theme.family(node.family)
        if self.chosen:
            painter.setBrush(color(theme.accent, 60))
            painter.drawRoundedRect(body.adjusted(-3.5, -3.5, 3.5, 3.5), _RADIUS + 3, _RADIUS + 3)
        else:
            painter.setBrush(color("#000000", 70 if theme.is_dark else 16))
            painter.drawRoundedRect(body.adjusted(0, 1, 0, 1.8), _RADIUS, _RADIUS)
        edge = mix(theme.node_border, hue, 0.85 if self.hovered else 0.35)
        painter.setBrush(color(theme.node))
        if node.is_group:  # a stack of cards
            painter.setPen(pen(edge))
            for shift in (6, 3):
                painter.drawRoundedRect(body.adjusted(shift, -shift, shift, -shift), _RADIUS, _RADIUS)
            painter.setPen(Qt.PenStyle.NoPen)
        painter.drawRoundedRect(body, _RADIUS, _RADIUS)
        painter.fillPath(face.chip, color(hue))
        icon = "mdi6.layers-triple" if node.is_group else FAMILY_ICONS[node.family]
        shape = glyph(icon, 17 if body.height() >= NODE_HEIGHT else 14)
        painter.fillPath(shape.translated(_CHIP / 2, body.height() / 2), color(theme.on_accent))
        if self.chosen or node.severity is Severity.ERROR:
            painter.setPen(pen(theme.accent if self.chosen else theme.error, 1.5))
        else:
            painter.setPen(pen(edge))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(body, _RADIUS, _RADIUS)

    def _paint_ports(self, painter: QPainter) -> None:
        theme = self.kit.theme
        hue = theme.family(self.node.family)
        for is_top in (False, True):
            for socket, centre, spare in self.sockets(is_top):
                ink, radius = hue, _PORT + 1.2 * self.hovered
                aimed_at = self.target is not None and self.target[:2] == (is_top, socket.port)
                if self.target and aimed_at:
                    ink, radius = theme.success if self.target[2] else theme.error, _PORT + 2.6
                elif spare and not self.hovered:
                    continue
                painter.setPen(pen(theme.muted if spare and not aimed_at else ink, 1.3))
                painter.setBrush(color(ink if socket.wired or aimed_at else theme.node))
                painter.drawEllipse(centre, radius, radius)
                if spare:
                    painter.fillPath(glyph("mdi6.plus-thick", 8).translated(centre), color(theme.muted))

    def _paint_mark(self, painter: QPainter, severity: Severity) -> None:
        theme, centre = self.kit.theme, QPointF(self.node.size[0] - 1, 1)
        painter.setPen(pen(theme.canvas, 1.5))
        painter.setBrush(color(theme.severity(severity)))
        painter.drawEllipse(centre, 7.5, 7.5)
        mark = glyph(_MARKS.get(severity, "mdi6.information-variant"), 12)
        painter.fillPath(mark.translated(centre), color(theme.on_accent))

    def _lay_out_face(self) -> _Face:
        kit, node = self.kit, self.node
        width, height = node.size
        two_lines = height >= NODE_HEIGHT
        left, right, first = _CHIP + 8, width - 8, 12.5 if two_lines else height / 2
        badge = None
        if node.rule:
            rule = kit.badge.fit(node.rule, 96 if two_lines else 44)
            badge = QRectF(right - kit.badge.width(rule) - 8, first - 6.5, kit.badge.width(rule) + 8, 13), rule
        end = badge[0].left() - 4 if badge else right
        detail = " · ".join(filter(None, [node.kind, node.summary]))
        if two_lines:
            texts = [_Text(kit.small, left, 27.5, self._fit_detail(detail, right - left), False)]
        else:
            room = max(end - left - kit.title.width(node.title) - 8, min(kit.small.width(node.kind) + 1, 60))
            detail = detail if kit.small.width(detail) <= room else kit.small.fit(node.kind, room)
            texts = [_Text(kit.small, end - kit.small.width(detail), first, detail, False)]
            end = texts[0].x - 6
        texts.append(
            _Text(kit.title, left, first, kit.title.fit(node.title, end - left, Qt.TextElideMode.ElideLeft), True)
        )
        if node.note:
            note = kit.small.fit(node.note, 64)
            x, middle = (-6 - kit.small.width(note), height / 2) if self.direction is Direction.DOWN else (2, -8)
            texts.append(_Text(kit.small, x, middle, note, True))
        labels = [
            self._label(slot, socket, texts) for slot, socket in enumerate(node.tops) if socket.name or socket.shape
        ]
        return _Face(texts, labels, badge, _chip(height))

    def _fit_detail(self, detail: str, room: float) -> str:
        """Where both do not fit, a long type gives way to the settings."""
        small, node = self.kit.small, self.node
        if small.width(detail) > room and node.summary:
            kind = small.fit(node.kind, max(room - small.width(f" · {node.summary}"), 38))
            detail = f"{kind} · {node.summary}"
        return small.fit(detail, room)

    def _label(self, slot: int, socket: Socket, texts: list[_Text]) -> tuple[QRectF, Socket]:
        """Add the texts of a blob's label, and give the area behind them."""
        small, count = self.kit.small, len(self.node.tops)
        x, y = self.port_point(True, slot)
        if self.direction is Direction.RIGHT and count == 1:
            name = small.fit(socket.name, 98, Qt.TextElideMode.ElideLeft)
            shape = small.fit(socket.shape, 104)
            texts += [_Text(small, x + 7, y - 8, name, False), _Text(small, x + 7, y + 8, shape, True)]
            return QRectF(x + 5, y - 15, small.width(name) + 4, 13), socket
        if self.direction is Direction.RIGHT:
            room, middle = 128.0 if count == 2 else 0, y - 7
        else:
            following = self.port_point(True, slot + 1)[0] - x - 12 if slot + 1 < count else 120
            room, middle = _LONGEST_LABEL if count == 1 else following, y + 10.5
        shape = small.fit(socket.shape, room)
        name = small.fit(socket.name, min(room - small.width(shape) - 5, 160), Qt.TextElideMode.ElideLeft)
        gap = small.width(name) + 5 * bool(name)
        texts += [_Text(small, x + 7, middle, name, False), _Text(small, x + 7 + gap, middle, shape, True)]
        return QRectF(x + 5, middle - 6.5, gap + small.width(shape) + 4, 13), socket


def _chip(height: float) -> QPainterPath:
    """The coloured left end of a node."""
    path = QPainterPath(QPointF(_CHIP, 0))
    path.arcTo(0, 0, 2 * _RADIUS, 2 * _RADIUS, 90, 90)
    path.arcTo(0, height - 2 * _RADIUS, 2 * _RADIUS, 2 * _RADIUS, 180, 90)
    path.lineTo(_CHIP, height)
    path.closeSubpath()
    return path
