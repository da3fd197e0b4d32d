"""What the layers that read images have in common: preprocessing and augmentation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...proto.messages import TEST
from ..buffer import Floats, Shape
from ..data import augmentation
from ..data.augmentation import Augmentation
from ..data.transformer import Transformer, read_mean, transform_field, transformed_shape
from ..layer import DataFacts, Ports, Surroundings, Variables
from ..operations import LoadImages, StoredImages
from ..problems import Edit, Fix, LayerError, Problem, Severity, format_shape, setting_fix
from ..program import Program
from ..random_stream import RandomStream
from .streaming import Batch, StreamingLayer


def misplaced(layer: StreamingLayer, names: Sequence[str], block: str, home: str) -> Iterator[Problem]:
    """Settings that Caffe's schema has in two blocks, and that Caffe reads from only one."""
    for described, value in getattr(layer.spec, block).ListFields():
        if (name := described.name) in names and value != getattr(getattr(layer.spec, home), name):
            fix = Fix(f"Move it to {home}", (Edit((block, name), None), Edit((home, name), value)))
            yield Problem(Severity.ERROR, f"{name} has no effect in {block}; it belongs in {home}.", (block, name), fix)


@dataclass(frozen=True)
class ImageFacts(DataFacts):
    mean: Shape | None = None
    class_run: int = 0  # if the samples come one class after another: about how many there are of each
    backend: str = ""  # of a database


class ImageLayer(StreamingLayer):
    """Gives images, preprocessed as `transform_param` says, and their labels."""

    tops = Ports(("data", "label"))
    unlisted_blocks = (augmentation.BLOCK,)
    facts: ImageFacts

    def image_facts(
        self, sample: Shape, count: int, labels: Sequence[int], folder: Path | None, *, is_shuffled: bool = False
    ) -> ImageFacts:
        """`labels` are in stored order, and may leave out the middle."""
        mean, classes = read_mean(self.spec.transform_param, folder), set(labels)
        is_sorted = not is_shuffled and 1 < len(classes) == sum(1 for _ in groupby(labels))
        run = len(labels) // len(classes) if is_sorted else 0
        return ImageFacts((sample, ()), count, (min(classes), max(classes)), None if mean is None else mean.shape, run)

    def summary(self) -> str:
        return super().summary() + ", augmented" * self.spec.HasField(augmentation.BLOCK)

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        if self.is_training and self.facts.class_run >= max(self.settings.batch_size / 2, 8):
            message = "Its samples are sorted by class, so a batch holds few classes and the net will learn badly."
            if "shuffle" in self.settings.DESCRIPTOR.fields_by_name:
                yield Problem(
                    Severity.WARNING, message, self.field("shuffle"), setting_fix(self.field("shuffle"), True)
                )
            else:
                yield Problem(Severity.WARNING, f"{message} Convert them with --shuffle.", self.field("source"))

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return self.batch_of([transformed_shape(self.spec.transform_param, self.facts.samples[0], self.facts.mean), ()])

    def advice(self) -> Iterator[Problem]:
        transform = self.spec.transform_param
        yield from misplaced(self, ("scale", "mean_file", "crop_size", "mirror"), self.blocks[0], "transform_param")
        Augmentation.of(self.spec)
        if transform.mirror and self.phase == TEST:
            field = transform_field("mirror")
            message = "It mirrors test images at random, so the test results will vary."
            yield Problem(Severity.WARNING, message, field, setting_fix(field, None))

    def start(self, surroundings: Surroundings) -> None:
        """Takes the same words from the net's random stream as Caffe does."""
        super().start(surroundings)
        self.transformer = Transformer(self.spec.transform_param, self.phase, surroundings.folder)
        is_random = self.transformer.is_random
        surroundings.random.words(int(is_random))
        self.prepare(surroundings)
        self.random = RandomStream(surroundings.random.word()) if is_random else None
        seed = surroundings.random.word()  # Caffe gives it to a thread that never draws
        self.augmentation = Augmentation.of(self.spec)
        self.warping = RandomStream(seed) if self.is_training and any(self.augmentation) else None

    def prepare(self, surroundings: Surroundings) -> None:
        """The subclass's part of `start`."""

    def preview(self, folder: Path | None, count: int) -> list[np.ndarray]:
        """The first samples as they are stored, from a layer that is in no net."""
        self.facts = cast(ImageFacts, self.probe(folder))
        self.settings.batch_size = count
        self.start(Surroundings(folder))
        try:
            return list(self.coming().arrays[0])
        finally:
            self.close()

    def sample_name(self, number: int) -> str:
        return f"Sample {number}"

    def next_shapes(self) -> Sequence[Shape] | None:
        batch = self.coming()
        samples = batch.arrays[0]
        first = self._shape(batch, 0)
        for item, sample in enumerate(() if isinstance(samples, np.ndarray) else samples):
            if self._shape(batch, item) != first:
                raise LayerError(
                    f"{self.sample_name(batch.numbers[item])} is {format_shape(sample.shape)}, but the first in "
                    f"its batch is {format_shape(samples[0].shape)}. "
                    "Resize the images, or set a crop_size or a batch_size of 1."
                )
        return (len(samples), *first), (len(samples),)

    def _shape(self, batch: Batch, item: int) -> Shape:
        try:
            return self.transformer.shape(batch.arrays[0][item].shape)
        except LayerError as error:
            raise LayerError(f"{self.sample_name(batch.numbers[item])} does not fit: {error}") from error

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.add(LoadImages(tuple(each.data for each in top), (), self._fill))

    def deliver(self, batch: Batch, *tops: Floats, preprocess: Callable[[StoredImages], None] | None = None) -> None:
        samples = batch.arrays[0]
        if self.warping and isinstance(samples, np.ndarray):
            samples = self.augmentation.apply(samples, self.warping)
        elif self.warping:
            samples = [self.augmentation.apply(sample[None], self.warping)[0] for sample in samples]
        if preprocess and isinstance(samples, np.ndarray):
            preprocess(self.transformer.for_kernel(samples, self.random))
        else:
            self.transformer.apply(samples, tops[0], self.random)
        if len(tops) > 1:
            tops[1][...] = batch.arrays[1]

    def state(self) -> Any:
        return {**super().state(), **{name: stream.state() for name, stream in self._streams().items()}}

    def restore(self, state: Any) -> None:
        super().restore(state)
        for name, stream in self._streams().items():
            if name in state:
                stream.restore(state[name])

    def _streams(self) -> dict[str, RandomStream]:
        return {name: stream for name, stream in (("random", self.random), ("warping", self.warping)) if stream}
