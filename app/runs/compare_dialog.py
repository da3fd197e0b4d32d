"""Two runs' nets side by side, as they were trained, with their differences marked and listed."""

from collections import defaultdict
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGraphicsView, QSplitter, QTreeWidgetItem, QWidget

from ...canvas.arrangement import Arrangement, arranged
from ...canvas.diagram import Diagram, draw_up
from ...canvas.graph import Graph
from ...canvas.highlight import Highlight
from ...canvas.viewport import Viewport
from ...engine.analysis import probe_now
from ...engine.check import check_document
from ...engine.problems import counted
from ...engine.runs.comparison import Difference, compare_runs
from ...engine.runs.summary import Summary
from ...proto.net_document import NetDocument
from ..widgets.appearance import theme
from ..widgets.dialogs import Dialog
from ..widgets.parts import column, label, tooltip
from ..widgets.tables import FlatTable


class Side(NamedTuple):
    summary: Summary
    diagram: Diagram
    layers: list[int]  # their identities, by position


class Comparison(NamedTuple):
    sides: list[Side]
    differences: list[Difference]


def compare(first: Summary, second: Summary) -> Comparison:
    """For the background thread."""
    differences, sides = compare_runs(first.run, second.run), []
    for side, summary in enumerate((first, second)):
        net, solver = summary.run.documents()
        net = net or NetDocument()
        graph, layers = Graph(net), [layer.id for layer in net.layers]
        report = check_document(net, probe_now(summary.run.project_folder), solver=solver)
        marks = {layers[position]: mark for position, mark in _marks(differences, side).items()}
        diagram = draw_up(graph, report, arranged(graph, Arrangement()), False, marks)
        sides.append(Side(summary, diagram.without_marks(), layers))
    return Comparison(sides, differences)


def _marks(differences: list[Difference], side: int) -> dict[int, Highlight]:
    found: dict[int, list[Difference]] = defaultdict(list)
    for difference in differences:
        if (position := difference.layers[side]) is not None:
            found[position].append(difference)
    alone = Highlight("added", "success") if side else Highlight("removed", "error")
    return {position: Highlight("changed", "warning") if own[0].field else alone for position, own in found.items()}


def _heading(summary: Summary) -> str:
    scores = [f"best accuracy {summary.best_accuracy:.2%}"] if summary.best_accuracy is not None else []
    scores += [f"test loss {summary.test_loss:.4g}"] if summary.test_loss is not None else []
    return "  ·  ".join([summary.label[:40], *scores])


class CompareDialog(Dialog):
    def __init__(self, parent: QWidget, comparison: Comparison) -> None:
        self.comparison, names = comparison, [side.summary.run.name for side in comparison.sides]
        super().__init__(parent, f"Runs {names[0]} and {names[1]}")
        self.views: list[Viewport] = []
        self.table = FlatTable("Differences")
        self.table.setHeaderLabels(["Where", "Field", *names])
        for place, field, first, second, _ in comparison.differences:
            item = QTreeWidgetItem(self.table, [place, field.partition("_param.")[2] or field, first, second])
            for number in range(4):
                item.setToolTip(number, tooltip(f"{place} {field}\n{first}  →  {second}"))
        for number in range(3):
            self.table.setColumnWidth(number, min(max(self.table.sizeHintForColumn(number) + 12, 60), 140))
        self.table.currentItemChanged.connect(self._reveal)
        count = len(comparison.differences)
        parts = QSplitter(childrenCollapsible=False, handleWidth=1)
        for side in comparison.sides:
            parts.addWidget(_titled(_heading(side.summary), self._make_view(side.diagram)))
        parts.addWidget(_titled(counted(count, "difference") if count else "No differences", self.table))
        self.fill(parts)
        self.resize(min(parent.width() - 60, 1240), min(parent.height() - 50, 860))
        parts.setSizes([self.width() // 3] * 3)

    def _make_view(self, diagram: Diagram) -> Viewport:
        self.views.append(view := Viewport())
        view.set_theme(theme())
        view.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        view.diagram_scene.show_diagram(diagram)
        view.show_start()
        return view

    def _reveal(self, item: QTreeWidgetItem) -> None:
        difference = self.comparison.differences[self.table.indexOfTopLevelItem(item)]
        for view, side, position in zip(self.views, self.comparison.sides, difference.layers, strict=True):
            layers = [] if position is None else [side.layers[position]]
            view.diagram_scene.choose(layers)
            if layers:
                view.bring_into_view(view.diagram_scene.extent(layers))


def _titled(title: str, part: QWidget) -> QWidget:
    (heading := label(title, "heading")).setMinimumWidth(1)
    heading.setIndent(6)
    (made := QWidget()).setLayout(column(heading, part))
    return made
