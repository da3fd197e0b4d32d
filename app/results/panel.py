"""The Results panel: a heading, and whichever page is chosen there. Pages are built when they are first shown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from ...engine.data.sets.data_set import Sample
from ...engine.problems import counted
from ...engine.results import Evaluation
from ...engine.results.files import Answer
from ..widgets.panel import Caption, Panel, hint
from ..widgets.parts import action_button, column, row
from ..widgets.segments import Segments
from .layers_page import LayersPage
from .rows import RowTable
from .scores_page import ScoresPage

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

NO_WEIGHTS = "There are no trained weights yet. Press Train (F5), or open a caffemodel."
_NO_FILES = "Classify some pictures or a whole folder, or watch a picture that another program keeps saving."


class Page(IntEnum):
    CONFUSION = 0
    CLASSES = 1
    LAYERS = 2
    FILES = 3


class ResultsPanel(Panel):
    wants_room = True
    scores_wanted = Signal()

    def __init__(self, window: MainWindow, commands: Mapping[QAction, Sequence[Page]]) -> None:
        """`commands` has the pages on which each action has a button."""
        super().__init__(window.recognizer.changed, window.training.ended)
        self.main = window
        self.evaluation: Evaluation | None = None
        self.answers: list[Answer] = []
        self._why_no_scores = self._tested = ""
        self.pages, self.summary = Segments([page.name.title() for page in Page]), Caption()
        self._buttons = {action_button(command, with_text=True): pages for command, pages in commands.items()}
        self.hint, self._stack = hint(""), QStackedWidget()
        self._stack.addWidget(self.hint)
        self._stack.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        heading = row(self.pages, 4, self.summary, *self._buttons, margin=6, spacing=4)
        self.setLayout(layout := column(heading, self._stack, spacing=0))
        layout.setStretchFactor(self._stack, 1)
        self.pages.chosen.connect(self.invalidate)

    @cached_property
    def scores(self) -> ScoresPage:
        self._stack.addWidget(page := ScoresPage(self.main.background))
        page.grid.chosen.connect(self._show_sample)
        return page

    @cached_property
    def layers(self) -> LayersPage:
        self._stack.addWidget(page := LayersPage(self.main))
        return page

    @cached_property
    def files(self) -> RowTable:
        self._stack.addWidget(page := RowTable("Classified files", ("File", "Answer", "Probability"), texts=2))
        page.chosen.connect(lambda position: self.main.pad.open_picture(self.answers[position].path))
        return page

    def turn_to(self, page: Page) -> None:
        self.pages.choose(page)
        self.main.show_panel(self)

    def show_scores(self, result: Evaluation | str, tested: str = "") -> None:
        """Or say why there are none. `tested` names the weights."""
        self.evaluation, self._why_no_scores = (None, result) if isinstance(result, str) else (result, "")
        self._tested = tested
        if self.evaluation:
            self.scores.show_evaluation(self.evaluation)
        self._show_page()

    def show_answers(self, answers: list[Answer], rows: Sequence[Sequence[object]] = ()) -> None:
        self.answers = answers
        if answers:
            self.files.show_rows(rows)
        self._show_page()

    def refresh(self) -> None:
        if self.pages.current in (Page.CONFUSION, Page.CLASSES):
            self.scores_wanted.emit()
        self._show_page()

    def _show_page(self) -> None:
        page, source = Page(self.pages.current), self.main.recognizer.source
        shown: QWidget | str = NO_WEIGHTS
        summary = ""
        if page is Page.FILES and self.answers:
            unread = sum(bool(answer.error) for answer in self.answers)
            summary = counted(len(self.answers), "file") + f", of which {unread:,} cannot be read" * bool(unread)
            shown = self.files
        elif source and page is Page.FILES:
            shown = _NO_FILES
        elif source and page is Page.LAYERS:
            shown, summary = self.layers, f"With the weights of {source}"
        elif source and self.evaluation:
            shown, summary = self.scores, f"{self.evaluation.summary}, with {self._tested}"
            self.scores.show_classes(page is Page.CLASSES)
        elif source:
            shown = self._why_no_scores
        self.hint.setText(shown if isinstance(shown, str) else "")
        self._stack.setCurrentWidget(self.hint if isinstance(shown, str) else shown)
        self.summary.say(summary)
        for button, pages in self._buttons.items():
            button.setVisible(page in pages)

    def _show_sample(self, sample: Sample) -> None:
        self.layers.show_sample(sample)
        self.pages.choose(Page.LAYERS)
