"""The mean image of a database."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...proto import binary, files
from ...proto.errors import BlobwireError
from ...proto.messages import BlobProto
from ..problems import format_shape
from ..progress import Progress, no_progress
from .database import open_database
from .datums import RecordError, Samples, read_sample, read_samples

_AT_ONCE = 256  # so many bytes add up within 16 bits, which is twice as quick as 32
_WORTH_STACKING = 1 << 15  # values; larger samples are quicker one by one, while each is in cache


def mean_image(path: Path, progress: Progress = no_progress) -> tuple[np.ndarray, int]:
    """Channels x height x width, and the number of images."""
    with open_database(path) as database:
        expected, stored, count = database.count(), database.values(), 0
        if (first := next(stored, None)) is None:
            raise BlobwireError(f"The database {path} is empty.")
        stored = chain([first], stored)
        try:
            total = np.zeros(next(_one_by_one([first])).shape)
            read = _together if total.size < _WORTH_STACKING else _one_by_one
            while added := _add(total, read(islice(stored, _AT_ONCE))):
                count += added
                progress("Averaging", count, expected)
        except RecordError as error:
            raise error.placed(count + error.index, path) from error
    return total / count, count


def _one_by_one(values: Iterable[bytes]) -> Iterator[np.ndarray]:
    for index, value in enumerate(values):
        try:
            yield read_sample(value)[0]
        except BlobwireError as error:
            raise RecordError(index, error) from error


def _together(values: Iterable[bytes]) -> Samples:
    return read_samples(list(values))[0]


def _add(total: np.ndarray, samples: Iterable[np.ndarray]) -> int:
    """Returns how many there were."""
    if isinstance(samples, np.ndarray) and samples.shape[1:] == total.shape:
        total += samples.sum(axis=0, dtype=np.uint16)
        return len(samples)
    of_bytes, index = np.zeros(total.shape, np.uint16), -1
    for index, sample in enumerate(samples):
        if sample.shape != total.shape:
            raise RecordError(
                index,
                f"It is {format_shape(sample.shape)}, but the first is {format_shape(total.shape)}. "
                "Convert them again with --resize_width and --resize_height.",
            )
        sums = of_bytes if sample.dtype == np.uint8 else total
        sums += sample
    total += of_bytes
    return index + 1


def channel_means(path: Path) -> list[float]:
    """From a .npy mean image, as pycaffe scripts use one: averaged for each channel."""
    try:
        with files.reporting(f"read the mean file {path}"):
            mean = np.lib.format.open_memmap(path, "r")
        if mean.ndim not in (1, 3, 4) or len(mean := mean[0] if mean.ndim == 4 else mean) not in (1, 3):
            raise BlobwireError(f"The mean in {path} is {format_shape(mean.shape)}; it needs 1 or 3 channels first.")
        return [float(channel.mean(dtype=np.float64)) for channel in mean]
    except (ValueError, TypeError) as error:
        raise BlobwireError(f"Cannot read the mean file {path}: it is not a numpy array of numbers.") from error


def write_mean(path: Path, mean: np.ndarray) -> None:
    """With the four named sizes, which scripts read."""
    blob = BlobProto()
    binary.store_array(blob, mean)
    blob.ClearField("shape")
    blob.num, blob.channels, blob.height, blob.width = 1, *mean.shape
    binary.write_message(path, blob)
