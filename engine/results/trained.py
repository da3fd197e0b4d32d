"""A net's definition together with its weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...proto import prototxt
from ...proto.messages import NetParameter
from ..hdf5_snapshots import Stored
from ..net import Net
from ..recognition.classifier import Classifier
from ..weights import read_stored, require_weights, stored_array


@dataclass(frozen=True, eq=False)
class Trained:
    definition: NetParameter
    weights: Path | Net  # a caffemodel, or a net that may still be learning
    folder: Path | None = None
    device: str = "cpu"

    @classmethod
    def read(cls, model: str | Path, weights: str | Path) -> Trained:
        return cls(prototxt.read_net(model), Path(weights), Path(model).parent)

    def classifier(self) -> Classifier:
        return Classifier(self.definition, self.weights, self.folder, device=self.device)

    def fill(self, net: Net) -> None:
        """Give `net` these weights."""
        weights = self.weights
        require_weights(net.share_with(weights) if isinstance(weights, Net) else net.load_weights(weights).missing)

    def parameters(self, layer: str) -> list[np.ndarray]:
        """Copies of a layer's weights and bias, if it has any."""
        if isinstance(self.weights, Net):
            return [blob.data_buffer.read().copy() for blob in self.weights.params.get(layer, ())]
        return [stored_array(blob) for blob in self._stored.get(layer, ())]

    @cached_property
    def _stored(self) -> dict[str, Sequence[Stored]]:
        assert isinstance(self.weights, Path)
        return {layer.name: layer.blobs for layer in read_stored(self.weights) if layer.blobs}
