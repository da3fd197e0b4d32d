"""The layer that reads image files from a list."""

from collections.abc import Generator, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from ...proto.errors import BlobwireError
from ..data.images import MOST_PIXELS, read_image, resize_image
from ..data.lists import ImageList, ListedImage, read_image_list
from ..data.read_ahead import GULP_BYTES
from ..layer import DataFacts, Surroundings
from ..problems import LayerError
from ..random_stream import RandomStream
from . import register
from .image_layer import ImageLayer
from .streaming import Batch


@register
class ImageData(ImageLayer):
    """Reads image files, from a text file that has a file name and a label on each line.

    It can resize and shuffle them, and transform_param can subtract a mean, scale, crop and mirror them.
    """

    type_name = "ImageData"
    blocks = ("image_data_param", "transform_param")
    short_name = "images"
    starter = (
        "transform_param { scale: 0.00390625 } "
        'image_data_param { source: "data/train.txt" batch_size: 32 shuffle: true new_height: 64 new_width: 64 }'
    )

    def inspect(self, source: Path, folder: Path | None) -> DataFacts:
        height, width = self.settings.new_height, self.settings.new_width
        if bool(height) != bool(width):
            message = "To resize, give both new_height and new_width."
            raise LayerError(message, self.field("new_width" if height else "new_height"))
        if height * width > MOST_PIXELS:
            message = f"{height} × {width} is larger than the limit of {MOST_PIXELS:,} pixels."
            raise LayerError(message, self.field("new_height"))
        listed = read_image_list(source, self.settings.root_folder, folder)
        listed.require_files()
        labels = [image.label for image in listed.images]
        sample = self._read(listed, listed.images[0])
        return self.image_facts(sample.shape, len(labels), labels, folder, is_shuffled=self.settings.shuffle)

    def _read(self, listed: ImageList, image: ListedImage) -> np.ndarray:
        settings = self.settings
        try:
            pixels = read_image(listed.file(image), "colour" if settings.is_color else "grey")
        except BlobwireError as error:
            raise BlobwireError(f"{listed.path}:{image.line}: {error}") from error
        return resize_image(pixels, settings.new_height, settings.new_width) if settings.new_height else pixels

    def prepare(self, surroundings: Surroundings) -> None:
        settings, random = self.settings, surroundings.random
        self._list = read_image_list(self.source, settings.root_folder, surroundings.folder)
        seed = random.word() if settings.shuffle else None
        self.position = [seed, random.word() % settings.rand_skip if settings.rand_skip else 0]

    def gulps(self, position: Any) -> Generator[Sequence[Batch]]:
        """The position is the seed of the shuffles, and the number of images used."""
        (seed, used), size = position, self.whole_batch
        numbers = self._numbers(seed, used)
        batches = min(GULP_BYTES // (size * int(np.prod(self.facts.samples[0]))), 256 // size) or 1
        while True:
            yield [self._batch(list(islice(numbers, size)), [seed, used := used + size]) for _ in range(batches)]

    def _batch(self, numbers: list[int], after: Any) -> Batch:
        numbers = self.share.of(numbers)
        images = [self._list.images[number] for number in numbers]
        samples = [self._read(self._list, image) for image in images]
        stacked = np.stack(samples) if len({sample.shape for sample in samples}) == 1 else samples
        return Batch((stacked, np.array([image.label for image in images])), after, numbers)

    def _numbers(self, seed: int | None, used: int) -> Iterator[int]:
        """Each epoch shuffles the order of the one before, so resuming repeats the earlier shuffles."""
        order = list(range(len(self._list.images)))
        first_epoch, skip = divmod(used, len(order))
        random = None if seed is None else RandomStream(seed)
        for epoch in count(0 if random else first_epoch):
            if random:
                _shuffle(order, random)
            if epoch >= first_epoch:
                yield from order[skip:]
                skip = 0

    def sample_name(self, number: int) -> str:
        return self._list.images[number].name


def _shuffle(items: list[int], random: RandomStream) -> None:
    """In the order that Caffe gets from the same words."""
    last = len(items) - 1
    while last > 0:
        for word in random.words(last).tolist():
            if (other := word // (2**32 // (last + 1))) <= last:
                items[last], items[other] = items[other], items[last]
                last -= 1
