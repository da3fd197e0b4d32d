"""A data set on disk. Opening one reads a small file, however many samples it has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from ....proto import files
from ....proto.errors import BlobwireError
from ...buffer import Shape
from ...own_files import read_json, write_json
from ...paths import find_input
from ...problems import format_shape
from ..database import open_database
from ..datums import read_samples

DATA_FOLDER = "data"
FORMAT = 1
SUFFIX = ".dataset.json"
LABELS_INDEX = "labels.npy"  # in each database's folder, so that a class is found without reading every record
DIGIT_SHAPE, DIGIT_CLASSES = (1, 28, 28), list("0123456789")

PartName = Literal["train", "test"]
Kind = Literal["pictures", "arrays", "table"]  # made from picture files, from packed images, or from other numbers
PARTS: tuple[PartName, ...] = ("train", "test")


def database_name(name: str, part: PartName) -> str:
    """As a Data layer in the project names it."""
    return f"{DATA_FOLDER}/{name}_{part}_lmdb"


def files_of(folder: Path, name: str) -> list[Path]:
    """Everything that belongs to a data set, with the file that describes it last."""
    databases = [folder / database_name(name, part) for part in PARTS]
    return databases + [folder / DATA_FOLDER / (name + end) for end in ("_mean.binaryproto", "_labels.txt", SUFFIX)]


class Sample(NamedTuple):
    number: int
    name: str  # of its file, if it had one
    label: int
    values: np.ndarray  # channels x height x width; images are bytes in BGR order


@dataclass(frozen=True)
class DataSet:
    folder: Path  # the project's
    name: str
    kind: Kind
    shape: Shape
    classes: list[str]
    counts: dict[str, list[int]]  # for each part, the samples in each class
    spread: float  # the standard deviation of the training values about the mean image
    skipped: list[str]  # a sentence for each sample that was unusable
    notes: list[str]
    base: str = ""  # the data set to which drawings were added

    @classmethod
    def open(cls, folder: Path, name: str) -> DataSet:
        path = files_of(folder, name)[-1]
        content = read_json(path, FORMAT, "data set")
        with suppress(KeyError, TypeError):
            found = cls(folder, name, shape=tuple(content.pop("shape")), **content)
            if found._is_sound():
                return found
        raise BlobwireError(f"The data set {path} is damaged. Delete that file, and import the data again.")

    def _is_sound(self) -> bool:
        numbers = [*self.shape, *self.counts["train"], *self.counts["test"]]
        return (
            self.kind in get_args(Kind)
            and len(self.shape) == 3
            and len(self.counts["train"]) == len(self.counts["test"]) == len(self.classes) > 0
            and all(isinstance(number, int) and number >= 0 for number in numbers)
            and all(isinstance(text, str) for text in (*self.classes, *self.skipped, *self.notes, self.base))
        )

    def write(self) -> None:
        content = {key: value for key, value in asdict(self).items() if key not in ("folder", "name")}
        write_json(files_of(self.folder, self.name)[-1], FORMAT, content)

    def delete(self) -> None:
        for path in reversed(files_of(self.folder, self.name)):
            files.delete(path)

    @property
    def holds_digits(self) -> bool:
        return self.shape == DIGIT_SHAPE and self.classes == DIGIT_CLASSES

    @property
    def summary(self) -> str:
        sizes = f"{self.count('train'):,} training and {self.count('test'):,} test samples"
        order = " (BGR)" if self.kind != "table" and self.shape[0] == 3 else ""
        return f"{sizes} of {format_shape(self.shape)}{order}, in {len(self.classes):,} classes."

    @property
    def mean_file(self) -> str:
        return files_of(Path(), self.name)[2].as_posix()

    def source(self, part: PartName) -> str:
        return database_name(self.name, part)

    def count(self, part: PartName) -> int:
        return sum(self.counts[part])

    def labels(self, part: PartName) -> np.ndarray:
        """Of every sample, in stored order."""
        path = self.folder / self.source(part) / LABELS_INDEX
        try:
            return np.load(path) if self.count(part) else np.empty(0, np.int32)
        except (OSError, ValueError, EOFError) as error:
            raise BlobwireError(f"Cannot read {path}. Import the data set again.") from error

    def samples(self, part: PartName, numbers: Iterable[int]) -> list[Sample]:
        found = []
        with open_database(self.folder / self.source(part)) as database:
            for number in map(int, numbers):
                if (record := database.seek(b"%08d" % number)) is None:
                    raise BlobwireError(f"{self.source(part)} has no sample {number}.")
                values, labels = read_samples([record[1]])
                found.append(Sample(number, os.fsdecode(record[0][9:]), int(labels[0]), values[0]))
        return found


def list_data_sets(folder: Path) -> list[DataSet]:
    names = sorted(path.name.removesuffix(SUFFIX) for path in (folder / DATA_FOLDER).glob(f"*{SUFFIX}"))
    return [DataSet.open(folder, name) for name in names]


def data_set_of(source: str, folder: Path | None) -> DataSet | None:
    """The data set to which a Data layer's source belongs, if any."""
    path = find_input(source, folder).absolute()
    with suppress(BlobwireError):
        if match := re.fullmatch(r"(.+)_(train|test)_lmdb", path.name):
            return DataSet.open(path.parent.parent, match[1])
    return None


def free_name(folder: Path, wanted: str) -> str:
    """A usable name like `wanted` that no data set in the project has."""
    stem = re.sub(r"[^\w-]+", "_", wanted).strip("_-")[:40] or "data"
    names = (stem + f"_{number}" * (number > 1) for number in range(1, 1 << 20))
    return next(name for name in names if not any(map(Path.exists, files_of(folder, name))))
