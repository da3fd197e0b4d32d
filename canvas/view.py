"""The canvas proper: it shows the model, and turns mouse, key and drop events into gestures and edits."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QLineF, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QCursor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import QToolTip, QWidget

from ..engine.layers import layer_types
from .diagram import Socket, Wire, draw_up
from .geometry import NODE_HEIGHT, NODE_WIDTH, Point
from .gestures import BoxSelect, DragWire, Gesture, MoveNodes, Pan
from .graph import Port
from .highlight import Highlight
from .hints import paint_empty_hint, tooltip
from .mime import dragged_layer
from .model import EditorModel
from .node_item import FULL_DETAIL, NodeItem
from .scene import FrameItem
from .viewport import Viewport
from .walking import neighbour

_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
_NUDGE = 12
_PORT_REACH = 10


def corner_for(centre: QPointF) -> Point:
    """Where a new node's corner goes, for the node to be centred on a point."""
    return round(centre.x() - NODE_WIDTH / 2), round(centre.y() - NODE_HEIGHT / 2)


class NetView(Viewport):
    warned = Signal(str)  # why the drag in progress would be refused, or nothing
    wire_dropped = Signal(object, bool, QPointF)  # on empty canvas: its port, whether that is a top, and where
    typed = Signal(str)
    double_clicked = Signal(QPointF)
    marked = Signal()

    def __init__(self, model: EditorModel, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.model = model
        self.notes: Mapping[int, str] = {}
        self.highlights: Mapping[str, Highlight] = {}
        self._gesture: Gesture | None = None
        self._gesture_state: object = None  # what the model held when it began
        self._stale = False
        self._hovered: NodeItem | None = None
        self._space_held = False
        self.is_pressed = False  # the view must not shift under the mouse meanwhile
        self.setAcceptDrops(True)
        self.setAccessibleName("Net canvas")
        self.viewport().setMouseTracking(True)
        model.changed.connect(self.refresh)
        model.selection_changed.connect(self._show_selection)
        self.refresh()

    def refresh(self) -> None:
        model = self.model
        if self._gesture and self._gesture_state != (model.net, model.arrangement, model.view):
            self.cancel_gesture()
        elif self._gesture:  # news of the data, or of a run, waits for the end of the drag
            self._stale = True
            return
        self._stale = False
        layers = model.graph.layers
        highlights = {key: Highlight(note) for key, note in self.notes.items()}
        if self.highlights:
            highlights |= {key: found for key, layer in layers.items() if (found := self.highlights.get(layer.name))}
        self.diagram_scene.show_diagram(draw_up(*model.shown, model.arrangement, bool(model.view), highlights))
        self.diagram_scene.choose(model.selection)
        self.viewport().update()

    def mark(self, wire: Wire | None) -> None:
        self.diagram_scene.mark(wire)
        self.marked.emit()

    def cancel_gesture(self) -> Gesture | None:
        gesture, self._gesture = self._gesture, None
        if gesture:
            gesture.clean_up()
        if self._stale:
            self.refresh()
        return gesture

    def _show_selection(self) -> None:
        self.diagram_scene.choose(self.model.selection)
        if self.model.selection:
            self.mark(None)

    # Places

    def node_point(self, layer: int) -> QPoint:
        return self.mapFromScene(self.diagram_scene.extent([layer]).center())

    def top_point(self, port: Port) -> QPoint:
        return self.mapFromScene(self.port_in_scene(port, True))

    def bottom_point(self, port: Port) -> QPoint:
        return self.mapFromScene(self.port_in_scene(port, False))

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

    # Mouse

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.cancel_gesture():
            return
        point, button = self.mapToScene(event.position().toPoint()), event.button()
        self._gesture_state = self.model.net, self.model.arrangement, self.model.view
        if button == Qt.MouseButton.MiddleButton or (button == Qt.MouseButton.LeftButton and self._space_held):
            self._gesture = Pan(self, point)
        elif button == Qt.MouseButton.LeftButton:
            self.is_pressed = True
            self.mark(None)
            self._gesture = self._gesture_at(point, bool(event.modifiers() & _ADDING))

    def _gesture_at(self, point: QPointF, adding: bool) -> Gesture | None:
        model = self.model
        if found := self.port_at(point):
            _, is_top, port = found
            shown = [link for link in self.diagram_scene.diagram.wires.values() if link.bottom == port]
            if shown and not is_top:
                return DragWire(self, point, shown[0].top, True, shown[0])
            return DragWire(self, point, port, is_top, None)
        item, frame = self.node_at(point), self.frame_at(point)
        if layers := item.node.layers if item else tuple(frame.group.layers) if frame else ():
            held = set(layers) <= set(model.selection)
            if adding:
                model.select([key for key in model.selection if key not in layers] + ([] if held else list(layers)))
                return None
            model.select(model.selection if held else layers)
            return MoveNodes(self, point, item)
        if not adding and (wire := self.wire_at(point)):
            model.select(())
            self.mark(wire)
            return None
        return BoxSelect(self, point, adding)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = event.position().toPoint()
        if self._gesture:
            if not isinstance(self._gesture, Pan):
                self._follow_past_edge(pixel)
            self._gesture.move(self.mapToScene(pixel))
            return
        port = self.port_at(point := self.mapToScene(pixel))
        self._hover(port[0] if port else self.node_at(point))
        if not self._space_held:
            self.viewport().setCursor(Qt.CursorShape.CrossCursor if port else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        point = self.mapToScene(event.position().toPoint())
        if self._gesture:
            self._gesture.move(point)
        if gesture := self.cancel_gesture():
            gesture.finish(point)
        self.is_pressed = False

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = self.mapToScene(event.position().toPoint())
        if event.button() == Qt.MouseButton.LeftButton and not self.port_at(point) and not event.modifiers():
            self.double_clicked.emit(point)
        else:
            self.mousePressEvent(event)

    def _follow_past_edge(self, pixel: QPoint) -> None:
        room = self.viewport().rect()
        dx = min(pixel.x() - room.left(), 0) or max(pixel.x() - room.right(), 0)
        dy = min(pixel.y() - room.top(), 0) or max(pixel.y() - room.bottom(), 0)
        if dx or dy:
            self.pan(QPoint(max(min(dx, 24), -24), max(min(dy, 24), -24)))

    def _hover(self, item: NodeItem | None) -> None:
        if item is not self._hovered:
            for changed in filter(None, (self._hovered, item)):
                changed.hovered = changed is item
                changed.update()
            self._hovered = item

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tooltip(self, self.mapToScene(event.pos())), self.viewport())
            return True
        return super().viewportEvent(event)

    # Keys

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, modifiers = Qt.Key(event.key()), event.modifiers()
        if key == Qt.Key.Key_Escape:
            if not self.cancel_gesture():
                self.model.select(())
                self.mark(None)
        elif key == Qt.Key.Key_Space:
            self._hold_space(True)
        elif key in _ARROWS and modifiers & Qt.KeyboardModifier.ControlModifier:
            self._nudge(*_ARROWS[key])
        elif key in _ARROWS:
            self._walk(_ARROWS[key], bool(modifiers & Qt.KeyboardModifier.ShiftModifier))
        elif key in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            page = 0.8 if key == Qt.Key.Key_PageDown else -0.8
            flow = self.diagram_scene.diagram.direction.flow
            self.pan(QPointF(*flow(0, page * flow(self.width(), self.height())[1])).toPoint())
        elif event.text().isalpha() and not modifiers & ~Qt.KeyboardModifier.ShiftModifier:
            self.typed.emit(event.text())
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._hold_space(False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._hold_space(False)
        super().focusOutEvent(event)

    def _hold_space(self, held: bool) -> None:
        self._space_held = held
        self.viewport().setCursor(Qt.CursorShape.OpenHandCursor if held else Qt.CursorShape.ArrowCursor)

    def _nudge(self, dx: int, dy: int) -> None:
        positions = self.model.arrangement.positions
        moved = {
            key: (positions[key][0] + dx * _NUDGE, positions[key][1] + dy * _NUDGE) for key in self.model.selection
        }
        if moved:
            self.model.move(moved, merge=True)

    def _walk(self, step: tuple[int, int], extend: bool) -> None:
        diagram, selection = self.diagram_scene.diagram, self.model.selection
        key = neighbour(diagram, diagram.node_of.get(selection[-1]) if selection else None, step)
        if key is not None:
            layers = diagram.nodes[key].layers
            self.model.select([*(layer for layer in selection if extend and layer not in layers), *layers])

    # Drops: a layer type from the palette, or prototxt. Files are left for the window.

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        data = event.mimeData()
        kind = layer_types().get(dragged_layer(data) or "")
        if kind is None and (data.hasUrls() or not data.hasText()):
            event.ignore()
            return
        passes_on = kind is not None and kind.bottoms.names and kind.tops.names and not kind.is_loss
        self.mark(self.wire_at(self.mapToScene(event.position().toPoint()), 14) if passes_on else None)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.mark(None)

    def dropEvent(self, event: QDropEvent) -> None:
        corner = corner_for(self.mapToScene(event.position().toPoint()))
        type_name, link = dragged_layer(event.mimeData()), self.diagram_scene.marked
        self.mark(None)
        self.keeps_fitted = False
        if type_name is None:
            self.model.paste(event.mimeData().text(), corner)
        elif link:
            self.model.insert_layer(type_name, link, corner)
        else:
            self.model.add_layer(type_name, corner)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.setFocus()

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        if not self.diagram_scene.nodes:
            painter.save()
            painter.resetTransform()
            paint_empty_hint(painter, self.viewport().rect(), self.theme, bool(self.model.net.layers))
            painter.restore()
