"""Samples as pictures, and a grid that loads only those in view."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from ...engine.data.sets.data_set import DataSet, PartName, Sample
from ..panels.pad_parts import as_image
from ..training.threads import Job, Worker
from ..widgets.appearance import theme
from ..widgets.parts import tooltip

SIDE, GAP = 64, 8
_MOST_VALUES_SHOWN = 24


def sample_image(values: np.ndarray) -> QImage:
    """Channels that are not colours stand side by side, and numbers that are not bytes are stretched to them."""
    if values.dtype != np.uint8:
        values = ((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
    return as_image(
        values[::-1].transpose(1, 2, 0) if len(values) == 3 and values[0].size > 1 else np.hstack(values[:512])
    )


def draw_sample(painter: QPainter, image: QImage, square: QRect) -> None:
    size = image.size().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio)
    target = QRect(QPoint(), size.expandedTo(square.size() / 3))
    target.moveCenter(square.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, image.width() > square.width())
    painter.drawImage(target, image)


class SampleGrid(QAbstractScrollArea):
    failed = Signal(str)

    def __init__(self, background: Worker) -> None:
        super().__init__()
        self.setFrameShape(self.Shape.NoFrame)
        self.setAccessibleName("Samples")
        self.loaded: dict[int, tuple[Sample, QImage]] = {}  # by position
        self.numbers = np.empty(0, int)
        self._background = background
        self._place: tuple[DataSet, PartName] | None = None
        self._row_height = SIDE + self.fontMetrics().height() + GAP
        self.verticalScrollBar().setSingleStep(self._row_height // 3)

    def show_samples(self, data_set: DataSet, part: PartName, numbers: np.ndarray) -> None:
        self._place, self.numbers, self.loaded = (data_set, part), numbers, {}
        self.verticalScrollBar().setValue(0)
        self._lay_out()

    @property
    def _columns(self) -> int:
        return max((self.viewport().width() - GAP) // (SIDE + GAP), 1)

    def in_view(self) -> range:
        top, columns = self.verticalScrollBar().value(), self._columns
        last_row = (top + self.viewport().height()) // self._row_height
        return range(top // self._row_height * columns, min((last_row + 1) * columns, len(self.numbers)))

    def square(self, position: int) -> QRect:
        row, column = divmod(position, self._columns)
        top = row * self._row_height - self.verticalScrollBar().value()
        return QRect(GAP + column * (SIDE + GAP), GAP + top, SIDE, SIDE)

    def _lay_out(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(
            0, min(max(-(-len(self.numbers) // self._columns) * self._row_height + GAP - height, 0), 2**31 - 1)
        )
        bar.setPageStep(height)
        self._load()

    def _load(self) -> None:
        self.viewport().update()
        positions, numbers = self.in_view(), self.numbers
        if self._place is None or all(position in self.loaded for position in positions):
            return
        data_set, part = self._place

        def work() -> dict[int, tuple[Sample, QImage]]:
            samples = data_set.samples(part, numbers[positions.start : positions.stop])
            return {
                position: (each, sample_image(each.values)) for position, each in zip(positions, samples, strict=True)
            }

        self._background.request(self, Job(work, partial(self._take, numbers), self.failed.emit))

    def _take(self, numbers: np.ndarray, loaded: dict[int, tuple[Sample, QImage]]) -> None:
        if numbers is self.numbers:
            self.loaded = {position: self.loaded[position] for position in self.in_view() if position in self.loaded}
            self.loaded |= loaded
            self.viewport().update()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._load()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(theme().panel))
            painter.setPen(QColor(theme().muted))
            for position in self.in_view():
                painter.fillRect(square := self.square(position), QColor(theme().hover))
                if position in self.loaded and self._place:
                    sample, image = self.loaded[position]
                    draw_sample(painter, image, square)
                    name = self._place[0].classes[sample.label]
                    text = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, SIDE + GAP - 2)
                    below = square.translated(0, SIDE).adjusted(-GAP, 0, GAP, 0)
                    painter.drawText(below, Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextSingleLine, text)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tooltip(self.describe(event.pos())), self)
            return True
        return super().viewportEvent(event)

    def describe(self, point: QPoint) -> str:
        for position, (sample, _) in self.loaded.items():
            if self._place and self.square(position).contains(point):
                values = sample.values.ravel()
                listed = ", ".join(f"{value:g}" for value in values) if values.size <= _MOST_VALUES_SHOWN else ""
                heading = f"Sample {sample.number:,}: {self._place[0].classes[sample.label]} (label {sample.label})"
                return "\n".join(filter(None, (heading, sample.name, listed)))
        return ""
