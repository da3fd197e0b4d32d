"""A data layer's preprocessing as ONNX operators."""

from typing import NamedTuple

import numpy as np

from ..buffer import Shape
from ..data.transformer import Transformer
from .onnx_graph import FLOAT, INT32, INT64, Graph, integers

_ONE = 2048  # OpenCV interpolates bytes in fixed point


class _Taps(NamedTuple):
    places: tuple[str, str]  # of the two old pixels beside each new one
    weights: tuple[str, str]


def write_picture(graph: Graph, picture: str, stored: Shape) -> str:
    """From bytes of batch x height x width (x RGB) to samples as a database holds them.

    ONNX's Resize differs from OpenCV's by a level here and there, which changes some answers. So this is
    `resize_image` again, step by step.
    """
    channels, height, width = stored
    x = graph.op("Unsqueeze", picture, integers(3)) if channels == 1 else picture
    down, across = _taps(graph, x, 1, height), _taps(graph, x, 2, width)
    total = _whole(2)
    for row, row_weight in zip(*down, strict=True):
        rows = graph.op("Gather", x, row, axis=1)
        near, far = (
            graph.op("Mul", graph.op("Cast", graph.op("Gather", rows, column, axis=2), to=INT32), weight)
            for column, weight in zip(*across, strict=True)
        )
        blend = graph.op("Mul", graph.op("Div", graph.op("Add", near, far), _whole(16)), row_weight)
        total = graph.op("Add", total, graph.op("Div", blend, _whole(1 << 16)))
    planes = graph.op("Transpose", graph.op("Cast", graph.op("Div", total, _whole(4)), to=FLOAT), perm=[0, 3, 1, 2])
    return planes if channels == 1 else graph.op("Gather", planes, integers(2, 1, 0), axis=1)


def _whole(value: int) -> np.ndarray | str:
    return np.array(value, np.int32)


def _taps(graph: Graph, x: str, axis: int, new: int) -> _Taps:
    old = graph.op("Squeeze", graph.op("Shape", x, start=axis, end=axis + 1))
    last = graph.op("Sub", graph.op("Cast", old, to=FLOAT), 1)
    # (i + 1/2) old / new - 1/2, with only one rounding
    doubled = graph.op("Sub", graph.op("Mul", 2 * np.arange(new, dtype=np.int64) + 1, old), np.array(new, np.int64))
    centres = graph.op("Div", graph.op("Cast", doubled, to=FLOAT), 2 * new)
    if axis == 2:
        centres = graph.op("Clip", centres, 0, last)
    first = graph.op("Floor", centres)
    share = graph.op("Sub", centres, first)

    def place(position: str) -> str:
        return graph.op("Cast", graph.op("Clip", position, 0, last), to=INT64)

    def weight(part: str) -> str:
        rounded = graph.op("Cast", graph.op("Round", graph.op("Mul", part, _ONE)), to=INT32)
        return graph.op("Unsqueeze", rounded, integers(*range(1, 4 - axis)))

    return _Taps((place(first), place(graph.op("Add", first, 1))), (weight(graph.op("Sub", 1, share)), weight(share)))


def write_transform(graph: Graph, x: str, stored: Shape, transformer: Transformer) -> str:
    """The central crop, the mean and the scale."""
    window = transformer.centre(stored)
    if transformer.crop:
        x = graph.slice(x, (2, 3), [part.start for part in window[1:]], [part.stop for part in window[1:]])
    mean = transformer.mean_values if transformer.mean_image is None else transformer.mean_image[window]
    if mean.size:
        x = graph.op("Sub", x, graph.constant(mean, "mean"))
    return graph.affine(x, float(transformer.scale), 0)
