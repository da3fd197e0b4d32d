"""What a drag of the mouse does. Each gesture previews its effect, and asks the model for one edit when it ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPoint, QPointF, QRectF, Qt
from PySide6.QtWidgets import QApplication, QGraphicsPathItem, QGraphicsRectItem

from ..engine.layer import Family
from .geometry import Point
from .graph import Link, Port
from .items import wire_path
from .node_item import NodeItem
from .painting import color, pen
from .routing import free_course
from .wiring import can_splice, refusal

if TYPE_CHECKING:
    from .view import NetView

_SNAP_PIXELS = 7


class Gesture:
    """Points are in the scene. Until the mouse has really moved, a gesture is only a click."""

    def __init__(self, view: NetView, start: QPointF) -> None:
        self.view, self.model, self.scene = view, view.model, view.diagram_scene
        self.start = start
        self.dragging = False

    def move(self, point: QPointF) -> None:
        self.dragging |= QLineF(self.start, point).length() * self.view.zoom >= QApplication.startDragDistance() / 2
        if self.dragging:
            self.drag(point)

    def drag(self, point: QPointF) -> None:
        raise NotImplementedError

    def clean_up(self) -> None:
        """Take the preview away. This is all that cancelling does."""

    def finish(self, point: QPointF) -> None:
        """Called after `clean_up`."""


class Pan(Gesture):
    def drag(self, point: QPointF) -> None:
        self.view.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        shift = (self.start - point) * self.view.zoom
        self.view.pan(QPoint(round(shift.x()), round(shift.y())))

    def clean_up(self) -> None:
        self.view.viewport().unsetCursor()


class BoxSelect(Gesture):
    def __init__(self, view: NetView, start: QPointF, adding: bool) -> None:
        super().__init__(view, start)
        self.kept = self.model.selection if adding else ()
        self.box = QGraphicsRectItem()
        self.box.setPen(pen(view.theme.accent, cosmetic=True))
        self.box.setBrush(color(view.theme.accent, 30))
        self.box.setZValue(5)
        self.scene.addItem(self.box)

    def drag(self, point: QPointF) -> None:
        self.box.setRect(QRectF(self.start, point).normalized())
        self.scene.choose(self._caught())

    def clean_up(self) -> None:
        self.scene.removeItem(self.box)
        self.scene.choose(self.model.selection)

    def finish(self, point: QPointF) -> None:
        self.model.select(self._caught())

    def _caught(self) -> list[int]:
        area = self.box.rect()
        inside = [item for item in self.scene.nodes.values() if area.intersects(item.scene_body)]
        return [*self.kept, *(layer for item in inside for layer in item.node.layers)]


class MoveNodes(Gesture):
    """Moves the selection. A single unwired layer that is dropped on a wire is put into it."""

    def __init__(self, view: NetView, start: QPointF, held: NodeItem | None) -> None:
        super().__init__(view, start)
        self.held = held
        self.layers = [layer for layer in self.model.selection if layer in self.scene.diagram.node_of]
        self.origins = {
            key: self.scene.positions[key] for key in map(self.scene.diagram.node_of.__getitem__, self.layers)
        }
        self.shift: Point = (0, 0)
        self.link: Link | None = None
        graph = self.model.graph
        layer, *others = self.layers
        wired = graph.links_into(layer) or graph.links_from(layer)
        self.splices = not (others or wired) and can_splice(graph.layers[layer])

    def drag(self, point: QPointF) -> None:
        shift = point - self.start
        self.shift = self._snapped(round(shift.x()), round(shift.y()))
        self.scene.place(self._moved(self.origins), reroute=not self.splices)  # or wires would dodge the layer
        if self.splices and self.held:
            self.scene.mark(self.scene.wire_at(point, 14) or self.scene.wire_at(self.held.scene_body.center(), 20))
            self.link = self.scene.marked

    def clean_up(self) -> None:
        self.scene.mark(None)
        self.scene.place({key: point for key, point in self.origins.items() if key in self.scene.nodes})

    def finish(self, point: QPointF) -> None:
        positions = self._moved({layer: self.model.arrangement.positions[layer] for layer in self.layers})
        if self.link:
            self.model.splice(self.layers[0], self.link, positions[self.layers[0]])
        elif self.shift != (0, 0):
            self.model.move(positions)
        elif self.held and not self.dragging:
            self.model.select(self.held.node.layers)

    def _moved(self, positions: dict[int, Point]) -> dict[int, Point]:
        return {key: (x + self.shift[0], y + self.shift[1]) for key, (x, y) in positions.items()}

    def _snapped(self, dx: float, dy: float) -> Point:
        """Line the held node up with another that is nearly in line."""
        if self.held is None:
            return dx, dy
        others = [point for key, point in self.scene.positions.items() if key not in self.origins]
        origin, shift = self.origins[self.held.key], [dx, dy]
        for axis in (0, 1):
            miss = min((point[axis] - origin[axis] - shift[axis] for point in others), key=abs, default=0)
            if abs(miss) * self.view.zoom <= _SNAP_PIXELS:
                shift[axis] += miss
        return shift[0], shift[1]


class DragWire(Gesture):
    """Draws a wire out of a port, or carries the end of `picked_up` to another bottom."""

    def __init__(self, view: NetView, start: QPointF, port: Port, from_top: bool, picked_up: Link | None) -> None:
        super().__init__(view, start)
        self.port, self.from_top, self.picked_up = port, from_top, picked_up
        self.anchor = view.port_in_scene(port, from_top)
        self.over: NodeItem | None = None
        self.link: Link | None = None
        self.hidden = [self.scene.wires[w] for w, link in self.scene.diagram.wires.items() if link == picked_up]
        self.line = QGraphicsPathItem()
        self.line.setZValue(5)
        self.scene.addItem(self.line)

    def drag(self, point: QPointF) -> None:
        for item in self.hidden:
            item.hide()
        self._leave()
        self.link, reason, theme = None, None, self.view.theme
        if aim := self._aim(point):
            self.over, port = aim
            self.link = Link(self.port, port) if self.from_top else Link(port, self.port)
            reason = refusal(self.model.graph, self.link)
            self.over.target = (not self.from_top, port, reason is None)
            self.over.update()
            point = point if reason else self.view.port_in_scene(port, not self.from_top)
        direction = self.scene.diagram.direction
        ends = [direction.flow(end.x(), end.y()) for end in (self.anchor, point)]
        self.line.setPath(wire_path(free_course(*(ends if self.from_top else ends[::-1])), direction))
        self.line.setPen(pen(theme.error if reason else theme.accent, 2, dashed=bool(reason)))
        self.view.warned.emit(reason or "")

    def clean_up(self) -> None:
        self._leave()
        self.scene.removeItem(self.line)
        self.view.warned.emit("")
        for item in self.hidden:
            item.show()

    def finish(self, point: QPointF) -> None:
        if not self.dragging:
            self.model.select([(self.picked_up.bottom if self.picked_up else self.port).layer])
        elif self.link:
            self.model.wire(*self.link, instead_of=[self.picked_up] if self.picked_up else [])
        elif self.picked_up:
            self.model.unwire([self.picked_up])
        elif self.view.node_at(point) is None:
            self.view.wire_dropped.emit(self.port, self.from_top, point)

    def _leave(self) -> None:
        if self.over:
            self.over.target = None
            self.over.update()
            self.over = None

    def _aim(self, point: QPointF) -> tuple[NodeItem, Port] | None:
        """The port under the mouse, or over a node's body, the port that is most likely meant."""
        wants_top = not self.from_top
        if found := self.view.port_at(point, (wants_top,), reach=16):
            return found[0], found[2]
        item = self.view.node_at(point)
        if item is None or self.port.layer in item.node.layers:
            return None
        sockets = list(item.sockets(wants_top))
        if not sockets:
            return item, Port(item.key, 0)  # to be refused with the reason
        graph = self.model.graph
        if wants_top:
            role = self.scene.nodes[self.scene.diagram.node_of[self.port.layer]].node.bottoms
            wanted = next((socket.name for socket in role if socket.port == self.port), "")
        else:
            wanted = graph.top_name(self.port)
        named = [socket for socket, _, _ in sockets if socket.name == "label" and wanted.startswith("label")]
        gathers = item.node.family is Family.STRUCTURE
        free = [socket for socket, _, spare in sockets if not wants_top and not socket.wired and (gathers or not spare)]
        return item, (named or free or [sockets[0][0]])[0].port


def gesture_at(view: NetView, point: QPointF, adding: bool) -> Gesture | None:
    """What a press of the left button begins. Some presses only select."""
    model = view.model
    if found := view.port_at(point):
        _, is_top, port = found
        shown = [link for link in view.diagram_scene.diagram.wires.values() if link.bottom == port]
        if shown and not is_top:
            return DragWire(view, point, shown[0].top, True, shown[0])
        return DragWire(view, point, port, is_top, None)
    item, frame = view.node_at(point), view.frame_at(point)
    if layers := item.node.layers if item else tuple(frame.group.layers) if frame else ():
        held = set(layers) <= set(model.selection)
        if adding:
            model.select([key for key in model.selection if key not in layers] + ([] if held else list(layers)))
            return None
        model.select(model.selection if held else layers)
        return MoveNodes(view, point, item)
    if not adding and (wire := view.wire_at(point)):
        model.select(())
        view.mark(wire)
        return None
    return BoxSelect(view, point, adding)
