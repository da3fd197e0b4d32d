"""A drawing, made to look like one of MNIST's digits: fitted to 20 x 20, and centred by its mass in 28 x 28."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ...proto.errors import BlobwireError
from ..data.lists import read_lines

Strokes = Sequence[Sequence[Sequence[float]]]
"""Lines of (x, y) points, at any scale, with y running down."""

SIDE, BOX = 28, 20
PEN = 2.25  # in the net's pixels
FINE = 8  # ink is laid on a grid this much finer, and averaged
FORMAT = 1  # of a line in a file of drawings; one that names none has the first


def draw_strokes(strokes: Strokes) -> np.ndarray:
    """28 x 28 bytes, light on dark."""
    lines = _lines(strokes)
    points = np.concatenate(lines)
    corner, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    scale = (BOX - PEN) * FINE / extent if extent else 0.0
    radius = PEN * FINE / 2
    ink = Image.new("L", (BOX * FINE + 1, BOX * FINE + 1))
    pen = ImageDraw.Draw(ink)
    for line in lines:
        placed = np.rint((line - corner) * scale + radius)
        pen.line(placed.ravel().tolist(), fill=255, width=round(2 * radius))
        for x, y in set(map(tuple, placed.tolist())):
            pen.ellipse((x - radius, y - radius, x + radius - 1, y + radius - 1), fill=255)
    return centred_by_mass(ink)


def _lines(strokes: Strokes) -> list[np.ndarray]:
    try:
        lines = [np.array(stroke, np.float64) for stroke in strokes if len(stroke)]
        if not all(line.ndim == 2 and line.shape[1] == 2 and (np.abs(line) < 1e12).all() for line in lines):
            raise ValueError
    except (TypeError, ValueError, OverflowError) as error:
        raise BlobwireError("A drawing is a list of strokes, and a stroke is a list of [x, y] points.") from error
    if not lines:
        raise BlobwireError("The drawing is empty.")
    return lines


def centred_by_mass(ink: Image.Image) -> np.ndarray:
    """From ink on the fine grid to 28 x 28 bytes."""
    mass = np.asarray(ink)
    middle = SIDE * FINE / 2
    sums = mass.sum(axis=0), mass.sum(axis=1)
    left, top = (round(middle - np.average(np.arange(len(each)), weights=each)) for each in sums)
    page = Image.new("L", (SIDE * FINE, SIDE * FINE))
    page.paste(ink, (left, top))
    return np.asarray(page.reduce(FINE))


def read_drawings(path: Path) -> Iterator[tuple[int, Strokes, object]]:
    """The line number, strokes and label, if any, of each `{"strokes": ...}` line of a .jsonl file."""
    for number, line in read_lines(path, "drawings"):
        try:
            drawing = json.loads(line)
            if drawing.get("format", FORMAT) > FORMAT:
                raise BlobwireError(f"It was written by a newer Blobwire (format {drawing['format']}).")
            _lines(drawing["strokes"])
        except BlobwireError as error:
            raise BlobwireError(f"{path}:{number}: {error}") from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise BlobwireError(f'{path}:{number}: Each line must be a UTF-8 JSON object with "strokes".') from error
        yield number, drawing["strokes"], drawing.get("label")
