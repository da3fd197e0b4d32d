"""The layer that reads a database."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, DataParameter
from ..buffer import Shape
from ..data.database import backend_of, open_database
from ..data.datums import RecordError, Samples, parse_datum, read_samples
from ..data.images import Colour
from ..data.mnist import FULL, STARTER
from ..data.probing import PROBED_RECORDS, probed
from ..data.read_ahead import GULP_BYTES
from ..layer import DataFacts, Ports
from ..problems import Fix, LayerError, Problem, Severity, setting_fix
from . import register
from .image_layer import ImageLayer
from .streaming import Batch


@register
class Data(ImageLayer):
    """Reads images and labels from an LMDB or LevelDB database, in order, and starts again at the end.

    transform_param can subtract a mean, scale, crop and mirror them.
    """

    type_name = "Data"
    tops = Ports(("data", "label"), optional=1)
    blocks = ("data_param", "transform_param")
    short_name = "data"
    starter = (
        "transform_param { scale: 0.00390625 } "
        f'data_param {{ source: "{STARTER.train}" batch_size: 64 backend: LMDB }}'
    )

    @property
    def colour(self) -> Colour:
        """Of encoded records."""
        transform = self.spec.transform_param
        if transform.force_color or self.settings.force_encoded_color:
            return "colour"
        return "grey" if transform.force_gray else "native"

    def advice(self) -> Iterator[Problem]:
        yield from super().advice()
        settings, transform = self.settings, self.spec.transform_param
        if transform.force_color and transform.force_gray:
            yield Problem(Severity.ERROR, "It has both force_color and force_gray.", ("transform_param", "force_gray"))
        if settings.rand_skip:
            field = self.field("rand_skip")
            yield Problem(Severity.WARNING, "rand_skip has no effect in a Data layer.", field, setting_fix(field, None))
        is_for_testing = any(rule.HasField("phase") and rule.phase == TEST for rule in self.spec.include)
        for digits in (STARTER, FULL):
            if is_for_testing and settings.source == digits.train:
                field = self.field("source")
                message = "It tests on the training digits, so the accuracy will look better than it is."
                yield Problem(Severity.WARNING, message, field, setting_fix(field, digits.test))

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        yield from super().shape_advice(bottoms)
        if not self.settings.HasField("backend") and self.facts.backend == "LMDB":
            message = "Without a backend, Caffe would open the database as a LevelDB."
            yield Problem(Severity.NOT_IN_CAFFE, message, self.field("backend"), self._backend_fix("LMDB"))

    def _backend_fix(self, backend: str) -> Fix:
        return setting_fix(self.field("backend"), backend)

    def inspect(self, source: Path, folder: Path | None) -> DataFacts:
        backend, settings = backend_of(source), self.settings
        if settings.HasField("backend") and (given := DataParameter.DB.Name(settings.backend)) != backend:
            message = f"backend is {given}, but the database {source} is {backend}."
            raise LayerError(message, self.field("backend"), self._backend_fix(backend))
        with open_database(source) as database:
            count, first = database.count(), probed(database.values())
            last = probed(database.values(backwards=True), min(count - len(first), PROBED_RECORDS))
        if not first:
            raise BlobwireError(f"The database {source} is empty.")
        samples, _ = self._read(source, first[:1], [0])
        try:
            labels = [parse_datum(value).label for value in first + last[::-1]]
        except BlobwireError as error:
            raise BlobwireError(f"The database {source} has a record that is not a Caffe Datum.") from error
        return replace(self.image_facts(samples[0].shape, count, labels, folder), backend=backend)

    def gulps(self, position: int) -> Generator[Sequence[Batch]]:
        """The position is the number of the next record."""
        size, sample_bytes = self.whole_batch, max(math.prod(self.facts.samples[0]), 256)
        wanted = size * max(min(GULP_BYTES // sample_bytes, self.facts.count) // size, 1)
        values: list[bytes] = []
        numbers: list[int] = []
        turns = self.share.turns(self.settings.batch_size)
        with open_database(self.source) as database:
            while True:
                from_start, stored = position == 0, database.values(position, wanted=turns)
                while more := list(islice(stored, wanted - len(values))):
                    values += more
                    numbers += range(position, position := position + len(more))
                    if len(values) == wanted:
                        yield self._batches_of(values, numbers)
                        values, numbers = [], []
                if from_start and position == 0:
                    raise BlobwireError(f"The database {self.source} is empty.")
                position = 0

    def _batches_of(self, values: list[bytes], numbers: list[int]) -> list[Batch]:
        size, lasts = self.settings.batch_size, numbers[self.whole_batch - 1 :: self.whole_batch]
        if turns := self.share.turns(size):
            mine = list(islice(turns, len(values)))
            values, numbers = list(compress(values, mine)), list(compress(numbers, mine))
        samples, labels = self._read(self.source, values, numbers)
        return [
            Batch(
                (samples[start : start + size], labels[start : start + size]), last + 1, numbers[start : start + size]
            )
            for start, last in zip(range(0, len(values), size), lasts, strict=True)
        ]

    def _read(self, source: Path, values: list[bytes], numbers: Sequence[int]) -> tuple[Samples, np.ndarray]:
        try:
            return read_samples(values, self.colour)
        except RecordError as error:
            raise error.placed(numbers[error.index], source) from error

    def sample_name(self, number: int) -> str:
        return f"Record {number} of {self.settings.source}"
