"""The same 30 samples in every form that can be imported. A sample's colour gives its class away."""

import gzip
import hashlib
import tarfile

import numpy as np
from PIL import Image

from blobwire.engine.data import cifar
from blobwire.engine.data.sets.published import IDX_FILES, PUBLISHED
from tests.engine.data.sources import database

COLOURS = {"blue": (0, 0, 250), "green": (0, 250, 0), "red": (250, 0, 0)}  # so a label is its channel in BGR
NAMES = list(COLOURS)
LABELS = np.arange(30) % 3
RGB = np.uint8(list(COLOURS.values()))[LABELS][:, :, None, None] + np.zeros((32, 32), np.uint8)
GREY = np.uint8(LABELS * 100)[:, None, None] + np.zeros((28, 28), np.uint8)


def _pictures(folder, name):
    """`name` gives a file's name from its number and class."""
    names = [name(number, NAMES[label]) for number, label in enumerate(LABELS)]
    for each, image in zip(names, RGB, strict=True):
        (folder / each).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / each)
    return names


def class_folders(folder):
    _pictures(folder, lambda number, name: f"{name}/{number}.png")
    return folder


def named_files(folder):
    _pictures(folder, lambda number, name: f"{name}.{number}.png")
    return folder


def image_list(folder):
    names = _pictures(folder, lambda number, name: f"my {number}.png")
    (folder / "list.txt").write_text(
        "".join(f"{name} {label + 3}\n" for name, label in zip(names, LABELS, strict=True))
    )
    return folder / "list.txt"


def picture_table(folder):
    names = _pictures(folder / "images", lambda number, name: f"{number}.png")
    rows = [f"{name},{NAMES[label]}\n" for name, label in zip(names, LABELS, strict=True)]
    (folder / "labels.csv").write_text("".join(["file,colour\n", *rows]))
    return folder / "labels.csv"


def number_table(folder):
    folder.mkdir()
    rows = [f"{n},{blue}.5,{green},{red},{LABELS[n] + 1}\n" for n, (red, green, blue) in enumerate(RGB[:, :, 0, 0])]
    (folder / "table.csv").write_text("".join(["id,b,g,r,class\n", *rows]))
    return folder / "table.csv"


def lmdb(folder):
    return database(folder, RGB[:, ::-1], LABELS + 1)


def leveldb(folder):
    return database(folder, RGB[:, ::-1], LABELS, "LEVELDB")


def cifar_batches(folder):
    """24 to train on and 6 to test on."""
    folder.mkdir()
    records = np.column_stack([np.uint8(LABELS), RGB.reshape(30, -1)])
    for name, part in zip(sum(cifar.FILES.values(), []), np.split(records, [5, 10, 15, 20, 24]), strict=True):  # noqa: RUF017
        part.tofile(folder / name)
    return folder


def idx_files(folder):
    folder.mkdir()
    for name, array in zip(IDX_FILES, (GREY[:24], LABELS[:24], GREY[24:], LABELS[24:]), strict=True):
        head = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (folder / f"{name}.gz").write_bytes(gzip.compress(head + np.uint8(array).tobytes()))
    return folder


def publish(folder, monkeypatch, address):
    """Stand-ins for Fashion-MNIST and CIFAR-10, with their checksums, which can be had from `address` alone."""
    idx_files(folder)
    with tarfile.open(folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(cifar_batches(folder / "batches"), "cifar-10-batches-bin")
    for name, unpack in (("fashion_mnist", gzip.decompress), ("cifar10", bytes)):
        sums = {
            each: hashlib.sha256(unpack((folder / each).read_bytes())).hexdigest() for each in PUBLISHED[name].checksums
        }
        monkeypatch.setitem(PUBLISHED, name, PUBLISHED[name]._replace(checksums=sums, mirrors=[address]))
