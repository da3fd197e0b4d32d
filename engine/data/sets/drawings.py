"""Drawings that the user labelled on the pad, and adding them to a set of digits."""

import json
from pathlib import Path

import numpy as np

from ....proto import files
from ....proto.errors import BlobwireError
from ...progress import Progress, no_progress
from ...random_stream import RandomStream
from ...recognition.strokes import FORMAT, Strokes, draw_strokes, read_drawings
from ..augmentation import Augmentation
from .building import Choices, build_data_set
from .data_set import DATA_FOLDER, DataSet, free_name
from .scanning import scan
from .source import Arrays, Source, numbered_labels

# A few drawings would be lost among thousands of digits, so each is added many times over, a little changed.
MOST_COPIES, MOST_SHARE = 50, 0.1
_VARIETY = Augmentation(shift=1.5, rotate=10, scale=0.1)


def drawings_path(folder: Path) -> Path:
    return folder / DATA_FOLDER / "drawings.jsonl"


def save_drawing(folder: Path, strokes: Strokes, label: int) -> int:
    """Keep a drawing in the project with its true digit. Returns how many there are now."""
    draw_strokes(strokes)  # refuses what could not be used later
    points = [[[round(float(x), 1), round(float(y), 1)] for x, y in stroke] for stroke in strokes]
    lines = [
        *_saved(folder).splitlines(),
        json.dumps({"format": FORMAT, "label": int(label), "strokes": points}).encode(),
    ]
    files.make_folder(folder / DATA_FOLDER)
    files.write_bytes(drawings_path(folder), b"\n".join(lines) + b"\n")
    return len(lines)


def _saved(folder: Path) -> bytes:
    return files.read_bytes(path, "drawings").strip() if (path := drawings_path(folder)).exists() else b""


def add_drawings(data_set: DataSet, path: Path | None = None, progress: Progress = no_progress) -> DataSet:
    """A new data set: this one, or the one that it came from, with the drawings shuffled into its training part."""
    folder = data_set.folder
    if not data_set.holds_digits:
        raise BlobwireError(f"Drawings can be added only to grey 28 × 28 digits, which {data_set.name} is not.")
    digits, labels = _drawn(path or drawings_path(folder))
    base = DataSet.open(folder, data_set.base) if data_set.base else data_set
    source = scan(folder / base.source("train"), progress=progress)
    copies = max(min(int(MOST_SHARE * base.count("train") / len(digits)), MOST_COPIES), 1)
    varied = [_VARIETY.apply(digits, RandomStream(seed)).round().astype(np.uint8) for seed in range(copies - 1)]
    stored = [sample.values for sample in base.samples("train", range(base.count("train")))]
    numbers = np.concatenate([base.labels("train"), np.tile(labels, copies)])
    train = Arrays(numbered_labels(numbers), np.concatenate([np.stack(stored), digits, *varied]))
    added = Source(
        "digits", train, source.test, notes=[f"{base.name} and {len(digits):,} drawings, {copies} times each."]
    )
    name = free_name(folder, f"{base.name}_drawn")
    return build_data_set(added, folder, name, Choices(test_share=0), progress, base=base.name)


def _drawn(path: Path) -> tuple[np.ndarray, np.ndarray]:
    digits, labels = [], []
    for line, strokes, label in read_drawings(path):
        if label not in range(10):
            raise BlobwireError(f'{path}:{line}: A drawing to train on needs a "label" from 0 to 9.')
        digits.append(draw_strokes(strokes)[None])
        labels.append(label)
    if not digits:
        raise BlobwireError(f"{path} has no drawings.")
    return np.stack(digits), np.array(labels, np.int32)
