"""A sortable table of plain values."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeView

from ..widgets.parts import tooltip
from ..widgets.tables import NO_PARENT, Index, Role, alignment


class _Rows(QAbstractTableModel):
    def __init__(self, titles: Sequence[str], texts: int) -> None:
        super().__init__()
        self.titles, self.texts = titles, texts
        self.rows: Sequence[Sequence[Any]] = ()
        self.order: list[int] = []

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return alignment(section >= self.texts)
        return self.titles[section] if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        value = self.rows[self.order[index.row()]][index.column()]
        if role == Role.DisplayRole:
            return "–" if value is None else format(value, {float: ".1%", int: ","}.get(type(value), ""))
        if role == Role.ToolTipRole and isinstance(value, str):
            return tooltip(value)
        return alignment(index.column() >= self.texts) if role == Role.TextAlignmentRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        self.order = list(range(len(self.rows)))
        if column >= 0:
            keys = [(row[column] is not None, row[column] or (0, "")[column < self.texts]) for row in self.rows]
            self.order.sort(key=keys.__getitem__, reverse=order is Qt.SortOrder.DescendingOrder)
        self.endResetModel()


class RowTable(QTreeView):
    """The first `texts` columns hold text. In the others, a float is a share."""

    chosen = Signal(int)  # a position in the rows as they were given

    def __init__(self, name: str, titles: Sequence[str], texts: int = 1) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self._rows = _Rows(titles, texts)
        self.setModel(self._rows)
        self.setAccessibleName(name)
        header = self.header()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setStretchLastSection(False)
        self.setSortingEnabled(True)
        for column in range(len(titles)):
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance(titles[column]) + 36)
        for column in range(texts):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        self.selectionModel().currentRowChanged.connect(self._choose)

    def show_rows(self, rows: Sequence[Sequence[Any]]) -> None:
        self._rows.rows = rows
        self._rows.sort(self.header().sortIndicatorSection(), self.header().sortIndicatorOrder())

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(self._rows.order[index.row()])
