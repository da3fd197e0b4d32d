"""Labelled samples where they were found, before they become a data set."""

from __future__ import annotations

import functools
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....proto.errors import BlobwireError
from ...buffer import Shape
from ...problems import format_shape
from ..database import open_database
from ..datums import read_samples
from ..images import (
    array_to_picture,
    colour_for,
    decode_image,
    fit_picture,
    is_grey,
    picture_to_array,
    read_image_file,
    read_picture,
    resize_image,
)
from ..parallel import map_in_order
from .data_set import Kind

Loaded = np.ndarray | BlobwireError

USUAL_SIDE, LARGEST_KEPT_SIDE = 64, 256
_SAMPLED = 24


@dataclass
class Part:
    """Samples of one origin. A label is whatever names the class there."""

    labels: Sequence[str]

    def name(self, index: int) -> str:
        return ""

    def load(self, indices: Sequence[int], shape: Shape | None, *, processes: bool = False) -> Generator[Loaded]:
        """Each sample, fitted to `shape` if that is given, or why it is unusable."""
        raise NotImplementedError


@dataclass
class Files(Part):
    prefix: str
    names: Sequence[str]

    def name(self, index: int) -> str:
        return self.names[index]

    def load(self, indices: Sequence[int], shape: Shape | None, *, processes: bool = False) -> Generator[Loaded]:
        files = [self.prefix + self.names[index] for index in indices]
        return map_in_order(functools.partial(_load_file, shape=shape), files, processes=processes)


def _load_file(file: str, shape: Shape | None) -> Loaded:
    try:
        if shape:
            return resize_image(decode_image(read_image_file(file), colour_for(shape), file, blend=True), *shape[1:])
        picture = read_picture(file)
    except BlobwireError as error:
        return error
    return picture_to_array(picture, "grey" if is_grey(picture) else "colour")


@dataclass
class Arrays(Part):
    samples: Sequence[np.ndarray] | np.ndarray

    def load(self, indices: Sequence[int], shape: Shape | None, *, processes: bool = False) -> Generator[Loaded]:
        return (_fitted(self.samples[index], shape, f"Sample {index}") for index in indices)


@dataclass
class Records(Part):
    path: Path
    keys: Sequence[bytes]

    def name(self, index: int) -> str:
        return re.sub(r"^\d+_?", "", self.keys[index].decode(errors="replace"))

    def load(self, indices: Sequence[int], shape: Shape | None, *, processes: bool = False) -> Generator[Loaded]:
        with open_database(self.path) as database:
            for index in indices:
                place, record = f"Record {index} of {self.path}", database.seek(self.keys[index])
                try:
                    yield _fitted(read_samples([record[1] if record else b""])[0][0], shape, place)
                except BlobwireError as error:
                    yield BlobwireError(f"{place} is unusable. {error}")


def is_image(sample: np.ndarray) -> bool:
    return sample.dtype == np.uint8 and len(sample) in (1, 3, 4)


def _fitted(sample: np.ndarray, shape: Shape | None, place: str) -> Loaded:
    if shape is None or sample.shape == shape:
        return sample
    if is_image(sample) and shape[0] in (1, 3):
        return fit_picture(array_to_picture(sample), shape)
    return BlobwireError(f"{place} is {format_shape(sample.shape)}, not {format_shape(shape)}, and is no image.")


class _Survey(NamedTuple):
    shape: Shape
    are_images: bool
    needs_resizing: bool


@dataclass
class Source:
    description: str  # such as "class folders"
    train: Part
    test: Part | None = None
    names: dict[str, str] = field(default_factory=dict)  # of the classes, by label, where they differ
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # the titles of a table's numbers

    @functools.cached_property
    def labels(self) -> list[str]:
        """In the order of their class numbers, which start at 0 and have no gaps."""
        found = {*self.train.labels, *(self.test.labels if self.test else ())}
        if all(re.fullmatch(r"-?\d{1,18}", label) for label in found):
            return sorted(found, key=lambda label: (int(label), label))
        return sorted(found, key=lambda label: (label.casefold(), label))

    @property
    def classes(self) -> list[str]:
        """A folder's name may hold bytes that are no text."""
        return [self.names.get(label, label).encode(errors="backslashreplace").decode() for label in self.labels]

    @property
    def kind(self) -> Kind:
        return "pictures" if isinstance(self.train, Files) else "arrays" if self._survey.are_images else "table"

    @property
    def shape(self) -> Shape:
        """What suits the samples: their own size if they agree on a modest one, and colour if any has it."""
        return self._survey.shape

    @property
    def needs_resizing(self) -> bool:
        return self._survey.needs_resizing

    @functools.cached_property
    def _survey(self) -> _Survey:
        count = len(self.train.labels)
        shapes, are_images, failure = [], True, None
        for sample in self.train.load(range(0, count, max(count // _SAMPLED, 1)), None):
            if isinstance(sample, BlobwireError):
                failure = sample
            else:
                shapes.append(sample.shape)
                are_images &= is_image(sample)
        if not shapes:
            raise BlobwireError(f"None of the samples that were tried is usable. {failure}")
        if not are_images:
            return _Survey(shapes[0], False, False)
        resize = len({shape[1:] for shape in shapes}) > 1 or max(shapes[0][1:]) > LARGEST_KEPT_SIDE
        size = (USUAL_SIDE, USUAL_SIDE) if resize else shapes[0][1:]
        return _Survey((min(max(shape[0] for shape in shapes), 3), *size), True, resize)


def numbered_labels(numbers: np.ndarray) -> list[str]:
    return list(map(str, numbers.tolist()))
