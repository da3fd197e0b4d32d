"""The items that show a diagram. An update touches only those whose values changed."""

from collections.abc import Collection, Mapping
from itertools import pairwise

from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsRectItem, QGraphicsScene, QStyleOptionGraphicsItem, QWidget

from .arrangement import Group
from .diagram import Diagram, Wire
from .geometry import Box, Direction, Point, port_offset
from .graph import Link
from .layout import SPACINGS
from .node_item import FULL_DETAIL, NodeItem
from .painting import Kit, color, pen
from .routing import Course, Span, route
from .theme import Theme


def wire_path(course: Course, direction: Direction) -> QPainterPath:
    def point(across: float, along: float) -> QPointF:
        return QPointF(*direction.flow(across, along))

    path = QPainterPath(point(*course[0]))
    for (x0, y0), (x1, y1) in pairwise(course):
        if x0 == x1 and y1 >= y0:
            path.lineTo(point(x1, y1))
        else:
            reach = (y1 - y0) * 0.75 if y1 > y0 else min(40 + (y0 - y1) / 3, 140)
            path.cubicTo(point(x0, y0 + reach), point(x1, y1 - reach), point(x1, y1))
    return path


class WireItem(QGraphicsPathItem):
    def __init__(self, wire: Wire) -> None:
        super().__init__()
        self.wire = wire
        self.course: Course = ()
        self.setZValue(-2)


class FrameItem(QGraphicsRectItem):
    """The outline of an open group, with its name above."""

    def __init__(self, group: Group, members: QRectF, kit: Kit) -> None:
        self.frame = members.adjusted(-10, -8, 10, 8)
        super().__init__(self.frame.adjusted(0, -16, 0, 0))
        self.group, self.kit = group, kit
        self.name = kit.small.fit(group.name, 96 if members.width() < 300 else 200, Qt.TextElideMode.ElideLeft)
        self.title = QRectF(self.frame.left(), self.frame.top() - 16, kit.small.width(self.name) + 12, 16)
        self.setZValue(-3)

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        theme = self.kit.theme
        painter.setPen(pen(theme.node_border))
        painter.setBrush(color(theme.wire, 22))
        painter.drawRoundedRect(self.frame, 10, 10)
        if self.kit.zoom >= FULL_DETAIL:
            self.kit.small.draw(painter, self.title.left() + 6, self.title.center().y(), self.name, theme.muted)


class DiagramScene(QGraphicsScene):
    def __init__(self, theme: Theme, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)  # a new layout moves every item
        self.kit = Kit(theme)
        self.diagram = Diagram()
        self.nodes: dict[int, NodeItem] = {}
        self.wires: dict[Wire, WireItem] = {}
        self.frames: list[FrameItem] = []
        self.positions: dict[int, Point] = {}
        self.bounds = QRectF()
        self._chosen: set[int] = set()
        self._marked: Wire | None = None
        self._lit: set[Wire] = set()

    def show_diagram(self, diagram: Diagram) -> None:
        old, self.diagram = self.diagram, diagram
        turned = old.direction is not diagram.direction
        reshaped = turned or old.wires.keys() != diagram.wires.keys() or old.frames != diagram.frames
        for key in self.nodes.keys() - diagram.nodes.keys():
            self.removeItem(self.nodes.pop(key))
            del self.positions[key]
            reshaped = True
        for key, node in diagram.nodes.items():
            if (item := self.nodes.get(key)) is None:
                self.nodes[key] = item = NodeItem(key, node, diagram.direction, self.kit)
                self.addItem(item)
            elif item.node != node or turned:
                was = item.node
                reshaped |= (was.size, len(was.tops), len(was.bottoms)) != (
                    node.size,
                    len(node.tops),
                    len(node.bottoms),
                )
                item.show_node(node, diagram.direction)
        for wire in list(self.wires) if turned else self.wires.keys() - diagram.wires.keys():
            self.removeItem(self.wires.pop(wire))
        for wire in diagram.wires.keys() - self.wires.keys():
            self.wires[wire] = WireItem(wire)
            self.wires[wire].setPen(self._wire_pen(wire))
            self.addItem(self.wires[wire])
        moved = {
            key: diagram.positions[key] for key in diagram.nodes if self.positions.get(key) != diagram.positions[key]
        }
        if moved or reshaped:
            self.place(moved)

    def place(self, positions: Mapping[int, Point], reroute: bool = True) -> None:
        """Move nodes, and the wires and frames with them."""
        for key, point in positions.items():
            self.nodes[key].setPos(*point)
        self.positions.update(positions)
        if reroute:
            self._route_wires()
            self._draw_frames()

    def choose(self, layers: Collection[int]) -> None:
        self._chosen = {self.diagram.node_of[layer] for layer in layers if layer in self.diagram.node_of}
        for key, item in self.nodes.items():
            if item.chosen != (key in self._chosen):
                item.chosen = key in self._chosen
                item.update()
        self._light_wires()

    @property
    def marked(self) -> Link | None:
        """The wire that is selected, or about to have a layer put into it."""
        return self.diagram.wires.get(self._marked) if self._marked else None

    def mark(self, wire: Wire | None) -> None:
        self._marked = wire
        self._light_wires()

    def set_look(self, theme: Theme, zoom: float) -> None:
        kit = self.kit
        restyle = theme is not kit.theme or (zoom < FULL_DETAIL) != (kit.zoom < FULL_DETAIL)
        kit.theme, kit.zoom = theme, zoom
        if restyle:
            for wire, item in self.wires.items():
                item.setPen(self._wire_pen(wire))
            self.update()

    def nodes_near(self, point: QPointF) -> list[NodeItem]:
        """Those whose body, ports or labels may be at a point, topmost first."""
        found = self.items(point, Qt.ItemSelectionMode.IntersectsItemBoundingRect)
        return [item for item in found if isinstance(item, NodeItem)]

    def wire_at(self, point: QPointF, reach: float) -> Wire | None:
        area = QRectF(point.x() - reach, point.y() - reach, 2 * reach, 2 * reach)
        found = self.items(area, Qt.ItemSelectionMode.IntersectsItemBoundingRect)
        wires = [item for item in found if isinstance(item, WireItem)]
        stroker = QPainterPathStroker()
        for width in (reach / 2, reach, 2 * reach):  # the nearest wins
            stroker.setWidth(width)
            for item in wires:
                if stroker.createStroke(item.path()).contains(point):
                    return item.wire
        return None

    def _wire_pen(self, wire: Wire) -> QPen:
        theme, lit = self.kit.theme, wire in self._lit
        ink = theme.accent if lit else theme.wire
        if self.kit.zoom < FULL_DETAIL:
            return pen(ink, 1, cosmetic=True)
        return pen(ink, 3 if lit and wire == self._marked else 1.7 if lit else 1.4)

    def _light_wires(self) -> None:
        chosen = self._chosen
        before = self._lit
        self._lit = {w for w in self.wires if w.start[0] in chosen or w.end[0] in chosen or w == self._marked}
        for wire in (before | self._lit) & self.wires.keys():
            self.wires[wire].setPen(self._wire_pen(wire))
            self.wires[wire].setZValue(-1 if wire in self._lit else -2)

    def _route_wires(self) -> None:
        direction, nodes = self.diagram.direction, self.diagram.nodes
        boxes = []
        for key, (x, y) in self.positions.items():
            width, height = nodes[key].size
            boxes.append(Box(*direction.flow(x, y), *direction.flow(x + width, y + height)))

        def end(key: int, slot: int, is_top: bool) -> Point:
            node, (x, y) = nodes[key], self.positions[key]
            dx, dy = port_offset(direction, node.size, is_top, slot, len(node.tops if is_top else node.bottoms))
            return direction.flow(x + dx, y + dy)

        spans = [Span(end(*wire.start, True), end(*wire.end, False), wire.blob) for wire in self.wires]
        courses = route(boxes, spans, SPACINGS[direction].rank - 6)
        for item, course in zip(self.wires.values(), courses, strict=True):
            if item.course != course:
                item.course = course
                item.setPath(wire_path(course, direction))
        across = [edge for box in boxes for edge in (box.left, box.right)] + [x for run in courses for x, _ in run]
        along = [edge for box in boxes for edge in (box.top, box.bottom)]
        corners = (QPointF(*direction.flow(pick(across), pick(along))) for pick in (min, max))
        self.bounds = QRectF(*corners) if boxes else QRectF()

    def _draw_frames(self) -> None:
        for frame in self.frames:
            self.removeItem(frame)
        self.frames = [FrameItem(group, self.extent(group.layers), self.kit) for group in self.diagram.frames]
        for frame in self.frames:
            self.addItem(frame)
            self.bounds |= frame.rect()

    def extent(self, layers: Collection[int]) -> QRectF:
        """The rectangle around the nodes that show some layers."""
        extent = QRectF()
        for key in {self.diagram.node_of[layer] for layer in layers if layer in self.diagram.node_of}:
            extent |= self.nodes[key].scene_body
        return extent

    def bounds_with_labels(self) -> QRectF:
        bounds = QRectF(self.bounds)
        for item in self.nodes.values():
            x, y = self.positions[item.key]
            if x + item.node.size[0] + 150 > self.bounds.right() or y + 60 > self.bounds.bottom():
                for label, _ in item.labels:
                    bounds |= label.translated(x, y).adjusted(0, -2, 0, 2)
            if item.node.note:
                bounds |= item.scene_body.adjusted(-70, -14, 0, 0)
        return bounds
