"""What a drag of the mouse does. Each gesture previews its effect, and asks the model for one edit when it ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPoint, QPointF, QRectF, Qt
from PySide6.QtWidgets import QApplication, QGraphicsRectItem

from .geometry import Point
from .graph import Link
from .node_item import NodeItem
from .painting import color, pen
from .wiring import can_splice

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
