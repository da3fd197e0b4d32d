"""Resizing of float images, with the results of the scikit-image and SciPy calls that Caffe makes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Taps = tuple[np.ndarray, np.ndarray]  # for each new position, some old ones and their weights


def resize_image(im: ArrayLike, new_dims: Sequence[int], interp_order: int = 1) -> np.ndarray:
    """Resize a height x width x channels image. The order is 0 for nearest, 1 for linear and more for cubic.

    With one or three channels, shrinking smooths first, and the image is taken to be surrounded by its lowest value.
    With any other number, the corners stay where they are.
    """
    image, sizes = np.asarray(im), [int(size) for size in new_dims[:2]]
    lowest, highest = float(image.min()), float(image.max())
    is_picture = image.ndim == 3 and image.shape[2] in (1, 3)
    values = np.subtract(image, lowest, dtype=np.float32)
    for axis, new in enumerate(sizes):
        old = image.shape[axis]
        if is_picture:
            taps = _picture_taps(old, new, interp_order)
        else:
            taps = _inside(_taps(np.arange(new) * (old - 1) / max(new - 1, 1), interp_order), old)
        values = values if old == new else _apply(taps, values, axis)
    return np.clip(values + np.float32(lowest), lowest, highest, dtype=np.float32)


def resize(image: ArrayLike, output_shape: Sequence[int], order: int = 1) -> np.ndarray:
    """scikit-image's function, which scripts reach through `caffe.io`. Bytes become values from 0 to 1."""
    given = np.asarray(image)
    values = given.reshape(*given.shape[:2], -1) / (np.iinfo(given.dtype).max if given.dtype.kind == "u" else 1)
    if tuple(output_shape[2:]) not in ((), values.shape[2:]):
        raise ValueError(f"An image of {given.shape} can be resized only in height and width, not to {output_shape}.")
    for axis, new in enumerate(map(int, output_shape[:2])):
        values = _apply(_picture_taps(values.shape[axis], new, order, mirrors=True), values, axis)
    return values.astype(np.float64).reshape(*values.shape[:2], *(output_shape[2:] or given.shape[2:]))


def _picture_taps(old: int, new: int, order: int, *, mirrors: bool = False) -> Taps:
    """Past its edges the picture is mirrored, or else zero."""
    taps = _taps((np.arange(new) + 0.5) * old / new - 0.5, order)
    places, weights = _smoothed(taps if mirrors else _inside(taps, old), (old / new - 1) / 2)
    if not mirrors:
        return _inside((places, weights), old)
    return old - 1 - np.abs(places % max(2 * old - 2, 1) - (old - 1)), weights


def _inside(taps: Taps, size: int) -> Taps:
    places, weights = taps
    return places, weights * ((places >= 0) & (places < size))


def _taps(centres: np.ndarray, order: int) -> Taps:
    reach = 1 if order < 2 else 2
    places = np.floor(centres)[:, None].astype(np.intp) + np.arange(1 - reach, 1 + reach)
    distance = np.abs(places - centres[:, None])
    if order == 0:
        weights = places == np.floor(centres + 0.5)[:, None]
    elif order == 1:
        weights = 1 - distance
    else:  # Catmull-Rom
        near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
        weights = np.where(distance <= 1, near, far)
    return places, weights


def _smoothed(taps: Taps, deviation: float) -> Taps:
    """The same taps, reading the image through a Gaussian."""
    places, weights = taps
    if (radius := int(4 * deviation + 0.5)) < 1:
        return taps
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    wide = np.zeros((len(places), places.shape[1] + 2 * radius))
    for position, column in enumerate(weights.T):
        wide[:, position : position + bell.size] += column[:, None] * bell / bell.sum()
    return places[:, :1] - radius + np.arange(wide.shape[1]), wide


def _apply(taps: Taps, values: np.ndarray, axis: int) -> np.ndarray:
    """As products of small dense blocks, since the whole matrix is nearly all zeros."""
    rows = np.moveaxis(values, axis, 0)
    flat = rows.reshape(len(rows), -1)
    places, weights = taps[0].clip(0, len(rows) - 1), taps[1]
    result = np.empty((len(places), flat.shape[1]), np.float32)
    for start in range(0, len(places), 16):
        part = slice(start, start + 16)
        first, last = places[part].min(), places[part].max()
        block = np.zeros((len(places[part]), last + 1 - first), np.float32)
        np.add.at(block, (np.arange(len(block))[:, None], places[part] - first), weights[part])
        np.matmul(block, flat[first : last + 1], out=result[part])
    return np.ascontiguousarray(np.moveaxis(result.reshape(-1, *rows.shape[1:]), 0, axis))
