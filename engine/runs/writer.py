"""Appending to a run's metrics and log, which others may be reading."""

from collections.abc import Sequence
from pathlib import Path

from ...proto import files
from .metrics import Point, encode_points
from .run import Run


class RunWriter:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._series: list[str] = []

    def append(self, points: Sequence[Point], lines: Sequence[str]) -> None:
        if new := [name for name in dict.fromkeys(point.series for point in points) if name not in self._series]:
            self._series += new
            self.run.update_info(series=self._series)
        _append(self.run.metrics_path, encode_points(points, self._series))
        _append(self.run.log_path, "".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _append(path: Path, data: bytes) -> None:
    if data:
        with files.reporting(f"write {path}"), path.open("ab") as file:
            file.write(data)
