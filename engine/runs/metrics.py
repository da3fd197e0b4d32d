"""A run's measurements: an append-only file of fixed-size records, which reads in one call however long it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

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


def read_curves(path: Path, names: Sequence[str]) -> Curves:
    """A record that is only half written is left out."""
    records = np.fromfile(path, RECORD) if path.exists() else np.empty(0, RECORD)
    chosen = {name: records[records["series"] == number] for number, name in enumerate(names)}
    return {name: (own["iteration"].astype(np.int64), own["value"].copy()) for name, own in chosen.items()}
