"""Where things are on the canvas, and what lies at a point."""

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QCursor

from .diagram import Wire
from .geometry import NODE_HEIGHT, NODE_WIDTH, Point
from .graph import Port
from .items import FrameItem
from .node_item import FULL_DETAIL, NodeItem
from .nodes import Socket
from .viewport import Viewport

_PORT_REACH = 10


def corner_for(centre: QPointF) -> Point:
    """Where a new node's corner goes, for the node to be centred on a point."""
    return round(centre.x() - NODE_WIDTH / 2), round(centre.y() - NODE_HEIGHT / 2)


class Places(Viewport):
    """Points are in the scene, not pixels of the viewport."""

    def port_in_scene(self, port: Port, is_top: bool) -> QPointF:
        item = self.diagram_scene.nodes[self.diagram_scene.diagram.node_of[port.layer]]
        points = (point for socket, point, _ in item.sockets(is_top) if socket.port == port)
        return item.pos() + next(points, item.body.center())

    def mouse_point(self) -> QPointF | None:
        pixel = self.viewport().mapFromGlobal(QCursor.pos())
        return self.mapToScene(pixel) if self.viewport().rect().contains(pixel) else None

    def node_at(self, point: QPointF) -> NodeItem | None:
        return next((item for item in self.diagram_scene.nodes_near(point) if item.scene_body.contains(point)), None)

    def port_at(
        self, point: QPointF, sides: tuple[bool, ...] = (True, False), reach: float = _PORT_REACH
    ) -> tuple[NodeItem, bool, Port] | None:
        """The nearest port within reach: its node, whether it is a top, and the port."""
        if reach == _PORT_REACH and self.node_at(point):  # leave the body of a thin node for moving it
            reach /= 2
        near = [
            (distance, item, is_top, socket.port)
            for item in self.diagram_scene.nodes_near(point)
            for is_top in sides
            for socket, centre, _ in item.sockets(is_top)
            if (distance := QLineF(item.pos() + centre, point).length()) <= reach
        ]
        return min(near, key=lambda found: found[0])[1:] if near and self.zoom >= FULL_DETAIL else None

    def label_at(self, point: QPointF) -> Socket | None:
        items = self.diagram_scene.nodes_near(point) if self.zoom >= FULL_DETAIL else []
        return next((top for item in items for rect, top, _ in item.labels if rect.contains(point - item.pos())), None)

    def frame_at(self, point: QPointF) -> FrameItem | None:
        return next((frame for frame in self.diagram_scene.frames if frame.title.contains(point)), None)

    def wire_at(self, point: QPointF, pixels: float = 8) -> Wire | None:
        return self.diagram_scene.wire_at(point, pixels / self.zoom)
