"""From runs' files to curves that are ready to draw. This is the work of the background thread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.runs.curves import Follower, smoothed
from ...engine.runs.summary import Summary
from ..panels.curve import Curve, Numbers

ACCURACY = "test accuracy"  # stands for each run's main accuracy, whatever its net calls that
TITLES = {"loss": "Training loss", "test loss": "Test loss", ACCURACY: "Test accuracy", "rate": "Learning rate"}


class _Smoothed(Curve):
    """Its line is smooth, and the band around the line still shows the values as they were measured."""

    def __init__(self, iterations: np.ndarray, values: np.ndarray, smoothing: float) -> None:
        super().__init__()
        iterations, values = iterations[is_finite := np.isfinite(values)], values[is_finite]
        self.add(iterations, values)
        self._line = Curve() if smoothing else None
        if self._line:
            self._line.add(iterations, smoothed(values, smoothing))

    def means(self) -> tuple[Numbers, Numbers]:
        return self._line.means() if self._line else super().means()


class Traced(NamedTuple):
    series: str
    curves: list[tuple[Summary, Curve]]
    end: int  # of the iterations
    others: list[str]  # series that these runs have, beyond the usual ones


class Tracer:
    """It keeps what it read of the last runs, so following a run or moving the slider reads nothing twice."""

    def __init__(self) -> None:
        self._followers: dict[object, Follower] = {}

    def trace(self, summaries: Sequence[Summary], series: str, smoothing: float) -> Traced:
        keys = {(each.run, each.started): each for each in summaries}  # a deleted run's number is used again
        self._followers = {key: self._followers.get(key) or Follower(each.run) for key, each in keys.items()}
        curves: list[tuple[Summary, Curve]] = []
        others: dict[str, None] = {}
        end = 0
        for key, summary in keys.items():
            found = self._followers[key].read()
            others |= {name: None for name in found if name not in (*TITLES, summary.accuracy_series)}
            name = summary.accuracy_series or series if series == ACCURACY else series
            if name in found and len(found[name][0]):
                curves.append((summary, _Smoothed(*found[name], smoothing)))
                end = max(end, summary.iteration, int(found[name][0].max()))
        return Traced(series, curves, end, list(others))
