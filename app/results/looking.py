"""The engine thread's side of the Layers page: it runs the net, and draws what is to be shown."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from PySide6.QtGui import QImage

from ...engine.problems import format_shape
from ...engine.recognition.classifier import Classifier, Prediction
from ...engine.results import Inspector, Trained
from ...engine.results.layer_view import weights_of
from ...engine.results.pictures import Histogram, Tiles, activation_tiles, overlay
from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter
from ..widgets.images import as_image

Subject = Callable[[Classifier], Prediction]
OVERLAYS = ("Picture", "Saliency", "Grad-CAM")


class Sheet(NamedTuple):
    """Tiles with a caption, or else a note that says why there are none."""

    tiles: list[QImage]
    text: str


class Seen(NamedTuple):
    activations: Sheet
    picture: Sheet


class Learned(NamedTuple):
    filters: Sheet
    histograms: list[tuple[str, Histogram]]


class Looker:
    def __init__(self, trained: Trained) -> None:
        self.trained = trained
        self.seconds = {"seen": 0.0, "learned": 0.0}  # that the last look of each kind took
        self._inspector: Inspector | None = None

    def seen(self, classifier: Classifier, subject: Subject, layer: LayerParameter, kind: str) -> Seen:
        self._inspector, start = self._inspector or Inspector(classifier, self.trained.device), time.thread_time()
        found = self._inspector.inspect(subject(classifier), layer.name, gradients=kind != OVERLAYS[0])
        label, probabilities, image = found.prediction
        activations = Sheet([], "This layer plays no part in the answer.")
        if found.activations is not None:
            activations = _sheet(activation_tiles(found.activations), format_shape(found.activations.shape))
        answer = f"{classifier.names[label] if classifier.names else label} ({probabilities[label]:.0%})"
        answer = "" if classifier.gives_map else answer
        if kind == OVERLAYS[0]:
            picture = Sheet([as_image(image)], answer)
        elif (heat := found.saliency if kind == OVERLAYS[1] else found.class_map) is not None:
            picture = Sheet([as_image(overlay(image, heat))], answer)
        else:
            picture = Sheet([], "Grad-CAM needs a layer whose output has a height and a width.")
        self.seconds["seen"] = time.thread_time() - start
        return Seen(activations, picture)

    def learned(self, classifier: Callable[[], Classifier], layer: LayerParameter) -> Learned | None:
        shape: tuple[int, ...] = ()
        with suppress(BlobwireError):  # a net that reads no pictures has weights all the same
            shape = classifier().input_shape
        start, weights = time.thread_time(), weights_of(self.trained, layer, shape)
        self.seconds["learned"] = time.thread_time() - start
        return weights and Learned(_sheet(weights.filters, ""), weights.histograms)


def _sheet(tiles: Tiles, shape: str) -> Sheet:
    part = f"the first {len(tiles.pixels):,} of {tiles.total:,}" * (tiles.total > len(tiles.pixels))
    text = "  ·  ".join(filter(None, (shape, f"{tiles.low:.2g} to {tiles.high:.2g}", part)))
    return Sheet([as_image(pixels) for pixels in tiles.pixels], text)
