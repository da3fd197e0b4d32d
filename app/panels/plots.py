"""Loss, accuracy and learning rate, as training goes on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QWidget

from ..widgets.appearance import appearance
from ..widgets.panel import Panel, hint, show_either
from ..widgets.parts import column, row
from .curve import BUCKETS, Curve

if TYPE_CHECKING:
    from .chart import Chart

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]
_IDLE = "Press Train (F5). Loss, accuracy and learning rate are plotted here as the net learns."
_REDRAW_MS = 400  # every millisecond spent drawing is taken from training


class PlotsPanel(Panel):
    def __init__(self) -> None:
        super().__init__()
        self.curves: dict[str, Curve] = defaultdict(Curve)
        self.charts: dict[str, Chart] = {}
        self._max_iter = 0
        self.is_drawn = True
        self._hint = hint(_IDLE)
        self._body = QWidget()
        self.setLayout(column(self._hint, self._body))
        self._pause = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._pause.timeout.connect(self._redraw)
        appearance().changed.connect(self._reset)

    def start(self, max_iter: int) -> None:
        """Forget the curves. With a `max_iter` of 0, no run is coming."""
        self.curves.clear()
        self._max_iter = max_iter
        self._pause.stop()
        self._reset()

    def expect(self, is_coming: bool) -> None:
        self._hint.setText("Training is about to start…" if is_coming else _IDLE)

    def add(self, series: Series) -> None:
        is_first = "loss" in series and "loss" not in self.curves
        for name, (iterations, values) in series.items():
            self.curves[name].add(iterations, values)
        self.is_drawn = False
        if is_first or not self._pause.isActive():
            self._redraw()

    def _redraw(self) -> None:
        if not self.is_drawn:
            self.is_drawn = True
            self._pause.start()
            self.invalidate()

    def _reset(self) -> None:
        for chart in self.charts.values():
            chart.reset()
        self.invalidate()

    def refresh(self) -> None:
        show_either(self._body, self._hint, self._max_iter > 0)
        if not self._max_iter:
            return
        if not self.charts:
            self._build()
        end = min(self._max_iter, BUCKETS * max((curve.width for curve in self.curves.values()), default=1))
        for kind, chart in self.charts.items():
            chart.show_curves({name: curve for name, curve in self.curves.items() if _kind(name) == kind}, end)
        is_accuracy = all("acc" in name.lower() for name in self.curves if _kind(name) == "test")
        self.charts["test"].title.setText("Accuracy" if is_accuracy else "Scores")

    def _build(self) -> None:
        # pyqtgraph is slow to import, so the window opens without it. No other thread may import it: it makes Qt's
        # classes, and PySide crashes if one is used while it is half made.
        from .chart import Chart

        accuracy = Chart("Accuracy", "not tested", starts_at_zero=False)
        self.charts = {"loss": Chart("Loss"), "test": accuracy, "rate": Chart("Learning rate")}
        self.log_scale = QCheckBox("Log axis")
        self.log_scale.setToolTip("A logarithmic axis shows small losses in more detail")
        self.log_scale.toggled.connect(self._set_logarithmic)
        self.charts["loss"].heading.addWidget(self.log_scale)
        self.charts["loss"].heading.addSpacing(6)
        line = row(*self.charts.values(), margin=4, spacing=4)
        for position, share in enumerate((5, 4, 3)):
            line.setStretch(position, share)
        self._body.setLayout(line)

    def _set_logarithmic(self, is_on: bool) -> None:
        self.charts["loss"].is_logarithmic = is_on
        self._reset()


def _kind(name: str) -> str:
    return "rate" if name == "rate" else "loss" if "loss" in name.lower() else "test"
