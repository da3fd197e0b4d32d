"""Handwritten digits for a project: the starter sample that ships with the program, or all of MNIST."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import resources
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from . import idx
from .database import write_database
from .datums import numbered_records
from .download import download
from .progress import Cancelled, Progress, no_progress

MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/")
CHECKSUMS = {  # SHA-256, after unpacking
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_MOST_BYTES = 64 << 20

Labelled = tuple[np.ndarray, np.ndarray]


class DigitSet(NamedTuple):
    """The two databases, relative to a project's folder."""

    train: str
    test: str
    test_count: int


STARTER = DigitSet("data/starter_train_lmdb", "data/starter_test_lmdb", 2000)
FULL = DigitSet("data/mnist_train_lmdb", "data/mnist_test_lmdb", 10000)


def starter_digits() -> list[Labelled]:
    """The training set and the test set."""
    paths = [resources.FOLDER / "mnist" / f"{name}.gz" for name in CHECKSUMS]
    return [idx.read_labelled_images(*paths[:2]), idx.read_labelled_images(*paths[2:])]


def add_starter(folder: Path) -> None:
    write_digits(folder, STARTER, starter_digits())


def write_digits(folder: Path, names: DigitSet, sets: Sequence[Labelled], progress: Progress = no_progress) -> None:
    """Databases that are there already stay as they are."""
    for name, (images, labels) in zip((names.train, names.test), sets, strict=True):
        if not (folder / name).exists():
            write_database(folder / name, numbered_records(images, labels, f"Writing {name}", progress))


def has_full_mnist(folder: Path) -> bool:
    return (folder / FULL.train).is_dir() and (folder / FULL.test).is_dir()


def get_full_mnist(
    folder: Path, progress: Progress = no_progress, source: Path | None = None, mirrors: Sequence[str] = MIRRORS
) -> None:
    """Give a project all of MNIST: from the IDX files in the folder `source`, or else from the first good mirror."""
    if has_full_mnist(folder):
        return
    contents = (_import(name, source, progress) if source else _fetch(name, mirrors, progress) for name in CHECKSUMS)
    train, train_labels, test, test_labels = (idx.parse_idx(data, "MNIST") for data in contents)
    write_digits(folder, FULL, [(train[:, None], train_labels), (test[:, None], test_labels)], progress)


def _import(name: str, source: Path, progress: Progress) -> bytes:
    progress(f"Reading {name}", 0, 0)
    spellings = [stem + suffix for stem in (name, name.replace("-idx", ".idx")) for suffix in ("", ".gz")]
    path = next((source / each for each in spellings if (source / each).is_file()), None)
    if path is None:
        raise BlobwireError(f"The folder {source} has no {name} or {name}.gz. It needs all four of MNIST's files.")
    return _checked(idx.read_unpacked(path), name, path)


def _fetch(name: str, mirrors: Sequence[str], progress: Progress) -> bytes:
    failures = []
    for url in (f"{mirror.rstrip('/')}/{name}.gz" for mirror in mirrors):
        try:
            packed = download(url, _MOST_BYTES, f"Downloading {name}", progress)
            return _checked(idx.unpack(packed, url, _MOST_BYTES), name, url)
        except Cancelled:
            raise
        except BlobwireError as error:
            failures.append(str(error))
    raise BlobwireError("\n".join([*failures, "If you have MNIST's four files, import them from their folder."]))


def _checked(data: bytes, name: str, origin: object) -> bytes:
    if hashlib.sha256(data).hexdigest() != CHECKSUMS[name]:
        raise BlobwireError(f"{origin} does not have MNIST's checksum: it is damaged, or from another data set.")
    return data


def uses_starter(net: NetDocument) -> bool:
    return any(layer.data_param.source in (STARTER.train, STARTER.test) for layer in net.message.layer)


def switch_mnist(net: NetDocument, solver: SolverDocument, full: bool) -> tuple[NetDocument, SolverDocument]:
    """Point the data layers at all of MNIST, or back at the starter sample, and make a test cover the test set."""
    old, new = (STARTER, FULL) if full else (FULL, STARTER)
    for layer in net.layers:
        settings = layer.message.data_param
        if source := {old.train: new.train, old.test: new.test}.get(settings.source):
            net = net.set_in_layer(layer.id, "data_param.source", source)
        if source == new.test and settings.batch_size and len(solver.message.test_iter) == 1:
            solver = solver.set("test_iter", [-(-new.test_count // settings.batch_size)])
    return net, solver
