"""A net in miniature, from left to right: a bar for each layer, in its family's colour."""

from collections import Counter

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ...canvas.graph import layer_class
from ...engine.layer import Family
from ...engine.state import is_included
from ...proto.messages import TRAIN, NetParameter, NetState
from ..widgets.appearance import theme

_WIDEST_STEP = 22
_HEIGHTS = {Family.DATA: 20, Family.VISION: 30, Family.LEARNED: 24, Family.LOSS: 14}


class NetSketch(QWidget):
    def __init__(self, net: NetParameter) -> None:
        super().__init__()
        self.setFixedHeight(60)
        self._layers: list[tuple[Family | None, int, int]] = []  # with its column, and its place in that
        self._wires: list[tuple[int, int]] = []
        self._crowds: Counter[int] = Counter()
        makers: dict[str, int] = {}
        for layer in (each for each in net.layer if is_included(each, NetState(phase=TRAIN))):
            feeders = {makers[name] for name in layer.bottom if name in makers and "label" not in name}
            column = max((self._layers[each][1] + 1 for each in feeders), default=0)
            self._wires += [(each, len(self._layers)) for each in feeders]
            makers |= dict.fromkeys(layer.top, len(self._layers))
            self._layers.append((getattr(layer_class(layer), "family", Family.CUSTOM), column, self._crowds[column]))
            self._crowds[column] += 1

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colors, middle = QPainter(self), theme(), QRectF(self.rect()).center()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if not self._layers:
            painter.setPen(QPen(QColor(colors.wire), 1, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(QRectF(middle.x() - 28, middle.y() - 14, 56, 28), 5, 5)
            return
        columns = len(self._crowds)
        step = min(self.width() / columns, _WIDEST_STEP)
        centres = [
            middle + QPointF((column - (columns - 1) / 2) * step, (place - (self._crowds[column] - 1) / 2) * 26)
            for _, column, place in self._layers
        ]
        painter.setPen(QPen(QColor(colors.wire), 1))
        for start, end in ((centres[first], centres[second]) for first, second in self._wires):
            path = QPainterPath(start)
            lift = QPointF(0, -30 if end.x() - start.x() > 1.5 * step else 0)
            path.cubicTo(start + lift, end + lift, end)
            painter.drawPath(path)
        painter.setPen(Qt.PenStyle.NoPen)
        for (family, column, _), centre in zip(self._layers, centres, strict=True):
            height = min(_HEIGHTS.get(family or Family.CUSTOM, 16), 22 if self._crowds[column] > 1 else 30)
            bar = QRectF(0, 0, min(0.62 * step, 10), height)
            bar.moveCenter(centre)
            painter.setBrush(QColor(colors.family(family)))
            painter.drawRoundedRect(bar, 2, 2)
