"""A trained net that answers for one picture or drawing at a time."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...proto import prototxt
from ...proto.errors import BlobwireError
from ...proto.messages import TEST, NetParameter, TransformationParameter
from ..buffer import Floats
from ..custom.finding import find_layers_for
from ..data.images import array_to_picture, as_bytes, colour_for, fit_picture, read_picture, resize_image
from ..data.sets.data_set import DIGIT_CLASSES, DIGIT_SHAPE
from ..data.transformer import Transformer
from ..net import Net
from ..problems import format_shape
from ..weights import read_stored_net, require_weights
from .deploy import deploy_net, prediction_layers, source_layer
from .digit_pictures import read_digit
from .preprocessing import find_preprocessing
from .strokes import Strokes, draw_strokes


class Prediction(NamedTuple):
    label: int
    probabilities: Floats
    image: np.ndarray  # what the net saw, before the mean and scale: height x width bytes, or height x width x RGB


class Classifier:
    """`model` is a training net or a deploy net. `weights` is a caffemodel, or a net whose live weights to share.

    Pictures are prepared as the net's data layer would prepare them. Fields set in `transform` replace that layer's.
    """

    def __init__(
        self,
        model: str | Path | NetParameter,
        weights: str | Path | Net,
        folder: Path | None = None,
        *,
        transform: TransformationParameter | None = None,
        device: str = "cpu",
    ) -> None:
        if not isinstance(model, NetParameter):
            folder, model = folder or Path(model).parent, prototxt.read_net(model)
        if isinstance(weights, Net):
            folder, trained = folder or weights.folder, weights.definition
        else:
            trained = read_stored_net(Path(weights))
        find_layers_for(model.layer, folder)
        layers = prediction_layers(model)
        self.preprocessing = find_preprocessing(source_layer(layers), folder, trained.layer, transform)
        self._transformer = Transformer(self.preprocessing.transform, TEST, folder)
        self.input_shape = self._transformer.shape(self.preprocessing.stored)
        shape = (1, *self.input_shape)
        self.net = Net(deploy_net(model.name, layers, shape), TEST, folder=folder, device=device, fill=False)
        require_weights(
            self.net.share_with(weights)
            if isinstance(weights, Net)
            else self.net.load_weights(trained if trained.layer else weights).missing
        )
        self._input = np.empty(shape, np.float32)
        last = self.net.nodes[-1].layer.spec
        self._answer, self._gives_scores = last.top[0], last.type not in ("Softmax", "Sigmoid")
        self.answer_shape = self.net.blobs[self._answer].shape
        self.classes = math.prod(self.answer_shape)
        data_set = self.preprocessing.data_set
        self.names = data_set.classes if data_set and len(data_set.classes) == self.classes else None

    @property
    def gives_map(self) -> bool:
        """Whether its answer has positions, as in segmentation, so that its largest value names no class."""
        return sum(size > 1 for size in self.answer_shape) > 1

    def require_classes(self, how_to_see: str = "look at its last layer in Results") -> None:
        if self.gives_map:
            raise BlobwireError(
                f"The net gives a map of {format_shape(self.answer_shape[1:])} for a picture, "
                f"not one score for each class. To see it, {how_to_see}."
            )

    @property
    def reads_digits(self) -> bool:
        """Whether it has the input and the ten classes of a net for MNIST."""
        return self.preprocessing.stored == DIGIT_SHAPE and self.classes == 10 and self.names in (None, DIGIT_CLASSES)

    def classify_strokes(self, strokes: Strokes) -> Prediction:
        return self._classify_digit(draw_strokes(strokes))

    def classify_picture(self, picture: str | Path | Image.Image, *, as_digit: bool | None = None) -> Prediction:
        """A net that learned from MNIST gets the digit in the picture, redrawn. Others get all of it, resized."""
        stored, data_set = self.preprocessing.stored, self.preprocessing.data_set
        if not isinstance(picture, Image.Image):
            picture = read_picture(Path(picture), colour_for(stored))
        if as_digit is None:
            as_digit = self.reads_digits and not (data_set and data_set.kind == "pictures")
        if as_digit:
            return self._classify_digit(read_digit(picture))
        return self.classify_array(fit_picture(picture, stored, blend=self.preprocessing.blends))

    def _classify_digit(self, digit: np.ndarray) -> Prediction:
        channels, height, width = self.preprocessing.stored
        return self.classify_array(resize_image(digit[None].repeat(channels, axis=0), height, width))

    def classify_array(self, image: np.ndarray) -> Prediction:
        """From channels x height x width bytes in BGR order, as a database holds them."""
        if image.shape != (stored := self.preprocessing.stored):
            raise BlobwireError(f"The net reads images of {format_shape(stored)}, not {format_shape(image.shape)}.")
        self._transformer.apply(image[None], self._input)
        values = self.net.evaluate({self.net.inputs[0]: self._input})[self._answer].ravel()
        if not np.isfinite(values).all():
            raise BlobwireError("The net's answer is not finite: its weights have diverged.")
        if self._gives_scores:
            values = np.exp(values - values.max())
            values /= values.sum()
        seen = array_to_picture(as_bytes(image[self._transformer.centre(image.shape)]))
        return Prediction(int(values.argmax()), values, np.asarray(seen))
