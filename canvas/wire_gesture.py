"""Dragging a wire, with a preview of where it would go and of why it would be refused."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QGraphicsPathItem

from ..engine.layer import Family
from .gestures import Gesture
from .graph import Link, Port
from .items import wire_path
from .node_item import NodeItem
from .painting import pen
from .routing import free_course
from .wiring import refusal

if TYPE_CHECKING:
    from .view import NetView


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
