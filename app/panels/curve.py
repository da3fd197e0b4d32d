"""A curve of any length, kept as a few hundred buckets, so that drawing it always costs the same."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUCKETS = 400
Numbers = NDArray[np.float64]


class Curve:
    """Each bucket keeps the mean and the extremes of `width` iterations. The width doubles when they are full."""

    def __init__(self) -> None:
        self.width = 1
        self._totals = np.zeros((3, BUCKETS))  # of the points, their iterations and their values
        self._highs = np.full((2, BUCKETS), -np.inf)  # of the values and of their negatives

    def add(self, iterations: ArrayLike, values: ArrayLike) -> None:
        xs, ys = np.asarray(iterations, np.int64), np.asarray(values, np.float64)
        xs, ys = xs[np.isfinite(ys)], ys[np.isfinite(ys)]
        if not xs.size:
            return
        while xs.max() >= self.width * BUCKETS:
            self.width *= 2
            spare = ((0, 0), (0, BUCKETS // 2))
            self._totals = np.pad(self._totals.reshape(3, -1, 2).sum(2), spare)
            self._highs = np.pad(self._highs.reshape(2, -1, 2).max(2), spare, constant_values=-np.inf)
        places = xs // self.width
        for total, weights in zip(self._totals, (None, xs, ys), strict=True):
            total += np.bincount(places, weights, BUCKETS)
        np.maximum.at(self._highs[0], places, ys)
        np.maximum.at(self._highs[1], places, -ys)

    def means(self) -> tuple[Numbers, Numbers]:
        counts, iterations, values = self._totals[:, self._totals[0] > 0]
        return iterations / counts, values / counts

    def extremes(self) -> tuple[Numbers, Numbers]:
        highs, negated_lows = self._highs[:, self._totals[0] > 0]
        return -negated_lows, highs
