"""The Results menu: testing the pad's weights, classifying files with them, and watching a picture."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QFileDialog

from ...engine.net import Net
from ...engine.progress import Progress
from ...engine.recognition.classifier import Classifier
from ...engine.results import Evaluation, Trained, evaluate
from ...engine.results.files import POLL_SECONDS, Answer, FileWatch, classify_files, save_answers, short_rows
from ...engine.results.tables import save_tables
from ...proto.errors import BlobwireError
from ..panels.pad import PICTURE_FILTERS
from ..widgets.parts import action, add_actions
from ..window.save_dialog import ask_where
from .panel import Page, ResultsPanel

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

TESTING, CLASSIFYING, SAVING = "Testing the net", "Classifying", "Saving the results"
_SCORES = (Page.CONFUSION, Page.CLASSES)
_WHILE_TRAINING = "The net is tested when its training ends. Press Test to see how it does now."


class ResultsCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.recognizer = window, window.recognizer
        self.test = action(window, "&Test the Net", self._test_now, "Shift+F6", icon="table-check")
        self.pictures = action(window, "Classify &Pictures…", self._pictures, "Shift+F7", icon="image-multiple-outline")
        self.folder = action(window, "Classify a &Folder…", self._folder, "Shift+F8", icon="folder-image")
        self.watch = action(window, "&Watch a Picture…", self._watch, "Shift+F9", icon="eye-outline")
        self.save = action(window, "&Save as CSV…", self._save, "Ctrl+Shift+F6", icon="tray-arrow-down")
        self.watch.setCheckable(True)
        commands = [self.test, self.pictures, self.folder, self.watch, self.save]
        for each, text in zip(commands, ("Test", "Pictures…", "Folder…", "Watch…", "CSV…"), strict=True):
            each.setIconText(text)
        pages = [_SCORES, [Page.FILES], [Page.FILES], [Page.LAYERS, Page.FILES], [*_SCORES, Page.FILES]]
        self.panel = ResultsPanel(window, dict(zip(commands, pages, strict=True)))
        window.add_panel("Results", self.panel, "Ctrl+Alt+2")
        layers = action(window, "Show the &Layers", partial(self.panel.turn_to, Page.LAYERS), "Shift+F11")
        add_actions(window.menus["Results"], [self.test, layers, None, *commands[1:]])
        window.needs_project.append(layers)
        self._is_tested = False  # the weights as they are now have been tried, with whatever outcome
        self._watched: FileWatch | None = None
        self._timer = QTimer(self, interval=round(1000 * POLL_SECONDS))
        self._timer.timeout.connect(self._poll)
        self.panel.scores_wanted.connect(self._test_if_stale)
        self.panel.pages.chosen.connect(self._enable)
        self.recognizer.changed.connect(self._change_weights)
        window.training.ended.connect(self._go_stale)
        window.page_changed.connect(self._enable)
        window.workspace.opened.connect(self._stop_watching)
        window.closed.connect(self._timer.stop)
        self._enable()

    def _enable(self) -> None:
        for each in (self.test, self.pictures, self.folder, self.watch):
            each.setEnabled(self.window.is_editing and bool(self.recognizer.source))
        self.save.setEnabled(self.window.is_editing and bool(self._shown))

    @property
    def _shown(self) -> Evaluation | list[Answer] | None:
        return self.panel.answers if self.panel.pages.current == Page.FILES else self.panel.evaluation

    def _change_weights(self) -> None:
        self.window.tasks.cancel(CLASSIFYING)
        self.panel.show_answers([])
        self.panel.show_scores(_WHILE_TRAINING)
        self._go_stale()

    def _go_stale(self) -> None:
        self.window.tasks.cancel(TESTING)
        self._is_tested = False
        self._enable()
        self.panel.invalidate()

    def _run(self, title: str, work: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        """A training waits for it, so that all its answers come from the same weights."""
        self.window.tasks.cancel(title)
        at_once = self.window.training.is_active
        self.window.tasks.start(title, work, done, worker=self.window.engine, at_once=at_once, only_reads=True)

    def _test_now(self) -> None:
        self._test()
        self.panel.turn_to(Page.CLASSES if self.panel.pages.current == Page.CLASSES else Page.CONFUSION)

    def _test_if_stale(self) -> None:
        trained = self.recognizer.trained
        if (
            trained
            and not self._is_tested
            and not (self.window.training.is_active and isinstance(trained.weights, Net))
        ):
            self._test()

    def _test(self) -> None:
        trained, status, tested = self.recognizer.trained, self.window.training.status, self.recognizer.source
        assert trained
        if self.window.training.is_active and status and isinstance(trained.weights, Net):
            tested += f" near iteration {status.iteration:,}"
        self._is_tested = True
        if self.panel.evaluation is None:
            self.panel.show_scores("The results appear here once every test sample has been tried.")
        self._run(TESTING, partial(_evaluate, trained), partial(self._show_scores, tested))

    def _show_scores(self, tested: str, result: Evaluation | str) -> None:
        self.panel.show_scores(result, tested)
        self._enable()

    def _pictures(self) -> None:
        self._classify(QFileDialog.getOpenFileNames(self.window, "Classify pictures", "", PICTURE_FILTERS)[0])

    def _folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Classify the pictures in a folder"):
            self._classify([name])

    def _classify(self, names: list[str]) -> None:
        def work(classifier: Callable[[], Classifier], progress: Progress) -> tuple[list[Answer], Sequence[tuple]]:
            answers = classify_files(classifier(), map(Path, names), progress)
            return answers, short_rows(answers)

        if names:
            self._run(CLASSIFYING, partial(work, self.recognizer.classifier), lambda found: self._show_answers(*found))

    def _show_answers(self, answers: list[Answer], rows: Sequence[tuple]) -> None:
        self.panel.show_answers(answers, rows)
        self.panel.turn_to(Page.FILES)
        if len(answers) == 1:
            self.window.pad.open_picture(answers[0].path)

    def _watch(self) -> None:
        if self._watched:
            self._stop_watching()
        elif name := QFileDialog.getOpenFileName(self.window, "Watch a picture", "", PICTURE_FILTERS)[0]:
            self._watched = FileWatch(Path(name))
            self._timer.start()
            self.window.pad.open_picture(Path(name))
            self.window.say(f"Watching {Path(name).name}. The pad answers again whenever it is saved.")
        self.watch.setChecked(self._watched is not None)

    def _stop_watching(self) -> None:
        self._watched = None
        self._timer.stop()
        self.watch.setChecked(False)

    def _poll(self) -> None:
        if self._watched and self._watched.has_changed():
            self.window.pad.open_picture(self._watched.path)

    def _save(self) -> None:
        window, shown = self.window, self._shown
        save: Callable[[Path], object]
        if isinstance(shown, Evaluation):
            name = ask_where(window, "Name a new folder for the tables", "results")
            save = partial(save_tables, shown)
        else:
            name = ask_where(window, "Save the answers", "answers.csv", "CSV table (*.csv)")
            save = partial(save_answers, shown or [])
        if name:
            window.tasks.start(SAVING, lambda progress: save(name), lambda _: window.say(f"Saved {name}."))


def _evaluate(trained: Trained, progress: Progress) -> Evaluation | str:
    """A net that is no classifier is nothing to raise an alarm about, so the reason is shown in the panel."""
    try:
        evaluation = evaluate(trained, progress)
    except BlobwireError as error:
        return str(error)
    _ = evaluation.confusion, evaluation.scores  # worked out here, and not on the GUI thread
    return evaluation
