"""Curves on their way to a plot or a spreadsheet."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...proto.files import PathLike
from ..spreadsheet import write_csv
from .metrics import Curves, as_curves, read_records
from .run import Run

_WIDEST_SMOOTHING = 0.25  # of a curve's points


class Follower:
    """A run's curves, which another program may be extending. Only what is new is read."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._curves: Curves = {}
        self._count = 0

    def read(self) -> Curves:
        """The same object as before if nothing was added. It is never changed."""
        if len(records := read_records(self.run.metrics_path, self._count)):
            new, old = as_curves(records, self.run.info().get("series", ())), self._curves
            self._curves = {name: _joined(old[name], more) if name in old else more for name, more in new.items()}
            self._count += len(records)
        return self._curves


def _joined(*parts: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    iterations, values = map(np.concatenate, zip(*parts, strict=True))
    return iterations, values


def smoothed(values: np.ndarray, amount: float) -> np.ndarray:
    """A centred moving average, which does not lag. `amount` runs from 0 to 1. The values must be finite."""
    reach = round(len(values) * _WIDEST_SMOOTHING / 2 * amount**2)
    if not reach:
        return values
    places = np.arange(len(values))
    # The window shrinks evenly at the start, where a curve is steep, and is one-sided at the end, where it is noisy.
    first, end = np.maximum(places - reach, 0), np.minimum(places + np.minimum(places, reach) + 1, len(values))
    totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return (totals[end] - totals[first]) / (end - first)


def export_curves(path: PathLike, runs: Mapping[str, Curves]) -> None:
    """Every point, unsmoothed: a row for each run and iteration, and a column for each series."""
    write_csv(path, _rows(runs))


def _rows(runs: Mapping[str, Curves]) -> Iterator[tuple]:
    names = list(dict.fromkeys(name for curves in runs.values() for name in curves))
    yield "run", "iteration", *names
    for label, curves in runs.items():
        iterations = np.unique(np.concatenate([np.empty(0, np.int64), *(xs for xs, _ in curves.values())]))
        columns = [np.full(len(iterations), None) for _ in names]
        for name, (xs, values) in curves.items():
            # Through text, or a float32 would be written with the seventeen digits of a double.
            columns[names.index(name)][np.searchsorted(iterations, xs)] = values.astype(str).astype(float)
        yield from zip([label] * len(iterations), iterations.tolist(), *columns, strict=True)
