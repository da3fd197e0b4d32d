"""Well-known data sets: downloaded with checksums, or taken from files that the user already has."""

import hashlib
import io
import tarfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....proto.errors import BlobwireError
from ....proto.files import read_bytes
from ...progress import Cancelled, Progress, no_progress
from .. import cifar, idx
from ..download import download
from .building import Choices, build_data_set
from .data_set import DIGIT_CLASSES, DataSet
from .scanning import cifar_part, idx_source, name_classes
from .source import Source
from .staging import has_data_set

_MOST_BYTES = 256 << 20
IDX_FILES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


class Published(NamedTuple):
    title: str
    megabytes: int
    mirrors: Sequence[str]
    checksums: dict[str, str]  # SHA-256; of IDX files after unpacking, since people keep them either way
    classes: Sequence[str]
    read: Callable[[Iterator[bytes]], Source]


def from_idx(contents: Iterator[bytes]) -> Source:
    """From the four files, unpacked."""
    train, train_labels, test, test_labels = (idx.parse_idx(data, "An IDX file") for data in contents)
    source = idx_source(train[:, None], train_labels)
    source.test = idx_source(test[:, None], test_labels).train
    return source


def _from_cifar_archive(contents: Iterator[bytes]) -> Source:
    batches = {}
    with tarfile.open(fileobj=io.BytesIO(next(contents))) as archive:
        for member in archive:
            if member.name.endswith(".bin") and (file := archive.extractfile(member)):
                batches[Path(member.name).name] = cifar.parse_batch(file.read(), member.name)
    train, test = (np.concatenate([batches[name] for name in names]) for names in cifar.FILES.values())
    return Source("CIFAR-10 batches", cifar_part(train), cifar_part(test))


def _idx_checksums(*sums: str) -> dict[str, str]:
    return {f"{name}.gz": checksum for name, checksum in zip(IDX_FILES, sums, strict=True)}


PUBLISHED = {
    "mnist": Published(
        "MNIST",
        12,
        ("https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/"),
        _idx_checksums(
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
        DIGIT_CLASSES,
        from_idx,
    ),
    "fashion_mnist": Published(
        "Fashion-MNIST",
        31,
        (
            "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        _idx_checksums(
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        from_idx,
    ),
    "cifar10": Published(
        "CIFAR-10",
        170,
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
        cifar.CLASSES,
        _from_cifar_archive,
    ),
}


def get_published(
    name: str, folder: Path, progress: Progress = no_progress, source: Path | None = None, mirrors: Sequence[str] = ()
) -> DataSet:
    """Give a project the data set, unless it has it: from the folder `source`, or else from the first good mirror."""
    if has_data_set(folder, name):
        return DataSet.open(folder, name)
    published = PUBLISHED[name]._replace(mirrors=mirrors or PUBLISHED[name].mirrors)
    found = published.read(
        _import(published, file, source, progress) if source else _fetch(published, file, progress)
        for file in published.checksums
    )
    name_classes(found, published.classes)
    return build_data_set(found, folder, name, Choices(shuffle=False), progress)


def _import(published: Published, file: str, source: Path, progress: Progress) -> bytes:
    progress(f"Reading {file}", 0, 0)
    spellings = [name for each in (file, file.replace("-idx", ".idx")) for name in (each, each.removesuffix(".gz"))]
    path = next((source / each for each in spellings if (source / each).is_file()), None)
    if path is None:
        raise BlobwireError(f"The folder {source} has no {file}. It needs: {', '.join(published.checksums)}.")
    return _checked(published, file, read_bytes(path, "file", _MOST_BYTES), path)


def _fetch(published: Published, file: str, progress: Progress) -> bytes:
    failures = []
    for url in (f"{mirror.rstrip('/')}/{file}" for mirror in published.mirrors):
        try:
            return _checked(published, file, download(url, _MOST_BYTES, f"Downloading {file}", progress), url)
        except Cancelled:
            raise
        except BlobwireError as error:
            failures.append(str(error))
    raise BlobwireError(
        "\n".join([*failures, f"If you have {published.title}'s files, import them from their folder."])
    )


def _checked(published: Published, file: str, data: bytes, origin: object) -> bytes:
    data = idx.unpack(data, origin, _MOST_BYTES) if "-idx" in file else data
    if hashlib.sha256(data).hexdigest() != published.checksums[file]:
        raise BlobwireError(f"{origin} lacks {published.title}'s checksum: it is damaged, or from another data set.")
    return data
