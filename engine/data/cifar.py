"""CIFAR-10's binary batches."""

from pathlib import Path

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.files import read_bytes, refuse_existing
from ..progress import Progress, no_progress
from .database import write_database
from .datums import numbered_records

_RECORD = np.dtype([("label", np.uint8), ("image", np.uint8, (3, 32, 32))])
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
FILES = {"train": [f"data_batch_{number}.bin" for number in range(1, 6)], "test": ["test_batch.bin"]}


def read_batch(path: Path) -> np.ndarray:
    return parse_batch(read_bytes(path, "CIFAR-10 batch", 1 << 30), path)


def parse_batch(data: bytes, origin: object) -> np.ndarray:
    """Records with a `label` and an `image`, whose planes are in the file's order: red, green, blue."""
    records = np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize)
    if not data or len(data) != records.nbytes or records["label"].max() > 9:
        raise BlobwireError(f"{origin} is not a whole batch of CIFAR-10's binary version.")
    return records


def convert_cifar(source: Path, output: Path, backend: str, progress: Progress = no_progress) -> dict[Path, int]:
    """Returns the databases, with the number of images in each."""
    sets = {
        output / f"cifar10_{part}_{backend.lower()}": np.concatenate([read_batch(source / name) for name in names])
        for part, names in FILES.items()
    }
    for path in sets:
        refuse_existing(path)
    for path, records in sets.items():
        digits = max(len(str(len(records) - 1)), 5)
        write_database(path, numbered_records(records["image"], records["label"], path.name, progress, digits), backend)
    return {path: len(records) for path, records in sets.items()}
