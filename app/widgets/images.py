"""Arrays as Qt's images."""

import numpy as np
from PySide6.QtGui import QImage


def as_image(pixels: np.ndarray) -> QImage:
    """From bytes in rows, grey, RGB or RGBA."""
    pixels = np.ascontiguousarray(pixels)
    formats = QImage.Format
    kind = {(): formats.Format_Grayscale8, (3,): formats.Format_RGB888, (4,): formats.Format_RGBA8888}[pixels.shape[2:]]
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind).copy()
