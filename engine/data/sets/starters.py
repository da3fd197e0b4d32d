"""The data with which templates train at once. It is all made from the sample of MNIST that ships with the program."""

from pathlib import Path

import numpy as np

from .... import resources
from .. import idx
from ..images import resize_image
from .building import Choices, build_data_set
from .published import IDX_FILES, from_idx
from .source import Arrays, Source
from .staging import has_data_set


def starter_digits() -> Source:
    return from_idx(idx.read_unpacked(resources.FOLDER / "mnist" / f"{name}.gz") for name in IDX_FILES)


def _add(source: Source, folder: Path, name: str) -> None:
    if not has_data_set(folder, name):
        build_data_set(source, folder, name, Choices(shuffle=False))


def _parts(source: Source) -> list[tuple[np.ndarray, np.ndarray]]:
    parts = [part for part in (source.train, source.test) if isinstance(part, Arrays)]
    return [(np.asarray(part.samples), np.array(part.labels)) for part in parts]


def add_starter(folder: Path) -> None:
    _add(starter_digits(), folder, "starter")


def add_coloured(folder: Path, name: str = "coloured", side: int = 32, counts: tuple[int, int] = (5000, 1000)) -> None:
    """Digits in random ink on random paper, standing in for photographs."""
    random, parts = np.random.default_rng(0), []
    for (digits, labels), count in zip(_parts(starter_digits()), counts, strict=True):
        cover = np.pad(digits[:count], ((0, 0), (0, 0), (2, 2), (2, 2))) / np.float32(255)
        paper, ink = (
            random.uniform((0, 140), (110, 255), (count, 3, 1, 1, 2)).astype(np.float32).transpose(4, 0, 1, 2, 3)
        )
        images = [resize_image(image, side, side) for image in (paper + (ink - paper) * cover).astype(np.uint8)]
        parts.append(Arrays(labels[:count].tolist(), images))
    _add(Source("coloured digits", *parts), folder, name)  # type: ignore[arg-type]


def add_large(folder: Path) -> None:
    add_coloured(folder, "large", 256, (320, 64))


def add_pairs(folder: Path) -> None:
    """Two digits as the channels of one sample. Half of the pairs are alike, and those have the label 1."""
    random, parts = np.random.default_rng(0), []
    for digits, labels in _parts(starter_digits()):
        alike = np.empty(len(labels), int)
        for members in (np.flatnonzero(labels == label) for label in np.unique(labels)):
            alike[members] = np.roll(members, 1)
        partners = np.where(random.random(len(labels)) < 0.5, alike, random.permutation(len(labels)))
        pairs = np.concatenate([digits, digits[partners]], axis=1)
        parts.append(Arrays(np.where(labels == labels[partners], "1", "0").tolist(), pairs))
    _add(Source("pairs of digits", parts[0], parts[1], {"0": "different", "1": "alike"}), folder, "pairs")
