"""IDX, the file format of MNIST and its relatives."""

import gzip
import io
import math
import zlib
from pathlib import Path

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.files import read_bytes

MOST_BYTES = 1 << 30
_MOST_AXES = 8
_UNSIGNED_BYTES = b"\0\0\x08"


def unpack(data: bytes, origin: object, limit: int = MOST_BYTES) -> bytes:
    """The files are published gzipped, and kept either way."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        promised = _promised_bytes(gzip.GzipFile(fileobj=io.BytesIO(data)).read(4 + 4 * _MOST_AXES))
        if promised <= limit:
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(promised + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BlobwireError(f"Cannot unpack {origin}: it is cut short or damaged.") from error
    raise BlobwireError(f"Cannot unpack {origin}: it holds more than the limit of {limit >> 20} MB.")


def _shape(data: bytes) -> list[int]:
    """Empty if this is not the start of an IDX file of bytes."""
    axes = int.from_bytes(data[3:4])
    is_idx = data.startswith(_UNSIGNED_BYTES) and axes <= _MOST_AXES and len(data) >= 4 + 4 * axes
    return np.frombuffer(data, ">u4", axes, 4).tolist() if is_idx else []


def _promised_bytes(data: bytes) -> int:
    shape = _shape(data)
    return 4 + 4 * len(shape) + math.prod(shape)


def read_unpacked(path: Path) -> bytes:
    return unpack(read_bytes(path, "IDX file", MOST_BYTES), path)


def parse_idx(data: bytes, origin: object) -> np.ndarray:
    if not (shape := _shape(data)):
        raise BlobwireError(f"{origin} is not an IDX file of bytes.")
    start = 4 + 4 * len(shape)
    if math.prod(shape) != len(data) - start:
        raise BlobwireError(
            f"{origin} should hold {math.prod(shape):,} values, and does not: it is cut short or damaged."
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def read_labelled_images(images_path: Path, labels_path: Path) -> tuple[np.ndarray, np.ndarray]:
    """N x 1 x height x width images, and N labels."""
    images, labels = (parse_idx(read_unpacked(path), path) for path in (images_path, labels_path))
    for path, array, axes, what in ((images_path, images, 3, "images"), (labels_path, labels, 1, "labels")):
        if array.ndim != axes or not array.size:
            raise BlobwireError(f"{path} holds no {what}. Give the file of images first, then that of labels.")
    if len(images) != len(labels):
        raise BlobwireError(f"{images_path} has {len(images):,} images, but {labels_path} has {len(labels):,} labels.")
    return images[:, None], labels
