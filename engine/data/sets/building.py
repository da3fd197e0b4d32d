"""From a source to a data set."""

import math
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....proto import files
from ....proto.binary import array_to_datum
from ....proto.errors import BlobwireError
from ...buffer import Shape
from ...problems import format_shape
from ...progress import Progress, no_progress
from ..database import database_writer, numbered_key
from ..lists import write_class_names
from ..mean import write_mean
from .data_set import DATA_FOLDER, LABELS_INDEX, PARTS, DataSet, files_of, free_name
from .source import Part, Source
from .staging import staging, tidy_up

MOST_SIDE = 4096


class Choices(NamedTuple):
    shape: Shape | None = None  # 1 or 3 channels, height and width; by default what suits the source
    test_share: float = 0.2  # of each class, unless the source has test samples of its own
    shuffle: bool = True
    seed: int = 0


def build_data_set(
    source: Source,
    folder: Path,
    name: str,
    choices: Choices = Choices(),  # noqa: B008
    progress: Progress = no_progress,
    *,
    processes: bool = False,
    base: str = "",
) -> DataSet:
    """Add a data set to the project in `folder`. It appears whole or not at all, and replaces nothing.

    With `processes`, other cores help, and a script must keep its work under `if __name__ == "__main__"`.
    """
    shape = choices.shape or source.shape
    tidy_up(folder)
    check_choices(source, folder, name, choices)
    numbers = {label: number for number, label in enumerate(source.labels)}
    skipped, statistics = list(source.skipped), _Statistics(shape)
    counts: dict[str, list[int]] = {}
    with staging(folder, name) as stand_in:
        *databases, mean_path, labels_path, _ = files_of(stand_in, name)
        for part_name, path, (part, order) in zip(PARTS, databases, _split(source, choices), strict=True):
            labels: list[int] = []
            with database_writer(path) as put, closing(part.load(order, shape, processes=processes)) as loading:
                for done, (index, sample) in enumerate(zip(order, loading, strict=True), 1):
                    if isinstance(sample, BlobwireError):
                        skipped.append(str(sample))
                    else:
                        key, label = numbered_key(len(labels), part.name(index)), numbers[part.labels[index]]
                        put(key, array_to_datum(sample, label).SerializeToString())
                        labels.append(label)
                        if part_name == "train":
                            statistics.add(sample)
                    progress(f"Writing the {part_name} samples", done, len(order))
            np.save(path / LABELS_INDEX, index_of_labels := np.array(labels, np.int32))
            counts[part_name] = np.bincount(index_of_labels, minlength=len(numbers)).tolist()
            if not statistics.count:
                raise BlobwireError(" ".join(["No sample is left to train on.", *skipped[:1]]))
        write_mean(mean_path, statistics.mean)
        write_class_names(labels_path, source.classes)
        untrained = [each for each, count in zip(source.classes, counts["train"], strict=True) if not count]
        notes = source.notes + [f'The class "{each}" has no training samples.' for each in untrained]
        built = DataSet(
            stand_in, name, source.kind, shape, source.classes, counts, statistics.spread, skipped, notes, base
        )
        built.write()
    return replace(built, folder=folder)


def usual_shape(source: Source, in_use: DataSet | None) -> Shape:
    """Pictures that must be resized anyway take the size that the net has been reading."""
    if source.needs_resizing and in_use and in_use.kind != "table" and not in_use.holds_digits:
        return source.shape[0], *in_use.shape[1:]
    return source.shape


def check_choices(source: Source, folder: Path, name: str, choices: Choices) -> None:
    shape, test_share = choices.shape or source.shape, choices.test_share
    for path in files_of(folder, name):
        files.refuse_existing(path)
    if name != (usable := free_name(folder, name)):
        raise BlobwireError(f'A data set\'s name has up to 40 letters, digits, - and _, such as "{usable}".')
    if not 0 <= test_share < 1:
        raise BlobwireError(f"The share for testing is {test_share:g}; it must be at least 0 and below 1.")
    if shape != source.shape and source.kind == "table":
        raise BlobwireError(f"The samples are {format_shape(source.shape)} numbers, not images that can be resized.")
    if shape != source.shape and not (shape[0] in (1, 3) and 0 < min(shape[1:]) <= max(shape[1:]) <= MOST_SIDE):
        raise BlobwireError(f"Images have 1 or 3 channels, and sides from 1 to {MOST_SIDE}, not {format_shape(shape)}.")
    files.make_folder(folder / DATA_FOLDER)
    needed = sum(len(part.labels) for part in (source.train, source.test) if part) * math.prod(shape)
    if needed > (free := shutil.disk_usage(folder / DATA_FOLDER).free):
        raise BlobwireError(
            f"It needs {needed / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f}. Choose a smaller size."
        )


def _split(source: Source, choices: Choices) -> list[tuple[Part, list[int]]]:
    """The training samples and the test samples, in the order in which to store them."""
    random, train = np.random.default_rng(choices.seed), source.train
    if source.test:
        parts = [(part, np.arange(len(part.labels))) for part in (train, source.test)]
    else:
        classes: dict[str, list[int]] = {}
        for index in random.permutation(len(train.labels)).tolist():
            classes.setdefault(train.labels[index], []).append(index)
        is_test = np.zeros(len(train.labels), bool)
        for members in classes.values():
            is_test[members[: min(round(len(members) * choices.test_share), len(members) - 1)]] = True
        parts = [(train, np.flatnonzero(~is_test)), (train, np.flatnonzero(is_test))]
    return [(part, (random.permutation(order) if choices.shuffle else order).tolist()) for part, order in parts]


class _Statistics:
    def __init__(self, shape: Shape) -> None:
        self.count, self._total, self._squares = 0, np.zeros(shape), 0.0

    def add(self, sample: np.ndarray) -> None:
        values = sample.astype(np.float64, order="C")
        self.count += 1
        self._total += values
        self._squares += float(np.einsum("ijk,ijk", values, values))

    @property
    def mean(self) -> np.ndarray:
        return self._total / self.count

    @property
    def spread(self) -> float:
        return math.sqrt(max(self._squares / self.count - np.square(self.mean).sum(), 0) / self._total.size)
