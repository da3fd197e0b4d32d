"""Samples of a data layer by their numbers, as they are stored."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from ...proto.errors import BlobwireError
from ..data.database import open_database
from ..data.datums import read_samples
from ..data.hdf5_files import open_datasets
from ..data.images import read_image, resize_image
from ..data.lists import ImageList, read_image_list
from ..data.sets.data_set import PartName, Sample, data_set_of
from ..layers.data import Data
from ..layers.hdf5 import HDF5Data
from ..layers.streaming import StreamingLayer


class StoredSamples:
    """`layer` has run in a net. Reading needs no net, and so may happen on any thread."""

    def __init__(self, layer: StreamingLayer, folder: Path | None) -> None:
        self._layer, self._folder = layer, folder
        self.data_set = data_set_of(str(layer.source), folder) if isinstance(layer, Data) else None
        self.part: PartName = "train" if self.data_set and layer.source.name.endswith("_train_lmdb") else "test"

    def read(self, numbers: Iterable[int]) -> list[Sample]:
        layer, wanted = self._layer, [int(number) for number in numbers]
        if self.data_set:
            return self.data_set.samples(self.part, wanted)
        if isinstance(layer, Data):
            return list(_records(layer, wanted))
        if isinstance(layer, HDF5Data):
            return [_row(layer, number) for number in wanted]
        return [self._listed(number) for number in wanted]

    @cached_property
    def _list(self) -> ImageList:
        return read_image_list(self._layer.source, self._layer.settings.root_folder, self._folder)

    def _listed(self, number: int) -> Sample:
        if number >= len(self._list.images):
            raise _gone(self._layer, number)
        image, settings = self._list.images[number], self._layer.settings
        pixels = read_image(self._list.file(image), "colour" if settings.is_color else "grey")
        pixels = resize_image(pixels, settings.new_height, settings.new_width) if settings.new_height else pixels
        return Sample(number, image.name, image.label, pixels)


def _records(layer: Data, numbers: list[int]) -> Iterator[Sample]:
    with open_database(layer.source) as database:
        for number in numbers:
            if (value := next(database.values(number), None)) is None:
                raise _gone(layer, number)
            values, labels = read_samples([value], layer.colour)
            key, keyed = database.seek(b"%08d_" % number) or (b"", b"")  # as convert_imageset names them
            yield Sample(number, key[9:].decode(errors="replace") if keyed == value else "", int(labels[0]), values[0])


def _row(layer: HDF5Data, number: int) -> Sample:
    """The largest array is taken for the sample, and the smallest for its label."""
    sizes, row = [math.prod(shape) for shape in layer.facts.samples], number
    for path in layer.facts.files:
        with open_datasets(path, layer.spec.top) as datasets:
            if row < len(datasets[0]):
                values, label = (np.asarray(datasets[position][row]) for position in np.argsort(sizes)[[-1, 0]])
                planes = values.astype(np.float32).reshape(-1, *(1, 1, *values.shape)[-2:])
                return Sample(number, f"{path.name}, row {row}", int(label.ravel()[0]), planes)
            row -= len(datasets[0])
    raise _gone(layer, number)


def _gone(layer: StreamingLayer, number: int) -> BlobwireError:
    return BlobwireError(f"{layer.source} no longer has a sample {number}. Test the net again.")
