"""The pad's three painted parts: where users draw, what the net sees, and its answers."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from ..widgets.appearance import theme
from ..widgets.images import as_image

Stroke = list[tuple[float, float]]
_SIDE = 280  # strokes are kept in these units, whatever the widget's size
_PEN = 17
_BARS = 10


def _painter(widget: QWidget) -> QPainter:
    painter = QPainter(widget)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return painter


class DrawingArea(QWidget):
    """The left button draws, and the right one clears."""

    drawn = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.strokes: list[Stroke] = []
        self.picture: QImage | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(120, 120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("Drawing pad")
        self.invite(digits=True)

    def invite(self, digits: bool) -> None:
        self._invitation = "Draw a digit here,\nor drop a picture" if digits else "Drop a picture here,\nor draw"
        self.update()

    @property
    def square(self) -> QRectF:
        side = min(self.width(), self.height())
        return QRectF((self.width() - side) // 2, (self.height() - side) // 2, side, side)

    def clear(self) -> None:
        self.strokes, self.picture = [], None
        self.update()
        self.drawn.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self.clear()
        elif event.button() == Qt.MouseButton.LeftButton:
            if not self.strokes:
                self.clear()
            self.strokes.append([])
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (self.strokes and event.buttons() & Qt.MouseButton.LeftButton):
            return
        square = self.square
        point = (event.position() - square.topLeft()) * (_SIDE / square.width())
        x, y = (min(max(value, _PEN / 2), _SIDE - _PEN / 2) for value in (point.x(), point.y()))
        stroke = self.strokes[-1]
        stroke.append((x, y))
        ends = [QPointF(*each) * (square.width() / _SIDE) + square.topLeft() for each in stroke[-2:]]
        reach = _PEN * square.width() / _SIDE
        self.update(QPolygonF(ends).boundingRect().adjusted(-reach, -reach, reach, reach).toRect())
        self.drawn.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, square, colors = _painter(self), self.square, theme()
        painter.setPen(QColor(colors.border))
        painter.setBrush(QColor(colors.field))
        painter.drawRoundedRect(square.adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
        if self.picture is not None:
            size = self.picture.size().toSizeF().scaled(square.size() * 0.94, Qt.AspectRatioMode.KeepAspectRatio)
            target = QRectF(QPointF(), size)
            target.moveCenter(square.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, self.picture)
        elif not self.strokes:
            painter.setPen(QColor(colors.muted))
            painter.drawText(square, Qt.AlignmentFlag.AlignCenter, self._invitation)
        painter.translate(square.topLeft())
        painter.scale(square.width() / _SIDE, square.width() / _SIDE)
        painter.setPen(QPen(QColor(colors.text), _PEN, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        changed = painter.transform().inverted()[0].mapRect(QRectF(event.rect())).adjusted(-_PEN, -_PEN, _PEN, _PEN)
        left, top, right, bottom = changed.left(), changed.top(), changed.right(), changed.bottom()
        for stroke in self.strokes:  # outlining a whole thick stroke at every move would slow training down
            for (x, y), (u, v) in zip(stroke, stroke[1:] or [(stroke[0][0] + 0.1, stroke[0][1])], strict=False):
                if max(x, u) > left and min(x, u) < right and max(y, v) > top and min(y, v) < bottom:
                    painter.drawLine(QPointF(x, y), QPointF(u, v))


class SeenImage(QWidget):
    """An image with its pixels left sharp."""

    def __init__(self, side: int = 56) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setFixedSize(side, side)

    def show_pixels(self, pixels: np.ndarray | None) -> None:
        self.image = None if pixels is None else as_image(pixels)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        if self.image is None:
            painter.fillRect(self.rect(), QColor(theme().hover))
        else:
            painter.drawImage(self.rect(), self.image)


class ProbabilityBars(QWidget):
    """Ten classes in order. Of more, the ten likeliest. Each bar lies behind its class's name."""

    def __init__(self) -> None:
        super().__init__()
        self.probabilities: np.ndarray | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.rows: list[tuple[str, int | None]] = []  # names and percentages
        self.show_probabilities(None)

    def minimumSizeHint(self) -> QSize:
        return QSize(100, _BARS * (self.fontMetrics().height() - 1))

    def show_probabilities(self, probabilities: np.ndarray | None, names: Sequence[str] | None = None) -> None:
        self.probabilities = probabilities
        shares: list[tuple[int, int | None]] = [(label, None) for label in range(len(names or "") or _BARS)[:_BARS]]
        if probabilities is not None:
            labels = range(len(probabilities)) if len(probabilities) <= _BARS else np.argsort(-probabilities)[:_BARS]
            shares = [(int(label), round(100 * float(probabilities[label]))) for label in labels]
        rows = [(names[label] if names else str(label), percent) for label, percent in shares]
        if rows != self.rows:
            self.rows = rows
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colors, metrics = _painter(self), theme(), self.fontMetrics()
        height = min(self.height() // _BARS, 2 * metrics.height())
        top, middle = (self.height() - height * len(self.rows)) // 2, Qt.AlignmentFlag.AlignVCenter
        best = max(percent or 0 for _, percent in self.rows)
        for position, (name, percent) in enumerate(self.rows):
            bar = QRectF(0, top + position * height + 1, self.width(), height - 2)
            line, is_best = bar.adjusted(5, -1, -4, 1), percent == best
            painter.fillRect(bar, QColor(colors.window))
            if percent:
                fill = QColor(colors.accent)
                fill.setAlpha(110 if is_best else 55)
                painter.fillRect(bar.adjusted(0, 0, -bar.width() * (1 - min(percent, 100) / 100), 0), fill)
            painter.setPen(QColor(colors.text if is_best else colors.muted))
            room = int(line.width()) - metrics.horizontalAdvance("100%")
            painter.drawText(line, middle, metrics.elidedText(name, Qt.TextElideMode.ElideRight, room))
            if percent is not None:
                painter.drawText(line, middle | Qt.AlignmentFlag.AlignRight, f"{percent}%")
