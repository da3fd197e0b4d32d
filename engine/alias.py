"""A second shape for a buffer's values, so that Flatten and its like move nothing."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .buffer import Buffer, Floats


class Alias(Buffer):
    """Operations name its owner instead. While a caller has given the two different sizes, it is its own owner."""

    def __init__(self, source: Buffer) -> None:
        super().__init__()
        self._source = source

    @property
    def owner(self) -> Buffer:
        return self._source.owner if self._source.count == self.count else self

    @property
    def memory(self) -> Floats:
        return super().memory if self.owner is self else self.owner.memory

    def read(self) -> Floats:
        return super().read() if self.owner is self else self.owner.read().reshape(self.shape)

    def write(self, values: ArrayLike) -> None:
        if self.owner is self:
            super().write(values)
        else:
            self.owner.write(np.broadcast_to(values, self.shape).reshape(self.owner.shape))

    def pin(self) -> Floats:
        self._source.pin()
        return super().pin()
