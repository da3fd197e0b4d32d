"""Between database records and arrays of samples."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from ...proto.binary import array_to_datum, datum_to_array
from ...proto.errors import BlobwireError
from ...proto.messages import Datum
from ..progress import Progress
from .database import Record
from .images import Colour, decode_image

Samples = np.ndarray | Sequence[np.ndarray]
"""Each is channels x height x width. One array holds them all where they are alike."""

_LABEL_TAG, _NOT_ENCODED = b"\x28", b"\x38\x00"


class RecordError(BlobwireError):
    """The message lacks the record's place, which only the caller knows."""

    def __init__(self, index: int, cause: object) -> None:
        super().__init__(str(cause))
        self.index = index

    def placed(self, number: int, database: Path) -> BlobwireError:
        return BlobwireError(f"Record {number} of {database} is unusable. {self}")


def parse_datum(value: bytes) -> Datum:
    try:
        datum = Datum.FromString(value)
    except DecodeError:
        datum = Datum()
    if not (datum.channels or datum.encoded):
        raise BlobwireError("It is not a Caffe Datum.")
    return datum


def read_sample(value: bytes, colour: Colour = "native") -> tuple[np.ndarray, Datum]:
    datum = parse_datum(value)
    return decode_image(datum.data, colour) if datum.encoded else datum_to_array(datum), datum


def read_samples(values: Sequence[bytes], colour: Colour = "native") -> tuple[Samples, np.ndarray]:
    """The samples and labels of some records."""
    samples, labels = [], []
    for index, value in enumerate(values):
        try:
            sample, datum = read_sample(value, colour)
        except BlobwireError as error:
            raise RecordError(index, error) from error
        if index == 0 and (alike := _read_alike(values, datum)):
            return alike
        samples.append(sample)
        labels.append(datum.label)
    return samples, np.array(labels, np.int32)


def _read_alike(values: Sequence[bytes], first: Datum) -> tuple[np.ndarray, np.ndarray] | None:
    """Cut up records that differ only in their pixels and a one-byte label, which is far quicker than parsing them."""
    pixels = first.data
    head = Datum(channels=first.channels, height=first.height, width=first.width, data=pixels).SerializeToString()
    start, end = len(head) - len(pixels), len(head)
    tail = values[0][end:]
    usual = values[0].startswith(head) and tail[:1] == _LABEL_TAG and tail[2:] in (b"", _NOT_ENCODED)
    if not (pixels and usual and len(set(map(len, values))) == 1):
        return None
    rows = np.frombuffer(b"".join(values), np.uint8).reshape(len(values), -1)
    frame, labels = rows[:, np.r_[:start, end, end + 2 : rows.shape[1]]], rows[:, end + 1]
    if labels.max() >= 0x80 or (frame != frame[0]).any():
        return None
    return rows[:, start:end].reshape(-1, first.channels, first.height, first.width), labels


def numbered_records(
    samples: Samples, labels: Iterable[int], stage: str, progress: Progress, digits: int = 8
) -> Iterator[Record]:
    for number, (sample, label) in enumerate(zip(samples, labels, strict=True)):
        if number % 1000 == 0:
            progress(stage, number, len(samples))
        yield b"%0*d" % (digits, number), array_to_datum(sample, label).SerializeToString()
    progress(stage, len(samples), len(samples))
