"""Small sources of every kind, and the data layers that read them."""

import importlib.util
import io

import h5py
import numpy as np
import pytest
from PIL import Image

from blobwire.engine.data.database import write_database
from blobwire.engine.data.datums import numbered_records
from blobwire.engine.data.mean import write_mean
from blobwire.engine.progress import no_progress
from blobwire.proto.messages import Datum
from tests.engine.layers.nets import layer

COUNT = 11
HAS_LEVELDB = importlib.util.find_spec("plyvel") is not None  # it has no build for Python 3.13
_FULL_COLOUR = {"subsampling": 0}  # JPEG libraries differ in how they enlarge subsampled colour


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def database(path, samples, labels=None, backend="LMDB"):
    if backend == "LEVELDB":
        pytest.importorskip("plyvel")
    labels = np.arange(len(samples)) % 3 if labels is None else labels
    write_database(path, numbered_records(samples, labels, "", no_progress), backend)
    return path


def picture(path, width=12, height=10, seed=0, mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels(height, width, 3, seed=seed)).convert(mode).save(path, **_FULL_COLOUR, **options)
    return path


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def _encoded(path, mode, kind):
    records = []
    for number in range(COUNT):
        stream = io.BytesIO()
        Image.fromarray(pixels(10, 12, 3, seed=number)).convert(mode).save(stream, kind, **_FULL_COLOUR)
        datum = Datum(data=stream.getvalue(), label=number, encoded=True)
        records.append((b"%08d" % number, datum.SerializeToString()))
    write_database(path, records)


def write_sources(folder):
    images = pixels(COUNT, 3, 10, 12)
    database(folder / "raw", images)
    database(folder / "wide_labels", images, np.arange(COUNT) * 60 - 1)
    database(folder / "floats", images / np.float32(7))
    database(folder / "mixed", [pixels(3, 8 + number % 3, 9 + number % 4, seed=number) for number in range(COUNT)])
    if HAS_LEVELDB:
        database(folder / "level", images, backend="LEVELDB")
    for name, mode, kind in (("png", "RGB", "PNG"), ("jpeg", "RGB", "JPEG"), ("grey", "L", "PNG")):
        _encoded(folder / name, mode, kind)
    write_mean(folder / "mean.binaryproto", images.mean(axis=0))
    write_mean(folder / "square.binaryproto", pixels(3, 15, 15))
    names = [f"im age{number}.{('png', 'bmp')[number % 2]}" for number in range(COUNT)]
    windows, random = [], np.random.default_rng(1)
    for number, name in enumerate(names):
        picture(folder / "same" / name, seed=number)
        width, height = 20 + 3 * number, 40 - number
        picture(folder / "varied" / name.replace(" ", ""), width, height, number)
        windows += [f"# {number}", name.replace(" ", ""), "3", str(height), str(width), "4"]
        for overlap in (0.1, 0.45, 0.6, 1):
            (left, right), (top, bottom) = (sorted(random.choice(size, 2, replace=False)) for size in (width, height))
            windows.append(f"{1 + number % 3} {overlap} {left} {top} {right} {bottom}")
    (folder / "same.txt").write_text("".join(f"{name} {label}\n" for label, name in enumerate(names)))
    (folder / "varied.txt").write_text((folder / "same.txt").read_text().replace("im age", "varied/image"))
    (folder / "png.txt").write_text("".join(f"{name} 1\n" for name in names[::2]))
    (folder / "windows.txt").write_text("\n".join(windows))
    for name, part in (("a.h5", slice(7)), ("b.h5", slice(7, None))):
        numbers = np.arange(COUNT)[part]
        hdf5(folder / name, data=images[part] / 3, label=numbers.astype(np.int32), more=np.float32(numbers[:, None]))
    (folder / "h5.txt").write_text("a.h5\nb.h5\n")


def data(source, transform="", batch=4, backend="LMDB", tops="data label", more=""):
    settings = f'data_param {{ source: "{source}" batch_size: {batch} backend: {backend} }}'
    return layer("Data", "", tops, f"transform_param {{ {transform} }} {settings} {more}")


def image_data(source, settings="", transform="", batch=4):
    block = f'image_data_param {{ source: "{source}" batch_size: {batch} {settings} }}'
    return layer("ImageData", "", "data label", f"transform_param {{ {transform} }} {block}")


def window_data(settings="", transform="crop_size: 11", source="windows.txt"):
    block = f'window_data_param {{ source: "{source}" root_folder: "varied/" batch_size: 8 {settings} }}'
    return layer("WindowData", "", "data label", f"transform_param {{ {transform} }} {block}")


def hdf5_data(tops="data label", settings="", source="h5.txt"):
    return layer("HDF5Data", "", tops, f'hdf5_data_param {{ source: "{source}" batch_size: 4 {settings} }}')


_MEAN = 'mean_file: "mean.binaryproto"'
_SAME = 'root_folder: "same/"'
_DUMMY = 'data_filler { type: "uniform" } data_filler { value: 3 } shape { dim: [2, 3, 4, 5] } shape { dim: 2 }'
_OLD_DUMMY = "num: 2 channels: 3 channels: 1 height: 2 width: 1"

LAYERS = {
    "raw": data("raw"),
    "no label": data("raw", tops="data"),
    "batch beyond the end": data("raw", batch=25),
    "wide labels": data("wide_labels"),
    "floats": data("floats", "scale: 0.5 mean_value: 3"),
    "mean image": data("raw", f"{_MEAN} scale: 0.01"),
    "mean values": data("raw", "mean_value: [1, 20, 100]"),
    "crop": data("raw", f"{_MEAN} crop_size: 7"),
    "mirror": data("raw", f"{_MEAN} mirror: true"),
    "crop and mirror": data("raw", f"{_MEAN} crop_size: 5 mirror: true scale: 2"),
    "mixed sizes, cropped": data("mixed", "crop_size: 8"),
    "mixed sizes, singly": data("mixed", batch=1),
    **({"leveldb": data("level", backend="LEVELDB")} if HAS_LEVELDB else {}),
    "png": data("png", f"{_MEAN} crop_size: 7 mirror: true"),
    "png as grey": data("png", "force_gray: true"),
    "jpeg": data("jpeg"),
    "jpeg as grey": data("jpeg", "force_gray: true"),
    "grey": data("grey"),
    "grey as colour": data("grey", "force_color: true"),
    "list": image_data("same.txt", _SAME, _MEAN),
    "list, grey": image_data("png.txt", f"{_SAME} is_color: false"),  # OpenCV 4.2 swaps red and blue to grey a BMP
    "list, shuffled": image_data("same.txt", f"{_SAME} shuffle: true rand_skip: 9", "crop_size: 6 mirror: true"),
    "list, resized": image_data("varied.txt", "new_height: 17 new_width: 33", "mean_value: 9"),
    "list, halved": image_data("same.txt", f"{_SAME} new_height: 5 new_width: 6"),
    "list, singly": image_data("varied.txt", batch=1),
    "windows": window_data(),
    "windows, context": window_data("context_pad: 2 scale: 0.5", "crop_size: 11 mirror: true mean_value: [1, 2, 3]"),
    "windows, square": window_data(
        'crop_mode: "square" fg_fraction: 0.7 bg_threshold: 0.3 cache_images: true',
        'crop_size: 12 mirror: true mean_file: "square.binaryproto"',
    ),
    "hdf5": hdf5_data("data label more"),
    "dummy": layer("DummyData", "", "data label", f"dummy_data_param {{ {_DUMMY} }}"),
    "dummy, old sizes": layer("DummyData", "", "data label", f"dummy_data_param {{ {_OLD_DUMMY} }}"),
}
