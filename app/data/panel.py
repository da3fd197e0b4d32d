"""A project's data sets: their classes, with counts, and their samples."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QColor, QPainter, QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHeaderView,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidgetItem,
    QWidget,
)

from ...engine.data.sets.data_set import PARTS, DataSet, PartName, list_data_sets
from ...engine.data.sets.wiring import data_set_in_use
from ...engine.problems import counted
from ..training.threads import Job, Worker
from ..widgets.appearance import theme
from ..widgets.panel import Caption, Panel, hint, show_either
from ..widgets.parts import action_button, add_actions, column, more_button, row, tool_button, tooltip
from ..widgets.segments import Segments
from ..widgets.tables import FlatTable, Index, Role, alignment
from ..window.workspace import Workspace
from .samples import SampleGrid

_SHARE = Role.UserRole
_EMPTY = "This project has no data sets yet. Import pictures, a list or a table, or download a well-known set."


class _Bars(QStyledItemDelegate):
    """Underlines each class in proportion to its count."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(_SHARE):
            cell = option.rect.adjusted(7, 0, -7, 0)
            painter.fillRect(
                cell.left(), cell.bottom() - 1, max(round(share * cell.width()), 1), 2, QColor(theme().accent)
            )


class DataPanel(Panel):
    wants_room = True
    gives_way_to_plots = True
    use_asked = Signal(object)  # the data set
    details_asked = Signal(object)

    def __init__(self, workspace: Workspace, background: Worker) -> None:
        super().__init__(workspace.opened)
        self.workspace, self._background = workspace, background
        self.data_sets: list[DataSet] = []
        self.part: PartName = "train"
        self._wanted = ""
        self.chooser = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.chooser.setAccessibleName("Data set")
        self.summary, self._hint = Caption(), hint(_EMPTY)
        self.use = tool_button("Train on this", lambda: self.use_asked.emit(self.current), "connection", "link")
        self.details = tool_button(
            "Notes", lambda: self.details_asked.emit(self.current), "information-outline", "link"
        )
        self._parts, self.classes = Segments(("Training", "Test")), FlatTable("Classes")
        self.grid, self._body = SampleGrid(background), QWidget()
        self._heading = row(self.chooser, self.use, self.summary, self.details, margin=6)
        self._lay_out()
        self.chooser.activated.connect(self._show_data_set)
        self._parts.chosen.connect(self._choose_part)
        self.classes.currentItemChanged.connect(self._show_samples)
        self.grid.failed.connect(self.summary.say)
        workspace.model.net_changed.connect(self._show_use)

    def _lay_out(self) -> None:
        self.classes.setColumnCount(2)
        self.classes.setHeaderHidden(True)
        self.classes.setItemDelegateForColumn(0, _Bars(self))
        self.classes.header().setStretchLastSection(False)
        self.classes.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.classes.setColumnWidth(1, self.fontMetrics().horizontalAdvance("0,000,000") + 12)
        (side := QWidget()).setLayout(column(row(6, self._parts, 6, spacing=2), self.classes, spacing=4))
        side.setFixedWidth(210)
        self._body.setLayout(row(side, self.grid, spacing=0))
        self.setLayout(layout := column(self._heading, self._hint, self._body, spacing=0))
        for each in (self._hint, self._body):
            layout.setStretchFactor(each, 1)

    def add_buttons(self, shown: Sequence[QAction], more: Sequence[QAction | None]) -> None:
        add_actions(menu := QMenu(self), more)
        for each in shown:
            self._heading.addWidget(action_button(each, with_text=True))
        self._heading.addWidget(more_button("Download, add drawings or delete", menu))

    @property
    def current(self) -> DataSet | None:
        return self.data_sets[self.chooser.currentIndex()] if self.data_sets else None

    @property
    def in_use(self) -> DataSet | None:
        return data_set_in_use(self.workspace.model.net, self.data_sets)

    def select(self, name: str) -> None:
        """Look at the data folder again, and show this data set."""
        self._wanted = name
        self.invalidate()

    def refresh(self) -> None:
        if project := self.workspace.project:
            self._background.request(self, Job(partial(list_data_sets, project.folder), self._take, self._fail))

    def _fail(self, message: str) -> None:
        self._take([])
        self._hint.setText(message)

    def _take(self, data_sets: list[DataSet]) -> None:
        before = [each for each in [self.current] if each in data_sets]
        self.data_sets, names = data_sets, [each.name for each in data_sets]
        self.chooser.clear()
        self.chooser.addItems(names)
        wanted = [self._wanted, *(each.name for each in (*before, self.in_use) if each)]
        self.chooser.setCurrentIndex(next((names.index(name) for name in wanted if name in names), 0))
        self._wanted = ""
        self._hint.setText(_EMPTY)
        self.chooser.setVisible(bool(names))
        show_either(self._body, self._hint, bool(names))
        self._show_data_set()

    def _choose_part(self) -> None:
        self.part, chosen = PARTS[self._parts.current], self.classes.currentIndex().row()
        self._show_data_set()
        if item := self.classes.topLevelItem(chosen):
            self.classes.setCurrentItem(item)

    def _show_use(self) -> None:
        if self.isVisible():
            is_used = self.current is self.in_use
            self.use.setVisible(self.current is not None)
            self.use.setText("In use" if is_used else "Train on this")
            self.use.setToolTip("Check that the net still fits it" if is_used else "Connect the net to it")

    def showEvent(self, event: QShowEvent) -> None:
        self.invalidate()  # a command may have imported data meanwhile

    def _show_data_set(self) -> None:
        data_set = self.current
        self._show_use()
        self.summary.say(data_set.summary if data_set else "")
        self.details.setVisible(bool(data_set and (data_set.skipped or data_set.notes)))
        self.classes.clear()
        if data_set is None:
            return
        self.details.setText(f"{counted(len(data_set.skipped), 'sample')} left out" if data_set.skipped else "Notes")
        counts = data_set.counts[self.part]
        items, most = list[QTreeWidgetItem](), max(counts) or 1
        for name, count in (("All classes", sum(counts)), *zip(data_set.classes, counts, strict=True)):
            item = QTreeWidgetItem([name, f"{count:,}"])
            item.setTextAlignment(1, alignment(is_number=True))
            if items:
                item.setData(0, _SHARE, count / most)
                item.setToolTip(0, tooltip(f"{name} (label {len(items) - 1})"))
            items.append(item)
        self.classes.addTopLevelItems(items)
        self.classes.setCurrentItem(items[0])

    def _show_samples(self, item: QTreeWidgetItem | None) -> None:
        data_set, part = self.current, self.part
        if item is None or data_set is None:
            return
        wanted = self.classes.indexOfTopLevelItem(item) - 1

        def find() -> np.ndarray:
            return np.arange(data_set.count(part)) if wanted < 0 else np.flatnonzero(data_set.labels(part) == wanted)

        show = partial(self.grid.show_samples, partial(data_set.samples, part), data_set.classes)
        job = Job(find, show, self.summary.say)
        self._background.request(self.classes, job)
