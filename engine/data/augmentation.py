"""Random shifts, rotations and scalings of training images.

Caffe's schema has no field for them. They are kept in a data layer's python_param, which Caffe accepts and ignores.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ...proto.messages import LayerParameter, PythonParameter
from ...proto.net_document import NetDocument
from ..buffer import Floats
from ..problems import LayerError
from ..random_stream import RandomStream

BLOCK = "python_param"
_NAME = "Augment"
_SETTING = re.compile(r"(\w+)\s*[:=]\s*([0-9]*\.?[0-9]+)[\s,]*")
_PIXELS_AT_ONCE = 1 << 14  # so that the working arrays stay in the processor's cache


class Augmentation(NamedTuple):
    """The most that an image changes, either way."""

    shift: float = 0  # pixels
    rotate: float = 0  # degrees
    scale: float = 0  # a share of its size

    @classmethod
    def of(cls, layer: LayerParameter) -> Augmentation:
        if not layer.HasField(BLOCK):
            return cls()
        text = layer.python_param.param_str.strip()
        given = {name: float(value) for name, value in _SETTING.findall(text)}
        if layer.python_param.layer != _NAME or _SETTING.sub("", text) or given.keys() - set(cls._fields):
            message = f'In a data layer, {BLOCK} is {{ layer: "{_NAME}" param_str: "{cls(2, 10, 0.1)}" }} or the like.'
            raise LayerError(message, (BLOCK, "param_str"))
        for name, value in given.items():
            if value > (most := getattr(LIMITS, name)):
                raise LayerError(f"{name} is {value:g}; it can be at most {most:g}.", (BLOCK, "param_str"))
        return cls(**given)

    def __str__(self) -> str:
        return " ".join(f"{name}: {round(value, 4):g}" for name, value in self._asdict().items() if value)

    def set_in(self, net: NetDocument, layer_id: int) -> NetDocument:
        block = PythonParameter(layer=_NAME, param_str=str(self)) if any(self) else None
        return net.set_in_layer(layer_id, BLOCK, block)

    def apply(self, images: np.ndarray, random: RandomStream) -> Floats:
        """Change each of N x channels x height x width images by its own amounts."""
        limits = np.array([self.shift, self.shift, np.radians(self.rotate), self.scale], np.float32)
        amounts = random.uniform(4 * len(images), -1, 1).reshape(-1, 4) * limits
        result = np.empty(images.shape, np.float32)
        step = max(_PIXELS_AT_ONCE // images[0].size, 1)
        for start in range(0, len(images), step):
            part = slice(start, start + step)
            _warp(images[part], amounts[part].T[:, :, None, None], result[part])
        return result


LIMITS = Augmentation(shift=1000, rotate=180, scale=0.9)


def _warp(images: np.ndarray, amounts: Floats, out: Floats) -> None:
    """About the centre, with bilinear sampling. Beyond the edge, the edge's pixels repeat."""
    count, channels, height, width = images.shape
    down, right, angle, growth = amounts
    cosine, sine = np.cos(angle) / (1 + growth), np.sin(angle) / (1 + growth)
    y = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2 - down
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2 - right
    rows = ((cosine * y + (height - 1) / 2) - sine * x).clip(0, height - 1)[:, None]
    columns = ((sine * y + (width - 1) / 2) + cosine * x).clip(0, width - 1)[:, None]
    row, column = np.floor(rows), np.floor(columns)
    rows -= row
    columns -= column
    planes = np.arange(count * channels).reshape(count, channels, 1, 1) * (height * width)
    corner = row.astype(np.intp) * width + column.astype(np.intp) + planes
    # A neighbour past the last row or column has the weight 0, so it only has to exist.
    pixels = np.concatenate([images.ravel(), np.zeros(width + 1, images.dtype)], dtype=np.float32)
    upper, upper_right, lower, lower_right = (pixels[at:].take(corner) for at in (0, 1, width, width + 1))
    upper += (upper_right - upper) * columns
    lower += (lower_right - lower) * columns
    np.add(upper, (lower - upper) * rows, out=out)
