"""The confusion matrix: a row for each true class, and a column for each answer."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from ...engine.problems import counted
from ...engine.results import Evaluation
from ..widgets.appearance import theme
from ..widgets.parts import tooltip
from ..widgets.tables import NO_PARENT, Index, Role

_MOST_NAME_WIDTH, _LEAST_WIDTH, _MOST_WIDTH, _MOST_HEIGHT = 110, 34, 90, 44


def describe_cell(evaluation: Evaluation, label: int, answer: int) -> str:
    samples, names = counted(evaluation.confusion[label, answer], "sample"), evaluation.classes
    return f"{samples} of {names[label]}, " + ("answered right" if label == answer else f"taken for {names[answer]}")


class _Cells(QAbstractTableModel):
    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self.view = view
        self.evaluation: Evaluation | None = None

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return len(self.evaluation.classes) if self.evaluation else 0

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return self.rowCount()

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if self.evaluation is None or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        name, is_answer = self.evaluation.classes[section], orientation is Qt.Orientation.Horizontal
        if role == Role.ToolTipRole:
            return tooltip(f"{'The answer' if is_answer else 'The true class'}: {name}")
        room = self.view.horizontalHeader().defaultSectionSize() - 4 if is_answer else _MOST_NAME_WIDTH
        elided = self.view.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room + 10 * is_answer)
        return elided.removesuffix("…") if is_answer else elided  # a narrow column has better use for the room

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        assert self.evaluation
        cell = index.row(), index.column()
        if role == Role.DisplayRole:
            return self.evaluation.confusion[cell]
        if role == Role.UserRole:
            return self.evaluation.confusion[cell] / (self.evaluation.scores[cell[0]].samples or 1)
        return tooltip(describe_cell(self.evaluation, *cell)) if role == Role.ToolTipRole else None


class _Shading(QStyledItemDelegate):
    """By the cell's share of its class: blue for right answers, and red for wrong ones."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colors, cell, count = theme(), option.rect.adjusted(0, 0, -1, -1), index.data()
        painter.fillRect(cell, QColor(colors.field))
        if count:
            shade = QColor(colors.accent if index.row() == index.column() else colors.error)
            shade.setAlphaF(strength := 0.08 + 0.87 * index.data(Role.UserRole) ** 0.6)
            painter.fillRect(cell, shade)
            painter.setPen(QColor(colors.on_accent if strength > 0.72 else colors.text))
            painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, str(count))
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(colors.text), 2, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(cell.adjusted(1, 1, -1, -1))


class ConfusionMatrix(QTableView):
    chosen = Signal(int, int)  # a label and an answer

    def __init__(self) -> None:
        super().__init__(showGrid=False, cornerButtonEnabled=False)
        self.setTabKeyNavigation(False)
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setItemDelegate(_Shading(self))
        self.setAccessibleName("Confusion matrix")
        self.setProperty("role", "matrix")
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
            header.setMinimumSectionSize(1)
            header.setSectionsClickable(False)
        self.verticalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.selectionModel().currentChanged.connect(self._choose)

    def show_evaluation(self, evaluation: Evaluation) -> None:
        self._cells.beginResetModel()
        self._cells.evaluation = evaluation
        self._cells.endResetModel()
        self.updateGeometries()
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        """The cells share the room, down to a size at which their numbers can still be read."""
        if evaluation := self._cells.evaluation:
            classes, room, metrics = len(evaluation.classes), self.maximumViewportSize(), self.fontMetrics()
            widest = metrics.horizontalAdvance(str(max(each.samples for each in evaluation.scores))) + 6
            width = max(min(room.width() // classes, _MOST_WIDTH), widest, _LEAST_WIDTH)
            height = max(min(room.height() // classes, _MOST_HEIGHT), metrics.height() + 2)
            self.horizontalHeader().setDefaultSectionSize(width)
            self.verticalHeader().setDefaultSectionSize(height)

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(index.row(), index.column())
