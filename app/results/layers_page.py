"""One layer's activations, filters and histograms, and the saliency of the answer, live as the net learns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, QTimer
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from ...canvas.graph import layer_class
from ...canvas.theme import FAMILY_ICONS
from ...engine.data.sets.data_set import Sample
from ...engine.results.layer_view import shown_layers
from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter
from ..training.threads import Job
from ..widgets.appearance import icon, theme
from ..widgets.panel import Caption, Panel
from ..widgets.parts import column, label, row, tooltip
from ..widgets.segments import Segments
from .looking import OVERLAYS, Learned, Looker, Seen, Sheet, Subject
from .painted import Histograms, TileView

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

_NO_SUBJECT = "Draw on the pad, drop a picture there, or click a sample beside the confusion matrix."
_LEAST_REST_SECONDS = 0.5
_MOST_SHARE = 0.05  # of the engine's time, for looking again as the weights change


class _Part(QWidget):
    def __init__(self, title: str, *below: QWidget) -> None:
        super().__init__()
        self.view = TileView(title)
        self.caption = Caption()
        heading = row(label(title, "heading"), self.caption)
        self.setLayout(layout := column(heading, self.view, *below, spacing=4))
        layout.setStretchFactor(self.view, 2)
        for part in below:
            layout.setStretchFactor(part, 1)

    def show_sheet(self, sheet: Sheet) -> None:
        self.view.show_tiles(*sheet)
        self.caption.say(sheet.text if sheet.tiles else "")


class LayersPage(Panel):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window.recognizer.changed)
        self.main, self.recognizer = window, window.recognizer
        self._looker: Looker | None = None
        self._layers: list[LayerParameter] = []
        self._sample: Subject | None = None  # shown until the pad changes
        self.list, self.histograms = QListWidget(), Histograms()
        self.overlays = Segments(OVERLAYS, 1)
        self.activations, self.filters = _Part("Activations"), _Part("Filters", self.histograms)
        self.picture = _Part("Answer", self.overlays)
        self.list.setAccessibleName("Layers")
        self.list.setIconSize(QSize(16, 16))
        self.list.setFixedWidth(132)
        self.picture.setFixedWidth(max(self.overlays.sizeHint().width(), 190))
        self.setLayout(layout := row(self.list, self.activations, self.filters, self.picture, spacing=14))
        layout.setContentsMargins(0, 2, 10, 6)
        for part in (self.activations, self.filters):
            layout.setStretchFactor(part, 1)
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self.invalidate)
        self.list.currentRowChanged.connect(self._look)
        self.overlays.chosen.connect(self._look_at_subject)
        window.pad.area.drawn.connect(self._follow_pad)
        window.pad.loaded.connect(self._follow_pad)
        window.training.progressed.connect(self._look_again_soon)
        window.training.ended.connect(self.invalidate)
        window.model.selection_changed.connect(self._follow_canvas)

    def show_sample(self, sample: Sample) -> None:
        self._sample = lambda classifier: classifier.classify_array(sample.values)
        self.invalidate()

    def refresh(self) -> None:
        trained = self.recognizer.trained
        if trained and (self._looker is None or self._looker.trained is not trained):
            self._looker = Looker(trained)
            self._list_layers()
        self._look()

    def _list_layers(self) -> None:
        assert self._looker
        wanted, self._layers = self._layer and self._layer.name, []
        self.list.clear()
        try:
            layers = shown_layers(self._looker.trained)
        except BlobwireError as error:
            self._fail(str(error))
            return
        for layer in layers:
            family = getattr(layer_class(layer), "family", None)
            item = QListWidgetItem(icon(FAMILY_ICONS[family], theme().family(family)), layer.name, self.list)
            item.setToolTip(tooltip(f"{layer.name} ({layer.type})"))
        self.list.setCurrentRow(next((n for n, layer in enumerate(layers) if layer.name == wanted), 0))
        self._layers = layers
        self._follow_canvas()

    @property
    def _layer(self) -> LayerParameter | None:
        return self._layers[position] if 0 <= (position := self.list.currentRow()) < len(self._layers) else None

    def _follow_canvas(self) -> None:
        model = self.main.model
        names = [layer.name for layer in self._layers]
        if model.selection and (name := model.net.layer(model.selection[-1]).name) in names:
            self.list.setCurrentRow(names.index(name))

    def _follow_pad(self) -> None:
        self._sample = None
        if self.isVisible():
            self._look_at_subject()
        else:
            self.invalidate()

    def _look_again_soon(self) -> None:
        if self._looker and not self._rest.isActive():
            self._rest.start(round(1000 * max(sum(self._looker.seconds.values()) / _MOST_SHARE, _LEAST_REST_SECONDS)))

    def _look(self) -> None:
        if not self.isVisible():
            self.invalidate()
        elif self._looker and (layer := self._layer) and self.recognizer.trained is self._looker.trained:
            work = partial(self._looker.learned, self.recognizer.classifier, layer)
            self.main.engine.request("filters", Job(work, self._if_current(self._show_learned), self._fail))
            self._look_at_subject()

    def _look_at_subject(self) -> None:
        subject, layer = self._sample or self.main.pad.question(), self._layer
        if subject is None:
            self._fail(_NO_SUBJECT)
        elif self._looker and layer:
            look = partial(self._looker.seen, subject=subject, layer=layer, kind=OVERLAYS[self.overlays.current])
            self.recognizer.ask("activations", look, self._if_current(self._show_seen), self._fail)

    def _if_current(self, receive: Callable[[Any], object]) -> Callable[[Any], object]:
        layer = self._layer
        return lambda result: layer is self._layer and receive(result)

    def _show_learned(self, learned: Learned | None) -> None:
        self.filters.setVisible(learned is not None)
        if learned:
            self.filters.show_sheet(learned.filters)
            self.histograms.show_histograms(learned.histograms)

    def _show_seen(self, seen: Seen) -> None:
        if self._sample or self.main.pad.question():  # or else the pad was cleared meanwhile
            self.activations.show_sheet(seen.activations)
            self.picture.show_sheet(seen.picture)
            self.picture.show()

    def _fail(self, message: str) -> None:
        self.activations.show_sheet(Sheet([], message))
        self.picture.hide()
