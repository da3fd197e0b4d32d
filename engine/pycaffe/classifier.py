"""`caffe.Classifier`, and what it shares with `caffe.Detector`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...proto.messages import TEST
from . import io
from .net import FileName, Net


class ImageNet(Net):
    """A net whose first input takes height x width x channels images, through `transformer`."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        mean: ArrayLike | None,
        input_scale: float | None,
        raw_scale: float | None,
        channel_swap: Sequence[int] | None,
    ) -> None:
        super().__init__(model_file, TEST, weights=pretrained_file)
        name = self.inputs[0]
        self.transformer = io.Transformer({name: self.blobs[name].shape})
        steps = {"mean": mean, "input_scale": input_scale, "raw_scale": raw_scale, "channel_swap": channel_swap}
        for step, value in {"transpose": (2, 0, 1), **steps}.items():
            if value is not None:
                getattr(self.transformer, f"set_{step}")(name, value)

    def _predictions(self, images: Iterable[np.ndarray]) -> np.ndarray:
        name = self.inputs[0]
        batch = np.array([self.transformer.preprocess(name, image) for image in images])
        return self.forward_all(None, **{name: batch})[self.outputs[0]]


class Classifier(ImageNet):
    """Resizes images to `image_dims`, by default the net's input size, and then crops them to that."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        image_dims: Sequence[int] | None = None,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.crop_dims = np.array(self.blobs[self.inputs[0]].shape[2:])
        self.image_dims = self.crop_dims if image_dims is None or not len(image_dims) else image_dims

    def predict(self, inputs: Iterable[np.ndarray], oversample: bool = True) -> np.ndarray:
        """A row for each image: the mean over its ten crops, or the result for its centre alone."""
        crops = io.oversample((io.resize_image(image, list(self.image_dims)) for image in inputs), list(self.crop_dims))
        if not oversample:
            return self._predictions(crops[4::10])
        return self._predictions(crops).reshape(len(crops) // 10, 10, -1).mean(axis=1)
