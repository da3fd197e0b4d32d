"""A data layer's transform on the GPU. Pixels cross as they are stored: as bytes, a quarter of their size as floats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...buffer import Buffer
from ...operations import StoredImages
from ...tensor import Tensor
from ..axes import ceiling
from .device import Device
from .kernels.draft import Launch, Raw
from .kernels.elementwise import preprocessing_launch
from .mirror import Mirror


class Preprocessor:
    """For batches of one shape and type. It owns their place on the device, which goes when it does."""

    def __init__(
        self, device: Device, output: Tensor, like: StoredImages, planned: Callable[[Launch], Callable[[], object]]
    ) -> None:
        shape, size, is_bytes = like.samples.shape, like.samples.size, like.samples.dtype == np.uint8
        self._kind = shape, like.samples.dtype
        self._samples, self._crops = Buffer((ceiling(size, 4 if is_bytes else 1),)), Buffer(like.crops.shape)
        samples, crops = Raw(self._samples, "Bytes" if is_bytes else "Floats"), Raw(self._crops, "Integers")
        mean = Tensor.of(Buffer.holding(like.mean)).broadcast_to(shape[1:])
        self._launch = planned(preprocessing_launch(device.limits, output, samples, crops, mean, like.scale))
        for buffer in (self._samples, self._crops):
            Mirror.of(buffer, device).is_streamed = True
        self._pixels = self._samples.host_memory.view(np.uint8 if is_bytes else np.float32)[:size].reshape(shape)

    def suits(self, images: StoredImages) -> bool:
        return self._kind == (images.samples.shape, images.samples.dtype)

    def __call__(self, images: StoredImages) -> None:
        self._pixels[...] = images.samples
        self._samples.version += 1
        if not np.array_equal(self._crops.read().view(np.int32), images.crops):
            self._crops.write(images.crops.view(np.float32))
        self._launch()
