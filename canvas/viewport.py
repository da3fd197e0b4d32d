"""A window onto an endless dotted sheet: panning, zooming and fitting."""

import math

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QNativeGestureEvent, QPainter, QPen, QPolygonF, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QFrame, QGraphicsView, QWidget

from .node_item import FULL_DETAIL
from .painting import color, pen
from .scene import DiagramScene
from .theme import LIGHT, Theme

_ZOOMS = (0.01, 4.0)
_ZOOM_STEP = 1.2
_LARGEST_FIT = 1.15
_FIT_MARGIN = 10  # pixels
_SHEET = 2e7
_GRID = 24


class Viewport(QGraphicsView):
    moved = Signal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.theme = LIGHT
        self.wheel_scrolls = False
        self.keeps_fitted = False  # until the user pans or zooms
        self.diagram_scene = DiagramScene(self.theme, self)
        self.setScene(self.diagram_scene)
        self.setSceneRect(-_SHEET, -_SHEET, 2 * _SHEET, 2 * _SHEET)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setResizeAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setInteractive(False)  # items take no events; gestures do the work

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    @property
    def visible(self) -> QRectF:
        return self.mapToScene(self.viewport().rect()).boundingRect()

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.diagram_scene.set_look(theme, self.zoom)
        self.viewport().update()

    def pan(self, pixels: QPoint) -> None:
        self.keeps_fitted = False
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() + pixels.x())
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() + pixels.y())
        self.moved.emit()

    def look_at(self, point: QPointF, zoom: float | None = None, pixel: QPoint | None = None) -> None:
        """Bring a point of the scene to a pixel, which is otherwise the centre."""
        zoom = min(max(zoom or self.zoom, _ZOOMS[0]), _ZOOMS[1])
        self.setTransform(QTransform.fromScale(zoom, zoom))
        self.diagram_scene.set_look(self.theme, zoom)
        self.pan(self.mapFromScene(point) - (self.viewport().rect().center() if pixel is None else pixel))

    def zoom_by(self, steps: float, pixel: QPoint | None = None) -> None:
        pixel = self.viewport().rect().center() if pixel is None else pixel
        self.look_at(self.mapToScene(pixel), self.zoom * _ZOOM_STEP**steps, pixel)

    def fitting_zoom(self, area: QRectF) -> float:
        room = self.viewport().rect().adjusted(_FIT_MARGIN, _FIT_MARGIN, -_FIT_MARGIN, -_FIT_MARGIN)
        return max(min(room.width() / max(area.width(), 1), room.height() / max(area.height(), 1), _LARGEST_FIT), 0.001)

    def fit(self, area: QRectF) -> None:
        self.look_at(area.center(), self.fitting_zoom(area))

    def show_start(self) -> None:
        """Show the whole net if it is readable so, or else its first layers."""
        scene = self.diagram_scene
        area = scene.bounds if len(scene.nodes) > 100 else scene.bounds_with_labels()
        if not scene.nodes:
            self.look_at(QPointF(), 1)
        elif self.fitting_zoom(area) >= FULL_DETAIL:
            self.fit(area)
        else:
            direction, size = scene.diagram.direction, self.viewport().size()
            starts = {key: direction.flow(*point)[1] for key, point in scene.positions.items()}
            earliest = min(starts.values())
            first = scene.extent([scene.nodes[key].node.layers[0] for key in starts if starts[key] == earliest])
            across, along = direction.flow(first.center().x(), first.center().y())
            pixel = direction.flow(direction.flow(size.width(), size.height())[0] / 2, direction.flow(130, 50)[1])
            self.look_at(QPointF(*direction.flow(across, along)), 0.85, QPointF(*pixel).toPoint())
        self.keeps_fitted = True

    def keep_fitted(self) -> None:
        """Follow a net that has outgrown the view, for as long as it stays easy to read."""
        bounds = self.diagram_scene.bounds
        if not self.visible.contains(bounds) and self.fitting_zoom(bounds) >= 0.7:
            self.show_start()

    def bring_into_view(self, area: QRectF) -> None:
        """Pan as little as will show an area, or centre it if it is far away."""
        wanted, room = self.mapFromScene(area).boundingRect().adjusted(-8, -8, 8, 8), self.viewport().rect()
        if room.contains(wanted):
            return
        if not room.adjusted(-200, -200, 200, 200).contains(wanted):
            self.look_at(area.center())
            return
        wanted.adjust(-30, -30, 30, 30)
        dx = min(wanted.left() - room.left(), 0) or max(wanted.right() - room.right(), 0)
        self.pan(QPoint(dx, min(wanted.top() - room.top(), 0) or max(wanted.bottom() - room.bottom(), 0)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms and a touchpad scrolls; Ctrl swaps the two, and Shift scrolls sideways."""
        modifiers = event.modifiers()
        scrolls = self.wheel_scrolls or event.phase() != Qt.ScrollPhase.NoScrollPhase
        pixels = event.pixelDelta() if not event.pixelDelta().isNull() else event.angleDelta() * 0.7
        if modifiers & Qt.KeyboardModifier.ShiftModifier or not event.angleDelta().y():
            self.pan(-QPoint(pixels.x() or pixels.y(), 0))
        elif scrolls != bool(modifiers & Qt.KeyboardModifier.ControlModifier):
            self.pan(-pixels)
        else:
            self.zoom_by(event.angleDelta().y() / 120, event.position().toPoint())

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(math.log(max(1 + event.value(), 0.1), _ZOOM_STEP), event.position().toPoint())
            return True
        return super().viewportEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.keeps_fitted:
            self.show_start()
        self.moved.emit()

    def drawBackground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.fillRect(rect, color(self.theme.canvas))
        step = _GRID * 2 ** max(math.ceil(math.log2(0.8 / self.zoom)), 0)
        columns = range(int(rect.left() // step) * step, int(rect.right()) + step, step)
        rows = range(int(rect.top() // step) * step, int(rect.bottom()) + step, step)
        dots = QPolygonF([QPointF(x, 0) for x in columns])
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        dot = QPen(pen(self.theme.grid, round(1.6 * self.devicePixelRatioF()), cosmetic=True))
        dot.setCapStyle(Qt.PenCapStyle.SquareCap)  # round ones take several times as long
        painter.setPen(dot)
        for y in rows:
            painter.drawPoints(dots.translated(0, y))
        painter.restore()
