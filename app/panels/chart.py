"""One live plot with its legend. Its axes change rarely, because redrawing them costs more than the curves."""

import html
import math
from collections.abc import Mapping

import numpy as np
import pyqtgraph
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from ...engine.layer import Family
from ..widgets.appearance import theme
from ..widgets.parts import column, label, row
from .curve import Curve

_MOST_DOTS = 60


class Chart(QWidget):
    def __init__(self, title: str, empty_text: str = "", starts_at_zero: bool = True) -> None:
        super().__init__()
        self._starts_at_zero = starts_at_zero
        self.is_logarithmic = False
        self._empty_text = empty_text
        self._curves: Mapping[str, Curve] = {}
        self._items: dict[str, tuple[pyqtgraph.PlotCurveItem, pyqtgraph.PlotCurveItem, pyqtgraph.ScatterPlotItem]] = {}
        self._limits: tuple[int, float, float, bool] | None = None
        self._pointed_at: float | None = None
        self.plot = pyqtgraph.PlotWidget(enableMenu=False)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.disableAutoRange()
        self.plot.showGrid(y=True, alpha=0.35)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.getPlotItem().setContentsMargins(0, 2, 8, 0)
        self.plot.scene().sigMouseMoved.connect(self._point_at)
        self.legend = QLabel(textFormat=Qt.TextFormat.RichText)
        self.legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.title = label(title, "heading")
        self.heading = row(8, self.title, self.legend, spacing=8)
        self.heading.setStretchFactor(self.legend, 1)
        self.legend.setFixedHeight(self.fontMetrics().height() + 8)
        self.setLayout(column(self.heading, self.plot, spacing=0))
        self.reset()

    def reset(self) -> None:
        """Start again, in the present theme."""
        self.plot.clear()
        self._items.clear()
        self._limits = None
        self.plot.setBackground(theme().panel)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        for side in ("left", "bottom"):
            axis = self.plot.getAxis(side)
            axis.setPen(theme().border)
            axis.setTickPen(theme().node_border)
            axis.setTextPen(theme().muted)
            axis.setStyle(tickFont=font, tickLength=0, maxTickLevel=0, tickTextOffset=5)
        self.plot.getAxis("bottom").setStyle(hideOverlappingLabels=False)  # the last one may reach into the margin
        self.plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("0.0000"))

    def show_curves(self, curves: Mapping[str, Curve], end: int) -> None:
        self._curves = curves
        low, high = math.inf, -math.inf
        for name, curve in curves.items():
            (xs, means), (lows, highs) = curve.means(), curve.extremes()
            means, lows, highs = map(self._scaled, (means, lows, highs))
            spread, line, dots = self._items.get(name) or self._add(name)
            line.setData(xs, means, connect="finite")
            if len(xs) <= _MOST_DOTS and name.startswith("test"):
                dots.setData(xs[np.isfinite(means)], means[np.isfinite(means)])
            else:
                dots.clear()
                spread.setData(np.repeat(xs, 2), np.stack([lows, highs], 1).ravel(), connect="pairs")
            skipped = int(not self._starts_at_zero and len(xs) > 3 and xs[0] == 0)  # the untrained net's score
            finite = np.concatenate([lows[skipped:], highs[skipped:]])
            if (finite := finite[np.isfinite(finite)]).size:
                low, high = min(low, finite.min()), max(high, finite.max())
        self._set_limits(end, *((low, high) if low <= high else (0, 1)))
        self._write_legend()

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log10(np.where(values > 0, values, np.nan)) if self.is_logarithmic else values

    def _color(self, name: str) -> str:
        tests = [other for other in self._curves if other.startswith("test")]
        colors = [theme().test, *map(theme().family, (Family.DATA, Family.LEARNED, Family.LOSS, Family.NORMALIZATION))]
        return colors[tests.index(name) % len(colors)] if name in tests else theme().train

    def _caption(self, name: str) -> str:
        return {"loss": "train", "rate": ""}.get(name, name.removesuffix(" loss").removesuffix(" accuracy"))

    def _add(self, name: str) -> tuple:
        color, faint = self._color(name), QColor(self._color(name))
        faint.setAlpha(60)
        # Qt strokes a long, wide line very slowly, so only the short test curves are thick, and joined.
        width = (1.6 if name.startswith("test") else 1) * self.devicePixelRatioF()
        items = self._items[name] = (
            pyqtgraph.PlotCurveItem(pen=pyqtgraph.mkPen(faint)),
            pyqtgraph.PlotCurveItem(pen=pyqtgraph.mkPen(color, width=width)),
            pyqtgraph.ScatterPlotItem(pen=None, brush=color, size=4.5),
        )
        items[1].opts["antialias"] = True
        items[1].setSegmentedLineMode("on" if width > 1 and not name.startswith("test") else "off")
        for item in items:
            item.setZValue(name.startswith("test"))
            self.plot.addItem(item)
        return items

    def _set_limits(self, end: int, low: float, high: float) -> None:
        if self.is_logarithmic:
            step: float = math.ceil((high - low) / 5) or 1
        else:
            low = min(low, 0 if self._starts_at_zero else high - abs(high) / 25)
            step = _round_step((high - low or 1) / 4)
        first = math.floor(low / step)
        levels = [count * step for count in range(first, max(math.ceil(high / step - 1e-6), first + 1) + 1)]
        is_share = bool(self._curves) and all("accuracy" in name for name in self._curves)
        if (limits := (end, levels[0], levels[-1], is_share)) == self._limits:
            return
        self._limits = limits
        room = (levels[-1] - levels[0]) / 11
        self.plot.setRange(xRange=(-end / 40, end * 1.04), yRange=(levels[0] - room, levels[-1] + room), padding=0)
        if is_share:
            names = [(level, f"{100 * level:.4g}%") for level in levels]
        else:
            names = [(level, f"{10.0**level if self.is_logarithmic else level:.4g}") for level in levels]
        self.plot.getAxis("left").setTicks([names])
        gap = max(int(_round_step(end / 5)), 1)
        marks = [(x, f"{x / 1000:g}k" if x and gap >= 1000 else str(x)) for x in range(0, end + 1, gap)]
        self.plot.getAxis("bottom").setTicks([marks])

    def _write_legend(self) -> None:
        """The latest values, or those at the iteration under the pointer."""
        parts = [] if self._pointed_at is None else [f"at {max(self._pointed_at, 0):,.0f}:"]
        for name, curve in self._curves.items():
            xs, means = curve.means()
            if not len(xs):
                continue
            value = means[-1] if self._pointed_at is None else means[np.abs(xs - self._pointed_at).argmin()]
            shown = f"{value:.2%}" if "accuracy" in name and 0 <= value <= 1 else f"{value:.3g}"
            caption = html.escape(self._caption(name))
            parts.append(f'<span style="color: {self._color(name)}">{caption}&nbsp;<b>{shown}</b></span>')
        self.legend.setText("&nbsp; ".join(parts) or f'<span style="color: {theme().muted}">{self._empty_text}</span>')

    def _point_at(self, position: QPointF) -> None:
        self._pointed_at = self.plot.getViewBox().mapSceneToView(position).x()
        self._write_legend()

    def leaveEvent(self, event: object) -> None:
        self._pointed_at = None
        self._write_legend()


def _round_step(least: float) -> float:
    """The first of 1, 2, 2.5 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= least * (1 - 1e-6))
