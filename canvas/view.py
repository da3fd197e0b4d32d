"""The canvas proper: it shows the model, and turns mouse, key and drop events into gestures and edits."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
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

from .diagram import Wire, draw_up
from .drops import drag_over, drop
from .gestures import BoxSelect, Gesture, MoveNodes, Pan
from .highlight import Highlight
from .hints import paint_empty_hint, tooltip
from .model import EditorModel
from .node_item import NodeItem
from .places import Places
from .walking import nudge, walk
from .wire_gesture import DragWire

_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class NetView(Places):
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
        scene = self.diagram_scene
        scene.show_diagram(draw_up(*model.shown, model.arrangement, bool(model.view), highlights, scene.diagram))
        scene.choose(model.selection)
        if self._hovered and scene.nodes.get(self._hovered.key) is not self._hovered:
            self._hovered = None  # Qt may have deleted it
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
        """What a press of the left button begins. Some presses only select."""
        model = self.model
        if found := self.port_at(point):
            _, is_top, port = found
            shown = [link for link in self.diagram_scene.diagram.wires.values() if link.bottom == port]
            if shown and not is_top:
                return DragWire(self, point, shown[0].top, True, shown[0])
            return DragWire(self, point, port, is_top, None)
        item, frame = self.node_at(point), self.frame_at(point)
        if layers := item.node.layers if item else tuple(frame.layers) if frame else ():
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
            nudge(self.model, _ARROWS[key])
        elif key in _ARROWS:
            walk(
                self.model,
                self.diagram_scene.diagram,
                _ARROWS[key],
                bool(modifiers & Qt.KeyboardModifier.ShiftModifier),
            )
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

    # Drops

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        drag_over(self, event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        drag_over(self, event)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.mark(None)

    def dropEvent(self, event: QDropEvent) -> None:
        drop(self, event)

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        if not self.diagram_scene.nodes:
            painter.save()
            painter.resetTransform()
            paint_empty_hint(painter, self.viewport().rect(), self.theme, bool(self.model.net.layers))
            painter.restore()
