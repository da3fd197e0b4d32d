"""The curves of the selected runs, with the choice of series, smoothing and a logarithmic axis."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QCheckBox, QComboBox, QSlider, QWidget

from ...engine.layer import Family
from ...engine.runs.run import Run
from ...engine.runs.summary import Summary
from ..training.threads import Job, Worker
from ..widgets.appearance import theme
from ..widgets.panel import hint, show_either
from ..widgets.parts import column, label, row
from .overlay import Line, Overlay, draw_picture
from .tracing import TITLES, Traced, Tracer

MOST_CURVES = 24
_FAMILIES = (Family.DATA, Family.LOSS, Family.LEARNED, Family.NORMALIZATION, Family.CUSTOM, Family.RECURRENT)
_HINT = "Select runs to overlay their curves. Ctrl+click adds one."


def _color(slot: int) -> str:
    usual = [theme().train, theme().test, *map(theme().family, _FAMILIES)]
    return usual[slot] if slot < len(usual) else QColor.fromHsl(slot * 137 % 360, 130, 90 + 80 * theme().is_dark).name()


class CurvesView(QWidget):
    colored = Signal(object)  # the colour of each run that is plotted

    def __init__(self, background: Worker) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self._background, self._tracer = background, Tracer()
        self._runs: Sequence[Summary] = ()
        self._slots: dict[Run, int] = {}
        self.traced: Traced | None = None
        self.chart, self._hint = Overlay(), hint(_HINT)
        self.series = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.series.setAccessibleName("Series")
        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setAccessibleName("Smoothing")
        self.smoothing.setMaximum(100)
        self.smoothing.setValue(30)
        self.smoothing.setFixedWidth(80)
        self.log_scale = QCheckBox("Log axis")
        self.controls = QWidget()  # the panel places them
        self.controls.setLayout(row(self.series, 4, label("Smooth", "muted"), self.smoothing, 4, self.log_scale))
        self.setLayout(column(self._hint, self.chart))
        self._list_series([])
        self.series.activated.connect(self._trace)
        self.smoothing.valueChanged.connect(self._trace)
        self.log_scale.toggled.connect(self._draw)
        self._draw()

    def show_runs(self, summaries: Sequence[Summary]) -> None:
        if summaries != self._runs:
            self._runs = summaries
            self._trace()

    def follow_theme(self) -> None:
        self.chart.reset()
        self._draw()

    def _trace(self) -> None:
        runs = [each for each in self._runs if each.status not in ("damaged", "queued")][-MOST_CURVES:]
        work = partial(self._tracer.trace, runs, self.series.currentData(), self.smoothing.value() / 100)
        self._background.request(self, Job(work, self._take, self._fail))

    def _take(self, traced: Traced) -> None:
        """A run keeps its colour for as long as it is plotted."""
        self.traced, runs = traced, [summary.run for summary, _ in traced.curves]
        self._slots = {run: slot for run, slot in self._slots.items() if run in runs}
        for run in runs:
            self._slots.setdefault(run, min(set(range(MOST_CURVES + 1)) - set(self._slots.values())))
        self._list_series(traced.others)
        errors = [each.error for each in self._runs if each.error]
        nothing = f"There is no {self.series.currentText().lower()} to plot."
        self._hint.setText(errors[0] if errors else nothing if self._runs else _HINT)
        self._draw()

    def _fail(self, message: str) -> None:
        self.traced = None
        self._hint.setText(message)
        self._draw()

    def _list_series(self, others: list[str]) -> None:
        current = self.series.currentData() or "loss"
        names = list(dict.fromkeys([*TITLES, *others, current]))
        if names != [self.series.itemData(place) for place in range(self.series.count())]:
            self.series.clear()
            for name in names:
                self.series.addItem(TITLES.get(name) or f"T{name[1:40]}", name)
            self.series.setCurrentIndex(names.index(current))

    def _lines(self, caption: Callable[[Summary], str]) -> list[Line]:
        curves = self.traced.curves if self.traced else []
        return [Line(caption(summary), _color(self._slots[summary.run]), curve) for summary, curve in curves]

    def _draw(self) -> None:
        lines = self._lines(lambda summary: summary.run.name)
        show_either(self.chart, self._hint, bool(lines))
        if self.traced and lines:
            self.chart.show_lines(self.traced.series, lines, self.traced.end, self.log_scale.isChecked())
        self.colored.emit({run: _color(slot) for run, slot in self._slots.items()} if lines else {})

    def picture(self) -> QImage | None:
        if not (self.traced and (lines := self._lines(_described))):
            return None
        title = self.series.itemText(self.series.findData(self.traced.series))
        return draw_picture(title, self.traced.series, lines, self.traced.end, self.log_scale.isChecked())


def _described(summary: Summary) -> str:
    """With spaces at which the legend does not break."""
    settings = ", ".join(f"{field} {value}" for field, value in summary.varied.items())
    return (summary.label[:60] + f" ({settings})" * bool(settings) + ":").replace(" ", "\N{NO-BREAK SPACE}")
