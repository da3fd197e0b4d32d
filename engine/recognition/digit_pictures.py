"""A picture of a digit, made to look like one of MNIST's: a scan, a photo, a screenshot or a drawing with alpha."""

import numpy as np
from PIL import Image, ImageFilter

from ...proto.errors import BlobwireError
from .strokes import BOX, FINE, PEN, SIDE, centred_by_mass

WORKING_SIDE = 400
LEAST_CONTRAST = 12  # between ink and paper, of 255
LEAST_PIECE = 0.08  # marks with less than this share of the largest one's ink are dirt


def read_digit(picture: Image.Image) -> np.ndarray:
    """28 x 28 bytes, light on dark. A picture that is in that form already is left as it is."""
    grey = _flattened(picture)
    pixels = np.asarray(grey)
    if grey.size == (SIDE, SIDE) and np.median(_border(pixels)) == 0:
        return pixels
    grey.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BOX)
    ink = _without_dirt(_ink(np.asarray(grey, np.float32)))
    return centred_by_mass(_fitted(Image.fromarray((ink * 255).astype(np.uint8))))


def _flattened(picture: Image.Image) -> Image.Image:
    """Transparency shows paper: black behind light marks, white behind dark ones."""
    if not picture.has_transparency_data:
        return picture.convert("L")
    grey, alpha = picture.convert("RGBA").convert("LA").split()
    shades, opaque = np.asarray(grey), np.asarray(alpha) > 127
    is_light = opaque.any() and shades[opaque].mean() > 127
    is_sheet = opaque.mean() > 0.6  # the paper itself is in the picture
    return Image.composite(grey, Image.new("L", grey.size, 255 * bool(is_light == is_sheet)), alpha)


def _border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _ink(pixels: np.ndarray) -> np.ndarray:
    """From 0 for paper to 1 for ink, whichever is darker."""
    difference = pixels - _paper(pixels)
    darkest, lightest = np.quantile(difference, [0.001, 0.999])
    contrast = darkest if -darkest > lightest else lightest
    if abs(contrast) < LEAST_CONTRAST:
        raise BlobwireError("The picture seems to be blank.")
    return np.clip((difference / contrast - 0.25) / 0.45, 0, 1)


def _paper(pixels: np.ndarray) -> np.ndarray:
    """A smooth surface through the pixels that are not ink, which follows the uneven light of a photo."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in pixels.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    step = max(max(pixels.shape) // 100, 1)
    few_terms, values = terms[::step, ::step].reshape(-1, 6), pixels[::step, ::step].ravel()
    distance = np.abs(values - np.median(_border(pixels)))
    for _ in range(5):
        is_paper = distance <= 2 * np.quantile(distance, 0.4)
        weights = np.linalg.lstsq(few_terms[is_paper], values[is_paper], rcond=None)[0]
        distance = np.abs(values - few_terms @ weights)
    return terms @ weights


def _without_dirt(ink: np.ndarray) -> np.ndarray:
    """Keep the larger marks. Those that run along the picture's edge, such as the table under a page, come last."""
    marks = _marks(ink > 0)
    weights = np.bincount(marks.ravel(), ink.ravel())
    edge = _border(marks)
    is_rim = np.bincount(edge, minlength=len(weights)) > len(edge) / 5
    if weights[~is_rim].max(initial=0) > LEAST_PIECE**2 * weights.max():
        weights[is_rim] = 0
    return ink * (weights >= LEAST_PIECE * weights.max())[marks]


def _marks(inked: np.ndarray) -> np.ndarray:
    """A number for each connected patch, and 0 for paper. Patches that touch merge under the higher number."""
    numbers = np.arange(1, inked.size + 1).reshape(inked.shape) * inked
    while True:
        wide = np.pad(numbers, 1)
        wide = np.maximum(np.maximum(wide[:-2], wide[1:-1]), wide[2:])
        highest = np.maximum(np.maximum(wide[:, :-2], wide[:, 1:-1]), wide[:, 2:]) * inked
        follows = np.arange(inked.size + 1)
        np.maximum.at(follows, numbers[inked], highest[inked])
        while not np.array_equal(further := follows[follows], follows):
            follows = further
        if np.array_equal(merged := follows[numbers], numbers):
            return numbers
        numbers = merged


def _fitted(ink: Image.Image) -> Image.Image:
    """On the fine grid, with thin lines widened to the pen of MNIST."""
    ink = ink.crop(ink.getbbox())
    sized = _sized(ink, BOX * FINE)
    solid = np.pad(np.asarray(sized) > 64, 1)
    outline = sum(np.count_nonzero(np.diff(solid, axis=axis)) for axis in (0, 1)) * np.pi / 4
    growth = round((PEN * FINE - 2 * solid.sum() / max(outline, 1)) / 2.4)  # a square brush is wider on diagonals
    if growth <= 0:
        return sized
    sized = _sized(ink, BOX * FINE - 2 * growth)
    wide = sized.crop((-growth, -growth, sized.width + growth, sized.height + growth))
    for _ in range(growth):
        wide = wide.filter(ImageFilter.MaxFilter(3))
    return wide


def _sized(ink: Image.Image, side: int) -> Image.Image:
    width, height = (max(round(size * side / max(ink.size)), 1) for size in ink.size)
    return ink.resize((width, height), Image.Resampling.BILINEAR)
