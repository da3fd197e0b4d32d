"""A run's folder: the net and solver as trained, the metrics, the log and the snapshots."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...proto import files
from ...proto.errors import BlobwireError
from ..own_files import read_json, write_json
from ..project import NET_FILE, RUNS_FOLDER, SOLVER_FILE
from ..snapshots import Snapshot
from .metrics import Curves, Point, encode_points, read_curves

RUN_FORMAT = 1
_INFO_FILE = "run.json"
_WEIGHTS_NAME = re.compile(r".*_iter_(\d+)\.caffemodel(\.h5)?")


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def create(cls, project_folder: Path) -> Run:
        """Take the next number. Making the folder claims it, so two programs never share one."""
        runs = project_folder / RUNS_FOLDER
        files.make_folder(runs)
        number = max((int(path.name) for path in runs.iterdir() if path.name.isdecimal()), default=0)
        while True:
            folder = runs / f"{(number := number + 1):03}"
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            except OSError as error:
                raise BlobwireError(f"Cannot create the folder {folder}: {error.strerror}.") from error
            return cls(folder)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def net_path(self) -> Path:
        return self.folder / NET_FILE

    @property
    def solver_path(self) -> Path:
        return self.folder / SOLVER_FILE

    @property
    def log_path(self) -> Path:
        return self.folder / "train.log"

    @property
    def metrics_path(self) -> Path:
        return self.folder / "metrics.bin"

    def info(self) -> dict[str, Any]:
        """status (running, finished, stopped or failed), started, ended, seed, iteration, series, and perhaps error."""
        return read_json(self.folder / _INFO_FILE, RUN_FORMAT, "run file")

    def update_info(self, **changes: Any) -> None:
        known = self.info() if (self.folder / _INFO_FILE).exists() else {}
        write_json(self.folder / _INFO_FILE, RUN_FORMAT, known | changes)

    def metrics(self) -> Curves:
        return read_curves(self.metrics_path, self.info().get("series", ()))

    def snapshots(self) -> list[Snapshot]:
        """Oldest first."""
        found = []
        for weights in self.folder.iterdir():
            if match := _WEIGHTS_NAME.fullmatch(weights.name):
                state = weights.with_name(".solverstate".join(weights.name.rsplit(".caffemodel", 1)))
                if state.exists():
                    found.append(Snapshot(int(match[1]), weights, state))
        return sorted(found)


class RunWriter:
    """Appends to a run's metrics and log, which others may be reading."""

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
    try:
        if data:
            with path.open("ab") as file:
                file.write(data)
    except OSError as error:
        raise BlobwireError(f"Cannot write {path}: {error.strerror}.") from error


def list_runs(project_folder: Path) -> list[Run]:
    """Oldest first."""
    folders = (path.parent for path in (project_folder / RUNS_FOLDER).glob(f"*/{_INFO_FILE}"))
    return [Run(folder) for folder in sorted(folders, key=lambda folder: (len(folder.name), folder.name))]


def latest_weights(project_folder: Path) -> Path | None:
    """The last snapshot of the newest run that has one."""
    return next((found[-1].weights for run in reversed(list_runs(project_folder)) if (found := run.snapshots())), None)
