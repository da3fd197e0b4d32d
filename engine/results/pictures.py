"""Weights, activations and saliency as pictures: bytes of height x width, or of height x width x RGB."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

MOST_TILES = 512
_BINS = 61
_MOST_COUNTED = 1 << 20  # values in a histogram; of more, an even sample is taken
_MOST_SIDE = 1024  # of a tile; a larger one is thinned out
_NEGATIVE_TO_POSITIVE = ((30, 90, 200), (245, 245, 245), (205, 45, 35))
_COLD_TO_HOT = ((10, 5, 35), (120, 30, 110), (235, 95, 40), (252, 250, 170))


class Tiles(NamedTuple):
    pixels: np.ndarray  # tiles x height x width x RGB
    total: int  # there are pixels for at most MOST_TILES
    low: float
    high: float


class Histogram(NamedTuple):
    counts: np.ndarray
    low: float
    high: float
    mean: float
    deviation: float


def histogram(values: np.ndarray) -> Histogram:
    flat = _finite(values.ravel()[:: -(-values.size // _MOST_COUNTED) | 1]).astype(np.float64)
    margin = 0 if np.ptp(flat) else abs(flat[0]) or 1
    counts, edges = np.histogram(flat, _BINS, (flat.min() - margin, flat.max() + margin))
    return Histogram(counts, float(edges[0]), float(edges[-1]), float(flat.mean()), float(flat.std()))


def filter_tiles(weights: np.ndarray, reads: Sequence[int] = ()) -> Tiles:
    """A tile for each filter. `reads` is the picture's shape if the layer reads the picture itself.

    Filters of a colour picture are in colour. Others are blue below 0 and red above, with their channels side by side.
    """
    if reads and weights.ndim == 2 and weights.shape[1] == math.prod(reads):
        weights = weights.reshape(-1, *reads)
    if weights.ndim != 4 or (weights[0, 0].size == 1 and not reads):
        weights = np.atleast_2d(weights.squeeze())
        weights = weights.reshape(1, 1, len(weights), -1)
    shown = _finite(_thinned(weights[:MOST_TILES]))
    scaled = 0.5 + shown / (2 * np.abs(shown).max(initial=0) or 1)
    if reads and shown.shape[1] == 3:
        pixels = (255 * np.moveaxis(scaled[:, ::-1], 1, -1)).astype(np.uint8)
    else:
        pixels = _coloured(_side_by_side(scaled[:, :64]), _NEGATIVE_TO_POSITIVE)
    return Tiles(pixels, len(weights), float(shown.min()), float(shown.max()))


def activation_tiles(values: np.ndarray) -> Tiles:
    """A tile for each channel, all on one scale. Values without a height and a width share one tile, row by row."""
    values = _finite(values)
    low, high = float(values.min()), float(values.max())
    if values.ndim != 3 or values[0].size == 1:
        width = values.size if values.size <= 32 else math.ceil(math.sqrt(2 * values.size))
        values = np.pad(values.ravel(), (0, -values.size % width)).reshape(1, -1, width)
    shown = _thinned(values[:MOST_TILES])
    scaled = shown / (np.abs(shown).max() or 1)
    pixels = _coloured(scaled, _COLD_TO_HOT) if low >= 0 else _coloured(0.5 + scaled / 2, _NEGATIVE_TO_POSITIVE)
    return Tiles(pixels, len(values), low, high)


def overlay(picture: np.ndarray, heat: np.ndarray, side: int = 256) -> np.ndarray:
    """`heat`, from 0 to 1 and of any size, over a dimmed copy of the picture."""
    zoom = max(side // max(picture.shape[:2]), 1)
    size = picture.shape[1] * zoom, picture.shape[0] * zoom
    grey = np.asarray(Image.fromarray(picture).convert("L").resize(size, Image.Resampling.NEAREST))[..., None]
    smooth = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)).clip(0, 1)
    cover = 0.1 + 0.8 * smooth[..., None]
    return (grey * 0.9 * (1 - cover) + _coloured(smooth, _COLD_TO_HOT) * cover).astype(np.uint8)


def sheet(tiles: Tiles, side: int = 1024) -> np.ndarray:
    """All the tiles in one picture, enlarged to about `side` pixels."""
    count, height, width, _ = tiles.pixels.shape
    columns = math.ceil(math.sqrt(count))
    zoom = max(side // (columns * max(height, width)), 1)
    large = tiles.pixels.repeat(zoom, axis=1).repeat(zoom, axis=2)
    framed = np.pad(large, ((0, -count % columns), (2, 2), (2, 2), (0, 0)), constant_values=255)
    return np.vstack([np.hstack(list(framed[start : start + columns])) for start in range(0, count, columns)])


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _thinned(values: np.ndarray) -> np.ndarray:
    down, across = (max(-(-size // _MOST_SIDE), 1) for size in values.shape[-2:])
    return values[..., ::down, ::across]


def _side_by_side(filters: np.ndarray) -> np.ndarray:
    """Each filter's channels as one square, with gaps at the value that stands for 0."""
    count, channels, height, width = filters.shape
    if channels == 1:
        return filters[:, 0]
    columns = math.ceil(math.sqrt(channels))
    padded = np.pad(filters, ((0, 0), (0, -channels % columns), (0, 1), (0, 1)), constant_values=0.5)
    grid = padded.reshape(count, -1, columns, height + 1, width + 1).swapaxes(2, 3)
    return grid.reshape(count, -1, columns * (width + 1))[:, :-1, :-1]


def _coloured(shares: np.ndarray, colours: Sequence[tuple[int, int, int]]) -> np.ndarray:
    stops, steps = np.linspace(0, 255, len(colours)), np.arange(256)
    table = np.stack([np.interp(steps, stops, channel) for channel in zip(*colours, strict=True)], axis=-1)
    return table.astype(np.uint8)[(255 * shares.clip(0, 1)).round().astype(np.uint8)]
