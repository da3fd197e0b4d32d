"""The items that show a diagram. An update touches only those whose values changed."""

from collections.abc import Collection, Mapping
from itertools import groupby

from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsRectItem, QGraphicsScene, QStyleOptionGraphicsItem, QWidget

from .arrangement import Group
from .diagram import Diagram, Wire
from .geometry import Box, Direction, Point
from .graph import Link
from .node_item import FULL_DETAIL, NodeItem
from .painting import Kit, color, mix, pen
from .routing import Course, Span, route
from .theme import Theme

_CORNER = 8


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
        self.setZValue(-2)


class FrameItem(QGraphicsRectItem):
    """The outline of an open group, with its name in the top left corner."""

    def __init__(self, group: Group, members: QRectF, direction: Direction, kit: Kit) -> None:
        super().__init__(members.adjusted(-10, -22, 10, 21 if direction is Direction.DOWN else 10))
        self.group, self.kit = group, kit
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
        self.kit.dimmed = any(node.highlight and node.highlight.tone != "neutral" for node in diagram.nodes.values())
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
        return pen(ink, 3 if lit and wire == self._marked else 1.7 if lit else 1.25)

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
            (x, y), (dx, dy) = self.positions[key], self.nodes[key].port_point(is_top, slot)
            return direction.flow(x + dx, y + dy)

        in_line = {}
        for wire in self.wires:
            key, slot = wire.end
            if len(nodes[key].bottoms) > 1:
                across, along = end(*wire.start, True)
                if across == direction.flow(*self.positions[key])[0] + direction.flow(*nodes[key].size)[0] / 2:
                    in_line[key] = max(in_line.get(key, (along, slot)), (along, slot))
        for key, item in self.nodes.items():
            item.in_line = in_line[key][1] if key in in_line else None
        spans = [Span(end(*wire.start, True), end(*wire.end, False), wire.blob) for wire in self.wires]
        courses = route(boxes, spans, direction.spacing.label)
        for item, course in zip(self.wires.values(), courses, strict=True):
            if item.course != course:
                item.course = course
                item.setPath(wire_path(course, direction))
        self._join_chains(spans)
        sides = [edge for box in boxes for edge in (box.left, box.right)] + [x for run in courses for x, _ in run]
        ends = [edge for box in boxes for edge in (box.top, box.bottom)]
        corners = (QPointF(*direction.flow(pick(sides), pick(ends))) for pick in (min, max))
        self.bounds = QRectF(*corners) if boxes else QRectF()

    def _join_chains(self, spans: list[Span]) -> None:
        """Where a wire is too short for a label, as in an in-place chain, it shows as a plain link."""
        room = self.diagram.direction.spacing.label
        tight = [
            wire
            for wire, (start, end, _) in zip(self.wires, spans, strict=True)
            if start[0] == end[0] and 0 <= end[1] - start[1] < room * 0.7 and self._continues_blob(wire)
        ]
        before, after = {wire.end[0] for wire in tight}, {wire.start[0] for wire in tight}
        for key, item in self.nodes.items():
            item.join(key in before, key in after)

    def _continues_blob(self, wire: Wire) -> bool:
        maker, reader = self.diagram.nodes[wire.start[0]], self.diagram.nodes[wire.end[0]]
        return len(maker.tops) == len(reader.bottoms) == 1 and [top.name for top in reader.tops] == [wire.blob]

    def _draw_frames(self) -> None:
        for frame in self.frames:
            self.removeItem(frame)
        self.frames = [
            FrameItem(group, self.extent(group.layers), self.diagram.direction, self.kit)
            for group in self.diagram.frames
        ]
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
                for label in item.labels:
                    bounds |= label.area.translated(x, y).adjusted(0, -2, 0, 2)
        return bounds
