"""Setting how much training images are changed, while looking at the result."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from ...engine.data.augmentation import LIMITS, Augmentation
from ...engine.random_stream import RandomStream
from ..widgets.appearance import theme
from ..widgets.dialogs import Dialog
from ..widgets.parts import STRETCH, label, row, tool_button
from .samples import GAP, SIDE, draw_sample, sample_image

ROWS, _VARIANTS = 4, 7
_EXPLANATION = (
    "Each training image is changed at random, by up to these amounts, every time it is used.\n"
    "Test images stay as they are. Caffe accepts the net, but of these changes it makes only the mirroring."
)


class _Preview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[QImage]] = []
        self._top = self.fontMetrics().height() + 4
        self.setFixedSize((_VARIANTS + 1) * (SIDE + GAP) + GAP, self._top + ROWS * (SIDE + GAP) - GAP)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(theme().muted))
            for left, text in ((0, "Original"), (SIDE + 3 * GAP, "As the net may see it")):
                painter.drawText(QRect(left, 0, self.width(), self._top), Qt.AlignmentFlag.AlignLeft, text)
            for down, images in enumerate(self.rows):
                for across, image in enumerate(images):
                    left = across * (SIDE + GAP) + 2 * GAP * bool(across)
                    draw_sample(painter, image, QRect(left, self._top + down * (SIDE + GAP), SIDE, SIDE))


class AugmentDialog(Dialog):
    def __init__(self, parent: QWidget, samples: Sequence[np.ndarray], now: Augmentation, *, mirrors: bool) -> None:
        super().__init__(parent, "Augment the training images", "Apply")
        self._samples, self.preview = samples, _Preview()
        self.shift = QDoubleSpinBox(decimals=1, maximum=LIMITS.shift, suffix=" px")
        self.rotate = QDoubleSpinBox(decimals=1, maximum=LIMITS.rotate, suffix="°")
        self.scale = QDoubleSpinBox(decimals=1, maximum=100 * LIMITS.scale, suffix="%")
        settings = row()
        for name, box in (("Shift", self.shift), ("Rotate", self.rotate), ("Scale", self.scale)):
            box.setAccessibleName(name)
            settings.addLayout(row(label(name), box, 8))
            box.valueChanged.connect(self._draw)
        self.mirror = QCheckBox("Mirror")
        self.mirror.setToolTip("Swap left and right in half of the images. It suits photos, but not digits or letters.")
        self.mirror.setChecked(mirrors)
        self.mirror.toggled.connect(self._draw)
        off = tool_button("Turn off", self._turn_off, role="link")
        self.fill(label(_EXPLANATION, "muted"), row(settings, self.mirror, STRETCH, off), self.preview)
        self._set(now if any(now) or mirrors else Augmentation(round(min(samples[0].shape[1:]) / 14), 10, 0.1))
        self._draw()

    @property
    def augmentation(self) -> Augmentation:
        return Augmentation(self.shift.value(), self.rotate.value(), self.scale.value() / 100)

    def _turn_off(self) -> None:
        self._set(Augmentation())
        self.mirror.setChecked(False)

    def _set(self, augmentation: Augmentation) -> None:
        self.shift.setValue(augmentation.shift)
        self.rotate.setValue(augmentation.rotate)
        self.scale.setValue(100 * augmentation.scale)

    def _draw(self) -> None:
        random, self.preview.rows = RandomStream(0), []
        for sample in self._samples:
            step = max(sample.shape[1:]) // (2 * SIDE) or 1  # more pixels would be slow, and not be seen
            small, changes = sample[:, ::step, ::step], self.augmentation._replace(shift=self.shift.value() / step)
            varied = changes.apply(np.stack([small] * _VARIANTS), random).astype(small.dtype)
            if self.mirror.isChecked():
                varied[::2] = varied[::2, ..., ::-1]
            self.preview.rows.append([sample_image(each) for each in (small, *varied)])
        self.preview.update()
