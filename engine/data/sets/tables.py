"""CSV tables as sources: rows of numbers with a class, or of picture files with a class."""

import csv
import math
import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np

from ....proto.errors import BlobwireError
from ...progress import Progress
from ..lists import find_prefix, read_lines, refuse_lines, require_utf8
from .cells import MISSING, NumberReader, is_fraction, kind_of, label_of
from .source import Arrays, Files, Source

_Row = tuple[int, list[str]]  # a line number and its cells

_HEAD_ROWS = 200
_LABEL_TITLES = ("label", "labels", "class", "target", "category", "species", "digit", "y")
_SERIAL_TITLES = ("", "id", "index", "no", "unnamed: 0")


def table(path: Path, root: str, label_column: str, progress: Progress) -> Source:
    """`label_column` is a title, or a number from 1. By default it is found."""
    try:
        return _table(path, root, label_column, progress)
    except csv.Error as error:
        raise BlobwireError(f"{path} is not a CSV table: {error}.") from error


def _table(path: Path, root: str, label_column: str, progress: Progress) -> Source:
    separator, rows = _rows(path)
    head = list(islice(rows, _HEAD_ROWS))
    width = Counter(len(_trimmed(cells)) for _, cells in reversed(head)).most_common(1)[0][0] if head else 0
    if width < 2:
        raise BlobwireError(f"{path} is not a table: that needs a column of classes and at least one more.")
    least = min(width, max(2, width - 1))
    head = list(dropwhile(lambda row: sum(map(bool, row[1])) < least, head))  # a caption above the table
    if not head:
        raise BlobwireError(f"{path} has no complete row.")
    if len(head) == 1 and all(kind_of(cell) == "text" for cell in head[0][1]):
        raise BlobwireError(f"{path} has no rows below its titles.")
    if not label_column and (empty := [title for title in head[0][1][width:] if title.lower() in _LABEL_TITLES]):
        raise BlobwireError(f'{path} has few or no classes in its column "{empty[0]}". Fill it, or name another.')
    columns = list(zip(*([*cells, *[""] * width][:width] for _, cells in head), strict=True))
    kinds = [Counter(map(kind_of, column[1:] or column)).most_common(1)[0][0] for column in columns]
    has_titles = _are_titles([column[0] for column in columns], kinds)
    titles = [column[0] if has_titles else str(number) for number, column in enumerate(columns, 1)]
    label = _label_column(path, label_column, titles, kinds, [column[has_titles:] for column in columns])
    body = _with_readable_classes(path, chain(head[has_titles:], rows), label)
    if "picture" in kinds:
        return _pictures(path, root, body, kinds.index("picture"), label)
    features = [
        position
        for position, kind in enumerate(kinds)
        if position != label and kind == "number" and (position or titles[0].lower() not in _SERIAL_TITLES)
    ]
    if not features:
        raise BlobwireError(f"{path} has no column of numbers or of picture files, besides the classes.")
    source = _numbers(path, body, width, features, label, "," if separator == ";" else ".", progress)
    source.columns = [titles[each].casefold() for each in features] if has_titles else []
    source.notes.append(f"The classes are from column {titles[label]}.")
    if unused := sorted(set(range(width)) - {*features, label}):
        source.notes.append(f"Columns left out: {', '.join(titles[each] or str(each + 1) for each in unused)}.")
    return source


def _rows(path: Path) -> tuple[str, Iterator[_Row]]:
    """The separator, and the rows that are not blank."""
    lines = list(read_lines(path, "table", strip=" "))
    sample = [line for _, line in lines[:_HEAD_ROWS]]
    # Commas come last, since they may be decimal marks.
    separator = next((each for each in "\t;|," if _splits(sample, each)), " ")
    reader = csv.reader((line + "\n" for _, line in lines), delimiter=separator, skipinitialspace=True)
    stripped = (list(map(str.strip, cells)) for cells in reader)
    return separator, ((lines[reader.line_num - 1][0], cells) for cells in stripped if any(cells))


def _with_readable_classes(path: Path, rows: Iterator[_Row], label: int) -> Iterator[_Row]:
    for line, cells in rows:
        require_utf8(path, ((line, name) for name in cells[label : label + 1]))
        yield line, cells


def _splits(lines: list[str], separator: str) -> bool:
    try:
        return 2 * sum(len(cells) > 1 for cells in csv.reader(lines, delimiter=separator)) > len(lines)
    except csv.Error:  # a long row that this does not split is too long for one cell
        return False


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(position for position, cell in enumerate(cells) if cell) + 1]


def _are_titles(cells: list[str], kinds: list[str]) -> bool:
    """Most cells above data are words, or they count the columns from 0, as pandas writes them."""
    above = [cell for cell, kind in zip(cells, kinds, strict=True) if kind != "text"]
    words = [cell for cell in above if kind_of(cell) == "text" and cell.lower() not in MISSING]
    is_counting = len(cells) > 3 and [cell for cell in cells if cell] == list(map(str, range(sum(map(bool, cells)))))
    return (
        2 * len(words) >= len(above) or is_counting or any(cell.lower() in _LABEL_TITLES for cell in cells if cell[1:])
    )


def _label_column(path: Path, given: str, titles: list[str], kinds: list[str], columns: list[tuple[str, ...]]) -> int:
    lowered = [title.lower() for title in titles]
    if given.lower() in lowered and given:
        return lowered.index(given.lower())
    if given.isdecimal() and 0 < int(given) <= len(titles):
        return int(given) - 1
    if given:
        raise BlobwireError(f'{path} has no column "{given}". It has: {", ".join(titles[:20])}.')
    if "picture" in kinds and len(kinds) == 2:
        return 1 - kinds.index("picture")
    named = [lowered.index(title) for title in _LABEL_TITLES if title in lowered][:1]
    texts = [position for position, kind in enumerate(kinds) if kind == "text" and _could_be_classes(columns[position])]
    ends = [position for position in (0, len(kinds) - 1) if _could_be_classes(columns[position])]
    varied = [position for position in ends if len(set(columns[position])) > 1]
    for candidates in (named if named and lowered[named[0]] != "y" else [], texts, varied, ends, named):
        if len(candidates) == 1:
            return candidates[0]
    raise BlobwireError(f"It is not clear which column of {path} holds the classes. Give its title or its number.")


def _could_be_classes(column: tuple[str, ...]) -> bool:
    labels = set(map(label_of, column))
    return len(labels) <= max(len(column) / 2, 2) and not any(is_fraction(label) for label in labels)


def _pictures(path: Path, root: str, rows: Iterator[_Row], file: int, label: int) -> Source:
    names, labels, skipped = [], [], []
    for line, cells in rows:
        if max(file, label) < len(cells) and cells[file] and cells[label]:
            names.append(cells[file].replace("\\", os.sep))
            labels.append(label_of(cells[label]))
        else:
            skipped.append(f"{path}:{line}: The row lacks its file or its class.")
    if not names:
        raise BlobwireError(f"{path} has no complete row.")
    prefix = find_prefix(root, names[:100], [path.parent, path.with_suffix(""), path.parent / "images"])
    return Source("a table of picture files", Files(labels, prefix, names), skipped=skipped)


def _numbers(
    path: Path, rows: Iterator[_Row], width: int, features: list[int], label: int, usual_mark: str, progress: Progress
) -> Source:
    samples, labels, skipped, faults, numbers = [], [], [], [], NumberReader(usual_mark)
    for line, cells in rows:
        cells += [""] * (width - len(cells))
        chosen, name = [cells[position] for position in features], label_of(cells[label])
        values = numbers.read(line, chosen)
        if any(cells[width:]):
            faults.append((line, f"The row has {len(_trimmed(cells))} cells, and the others have {width}."))
        elif is_fraction(name):
            faults.append((line, f"{name} is not a class. Tables of measured targets go through an HDF5Data layer."))
        elif name and values is not None and len(values) == len(features):
            samples.append(values)
            labels.append(name)
        elif wrong := [cell for cell in chosen if kind_of(cell) != "number" and cell.lower() not in MISSING]:
            faults.append((line, f'"{wrong[0][:40]}" is not a plain number.'))
        else:
            skipped.append(f"{path}:{line}: The row lacks a value.")
        if line % 500 == 0:
            progress("Reading rows", line, 0)
    refuse_lines(path, faults + numbers.faults)
    if not samples:
        raise BlobwireError(f"{path} has no complete row.")
    return Source("a table of numbers", Arrays(labels, _shaped(np.stack(samples))), skipped=skipped)


def _shaped(rows: np.ndarray) -> np.ndarray:
    """Rows of bytes that fill a square, as MNIST's do, are grey images."""
    side = math.isqrt(rows.shape[1])
    if (
        side >= 8
        and side * side == rows.shape[1]
        and np.array_equal(rows, pixels := rows.clip(0, 255).astype(np.uint8))
    ):
        return pixels.reshape(-1, 1, side, side)
    return rows[:, :, None, None]
