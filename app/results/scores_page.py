"""An evaluation: its confusion matrix or its classes, beside the samples that were chosen there."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from ...engine.data.sets.data_set import Sample
from ...engine.problems import counted
from ...engine.results import Evaluation
from ..data.samples import SampleGrid
from ..training.threads import Worker
from ..widgets.appearance import theme
from ..widgets.panel import Caption
from ..widgets.parts import column, label, row, tool_button
from .matrix import ConfusionMatrix, describe_cell
from .rows import RowTable


class AnswerGrid(SampleGrid):
    """Samples with their classes and the net's answers."""

    caption_lines = 2
    chosen = Signal(object)
    evaluation: Evaluation

    def captions(self, sample: Sample) -> list[tuple[str, str]]:
        evaluation, number = self.evaluation, sample.number
        label, answer = evaluation.labels[number], evaluation.answers[number]
        second = f"{evaluation.confidences[number]:.0%}" if label == answer else f"→ {evaluation.classes[answer]}"
        return [
            (evaluation.classes[label], theme().text),
            (second, theme().muted if label == answer else theme().error),
        ]

    def details(self, sample: Sample) -> list[str]:
        evaluation, number = self.evaluation, sample.number
        answer = f"Answer: {evaluation.classes[evaluation.answers[number]]} ({evaluation.confidences[number]:.1%})"
        return [
            *super().details(sample._replace(label=int(evaluation.labels[number]))),
            answer,
            "Click to see it go through the layers.",
        ]

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (sample := self.sample_at(event.position().toPoint())):
            self.chosen.emit(sample)


class ScoresPage(QWidget):
    def __init__(self, background: Worker) -> None:
        super().__init__()
        self.matrix, self.grid = ConfusionMatrix(), AnswerGrid(background)
        self.classes = RowTable("Classes", ("Class", "Samples", "Precision", "Recall"))
        self.heading = Caption("heading")
        self.worst = tool_button("Worst mistakes", self._show_worst, role="link")
        self._tables, matrix = QStackedWidget(), QWidget()
        matrix.setLayout(
            column(self.matrix, label("Rows are true classes; columns are answers.", "caption"), 4, spacing=2)
        )
        self._tables.addWidget(matrix)
        self._tables.addWidget(self.classes)
        top = row(8, self.heading, self.worst, spacing=0)
        self.heading.setMinimumHeight(self.worst.sizeHint().height())
        self.setLayout(layout := row(8, self._tables, 8, samples := column(top, self.grid, spacing=0), spacing=0))
        self._tables.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        layout.setStretchFactor(self._tables, 3)
        layout.setStretchFactor(samples, 2)
        self.matrix.chosen.connect(self._show_cell)
        self.classes.chosen.connect(self._show_class)
        self.grid.failed.connect(self.heading.say)

    def show_evaluation(self, evaluation: Evaluation) -> None:
        self.grid.evaluation = evaluation
        self.matrix.show_evaluation(evaluation)
        self.classes.show_rows(evaluation.scores)
        self._show_worst()

    def show_classes(self, is_shown: bool) -> None:
        self._tables.setCurrentIndex(is_shown)

    def _show_worst(self) -> None:
        for table in (self.matrix, self.classes):
            table.selectionModel().clear()
        numbers = self.grid.evaluation.mistakes()
        self._show(f"{counted(len(numbers), 'mistake')}, the worst first" if len(numbers) else "No mistakes", numbers)
        self.worst.hide()

    def _show_cell(self, label: int, answer: int) -> None:
        evaluation = self.grid.evaluation
        self._show(describe_cell(evaluation, label, answer), evaluation.cell(label, answer))

    def _show_class(self, label: int) -> None:
        numbers = self.grid.evaluation.mistakes(label)
        self._show(f"{counted(len(numbers), 'mistake')} on {self.grid.evaluation.classes[label]}", numbers)

    def _show(self, heading: str, numbers: np.ndarray) -> None:
        self.heading.say(heading)
        self.worst.show()
        self.grid.show_samples(self.grid.evaluation.samples.read, self.grid.evaluation.classes, numbers)
