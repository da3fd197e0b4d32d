"""Window files, which give boxes within images, and the cutting out of those boxes."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...proto.errors import BlobwireError
from .images import resize_image
from .lists import find_prefix, read_lines, require_files


class Window(NamedTuple):
    line: int
    file: str
    label: int
    overlap: float
    columns: tuple[int, int]  # the first and the last
    rows: tuple[int, int]


def read_windows(path: Path, root: str, folder: Path | None) -> tuple[int, list[Window]]:
    """The images' channels, and the windows."""
    lines = read_lines(path, "window file")
    windows, names, channels, number = [], {}, 3, 0

    def numbers(count: int) -> list[float]:
        nonlocal number
        words: list[str] = []
        while len(words) < count:
            number, line = next(lines)
            words += line.split()
        return [float(word) for word in words]

    try:
        for number, line in lines:
            if not line.startswith("#"):
                raise ValueError
            number, name = next(lines)
            names[number] = name
            channels, _, _, boxes = map(int, numbers(4))
            for _ in range(boxes):
                label, overlap, left, top, right, bottom = numbers(6)
                columns, rows = (int(left), int(right)), (int(top), int(bottom))
                windows.append(Window(number, name, int(label), float(np.float32(overlap)), columns, rows))
    except (ValueError, OverflowError, StopIteration) as error:
        raise BlobwireError(
            f'{path}:{number}: Each image needs a "# number" line, its file, its channels, height and width, '
            'the number of windows, and then "class overlap x1 y1 x2 y2" for each window.'
        ) from error
    prefix = find_prefix(root, list(names.values())[:100], [folder, path.parent])
    require_files(path, ((number, prefix + name) for number, name in names.items()))
    return channels, [window._replace(file=prefix + window.file) for window in windows]


class _Span(NamedTuple):
    """Along one axis."""

    source: slice
    size: int  # once warped
    before: int  # the empty margins, where the window leaves the image
    after: int


def cut_window(
    image: np.ndarray, window: Window, side: int, context: int, *, square: bool, mirror: bool
) -> tuple[np.ndarray, tuple]:
    """The window, warped so that with `context` pixels around it it fills side x side; and its index in that square."""
    ends = window.rows, window.columns
    if context or square:
        halves = [np.float32(last - first + 1) / 2 for first, last in ends]
        growth = np.float32(side) / np.float32(side - 2 * context)
        centres = [first + half for (first, _), half in zip(ends, halves, strict=True)]
        reaches = [(max(halves) if square else half) * growth for half in halves]
        down, across = ((_rounded(c - r), _rounded(c + r)) for c, r in zip(centres, reaches, strict=True))
        ends = down, across
    rows, columns = (_span(*each, size, side) for each, size in zip(ends, image.shape[1:], strict=True))
    top, left = rows.before, columns.after if mirror else columns.before
    height, width = min(rows.size, side - top), min(columns.size, side - left)
    part = image[:, rows.source, columns.source]
    if not part.size or min(height, width) < 1:
        raise BlobwireError(f"The window on line {window.line} covers nothing of {window.file}.")
    warped = resize_image(part, height, width)
    return warped[..., ::-1] if mirror else warped, np.s_[:, top : top + height, left : left + width]


def _span(first: int, last: int, size: int, side: int) -> _Span:
    before, after, whole = max(-first, 0), max(last - size + 1, 0), max(last - first + 1, 1)
    if not (before or after):
        return _Span(slice(first, max(last + 1, 0)), side, 0, 0)
    factor = np.float32(side) / whole
    warped = [_rounded(factor * length) for length in (whole - before - after, before, after)]
    return _Span(slice(first + before, max(last - after + 1, 0)), *warped)


def _rounded(value: np.floating) -> int:
    """Halves go away from zero."""
    return int(float(value) + math.copysign(0.5, value))
