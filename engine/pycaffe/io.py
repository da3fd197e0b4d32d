"""`caffe.io`: images, preprocessing, and arrays to and from messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...proto import binary
from ...proto.messages import BlobProto, BlobProtoVector, Datum
from .proto import caffe_pb2 as caffe_pb2
from .resizing import resize as resize
from .resizing import resize_image as resize_image

_LUMINANCE = np.array([0.2125, 0.7154, 0.0721], np.float32)


def blobproto_to_array(blob: BlobProto, return_diff: bool = False) -> np.ndarray:
    try:
        return binary.blob_to_array(blob, diff=return_diff).astype(np.float64)
    except binary.BlobwireError as error:
        raise ValueError(str(error)) from None


def array_to_blobproto(arr: ArrayLike, diff: ArrayLike | None = None) -> BlobProto:
    binary.store_array(blob := BlobProto(), arr, diff)
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[ArrayLike]) -> bytes:
    return BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(str: bytes) -> list[np.ndarray]:
    return [blobproto_to_array(blob) for blob in BlobProtoVector.FromString(str).blobs]


def array_to_datum(arr: np.ndarray, label: int | None = None) -> Datum:
    try:
        return binary.array_to_datum(arr, label)
    except binary.BlobwireError as error:
        raise ValueError(str(error)) from None


def datum_to_array(datum: Datum) -> np.ndarray:
    array = binary.datum_to_array(datum)
    return array.astype(np.uint8 if array.dtype == np.uint8 else np.float64)


def load_image(filename: Any, color: bool = True) -> np.ndarray:
    """Height x width x RGB, or x 1 without `color`, as float32 from 0 to 1. The file may be a URL."""
    from PIL import Image, ImageOps

    if isinstance(filename, str) and filename.startswith(("http://", "https://")):
        from urllib.request import urlopen

        with urlopen(filename, timeout=60) as response:
            return load_image(BytesIO(response.read()), color)
    with Image.open(filename) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I") or picture.mode in ("L", "F"):
            pixels = np.asarray(picture, np.float32)[..., None]
        else:
            pixels = np.asarray(
                picture.convert("RGBA" if picture.mode == "P" else picture.mode).convert("RGB"), np.float32
            )
        pixels = pixels / np.float32({"I": 65535, "F": 1}.get(picture.mode[0], 255))
    if pixels.shape[2] == 1:
        return pixels.repeat(3, axis=2) if color else pixels
    return pixels if color else pixels @ _LUMINANCE[:, None]


def oversample(images: Iterable[np.ndarray], crop_dims: Sequence[int]) -> np.ndarray:
    """Ten crops of each image: its four corners and its centre, and then their mirror images."""
    crops: list[np.ndarray] = []
    height, width = (int(size) for size in crop_dims)
    for image in images:
        spare_rows, spare_columns = image.shape[0] - height, image.shape[1] - width
        corners = [(row, column) for row in (0, spare_rows) for column in (0, spare_columns)]
        five = [image[y : y + height, x : x + width] for y, x in (*corners, (spare_rows // 2, spare_columns // 2))]
        crops += five + [each[:, ::-1] for each in five]
    return np.array(crops, np.float32)


class Transformer:
    """Prepares images for the inputs of a net, given their shapes by name.

    The steps are: resize, transpose, swap channels, times raw_scale, minus mean, times input_scale.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, np.ndarray] = {}
        self.input_scale: dict[str, float] = {}

    def _shape(self, name: str) -> tuple[int, ...]:
        """Of one item."""
        if name not in self.inputs:
            raise ValueError(f'"{name}" is not among the inputs: {", ".join(self.inputs)}.')
        return tuple(self.inputs[name])[1:]

    def preprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        size, values = self._shape(in_)[1:], np.array(data, np.float32)
        if values.shape[:2] != size:
            values = resize_image(values, size)
        if in_ in self.transpose:
            values = values.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            values = values[list(self.channel_swap[in_])]
        values *= self.raw_scale.get(in_, 1)
        values -= self.mean.get(in_, 0)
        values *= self.input_scale.get(in_, 1)
        return values

    def deprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        """Undoes `preprocess`, apart from the resizing."""
        shape, values = self._shape(in_), np.array(data, np.float32)
        values = values.reshape(values.shape[-len(shape) :]) if values.ndim > len(shape) else values
        values /= self.input_scale.get(in_, 1)
        values += self.mean.get(in_, 0)
        values /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            values = values[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose and values.ndim == len(shape):
            return values.transpose(np.argsort(self.transpose[in_]))
        return values.squeeze()

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        if len(order) != len(shape := self._shape(in_)):
            raise ValueError(f'The order has {len(order)} axes, but an item of "{in_}" has {len(shape)}.')
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        if len(order) != (channels := self._shape(in_)[0]):
            raise ValueError(f'The order has {len(order)} channels, but "{in_}" has {channels}.')
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """One value for each channel, or an image, which is resized if need be."""
        shape, given = self._shape(in_), np.asarray(mean)
        values = given[:, None, None] if given.ndim == 1 else given[None] if given.ndim == 2 else given
        if values.ndim != 3 or len(values) != shape[0]:
            raise ValueError(f'A mean of {given.shape} does not fit "{in_}", whose items are {shape}.')
        if given.ndim > 1 and values.shape != shape:
            values = resize_image(values.transpose(1, 2, 0), shape[1:]).transpose(2, 0, 1)
        self.mean[in_] = values
