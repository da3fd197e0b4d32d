"""What the net sees, and what it makes of it: a class with ten bars, a picture, or the reason why it cannot say."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from ...engine.recognition.classifier import Prediction
from ..widgets.parts import STRETCH, column, label, restyle, row, tooltip
from .pad_parts import ProbabilityBars, SeenImage

_CENTRE = Qt.AlignmentFlag.AlignCenter


class PadAnswer(QStackedWidget):
    def __init__(self) -> None:
        super().__init__()
        self.seen, self.redrawn, self.bars = SeenImage(), SeenImage(112), ProbabilityBars()
        self.name, self.trouble = label(role="display"), label(role="error", wrap=True)
        self._caption = label(role="caption")
        self.seen.setToolTip("What the net sees")
        self.redrawn.setToolTip("What the net draws")
        self.name.setAccessibleName("The net's answer")
        self.name.setFixedSize(self.seen.width(), 40)
        for part in (self.name, self._caption):
            part.setAlignment(_CENTRE)
        self.trouble.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        page, middle = QWidget(), column(STRETCH, self.seen, self._caption, 4, self.name, STRETCH, spacing=2)
        page.setLayout(row(middle, self.bars, self.redrawn, spacing=8))
        self.addWidget(page)
        self.addWidget(self.trouble)

    def show_trouble(self, message: str) -> None:
        self.show_answer(None, None, None)
        self.trouble.setText(message)
        self.trouble.setToolTip(tooltip(message))
        self.setCurrentWidget(self.trouble)

    def show_answer(self, prediction: Prediction | None, seen: np.ndarray | None, names: Sequence[str] | None) -> None:
        self.setCurrentIndex(0)
        self.seen.show_pixels(seen)
        self._caption.setText("net's view" if seen is None else f"{seen.shape[1]} × {seen.shape[0]}")
        picture = as_picture(prediction) if prediction and not names else None
        self.redrawn.show_pixels(picture)
        self.redrawn.setHidden(picture is None)
        self.bars.setHidden(picture is not None)
        best = prediction if picture is None else None
        self.bars.show_probabilities(best.probabilities if best else None, names)
        name = "" if best is None else names[best.label] if names else str(best.label)
        restyle(self.name, "role", "display" if len(name) < 3 else "heading")
        self.name.setText(self.name.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, self.seen.width()))
        self.name.setToolTip(tooltip(name))


def as_picture(prediction: Prediction) -> np.ndarray | None:
    """An autoencoder answers with a value for each pixel."""
    values, seen = prediction.probabilities, prediction.image
    if seen.ndim != 2 or values.size != seen.size:
        return None
    return (255 * values / (values.max() or 1)).astype(np.uint8).reshape(seen.shape)
