"""Draw a digit, or give a picture, and see what the net makes of it."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QFileDialog, QSizePolicy, QToolButton, QWidget

from ...engine.data.images import read_picture
from ...engine.recognition.classifier import Classifier, Prediction
from ...engine.recognition.digit_pictures import read_digit
from ...engine.recognition.strokes import draw_strokes
from ..training.control import Training
from ..training.recognizer import Recognizer
from ..training.threads import Job, Worker
from ..widgets.images import as_image
from ..widgets.parts import action, action_button, column, dropped_paths, label, row
from .pad_answer import PadAnswer, as_picture
from .pad_parts import DrawingArea

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_Answer = tuple[Prediction, Sequence[str] | None, float]  # with the seconds that it took
PICTURE_FILTERS = f"Pictures ({' '.join(f'*{each} *{each.upper()}' for each in _SUFFIXES)});;All files (*)"
_PREVIEW_SIDE = 600
_LEAST_REST_SECONDS = 0.25
_MOST_SHARE = 0.03  # of the engine's time, for answering the same drawing again as the weights change


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


class PadPanel(QWidget):
    answered = Signal()  # `prediction` has changed
    loading = Signal()  # a picture
    loaded = Signal()

    def __init__(self, recognizer: Recognizer, training: Training, background: Worker) -> None:
        super().__init__()
        self.recognizer, self.background = recognizer, background
        self.prediction: Prediction | None = None
        self.picture: Image.Image | None = None
        self._expected: Sequence[str] | None = None  # the classes to list while there is no answer, unless digits
        self._subject = 0  # counts the times that the pad was emptied, so that late answers are dropped
        self.area, self.answer, self.note = DrawingArea(), PadAnswer(), label(role="muted", wrap=True)
        self.open_action = action(self, "Open a &Picture…", self._choose, "Ctrl+I", icon="image-outline")
        self.clear_action = action(self, "&Clear the Pad", self.area.clear, "Ctrl+K", icon="eraser")
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self._ask)
        self._lay_out()
        self.setAcceptDrops(True)
        self.area.drawn.connect(self._follow_pen)
        recognizer.changed.connect(self._follow_weights)
        training.progressed.connect(self._ask_again_soon)
        self._follow_weights()

    def _lay_out(self) -> None:
        self.note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.note.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        body = row(self.area, self.answer, spacing=8)
        body.setStretchFactor(self.area, 1)
        body.setStretchFactor(self.answer, 1)
        self._heading = row(label("Try it", "heading"), 6, self.note, spacing=2)
        self._heading.setStretchFactor(self.note, 1)
        self.add_button(self.clear_action)
        self.add_button(self.open_action)
        self.setLayout(layout := column(self._heading, body, spacing=2))
        layout.setContentsMargins(10, 4, 8, 8)
        self.setAutoFillBackground(True)

    def add_button(self, command: QAction) -> QToolButton:
        """In the heading, left of those that are there."""
        button = action_button(command)
        self._heading.insertWidget(self._heading.indexOf(self.note) + 1, button)
        return button

    def expect(self, classes: Sequence[str] | None) -> None:
        self._expected = classes
        self.area.invite(digits=classes is None)
        self._follow_weights()

    def open_picture(self, path: Path) -> None:
        self._load(partial(read_picture, path))

    def _choose(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Open a picture", "", PICTURE_FILTERS)[0]:
            self.open_picture(Path(name))

    def _load(self, read: Callable[[], Image.Image]) -> None:
        def work() -> tuple[Image.Image, QImage]:
            preview = (picture := read()).convert("RGBA")
            preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
            return picture, as_image(np.asarray(preview))

        self.area.clear()
        self.loading.emit()
        self.background.request("picture", Job(work, self._if_current(self._take), self._if_current(self._fail)))

    def _take(self, loaded: tuple[Image.Image, QImage]) -> None:
        self.picture, self.area.picture = loaded
        self.area.update()
        self._ask()
        self.loaded.emit()

    def _follow_pen(self) -> None:
        if not self.area.strokes:
            self.picture = None
            self._subject += 1
            self._follow_weights()
        else:
            self._ask()

    def _follow_weights(self) -> None:
        self._show(None, None)
        self._ask()

    def _ask_again_soon(self) -> None:
        if (self.area.strokes or self.picture) and not self._rest.isActive():
            self._rest.start()

    def question(self) -> Callable[[Classifier], Prediction] | None:
        """Classifies what is on the pad now, if there is anything."""
        if self.picture is not None:
            return partial(Classifier.classify_picture, picture=self.picture)
        strokes = [list(stroke) for stroke in self.area.strokes]
        return partial(Classifier.classify_strokes, strokes=strokes) if strokes else None

    def _ask(self) -> None:
        if (question := self.question()) is None:
            return

        def classify(classifier: Classifier) -> _Answer:
            start = time.perf_counter()
            prediction = question(classifier)
            if as_picture(prediction) is None:
                classifier.require_classes()
            return prediction, None if classifier.reads_digits else classifier.names, time.perf_counter() - start

        fail = self._if_current(self._fail)
        if self.recognizer.source:
            self.recognizer.ask("pad", classify, self._if_current(self._receive), fail)
        else:
            strokes, picture = [list(stroke) for stroke in self.area.strokes], self.picture
            prepare = partial(read_digit, picture) if picture else partial(draw_strokes, strokes)
            self.background.request("pad", Job(prepare, self._if_current(self._preview), fail))

    def _if_current(self, receive: Callable[..., None]) -> Callable[[object], object]:
        subject = self._subject
        return lambda result: receive(result) if subject == self._subject else False

    def _preview(self, pixels: np.ndarray) -> None:
        if self.prediction is None:
            self._show(None, pixels)

    def _receive(self, result: _Answer) -> None:
        prediction, names, seconds = result
        if not self._rest.isActive():
            self._rest.setInterval(round(1000 * max(seconds / _MOST_SHARE, _LEAST_REST_SECONDS)))
        self._show(prediction, prediction.image, names)

    def _fail(self, message: str) -> None:
        self._show(None, None, error=message)

    def _show(
        self,
        prediction: Prediction | None,
        pixels: np.ndarray | None,
        names: Sequence[str] | None = None,
        error: str = "",
    ) -> None:
        self.prediction, source = prediction, self.recognizer.source
        if error:
            self.answer.show_trouble(error)
        else:
            self.answer.show_answer(prediction, pixels, names if prediction else self._expected)
        self.note.setText(f"with the weights of {source}" if source else "Press Train to get answers.")
        self.answered.emit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasImage() or dropped_paths(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        if paths := dropped_paths(event.mimeData()):
            self.open_picture(paths[0])
        elif not (image := QImage(event.mimeData().imageData())).isNull():
            self._load(partial(ImageQt.fromqimage, image))
