"""The mean image of a database."""

from itertools import islice
from pathlib import Path

import numpy as np

from ...proto import binary
from ...proto.errors import BlobwireError
from ...proto.messages import BlobProto
from ..problems import format_shape
from .database import open_database
from .datums import RecordError, read_samples
from .progress import Progress, no_progress
from .read_ahead import GULP_BYTES

_MOST_AT_ONCE = 256  # so many bytes add up within 16 bits, which is twice as quick as 32


def mean_image(path: Path, progress: Progress = no_progress) -> tuple[np.ndarray, int]:
    """Channels x height x width, and the number of images."""
    total, count, at_once = None, 0, 1
    with open_database(path) as database:
        expected, stored = database.count(), database.values()
        while values := list(islice(stored, at_once)):
            try:
                samples, _ = read_samples(values)
            except RecordError as error:
                raise error.placed(count + error.index, path) from error
            if total is None:
                total, at_once = np.zeros(samples[0].shape), min(2 * GULP_BYTES // samples[0].size + 1, _MOST_AT_ONCE)
            parts = [samples.sum(axis=0, dtype=np.uint16)] if isinstance(samples, np.ndarray) else samples
            for number, part in enumerate(parts, count):
                if part.shape != total.shape:
                    raise BlobwireError(
                        f"Record {number} of {path} is {format_shape(part.shape)}, but the first is "
                        f"{format_shape(total.shape)}. Convert them again with --resize_width and --resize_height."
                    )
                total += part
            count += len(values)
            progress("Averaging", count, expected)
    if total is None:
        raise BlobwireError(f"The database {path} is empty.")
    return total / count, count


def write_mean(path: Path, mean: np.ndarray) -> None:
    """With the four named sizes, which scripts read."""
    blob = BlobProto()
    binary.store_array(blob, mean)
    blob.ClearField("shape")
    blob.num, blob.channels, blob.height, blob.width = 1, *mean.shape
    binary.write_message(path, blob)
