"""Tiles of pixels, and histograms."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...engine.results.pictures import Histogram
from ..widgets.appearance import theme

_GAP, _MOST_ZOOM = 3, 28
_ALIGN = Qt.AlignmentFlag


class TileView(QWidget):
    """Pictures of one size, as large as they can be with all in view. Without any, it shows its `note`."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tiles: Sequence[QImage] = ()
        self.note = ""
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_tiles(self, tiles: Sequence[QImage], note: str = "") -> None:
        self.tiles, self.note = tiles, note
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if not self.tiles:
                painter.setPen(QColor(theme().muted))
                painter.drawText(self.rect(), _ALIGN.AlignCenter | Qt.TextFlag.TextWordWrap, self.note)
                return
            columns = max(range(1, len(self.tiles) + 1), key=lambda count: (self._zoom(count), count))
            zoom, size = self._zoom(columns), self.tiles[0].size()
            width, height = (max(int(side * zoom), 1) for side in (size.width(), size.height()))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < 1)
            for number, tile in enumerate(self.tiles):
                down, across = divmod(number, columns)
                painter.drawImage(QRect(across * (width + _GAP), down * (height + _GAP), width, height), tile)

    def _zoom(self, columns: int) -> float:
        rows, size = math.ceil(len(self.tiles) / columns), self.tiles[0].size()
        width, height = (self.width() + _GAP) // columns - _GAP, (self.height() + _GAP) // rows - _GAP
        return min(width / size.width(), height / size.height(), _MOST_ZOOM)


class Histograms(QWidget):
    """Side by side, each with its title above and its range below."""

    def __init__(self) -> None:
        super().__init__()
        self.histograms: Sequence[tuple[str, Histogram]] = ()
        self.setAccessibleName("Histograms of the weights")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMaximumHeight(90)

    def show_histograms(self, histograms: Sequence[tuple[str, Histogram]]) -> None:
        self.histograms = histograms[:2]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, line = theme(), self.fontMetrics().height()
        with QPainter(self) as painter:
            for number, (title, each) in enumerate(self.histograms):
                share = (self.width() + 12) / len(self.histograms)
                box = QRectF(number * share, 0, share - 12, self.height())
                plot = box.adjusted(0, line + 2, 0, -line)
                painter.setPen(QColor(colors.muted))
                elided = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, int(box.width()))
                painter.drawText(box, _ALIGN.AlignTop, elided)
                painter.drawText(box, _ALIGN.AlignBottom | _ALIGN.AlignLeft, f"{each.low:.2g}")
                painter.drawText(box, _ALIGN.AlignBottom | _ALIGN.AlignRight, f"{each.high:.2g}")
                painter.fillRect(plot, QColor(colors.hover))
                step = plot.width() / len(each.counts)
                for position, height in enumerate((each.counts / each.counts.max() * plot.height()).tolist()):
                    bar = QRectF(plot.left() + position * step, plot.bottom(), step, -math.ceil(height))
                    painter.fillRect(bar, QColor(colors.accent))
