"""`caffe.Detector`: classifies windows of images, as R-CNN does."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import io
from .classifier import ImageNet
from .net import FileName


class Detector(ImageNet):
    """A window is (top, left, bottom, right). With `context_pad`, that many pixels on each side of the net's input
    show the window's surroundings.
    """

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        name = self.inputs[0]
        self.context_pad = context_pad
        # What lies outside the image is filled with whatever preprocessing turns into zeros.
        self.crop_mean = self.transformer.deprocess(name, np.zeros(self.blobs[name].shape[1:]))
        self.crop_dims = np.array(self.crop_mean.shape)

    def detect_windows(self, images_windows: Iterable[tuple[str, Iterable[Any]]]) -> list[dict[str, Any]]:
        """For pairs of a file name and its windows: a dict of window, prediction and filename for each window."""
        found, crops = [], []
        for filename, windows in images_windows:
            image = io.load_image(filename, color=self.crop_dims[2] != 1)
            for window in windows:
                found.append({"window": window, "filename": filename})
                crops.append(self.crop(image, window))
        rows = self._predictions(crops) if crops else ()
        return [entry | {"prediction": row} for entry, row in zip(found, rows, strict=True)]

    def detect_selective_search(self, image_fnames: Iterable[str]) -> list[dict[str, Any]]:
        """As in Caffe, the windows come from a separate package that needs MATLAB."""
        search = importlib.import_module("selective_search_ijcv_with_python")
        names = [str(Path(name).absolute()) for name in image_fnames]
        return self.detect_windows(zip(names, search.get_windows(names, cmd="selective_search_rcnn"), strict=True))

    def crop(self, im: np.ndarray, window: ArrayLike) -> np.ndarray:
        start, end = np.reshape(window, (2, 2)).astype(int)
        if not self.context_pad:
            return im[start[0] : end[0], start[1] : end[1]]
        size = self.crop_dims[:2]
        half = (end - start + 1) / 2
        wide = half * size / (size - 2 * self.context_pad)
        start, end = np.round(start + half - wide), np.round(start + half + wide)
        zoom = size / (end - start + 1)
        first, last = (np.clip(corner, 0, im.shape[:2]).astype(int) for corner in (start, end))
        y, x = margin = np.round((first - start) * zoom).astype(int)
        height, width = np.minimum(np.round((last - first + 1) * zoom).astype(int), size - margin)
        result = self.crop_mean.copy()
        result[y : y + height, x : x + width] = io.resize_image(
            im[first[0] : last[0], first[1] : last[1]], (height, width)
        )
        return result
