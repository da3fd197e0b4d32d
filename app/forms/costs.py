"""What layers cost, and the table of every layer's share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from ...canvas.model import EditorModel
from ...engine.analysis import LayerReport
from ..widgets.appearance import theme
from ..widgets.parts import tooltip
from ..widgets.quantities import milliseconds, short_bytes, short_count
from ..widgets.tables import NO_PARENT, Index, Role, alignment

Times = Mapping[int, tuple[float, float]]  # the measured seconds of layers' forward and backward passes
_SHARE = Role.UserRole  # of the largest value in the column
_COLUMNS = {
    "Layer": "Click a layer to edit it, or a heading to sort by it",
    "Params": "Learned parameters",
    "Mult-adds": "Multiply-adds of one forward pass over a batch",
    "Output": "The memory that its outputs take. A layer that works in place takes none.",
    "Time": "Forward and backward, as Profile measured it",
}
_FORMATS = (short_count, short_count, short_bytes, milliseconds)


class Costs(NamedTuple):
    parameters: int
    multiply_adds: int
    output_bytes: int


def costs_of(reports: Iterable[LayerReport]) -> Costs:
    parameters = work = values = 0
    for report in reports:
        parameters += sum(math.prod(each.shape) for each in report.parameters)
        work += report.multiply_adds
        own = (shape for position, shape in enumerate(report.tops) if position not in report.in_place)
        values += sum(math.prod(shape) for shape in own if shape is not None)
    return Costs(parameters, work, 4 * values)


class CostTable(QTreeView):
    """A bar behind each number shows it beside the largest of its column."""

    def __init__(self, model: EditorModel) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self.setAccessibleName("Costs of the layers")
        self.setMinimumHeight(120)
        self._editing, self.rows = model, _Rows(self)
        self.setModel(self.rows)
        self.setItemDelegate(_Bars(self))
        header = self.header()
        header.setStretchLastSection(False)
        for column, widest in enumerate(("400,000", "Mult-adds ", "2.88 MB", "8.88 ms"), 1):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 16)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionsClickable(True)
        header.sectionClicked.connect(self.rows.sort_by)
        for signal in (self.clicked, self.activated):
            signal.connect(lambda index: model.select([self.rows.shown[index.row()].layer]))

    def fill(self, times: Times) -> None:
        graph, found = self._editing.shown
        reports = ((layer, found.layer(index)) for index, layer in enumerate(graph.net.layers))
        self.rows.fill(
            [
                _Row(layer.id, layer.message.name, (*costs_of([report]), sum(times.get(layer.id, ()))))
                for layer, report in reports
                if report
            ]
        )
        self.setColumnHidden(len(_COLUMNS) - 1, not times)


class _Row(NamedTuple):
    layer: int
    name: str
    values: tuple[float, ...]


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QTreeView) -> None:
        super().__init__(parent)
        self.shown: list[_Row] = []
        self._in_order: list[_Row] = []
        self._sorted_by = 0
        self._most: list[float] = []

    def fill(self, rows: list[_Row]) -> None:
        if rows != self._in_order:
            self._in_order, self._most = rows, [max(each) for each in zip(*(row.values for row in rows), strict=True)]
            self.sort_by(self._sorted_by)

    def sort_by(self, column: int) -> None:
        """The dearest first. The first column gives the net's own order."""
        self.beginResetModel()
        self._sorted_by = column
        self.shown = sorted(self._in_order, key=lambda row: column and -row.values[column - 1])
        self.endResetModel()

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        title, about = list(_COLUMNS.items())[section]
        answers = {Role.DisplayRole: title, Role.ToolTipRole: about, Role.TextAlignmentRole: alignment(section > 0)}
        return answers.get(Role(role))

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        row, column = self.shown[index.row()], index.column()
        if role == Role.TextAlignmentRole:
            return alignment(column > 0)
        if column == 0:
            return row.name if role == Role.DisplayRole else tooltip(row.name) if role == Role.ToolTipRole else None
        if (value := row.values[column - 1]) and role == Role.DisplayRole:
            return _FORMATS[column - 1](value)
        return value / self._most[column - 1] if value and role == _SHARE else None


class _Bars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(_SHARE):
            color, bar = QColor(theme().accent), QRectF(option.rect).adjusted(4, 2, 0, -2)
            color.setAlpha(40)
            painter.fillRect(bar.adjusted(bar.width() * (1 - share), 0, 0, 0), color)
