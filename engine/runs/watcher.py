"""What a trainer tells the window or the terminal."""

from pathlib import Path
from typing import NamedTuple

from ..doctor.checkup import Checkup
from ..snapshots import Snapshot
from ..solver import Solver
from .metrics import Point


class Status(NamedTuple):
    iteration: int
    max_iter: int
    images_per_second: float
    seconds_left: float | None


class Watcher:
    """Override what you need. Every method is called on the thread that trains."""

    def prepared(self, solver: Solver, folder: Path) -> None:
        """Once the solver has its weights, and before a run is recorded."""

    def progressed(self, status: Status, points: list[Point]) -> None:
        """About ten times a second, and at the end."""

    def logged(self, line: str) -> None:
        """In Caffe's format."""

    def snapshotted(self, snapshot: Snapshot) -> None:
        """After the files are written."""

    def examined(self, checkup: Checkup) -> None:
        """Every hundred iterations of a recorded run, and more often at first."""

    def serve(self) -> None:
        """Between batches, inside slow passes and while paused: the place to run other nets."""
