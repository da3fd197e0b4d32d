"""One series of several runs in one chart, on the screen or as a picture."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QSizePolicy

from ..panels.chart import Chart
from ..panels.curve import Curve

_PICTURE_SIZE, _PICTURE_SCALE = QSize(900, 520), 2


class Line(NamedTuple):
    caption: str
    color: str
    curve: Curve


class Overlay(Chart):
    def __init__(self, title: str = "") -> None:
        self._lines: dict[str, Line] = {}
        super().__init__(title, "nothing measured")

    def show_lines(self, series: str, lines: Sequence[Line], end: int, is_logarithmic: bool) -> None:
        """A chart knows tests and accuracies by their names, so each line is named after the series."""
        before = [(name, line.color) for name, line in self._lines.items()], self.is_logarithmic
        self._lines = {f"{series} {number}": line for number, line in enumerate(lines)}
        self.is_logarithmic, self._starts_at_zero = is_logarithmic, "accuracy" not in series
        if before != ([(name, line.color) for name, line in self._lines.items()], is_logarithmic):
            self.reset()
        self.show_curves({name: line.curve for name, line in self._lines.items()}, max(end, 1))

    def thicken(self, width: float) -> None:
        for name, (_, line, _) in self._items.items():
            line.setPen(self._color(name), width=width)

    def _color(self, name: str) -> str:
        return self._lines[name].color

    def _caption(self, name: str) -> str:
        return self._lines[name].caption


def draw_picture(title: str, series: str, lines: Sequence[Line], end: int, is_logarithmic: bool) -> QImage:
    """Of the same size whatever the window's, and with the whole legend."""
    chart = Overlay(title)
    chart.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    chart.setAutoFillBackground(True)
    chart.setContentsMargins(8, 10, 8, 8)
    chart.legend.setWordWrap(True)
    chart.legend.setMaximumHeight(_PICTURE_SIZE.height() // 2)
    chart.legend.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
    chart.plot.getAxis("bottom").setLabel("iteration")
    chart.show_lines(series, lines, end, is_logarithmic)
    chart.thicken(1.5 * _PICTURE_SCALE)
    chart.setFixedSize(_PICTURE_SIZE)
    chart.show()
    image = QImage(_PICTURE_SIZE * _PICTURE_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PICTURE_SCALE)
    chart.render(image)
    chart.close()
    chart.deleteLater()
    return image
