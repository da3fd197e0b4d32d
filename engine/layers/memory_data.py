"""The layer that serves arrays from the caller's memory."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...proto.errors import BlobwireError
from ..buffer import Floats, Shape
from ..layer import DataFacts, Ports, SourceLayer, Variables
from ..problems import LayerError, format_shape
from ..program import Program
from . import register

_SIZES = ("batch_size", "channels", "height", "width")


@register
class MemoryData(SourceLayer):
    """Serves batches from arrays that a script supplies, with set_input_arrays in pycaffe."""

    type_name = "MemoryData"
    tops = Ports(("data", "label"))
    blocks = ("memory_data_param",)
    short_name = "memory"
    starter = "memory_data_param { batch_size: 64 channels: 1 height: 28 width: 28 }"

    _arrays: tuple[np.ndarray, np.ndarray] | None = None
    _position = 0

    @property
    def _shape(self) -> Shape:
        return tuple(getattr(self.spec.memory_data_param, name) for name in _SIZES)

    def probe_key(self) -> Hashable:
        return self._shape

    def probe(self, folder: Path | None) -> DataFacts:
        return DataFacts((self._shape[1:], ()), 0)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        for name, size in zip(_SIZES, self._shape, strict=True):
            self.require_positive(size, name)
        return self._shape, self._shape[:1]

    def summary(self) -> str:
        return format_shape(self._shape)

    def set_arrays(self, data: ArrayLike, labels: ArrayLike) -> None:
        """Start again on these. They are not copied, so later changes to them are seen."""
        data, labels = np.asarray(data), np.asarray(labels)
        batch, *sample = self._shape
        if data.shape[1:] != tuple(sample):
            cause = f"The data is {format_shape(data.shape)}, but must be N × {format_shape(tuple(sample))}."
        elif labels.size != len(data):
            cause = f"There are {len(data):,} samples, but the labels are {format_shape(labels.shape)}."
        elif not len(data) or len(data) % batch:
            cause = f"There are {len(data):,} samples, which is not a multiple of the batch_size, {batch}."
        else:
            self._arrays, self._position = (data, labels.reshape(-1, 1, 1, 1)), 0
            return
        raise BlobwireError(f'Layer "{self.name}": {cause}')

    def next_shapes(self) -> Sequence[Shape]:
        """As in Caffe, the labels have four axes once it runs."""
        if self._arrays is None:
            raise LayerError("It has no data. A script must supply that, with set_input_arrays.")
        return self._shape, (self._shape[0], 1, 1, 1)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.host(self._fill, [each.data for each in top])

    def _fill(self, *tops: Floats) -> None:
        assert self._arrays is not None
        start = self._position % len(self._arrays[0])
        self._position = start + self._shape[0]
        for top, array in zip(tops, self._arrays, strict=True):
            top[...] = array[start : self._position]

    def state(self) -> Any:
        return {"position": self._position}

    def restore(self, state: Any) -> None:
        self._position = state["position"]
