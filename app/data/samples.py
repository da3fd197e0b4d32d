"""Samples as pictures, and a grid that loads only those in view."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from ...engine.data.images import as_bytes
from ...engine.data.sets.data_set import Sample
from ..training.threads import Job, Worker
from ..widgets.appearance import theme
from ..widgets.images import as_image
from ..widgets.parts import tooltip

SIDE, GAP = 64, 8
_MOST_VALUES_SHOWN = 24


def sample_image(values: np.ndarray) -> QImage:
    """Channels that are not colours stand side by side."""
    values = as_bytes(values)
    is_colour = len(values) == 3 and values[0].size > 1
    return as_image(values[::-1].transpose(1, 2, 0) if is_colour else np.hstack(list(values[:512])))


def draw_sample(painter: QPainter, image: QImage, square: QRect) -> None:
    size = image.size().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio)
    target = QRect(QPoint(), size.expandedTo(square.size() / 3))
    target.moveCenter(square.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, image.width() > square.width())
    painter.drawImage(target, image)


class SampleGrid(QAbstractScrollArea):
    caption_lines = 1
    failed = Signal(str)

    def __init__(self, background: Worker) -> None:
        super().__init__()
        self.setFrameShape(self.Shape.NoFrame)
        self.setAccessibleName("Samples")
        self.loaded: dict[int, tuple[Sample, QImage]] = {}  # by position
        self.numbers = np.empty(0, int)
        self._background = background
        self._read: Callable[[np.ndarray], list[Sample]] = lambda numbers: []
        self._classes: Sequence[str] = ()
        self._row_height = SIDE + self.caption_lines * self.fontMetrics().height() + GAP
        self.verticalScrollBar().setSingleStep(self._row_height // 3)

    def show_samples(
        self, read: Callable[[np.ndarray], list[Sample]], classes: Sequence[str], numbers: np.ndarray
    ) -> None:
        self._read, self._classes, self.numbers, self.loaded = read, classes, numbers, {}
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
        positions, numbers, read = self.in_view(), self.numbers, self._read
        if all(position in self.loaded for position in positions):
            return

        def work() -> dict[int, tuple[Sample, QImage]]:
            samples = read(numbers[positions.start : positions.stop])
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
            for position in self.in_view():
                painter.fillRect(square := self.square(position), QColor(theme().hover))
                if position in self.loaded:
                    sample, image = self.loaded[position]
                    draw_sample(painter, image, square)
                    for line, (caption, color) in enumerate(self.captions(sample)):
                        text = self.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideRight, SIDE + GAP - 2)
                        below = square.translated(0, SIDE + line * self.fontMetrics().height()).adjusted(
                            -GAP, 0, GAP, 0
                        )
                        painter.setPen(QColor(color))
                        painter.drawText(below, Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextSingleLine, text)

    def captions(self, sample: Sample) -> list[tuple[str, str]]:
        """The lines below a sample, with their colours."""
        return [(self._classes[sample.label], theme().muted)]

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tooltip(self.describe(event.pos())), self)
            return True
        return super().viewportEvent(event)

    def sample_at(self, point: QPoint) -> Sample | None:
        return next(
            (each for position, (each, _) in self.loaded.items() if self.square(position).contains(point)), None
        )

    def describe(self, point: QPoint) -> str:
        return "\n".join(filter(None, self.details(sample))) if (sample := self.sample_at(point)) else ""

    def details(self, sample: Sample) -> list[str]:
        values = sample.values.ravel()
        listed = ", ".join(f"{value:g}" for value in values) if values.size <= _MOST_VALUES_SHOWN else ""
        return [f"Sample {sample.number:,}: {self._classes[sample.label]} (label {sample.label})", sample.name, listed]
