"""An array and its gradient."""

from __future__ import annotations

import math
from numbers import Real
from pathlib import Path

import numpy as np

from ..proto import binary
from ..proto.errors import BlobwireError
from ..proto.messages import BlobProto
from .buffer import Buffer, Floats, Shape
from .layer import MOST_ELEMENTS
from .problems import format_shape


class Blob:
    """float32 `data` and `diff` of one shape, in Caffe's axis order.

    Both are live, writable and C-contiguous. Once taken from a net's blob, the array follows every later pass, and
    what you write to it is used. Take only those that you need: the net can no longer fuse them away.
    """

    def __init__(self, *shape: int) -> None:
        self.data_buffer, self.diff_buffer = Buffer(), Buffer()
        self.reshape(*shape)

    @classmethod
    def over(cls, data: Buffer, diff: Buffer) -> Blob:
        blob = cls()
        blob.data_buffer, blob.diff_buffer = data, diff
        return blob

    @classmethod
    def load(cls, path: str | Path) -> Blob:
        """Read a BlobProto file, such as a mean image."""
        return cls.from_proto(binary.read_blob(Path(path)))

    @classmethod
    def from_proto(cls, message: BlobProto) -> Blob:
        data = binary.blob_to_array(message)
        blob = cls(*data.shape)
        blob.data_buffer.write(data)
        if message.diff or message.double_diff:
            blob.diff_buffer.write(binary.blob_to_array(message, diff=True))
        return blob

    def to_proto(self, *, diff: bool = False) -> BlobProto:
        message = BlobProto()
        binary.store_array(message, self.data_buffer.read(), self.diff_buffer.read() if diff else None)
        return message

    def save(self, path: str | Path, *, diff: bool = False) -> None:
        binary.write_message(Path(path), self.to_proto(diff=diff))

    @property
    def data(self) -> Floats:
        return self.data_buffer.pin()

    @property
    def diff(self) -> Floats:
        return self.diff_buffer.pin()

    @property
    def shape(self) -> Shape:
        return self.data_buffer.shape

    @property
    def count(self) -> int:
        return self.data_buffer.count

    def _legacy_axis(self, axis: int) -> int:
        if len(self.shape) > 4:
            raise BlobwireError(f"A blob of {format_shape(self.shape)} has no num, channels, height and width.")
        return (*self.shape, 1, 1, 1, 1)[axis]

    num = property(lambda self: self._legacy_axis(0))
    channels = property(lambda self: self._legacy_axis(1))
    height = property(lambda self: self._legacy_axis(2))
    width = property(lambda self: self._legacy_axis(3))

    def reshape(self, *shape: int) -> None:
        """The contents survive unless the blob outgrows its memory. A net follows at its next pass."""
        if shape == self.shape:
            return
        if not all(isinstance(size, Real) and size % 1 == 0 for size in shape):
            raise BlobwireError(f"A blob's sizes are whole numbers, given one by one, not {shape}.")
        shape = tuple(map(int, shape))
        if min(shape, default=0) < 0:
            raise BlobwireError(f"A blob cannot have the shape {format_shape(shape)}.")
        if math.prod(shape) > MOST_ELEMENTS:
            raise BlobwireError(f"A blob of {format_shape(shape)} is past the limit of {MOST_ELEMENTS:,} values.")
        for buffer in (self.data_buffer, self.diff_buffer):
            buffer.resize(shape)

    def offset(self, *indices: int) -> int:
        """The flat position of an element. Missing indices are 0."""
        try:
            return int(np.ravel_multi_index(indices + (0,) * (len(self.shape) - len(indices)), self.shape))
        except ValueError:
            raise BlobwireError(f"A blob of {format_shape(self.shape)} has no element {list(indices)}.") from None

    def update(self) -> None:
        """data -= diff"""
        self.data_buffer.write(self.data_buffer.read() - self.diff_buffer.read())

    def asum_data(self) -> float:
        """The sum of absolute values."""
        return float(np.abs(self.data_buffer.memory).sum(dtype=np.float64))

    def asum_diff(self) -> float:
        return float(np.abs(self.diff_buffer.memory).sum(dtype=np.float64))

    def sumsq_data(self) -> float:
        """The sum of squares, without a root."""
        return float(np.square(self.data_buffer.memory).sum(dtype=np.float64))

    def sumsq_diff(self) -> float:
        return float(np.square(self.diff_buffer.memory).sum(dtype=np.float64))

    def __repr__(self) -> str:
        return f"Blob({', '.join(map(str, self.shape))})"
