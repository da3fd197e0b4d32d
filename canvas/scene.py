"""The items that show a diagram. An update touches only those whose values changed."""

from collections.abc import Collection, Mapping

from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsScene

from .diagram import Diagram, Wire
from .geometry import Point
from .graph import Link
from .items import FrameItem, WireItem
from .node_item import FULL_DETAIL, NodeItem
from .painting import Kit, pen
from .theme import Theme
from .wire_plan import WirePlan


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
        if old.direction is not diagram.direction or 2 * len(self.nodes.keys() - diagram.nodes.keys()) > len(
            self.nodes
        ):
            self._empty()
        swapped = self.wires.keys() ^ diagram.wires.keys()  # those that go, and those that come
        reshaped = not self.nodes or bool(swapped) or old.frames != diagram.frames
        for key in self.nodes.keys() - diagram.nodes.keys():
            self.removeItem(self.nodes.pop(key))
            del self.positions[key]
            reshaped = True
        for key, node in diagram.nodes.items():
            if (item := self.nodes.get(key)) is None:
                self.nodes[key] = item = NodeItem(key, node, diagram.direction, self.kit)
                self.addItem(item)
            elif item.node is not node and item.node != node:
                reshaped |= item.node.outline != node.outline
                item.show_node(node, diagram.direction)
        for wire in swapped:
            if wire in self.wires:
                self.removeItem(self.wires.pop(wire))
            else:
                self.wires[wire] = WireItem(wire)
                self.wires[wire].setPen(self._wire_pen(wire))
                self.addItem(self.wires[wire])
        moved = {
            key: diagram.positions[key] for key in diagram.nodes if self.positions.get(key) != diagram.positions[key]
        }
        if moved or reshaped:
            self.place(moved)

    def _empty(self) -> None:
        """Removing items one at a time takes Qt a time that grows with the square of their number."""
        self.nodes, self.wires, self.frames, self.positions = {}, {}, [], {}
        self.clear()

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
                if stroker.createStroke(item.path()).contains(point - item.pos()):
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
        self._lit = {wire for wire in self.wires if wire.start[0] in chosen or wire.end[0] in chosen}
        if self._marked:
            self._lit.add(self._marked)
        for wire in (before | self._lit) & self.wires.keys():
            self.wires[wire].setPen(self._wire_pen(wire))
            self.wires[wire].setZValue(-1 if wire in self._lit else -2)

    def _route_wires(self) -> None:
        direction, plan = self.diagram.direction, WirePlan(self.diagram, self.positions)
        for wire, course in plan.courses.items():
            if (line := self.wires[wire]).course != course:
                line.follow(course, direction)
        before, after = {wire.end[0] for wire in plan.links}, {wire.start[0] for wire in plan.links}
        for key, item in self.nodes.items():
            item.join(key in before, key in after, plan.in_line.get(key))
        box = plan.bounds
        self.bounds = QRectF(*(QPointF(*direction.flow(*end)) for end in (box[:2], box[2:]))) if box else QRectF()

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
