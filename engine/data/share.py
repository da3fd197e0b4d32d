"""One process's part of a batch that several processes train on together."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple, TypeVar

import numpy as np

_Items = TypeVar("_Items", list, np.ndarray)


class Share(NamedTuple):
    """All ranks walk through the same large batches, so one position in the data serves them all."""

    rank: int = 0
    ranks: int = 1

    def of(self, items: _Items) -> _Items:
        size = len(items) // self.ranks
        return items[self.rank * size : (self.rank + 1) * size]

    def turns(self, size: int) -> Iterator[bool] | None:
        """For each sample, whether it is this rank's, which has `size` of each batch. None if they all are."""
        return cycle([n // size == self.rank for n in range(size * self.ranks)]) if self.ranks > 1 else None
