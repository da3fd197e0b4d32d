"""What the layers that read batches from files have in common."""

from collections.abc import Generator, Hashable, Sequence
from copy import deepcopy
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ...proto.errors import BlobwireError
from ...proto.messages import TRAIN
from ..buffer import Floats, Shape
from ..data.datums import Samples
from ..data.read_ahead import ReadAhead
from ..data.share import Share
from ..layer import DataFacts, SourceLayer, Surroundings, Variables
from ..paths import find_input
from ..problems import LayerError
from ..program import Program


class Batch(NamedTuple):
    arrays: Sequence[Samples]  # one for each top
    after: Any  # the position from which the next batch is read, fit for JSON
    numbers: Sequence[int] = ()  # of the samples in their source, for messages


class StreamingLayer(SourceLayer):
    """Reads ahead from the `source` in its settings. Its state is that of the batches used, not of those read."""

    position: Any = 0
    share = Share()
    _batches: ReadAhead[Batch] | None = None

    @property
    def settings(self) -> Any:
        return getattr(self.spec, self.blocks[0])

    @property
    def is_training(self) -> bool:
        return self.phase == TRAIN

    @property
    def whole_batch(self) -> int:
        """The samples that all ranks together take in a pass."""
        return int(self.settings.batch_size * self.share.ranks)

    def inspect(self, source: Path, folder: Path | None) -> DataFacts:
        raise NotImplementedError

    def gulps(self, position: Any) -> Generator[Sequence[Batch]]:
        """Endless batches from `position` on. The generator runs on the reading thread."""
        raise NotImplementedError

    def deliver(self, batch: Batch, *tops: Floats) -> None:
        for top, array in zip(tops, batch.arrays, strict=True):
            top[...] = array

    def probe_key(self) -> Hashable:
        settings = deepcopy(self.settings)
        settings.ClearField("batch_size")
        return self.type_name, settings.SerializeToString(), self.spec.transform_param.SerializeToString()

    def probe(self, folder: Path | None) -> DataFacts:
        if not self.settings.source:
            raise LayerError("It has no source to read from.", self.field("source"))
        try:
            return self.inspect(find_input(self.settings.source, folder), folder)
        except LayerError:
            raise
        except BlobwireError as error:
            raise LayerError(str(error), self.field("source")) from error

    def batch_of(self, samples: Sequence[Shape]) -> list[Shape]:
        self.require_positive(self.settings.batch_size, "batch_size")
        return [(self.settings.batch_size, *sample) for sample in samples]

    def summary(self) -> str:
        return f"{PureWindowsPath(self.settings.source).name or 'no source'}, batch {self.settings.batch_size}"

    def start(self, surroundings: Surroundings) -> None:
        super().start(surroundings)
        self.source = find_input(self.settings.source, surroundings.folder).absolute()

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.host(self._fill, [each.data for each in top])

    def coming(self) -> Batch:
        if self._batches is None:
            self._batches = ReadAhead(self.gulps(self.position))
        try:
            return self._batches.peek()
        except BlobwireError as error:
            raise BlobwireError(f'Layer "{self.name}": {error}') from error

    def _fill(self, *tops: Floats, **options: Any) -> None:
        self.deliver(self.coming(), *tops, **options)
        assert self._batches is not None
        self.position = self._batches.take().after

    def state(self) -> Any:
        return {"position": self.position}

    def restore(self, state: Any) -> None:
        self.close()
        self.position = state["position"]

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
            self._batches = None
