"""A run's folder: the net and solver as trained, the metrics, the log and the snapshots."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...proto import files
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ...proto.owner import is_alive
from ..own_files import read_json, write_json
from ..project import NET_FILE, RUNS_FOLDER, SOLVER_FILE
from ..snapshots import Snapshot, state_beside
from .metrics import Curves, as_curves, read_records

RUN_FORMAT = 1
_INFO_FILE, _NOTES_FILE = "run.json", "notes.json"
MOST_TITLE, MOST_NOTE = 200, 10_000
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
            with files.reporting(f"create the folder {folder}"), suppress(FileExistsError):
                folder.mkdir()
                return cls(folder)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def project_folder(self) -> Path:
        return self.folder.parent.parent

    @property
    def info_path(self) -> Path:
        return self.folder / _INFO_FILE

    @property
    def notes_path(self) -> Path:
        """A file of its own, because users annotate a run while another program trains it."""
        return self.folder / _NOTES_FILE

    @property
    def best_folder(self) -> Path:
        return self.folder / "best"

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
        """The content of run.json, which docs/runs.md describes."""
        return read_json(self.info_path, RUN_FORMAT, "run file")

    def update_info(self, **changes: Any) -> None:
        known = self.info() if self.info_path.exists() else {}
        write_json(self.info_path, RUN_FORMAT, known | changes)

    def notes(self) -> dict[str, str]:
        """Its title and its note."""
        content = read_json(self.notes_path, RUN_FORMAT, "notes file") if self.notes_path.exists() else {}
        return {key: str(content.get(key, "")) for key in ("title", "note")}

    def annotate(self, *, title: str | None = None, note: str | None = None) -> None:
        notes = self.notes()
        for key, text, limit in (("title", title and " ".join(title.split()), MOST_TITLE), ("note", note, MOST_NOTE)):
            if text is not None and len(text) > limit:
                raise BlobwireError(f"A run's {key} can have at most {limit:,} characters.")
            notes[key] = notes[key] if text is None else text.strip()
        write_json(self.notes_path, RUN_FORMAT, notes)

    def documents(self) -> tuple[NetDocument | None, SolverDocument]:
        """As trained. There is no net if the solver holds its own."""
        if not self.solver_path.exists():
            raise BlobwireError(f"Run {self.name} has no net and solver, only curves.")
        net = NetDocument.read(self.net_path) if self.net_path.exists() else None
        return net, SolverDocument.read(self.solver_path)

    def metrics(self) -> Curves:
        records = read_records(self.metrics_path)  # first, so that all their series are named by now
        return as_curves(records, self.info().get("series", ()))

    def snapshots(self) -> list[Snapshot]:
        """Those that the solver or the user asked for, oldest first."""
        return _snapshots_in(self.folder)

    def all_snapshots(self) -> list[Snapshot]:
        """With the best, oldest first."""
        found = {snapshot.iteration: snapshot for snapshot in _snapshots_in(self.best_folder) + self.snapshots()}
        return sorted(found.values())

    def last_good_snapshot(self) -> Snapshot | None:
        """The last one or, if the run diverged, the last from before it went wrong."""
        info = self._readable_info()
        if info.get("status") != "diverged":
            return max(self.snapshots(), default=None)
        healthy = info.get("rollback", {}).get("iteration", 0)
        return max((each for each in self.all_snapshots() if 0 < each.iteration <= healthy), default=None)

    def _readable_info(self) -> dict[str, Any]:
        """A damaged run can still be deleted, and its weights used."""
        with suppress(BlobwireError):
            return self.info()
        return {}

    def snapshot(self, choice: int | str = "last") -> Snapshot:
        """That of an iteration, or the "last" or the "best"."""
        found = {str(snapshot.iteration): snapshot for snapshot in self.all_snapshots()}
        if not found:
            raise BlobwireError(f"Run {self.name} has no snapshots.")
        iteration = {"last": list(found)[-1], "best": self.info().get("best_iteration")}.get(str(choice), choice)
        if str(iteration) not in found:
            raise BlobwireError(f'Run {self.name} has no snapshot "{choice}", only those of {", ".join(found)}.')
        return found[str(iteration)]

    def delete(self) -> None:
        """With its snapshots. A run that is being trained is refused."""
        if self.is_running(self._readable_info()):
            raise BlobwireError(f"Run {self.name} is still training. Stop it first.")
        files.delete(self.folder)

    def is_running(self, info: Mapping[str, Any]) -> bool:
        """The file still says so after a crash."""
        return info.get("status") == "running" and is_alive(info.get("owner"), [self.info_path, self.metrics_path])


def _snapshots_in(folder: Path) -> list[Snapshot]:
    return sorted(
        Snapshot(int(match[1]), weights, state)
        for weights in folder.glob("*.caffemodel*")
        if (match := _WEIGHTS_NAME.fullmatch(weights.name)) and (state := state_beside(weights)).exists()
    )


def list_runs(project_folder: Path) -> list[Run]:
    """Oldest first."""
    folders = (path.parent for path in (project_folder / RUNS_FOLDER).glob(f"*/{_INFO_FILE}"))
    return [Run(folder) for folder in sorted(folders, key=lambda folder: (len(folder.name), folder.name))]


def find_run(project_folder: Path, name: str) -> Run:
    """By its number, its title or "last"."""
    runs = list_runs(project_folder)
    found = runs[-1:] if name == "last" else [run for run in runs if run.name.lstrip("0") == name.lstrip("0")]
    found = found or [run for run in runs if name and run.notes()["title"] == name]
    if len(found) > 1:
        raise BlobwireError(f'Runs {", ".join(run.name for run in found)} are all called "{name}". Give a number.')
    if not found:
        raise BlobwireError(f'There is no run "{name}" in {project_folder / RUNS_FOLDER}.')
    return found[0]


def latest_weights(project_folder: Path) -> Path | None:
    """The last good snapshot of the newest run that has one."""
    snapshots = (run.last_good_snapshot() for run in reversed(list_runs(project_folder)))
    return next((found.weights for found in snapshots if found), None)
