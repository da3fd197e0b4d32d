"""The mean of a net's outputs over several batches."""

from collections.abc import Mapping

import numpy as np

from .buffer import Floats


class Average:
    def __init__(self) -> None:
        self._totals: dict[str, np.ndarray] = {}
        self._loss, self._batches = 0.0, 0

    def add(self, outputs: Mapping[str, Floats], loss: float) -> None:
        for name, values in outputs.items():
            self._totals[name] = np.add(self._totals.get(name, 0), values, dtype=np.float64)
        self._loss += loss
        self._batches += 1

    @property
    def outputs(self) -> dict[str, Floats]:
        return {name: np.asarray(total / self._batches, np.float32) for name, total in self._totals.items()}

    @property
    def loss(self) -> float:
        return self._loss / self._batches
