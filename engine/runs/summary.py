"""A line about each run, read without opening its curves."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.files import stamp
from .metrics import Curves
from .run import Run, list_runs

_RECENT = 20  # batches, over which the training loss is averaged


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def final_scores(curves: Curves) -> dict[str, dict[str, float]]:
    """The "last" and the "highest" value of each series. JSON has no place for those that are not finite."""
    last, highest = {}, {}
    for name, (iterations, measured) in curves.items():
        values = measured[iterations > 0] if name.startswith("test") else measured  # not the untrained net's score
        if (finite := values[np.isfinite(values)]).size:
            highest[name] = float(finite.max())
            is_dense = name == "loss" and len(values) > 10 * _RECENT
            if math.isfinite(value := float(values[-_RECENT if is_dense else -1 :].mean(dtype=np.float64))):
                last[name] = value
    return {"last": last, "highest": highest}


@dataclass(frozen=True)
class Summary:
    run: Run
    status: str  # queued, running, finished, stopped, stopped early, diverged, failed, interrupted, imported or damaged
    title: str = ""
    note: str = ""
    error: str = ""
    started: datetime | None = None
    seconds: float | None = None
    iteration: int = 0
    max_iter: int = 0
    seed: int | None = None
    loss: float | None = None
    test_loss: float | None = None
    accuracy: float | None = None  # of the last test
    best_accuracy: float | None = None
    best_iteration: int | None = None  # of the snapshot that was kept as the best
    accuracy_series: str | None = None
    resumed_from: str = ""
    can_roll_back: bool = False
    varied: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.run.name} {self.title}".rstrip()


def summarise(run: Run) -> Summary:
    """A run whose files cannot be read is "damaged", and its error says why."""
    try:
        return _summary(run, run.info())
    except BlobwireError as error:
        return Summary(run, "damaged", error=str(error))
    except (KeyError, TypeError, ValueError, AttributeError):
        return Summary(run, "damaged", error=f"The run file {run.info_path} is damaged.")


def _summary(run: Run, info: dict[str, Any]) -> Summary:
    status = str(info["status"])
    if status == "queued" and run.log_path.exists():  # its program ended just as it took the run
        status = "interrupted"
    if status == "running":
        status, curves = status if run.is_running(info) else "interrupted", run.metrics()
        done = curves["loss"][0] if "loss" in curves else np.empty(0)
        info |= final_scores(curves) | {"iteration": done[-1] + 1 if len(done) else 0}
    started, ended = (datetime.fromisoformat(info[key]) if key in info else None for key in ("started", "ended"))
    last, highest = ({name: float(value) for name, value in info.get(key, {}).items()} for key in ("last", "highest"))
    accuracy = info.get("accuracy") or ""
    return Summary(
        run,
        status,
        **run.notes(),
        error=str(info.get("error", "")),
        started=started,
        seconds=(ended - started).total_seconds() if started and ended else None,
        iteration=int(info.get("iteration", 0)),
        max_iter=int(info.get("max_iter", 0)),
        seed=info.get("seed"),
        loss=last.get("loss"),
        test_loss=last.get("test loss"),
        accuracy=last.get(accuracy),
        best_accuracy=highest.get(accuracy),
        best_iteration=info.get("best_iteration"),
        accuracy_series=accuracy or None,
        resumed_from=str(info.get("resumed_from") or ""),
        can_roll_back="rollback" in info,
        varied={str(name): str(value) for name, value in info.get("varied", {}).items()},
    )


class RunList:
    """Reads again only the runs that have changed, so it can be asked often."""

    def __init__(self, project_folder: Path) -> None:
        self.project_folder = project_folder
        self._known: dict[Run, tuple[object, Summary]] = {}

    def read(self) -> list[Summary]:
        """Oldest first."""
        known: dict[Run, tuple[object, Summary]] = {}
        for run in list_runs(self.project_folder):
            stamps = stamp(run.info_path), stamp(run.notes_path)
            old_stamps, summary = self._known.get(run, (None, None))
            if summary is None or stamps != old_stamps or summary.status == "running":
                summary = summarise(run)
            known[run] = stamps, summary
        self._known = known
        return [summary for _, summary in known.values()]


def table_rows(summaries: list[Summary]) -> list[list[object]]:
    """With a title row, and a column for each setting that was varied."""
    varied = list(dict.fromkeys(name for each in summaries for name in each.varied))
    scores = ("iteration", "accuracy", "best_accuracy", "test_loss", "loss", "seconds", "seed", "started", "note")
    rows: list[list[object]] = [["run", "title", "status", *varied, *scores]]
    for each in summaries:
        settings = (each.varied.get(name) for name in varied)
        rows.append([each.run.name, each.title, each.status, *settings, *(getattr(each, name) for name in scores)])
    return rows
