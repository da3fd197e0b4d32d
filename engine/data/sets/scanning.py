"""Finding out what a file or a folder holds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....proto.errors import BlobwireError
from ....proto.files import describe_error
from ...progress import Progress, no_progress
from .. import cifar
from ..database import is_database, open_database
from ..datums import parse_datum
from ..idx import read_labelled_images
from ..leveldb_store import EstimatedCount
from ..lists import read_class_names, read_image_list
from .cells import usual_spellings
from .pictures import is_hidden, is_picture, picture_folder
from .source import Arrays, Files, Records, Source, numbered_labels
from .tables import table

_TEST_WORDS = ("test", "val", "valid", "validation", "testing", "t10k")
_TRAIN = re.compile(r"(?i)(?<![a-z])train(ing)?(?![a-z])")
_SPLIT = re.compile(rf"(?i)(?<![a-z])(train(ing)?|{'|'.join(_TEST_WORDS)})(?![a-z])")
_IDX = re.compile(r"(images|labels)([-.]idx)[13]")
_TABLES = (".csv", ".tsv", ".data")
_ARCHIVE = re.compile(r"(?i)\.(zip|tar|tgz|rar|7z|tar\.\w+)$")


class Hints(NamedTuple):
    """For what cannot be found out."""

    test: Path | None = None  # a source of the same kind, with the test samples
    classes: Path | None = None  # a text file that names the numbered classes, one a line
    root: str = ""  # the folder from which a list's or a table's file names start
    pattern: str = ""  # a regular expression whose group finds the class in a file's name
    label_column: str = ""  # a table's column of classes, by title or number


def scan(path: Path, hints: Hints = Hints(), progress: Progress = no_progress) -> Source:  # noqa: B008
    """Class folders, pictures named by class, an image list, a CSV table, IDX files, CIFAR batches or a database.

    Test samples are taken from a neighbour that has "test" or "val" where this has "train".
    """
    try:
        path = _entry(path.absolute())
        source = _read(path, hints, progress)
        if hints.test:
            source = _with_test(source, _read(_entry(hints.test.absolute()), hints, progress))
        elif source.test is None and (neighbour := _test_neighbour(path)):
            try:
                source = _with_test(source, _read(neighbour, hints, progress), related=True)
                source.notes.append(f"The test samples are those in {neighbour.name}.")
            except BlobwireError as error:
                progress("Looking for test samples", 0, 0)  # so that a cancelled scan still ends
                source.notes.append(f"{neighbour.name} is not used for testing. {error}")
    except OSError as error:
        raise BlobwireError(describe_error(error)) from error
    if path.suffix.lower() in _TABLES:
        _merge_spellings(source)
    if len(source.labels) < 2:
        raise BlobwireError(f'Every sample in {path} has the class "{source.labels[0]}". A data set needs two or more.')
    if hints.classes:
        name_classes(source, read_class_names(hints.classes))
    _ = source.shape  # reads some samples, which the caller may not want to wait for later
    return source


def _merge_spellings(source: Source) -> None:
    parts = [part for part in (source.train, source.test) if part]
    spellings = usual_spellings([label for part in parts for label in part.labels])
    for part in parts:
        part.labels = [spellings.get(label, label) for label in part.labels]
    source.notes += [f'"{rare}" counts as "{usual}".' for rare, usual in spellings.items()]


def name_classes(source: Source, names: Sequence[str]) -> None:
    """One name for each label in turn; or, where some never occur, for each number from 0."""
    labels = source.labels
    if len(names) == len(labels):
        source.names = dict(zip(labels, names, strict=True))
    elif all(label.isdecimal() and int(label) < len(names) for label in labels):
        source.names = {label: names[int(label)] for label in labels}
    else:
        raise BlobwireError(f"There are {len(names):,} class names for {len(labels):,} classes.")


def _entry(path: Path) -> Path:
    """The training data within a folder that only wraps it, or that holds the test data too."""
    if path.suffix == ".mdb":
        return path.parent
    if not path.is_dir() or is_database(path):
        return path
    children = sorted(child for child in path.iterdir() if not is_hidden(child.name))
    folders = [child for child in children if not is_picture(child.name) and child.is_dir()]
    if any(is_picture(child.name) for child in children) and len(folders) < 2:
        return path
    if images := [
        child for child in children if _IDX.search(child.name) and "images" in child.name and child.is_file()
    ]:
        return next((child for child in images if _TRAIN.search(child.name)), images[0])
    if all(_SPLIT.search(folder.name) for folder in folders) or len(folders) == 1:
        tables = [child for child in children if child.suffix.lower() in (".csv", ".txt")]
        if training := [child for child in tables + folders if _TRAIN.search(child.name)]:
            return _entry(training[0])
    return _entry(folders[0]) if len(folders) == 1 else path


def _test_neighbour(path: Path) -> Path | None:
    names = {each.name.lower(): each for each in path.parent.iterdir()} if _TRAIN.search(path.name) else {}
    return next(filter(None, (names.get(_TRAIN.sub(word, path.name).lower()) for word in _TEST_WORDS)), None)


def _with_test(source: Source, test: Source, *, related: bool = False) -> Source:
    if source.kind != test.kind or (source.kind == "table" and source.shape != test.shape):
        raise BlobwireError("The test samples are not of the same kind and size as the training samples.")
    if source.columns and test.columns and source.columns != test.columns:
        raise BlobwireError("The test table does not have the columns of the training table, in the same order.")
    if related and set(source.train.labels).isdisjoint(test.train.labels):
        raise BlobwireError("It has none of the training classes.")
    notes = list(dict.fromkeys(source.notes + test.notes))
    return replace(source, test=test.train, skipped=source.skipped + test.skipped, notes=notes)


def _read(path: Path, hints: Hints, progress: Progress) -> Source:
    suffix = path.suffix.lower()
    if is_database(path):
        return _database(path, progress)
    if path.is_dir():
        if (path / "data_batch_1").exists():
            raise BlobwireError(f"{path} is CIFAR's Python version. Get its binary version.")
        if batches := sorted(path.glob("data_batch_*.bin")):
            return _cifar(batches)
        return picture_folder(path, hints.pattern, progress)
    if _IDX.search(path.name):
        images, labels = (path.with_name(_IDX.sub(form, path.name)) for form in (r"images\g<2>3", r"labels\g<2>1"))
        return idx_source(*read_labelled_images(images, labels))
    if suffix == ".bin":
        return _cifar(
            sorted({path, *path.parent.glob("data_batch_*.bin")}) if path.name.startswith("data_batch") else [path]
        )
    if suffix in _TABLES:
        return table(path, hints.root, hints.label_column, progress)
    if is_picture(path.name) or _ARCHIVE.search(path.name):
        raise BlobwireError(f"{path} is a single picture or an archive. Give a folder, after unpacking any archive.")
    listed = read_image_list(path, hints.root, path.parent)
    names, classes = [image.name for image in listed.images], [str(image.label) for image in listed.images]
    return Source("a list of picture files", Files(classes, listed.prefix, names))


def idx_source(images: np.ndarray, labels: np.ndarray) -> Source:
    return Source("IDX files", Arrays(numbered_labels(labels), images))


def cifar_part(records: np.ndarray) -> Arrays:
    """The files are red first, and a data set is blue first, like every picture that the net will see later."""
    return Arrays(numbered_labels(records["label"]), records["image"][:, ::-1])


def _cifar(batches: list[Path]) -> Source:
    source = Source("CIFAR-10 batches", cifar_part(np.concatenate([cifar.read_batch(path) for path in batches])))
    test, names = batches[0].with_name(cifar.FILES["test"][0]), batches[0].with_name("batches.meta.txt")
    if test.is_file() and test not in batches:
        source.test = cifar_part(cifar.read_batch(test))
    name_classes(source, read_class_names(names) if names.is_file() else cifar.CLASSES)
    return source


def _database(path: Path, progress: Progress) -> Source:
    keys, labels, skipped, key = list[bytes](), list[str](), list[str](), b""
    with open_database(path) as database:
        total = database.count()
        while record := database.seek(key + b"\0"):
            key, value = record
            try:
                labels.append(str(parse_datum(value).label))
                keys.append(key)
            except BlobwireError as error:
                skipped.append(f"Record {len(keys) + len(skipped)} of {path} is unusable. {error}")
            if len(keys) % 1000 == 0:
                progress("Reading labels", len(keys), total)
    if len(keys) + len(skipped) != total and not isinstance(total, EstimatedCount):
        raise BlobwireError(f"Cannot read the database {path}: its keys are out of order, so it is damaged.")
    if not keys:
        raise BlobwireError(f"The database {path} has no samples.")
    return Source("a database", Records(labels, path, keys), skipped=skipped)
