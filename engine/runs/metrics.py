"""A run's measurements: an append-only file of fixed-size records, which reads in one call however long it is."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...proto.files import reporting

RECORD = np.dtype([("series", "<u4"), ("iteration", "<u4"), ("value", "<f4")])

Curves = dict[str, tuple[np.ndarray, np.ndarray]]
"""The iterations and values of each series."""


class Point(NamedTuple):
    series: str
    iteration: int
    value: float


def encode_points(points: Sequence[Point], names: Sequence[str]) -> bytes:
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([(numbers[series], iteration, value) for series, iteration, value in points], RECORD).tobytes()


def read_records(path: Path, skip: int = 0) -> np.ndarray:
    """One that is only half written is left out."""
    with reporting(f"read {path}"), suppress(FileNotFoundError):
        return np.fromfile(path, RECORD, offset=min(skip * RECORD.itemsize, path.stat().st_size))
    return np.empty(0, RECORD)


def as_curves(records: np.ndarray, names: Sequence[str]) -> Curves:
    series, iterations, values = (np.ascontiguousarray(records[field]) for field in ("series", "iteration", "value"))
    chosen = {name: np.flatnonzero(series == number) for number, name in enumerate(names)}
    return {name: (iterations[own].astype(np.int64), values[own]) for name, own in chosen.items()}
