"""The sortable table of a project's runs. Only the rows that change are written again."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap, QResizeEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from ...engine.runs.run import Run
from ...engine.runs.summary import Summary
from ..widgets.appearance import icon, theme
from ..widgets.parts import tooltip
from ..widgets.quantities import duration
from ..widgets.tables import FlatTable

_FIRST_COLUMNS = ("Run", "Status", "Best accuracy")  # then those of the settings that were varied
_LAST_COLUMNS = ("Test loss", "Iterations", "Time", "Started", "Note")
_TONES = {"running": "accent", "paused": "muted", "queued": "muted", "interrupted": "warning"}
_TONES |= dict.fromkeys(("diverged", "failed", "damaged"), "error")
_GIVE_WAY = ("Started", "Time", "Note", "Iterations", "Test loss")  # in this order, when the table is narrow
_WIDEST, _NOTE_WIDTH = 220, 70


class _Cell(NamedTuple):
    text: str = ""
    key: float | str | None = None  # to sort by


def _cells(summary: Summary, status: str, varied: list[str]) -> list[_Cell]:
    def cell(value: float | None, form: str) -> _Cell:
        return _Cell() if value is None else _Cell(format(value, form), value)

    name, started, seconds = summary.run.name, summary.started, summary.seconds
    is_under_way = summary.status == "running" and summary.max_iter
    progress = f" {summary.iteration / summary.max_iter:.0%}" if is_under_way else ""
    note = " ".join(summary.note[:200].split())
    return [
        _Cell(summary.label, _sort_key(name)),
        _Cell(status + progress, status),
        cell(summary.best_accuracy, ".2%"),
        *(_Cell(value := summary.varied.get(field, ""), _sort_key(value)) for field in varied),
        cell(summary.test_loss, ".4g"),
        cell(summary.iteration or None, ","),
        _Cell() if seconds is None else _Cell(duration(seconds), seconds),
        _Cell(f"{started:%Y-%m-%d %H:%M}", started.timestamp()) if started else _Cell(),
        _Cell(note, note or None),
    ]


def _sort_key(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return text or None


class _Row(QTreeWidgetItem):
    summary: Summary
    cells: list[_Cell]

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        """Empty cells come last, whichever way the table is sorted."""
        assert isinstance(other, _Row)
        table = self.treeWidget() or other.treeWidget()
        assert table
        mine, theirs = (row.cells[table.sortColumn()].key for row in (self, other))
        if mine is None or theirs is None:
            is_rising = table.header().sortIndicatorOrder() == Qt.SortOrder.AscendingOrder
            return mine != theirs and (theirs is None) == is_rising
        return (isinstance(mine, str), mine) < (isinstance(theirs, str), theirs)


@cache
def _no_dot() -> QIcon:
    (blank := QPixmap(16, 16)).fill(Qt.GlobalColor.transparent)
    return QIcon(blank)


class RunTable(FlatTable):
    chosen_changed = Signal()  # other runs are selected, or there is news of those that are

    def __init__(self) -> None:
        super().__init__("Runs")
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setIconSize(QSize(10, 10))
        self.header().setSectionsMovable(False)
        self.rows: dict[Run, _Row] = {}
        self._varied: list[str] = []
        self._widths: list[int] = []
        self._paused: Run | None = None
        self._colors: Mapping[Run, str] = {}
        self.forget()
        self.itemSelectionChanged.connect(self.chosen_changed)

    @property
    def chosen(self) -> list[Summary]:
        """Oldest first."""
        return [row.summary for row in self.rows.values() if row.isSelected()]

    def forget(self) -> None:
        self.rows, self._colors = {}, {}
        self.clear()
        self._set_columns([])

    def _set_columns(self, varied: list[str]) -> None:
        self._varied, self._widths = varied, []
        for place in range(self.columnCount()):
            self.showColumn(place)
        self.setColumnCount(len(titles := [*_FIRST_COLUMNS, *varied, *_LAST_COLUMNS]))
        self.setHeaderLabels(titles)
        self.header().setSortIndicator(0, Qt.SortOrder.DescendingOrder)

    def show_runs(self, summaries: list[Summary], *, afresh: bool = False) -> None:
        varied = list(dict.fromkeys(name for each in summaries for name in each.varied))
        afresh |= varied != self._varied
        changed = [each for each in summaries if afresh or getattr(self.rows.get(each.run), "summary", None) != each]
        gone = self.rows.keys() - {each.run for each in summaries}
        if not (changed or gone):
            return
        with QSignalBlocker(self):
            self.setSortingEnabled(False)
            for run in gone:
                self.takeTopLevelItem(self.indexOfTopLevelItem(self.rows[run]))
            if varied != self._varied:
                self._set_columns(varied)
            self.rows = {each.run: self.rows.get(each.run) or _Row(self) for each in summaries}
            for summary in changed:
                self._fill(self.rows[summary.run], summary)
            self.setSortingEnabled(True)
            if afresh or gone or any(each.status != "running" for each in changed) or len(changed) == len(summaries):
                self._fit_columns()
        self.chosen_changed.emit()

    def show_paused(self, run: Run | None) -> None:
        """A run's files say only that it is being trained."""
        old, self._paused = self._paused, run
        for each in self.rows.values():
            if each.summary.run in (old, run):
                self._fill(each, each.summary)

    def _fill(self, row: _Row, summary: Summary) -> None:
        status = "paused" if (summary.run, summary.status) == (self._paused, "running") else summary.status
        row.summary, row.cells = summary, _cells(summary, status, self._varied)
        for place, cell in enumerate(row.cells):
            row.setText(place, cell.text)
        origin = summary.resumed_from and f"Resumed from {summary.resumed_from}"
        last = zip(_LAST_COLUMNS[:-1], row.cells[-len(_LAST_COLUMNS) : -1], strict=True)
        facts = [f"{title}: {cell.text}" for title, cell in last if cell.text]  # their columns may be hidden
        row.setToolTip(0, tooltip("\n".join(filter(None, [summary.label, summary.note, origin, *facts]))))
        row.setToolTip(1, tooltip(summary.error))
        row.setForeground(1, QColor(getattr(theme(), _TONES.get(status, "text"))))
        self._set_dot(row)

    def _fit_columns(self) -> None:
        advance, places = self.fontMetrics().horizontalAdvance, range(self.columnCount() - 1)
        needs = (max(self.sizeHintForColumn(at) + 8, advance(self.headerItem().text(at)) + 24) for at in places)
        self._widths = [*(min(need, _WIDEST) for need in needs), _NOTE_WIDTH]
        self._widths[1] = advance("stopped early") + 18
        for place, width in enumerate(self._widths):
            self.setColumnWidth(place, width)
        self._hide_what_overflows()

    def _hide_what_overflows(self) -> None:
        if not self._widths:
            return
        has_notes = any(row.summary.note for row in self.rows.values())
        excess = sum(self._widths) - self.viewport().width()
        for title in _GIVE_WAY if has_notes else dict.fromkeys(("Note", *_GIVE_WAY)):
            place = self.columnCount() - len(_LAST_COLUMNS) + _LAST_COLUMNS.index(title)
            self.setColumnHidden(place, excess > 0)
            excess -= self._widths[place]

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._hide_what_overflows()

    def show_colors(self, colors: Mapping[Run, str]) -> None:
        """Those of the runs' curves."""
        old, self._colors = self._colors, colors
        for run in (old.keys() | colors.keys()) & self.rows.keys():
            if old.get(run) != colors.get(run):
                self._set_dot(self.rows[run])

    def _set_dot(self, row: _Row) -> None:
        color = self._colors.get(row.summary.run)
        row.setIcon(0, icon("circle", color) if color else _no_dot())

    def choose(self, runs: Collection[Run]) -> None:
        indexes, selection = [self.indexFromItem(self.rows[run]) for run in runs], QItemSelection()
        for index in indexes:
            selection.select(index, index)
        flags = QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(indexes[-1], flags.NoUpdate)
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
