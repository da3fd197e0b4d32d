"""The layers that read and write HDF5 files."""

import zlib
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.files import make_folder
from ..buffer import Floats, Shape
from ..data.hdf5_files import listed_files, open_datasets
from ..data.read_ahead import GULP_BYTES
from ..layer import DataFacts, Family, Layer, Ports, Surroundings, Variables
from ..paths import find_output
from ..problems import LayerError, Problem, Severity, format_shape, setting_fix
from ..program import Program
from . import register
from .streaming import Batch, StreamingLayer

_PROBED_LABELS = 1 << 20
_UNCOPIED_GULPS = 16  # batches in stored order are only views of a file's arrays, so many are taken at once


@dataclass(frozen=True)
class FileFacts(DataFacts):
    files: tuple[Path, ...] = ()


@register
class HDF5Data(StreamingLayer):
    """Reads arrays of any shape from HDF5 files. Each top is the dataset of its name, and source lists the files."""

    type_name = "HDF5Data"
    tops = Ports(("data", "label"), optional=1, more=True)
    blocks = ("hdf5_data_param",)
    short_name = "hdf5"
    starter = 'hdf5_data_param { source: "data/train.txt" batch_size: 64 }'
    facts: FileFacts

    def advice(self) -> Iterator[Problem]:
        if self.spec.HasField("transform_param"):
            field, message = ("transform_param",), "HDF5Data cannot transform its data. Use a Power or Scale layer."
            yield Problem(Severity.ERROR, message, field, setting_fix(field, None))

    def probe_key(self) -> Hashable:
        return self.settings.source, *self.spec.top

    def inspect(self, source: Path, folder: Path | None) -> FileFacts:
        files = listed_files(source, folder)
        total, labels = 0, list[float]()
        samples: tuple[Shape, ...] = ()
        for path in files:
            with open_datasets(path, self.spec.top) as datasets:
                shapes = tuple(each.shape[1:] for each in datasets)
                for name, shape, first in zip(self.spec.top, shapes, samples := samples or shapes, strict=True):
                    if shape != first:
                        raise BlobwireError(
                            f'A sample of "{name}" is {format_shape(shape)} in {path}, '
                            f"but {format_shape(first)} in {files[0]}."
                        )
                total += len(datasets[0])
                if len(datasets) > 1 and 0 < datasets[1].size <= _PROBED_LABELS:
                    values = datasets[1][...]
                    labels += float(values.min()), float(values.max())
        if not total:
            raise BlobwireError(f"The files in {source} hold no samples.")
        span = (int(min(labels)), int(max(labels))) if labels and np.isfinite(labels).all() else None
        return FileFacts(samples, total, span, tuple(files))

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return self.batch_of(self.facts.samples)

    def start(self, surroundings: Surroundings) -> None:
        """The order follows the seed, but takes nothing from the net's random stream, since Caffe takes nothing."""
        super().start(surroundings)
        self.position = [zlib.crc32(f"{self.name} {surroundings.random.state()}".encode()), 0]

    def gulps(self, position: Any) -> Generator[Sequence[Batch]]:
        """The position is the seed of the shuffles, and the number of samples used."""
        (seed, used), size = position, self.whole_batch
        room = GULP_BYTES * (1 if self.settings.shuffle else _UNCOPIED_GULPS)
        wanted = max(room // (4 * size * sum(int(np.prod(each)) + 64 for each in self.facts.samples)), 1)
        batches = (
            Batch([self.share.of(array) for array in arrays], [seed, end])
            for arrays, end in zip(self._whole_batches(seed, used), count(used + size, size), strict=False)
        )
        while True:
            yield list(islice(batches, wanted))

    def _whole_batches(self, seed: int, used: int) -> Iterator[list[np.ndarray]]:
        size, shuffles = self.whole_batch, self.settings.shuffle
        parts, missing = [], size
        for arrays, rows, start in self._files(seed, used):
            while start < len(rows):
                end = min(start + missing, len(rows))
                index = rows[start:end] if shuffles else slice(start, end)  # which copies nothing
                parts.append([array[index] for array in arrays])
                start, missing = end, missing - (end - start)
                if not missing:
                    yield [np.concatenate(each) for each in zip(*parts, strict=True)] if parts[1:] else parts[0]
                    parts, missing = [], size

    def _files(self, seed: int, used: int) -> Iterator[tuple[list[np.ndarray], np.ndarray, int]]:
        """Endlessly, each file's arrays, the order of their rows, and how many of those to skip."""
        files = self.facts.files
        first_epoch, skip = divmod(used, self.facts.count)
        loaded, arrays = None, []
        for epoch in count(first_epoch):
            order = np.random.default_rng([seed, epoch]).permutation if self.settings.shuffle else np.arange
            for number in order(len(files)):
                if files[number] != loaded:
                    with open_datasets(loaded := files[number], self.spec.top) as datasets:
                        arrays = [each[...] for each in datasets]
                yield arrays, order(len(arrays[0])), skip
                skip = max(skip - len(arrays[0]), 0)


@register
class HDF5Output(Layer):
    """Writes its bottoms to an HDF5 file, as the datasets "data" and "label". Each pass adds its batch."""

    type_name = "HDF5Output"
    family = Family.DATA
    bottoms = Ports(("data", "label"))
    tops = Ports()
    blocks = ("hdf5_output_param",)
    short_name = "output"
    starter = 'hdf5_output_param { file_name: "output.h5" }'

    _rows = 0

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        if not self.spec.hdf5_output_param.file_name:
            raise LayerError("It has no file_name to write to.", self.field("file_name"))
        self.require_axes(bottoms[0], 1, "batch")
        self.require_shape(bottoms, 1, bottoms[0][:1] + bottoms[1][1:], "a label for each sample")
        return ()

    def summary(self) -> str:
        return PureWindowsPath(self.spec.hdf5_output_param.file_name).name

    def differentiable(self, bottom: int) -> bool:
        return False

    def start(self, surroundings: Surroundings) -> None:
        super().start(surroundings)
        self._path = find_output(self.spec.hdf5_output_param.file_name, surroundings.folder).absolute()

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.host(self._write, inputs=[each.data for each in bottom])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        pass

    def _write(self, data: Floats, labels: Floats) -> None:
        import h5py

        make_folder(self._path.parent)
        try:
            with h5py.File(self._path, "a" if self._rows else "w") as file:
                for name, values in (("data", data), ("label", labels)):
                    sample = values.shape[1:] + (1,) * (4 - values.ndim)
                    if name not in file:
                        file.create_dataset(name, (0, *sample), np.float32, maxshape=(None, *sample))
                    if file[name].shape[1:] != sample:
                        raise BlobwireError(f'Layer "{self.name}": The samples of one file need one shape.')
                    file[name].resize(self._rows + len(values), axis=0)
                    file[name][self._rows :] = values.reshape(-1, *sample)
        except OSError as error:
            raise BlobwireError(f'Layer "{self.name}": Cannot write {self._path}: {error}') from error
        self._rows += len(data)

    def state(self) -> Any:
        return {"rows": self._rows}

    def restore(self, state: Any) -> None:
        self._rows = state["rows"]
