"""The queue. A queued run is a folder like any other, so it outlasts the program, and any program can train it."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.files import reporting
from ...proto.net_document import NetDocument
from ...proto.owner import this_program
from ...proto.values import format_float
from ..checks.solver import check_solver
from ..paths import portable_name
from ..problems import raise_errors
from ..snapshots import snapshot_prefix
from .frozen import frozen_settings, keep_documents, seed_of
from .run import Run, list_runs


def queue_run(
    project_folder: Path,
    net: NetDocument | None,
    solver: SolverDocument,
    *,
    resume: Path | None = None,
    weights: Iterable[Path] = (),
    varied: dict[str, str] | None = None,
) -> Run:
    """`varied` holds the settings that set this run apart, for the table of runs."""
    settings = frozen_settings(net, solver, keep_weights=True)
    raise_errors(check_solver(settings))
    stem, facts = snapshot_prefix(settings, None, project_folder).name, {"status": "queued", "varied": varied or {}}
    return new_run(project_folder, net, solver, stem, seed_of(solver), resume, weights, **facts)


def new_run(
    project_folder: Path, net: NetDocument | None, solver: SolverDocument, stem: str, seed: int, resume: Path | None,
    weights: Iterable[Path], **facts: Any,
) -> Run:  # fmt: skip
    """`stem` starts the names of its snapshots. The run is listed only once all that it needs is written."""
    run = Run.create(project_folder.absolute())
    keep_documents(run, net, solver, stem, seed)
    run.update_info(**facts, seed=seed, max_iter=solver.message.max_iter, **_origin_info(run, resume, weights))
    return run


def queued_runs(project_folder: Path) -> list[Run]:
    """In the order in which they are to be trained."""
    return [run for run in list_runs(project_folder) if not run.log_path.exists() and _is_queued(run)]


def _is_queued(run: Run) -> bool:
    try:
        return run.info().get("status") == "queued"
    except BlobwireError:
        return False


def delete_runs(runs: Sequence[Run]) -> None:
    """Unless a run that stays in the queue needs one of their snapshots."""
    for waiting in (each for each in queued_runs(runs[0].project_folder) if each not in runs):
        resume, weights = origin_of(waiting)
        for run in runs:
            if any(path and path.is_relative_to(run.folder) for path in (resume, *weights)):
                raise BlobwireError(f"The queued run {waiting.name} starts from run {run.name}. Delete both, or wait.")
    for run in runs:
        run.delete()


class TakenError(BlobwireError):
    """Another program was quicker."""


def claim(run: Run) -> None:
    """Making the log claims a queued run, so that two programs can work through one queue."""
    with reporting(f"write {run.log_path}"):
        try:
            run.log_path.touch(exist_ok=False)
        except (FileExistsError, FileNotFoundError):
            raise TakenError(f"Run {run.name} is no longer in the queue.") from None
    run.update_info(status="running", owner=this_program())


def _origin_info(run: Run, resume: Path | None, weights: Iterable[Path]) -> dict[str, Any]:
    name = functools.partial(portable_name, folder=run.project_folder)
    return {"resumed_from": resume and name(resume), "weights": [name(path) for path in weights]}


def origin_of(run: Run) -> tuple[Path | None, list[Path]]:
    """The state that a run resumes, and the weights that it starts from."""
    info, folder = run.info(), run.project_folder
    resume = info.get("resumed_from")
    return folder / resume if resume else None, [folder / name for name in info.get("weights", ())]


def queue_resume(
    run: Run, snapshot: int | str = "last", *, max_iter: int | None = None, base_lr: float | None = None
) -> Run:
    """A new run that goes on from any snapshot of `run`, which stays as it is, or from its "start".

    The "last" of a run that ended before its first snapshot is its start.
    """
    net, solver = run.documents()
    changed, varied = _changed(run, solver, max_iter=max_iter, base_lr=base_lr)
    if snapshot == "start" or (snapshot == "last" and not run.all_snapshots()):
        resume, weights = origin_of(run)
        return queue_run(run.project_folder, net, changed, resume=resume, weights=weights, varied=varied)
    found = run.snapshot(snapshot)
    if changed.message.max_iter <= found.iteration:
        raise BlobwireError(f"The snapshot is of iteration {found.iteration}, so max_iter must be above that.")
    return queue_run(run.project_folder, net, changed, resume=found.state, varied=varied)


class Rollback(NamedTuple):
    iteration: int | None  # of a healthy snapshot, or None for the run's start
    base_lr: float

    def __str__(self) -> str:
        return f"{f'iteration {self.iteration:,}' if self.iteration else 'the start'} with base_lr {self.base_lr:g}"


def rollback_point(run: Run) -> Rollback | None:
    """Where to go back to, and with which rate, if the run went wrong."""
    if not (advice := run.info().get("rollback")):
        return None
    earlier = [snapshot.iteration for snapshot in run.all_snapshots() if 0 < snapshot.iteration <= advice["iteration"]]
    base_lr = run.documents()[1].message.base_lr * advice["factor"]
    return Rollback(max(earlier, default=None), float(f"{base_lr:.3g}"))


def queue_rollback(run: Run) -> Run:
    """A new run from the last healthy state of one that went wrong, with a lower rate."""
    if (point := rollback_point(run)) is None:
        raise BlobwireError(f"Run {run.name} did not go wrong while learning, so there is nothing to roll back.")
    return queue_resume(run, point.iteration or "start", base_lr=point.base_lr)


def _changed(run: Run, solver: SolverDocument, **settings: float | None) -> tuple[SolverDocument, dict[str, str]]:
    varied = dict(run.info().get("varied", {}))
    for name, value in settings.items():
        if value is not None and (changed := solver.set(name, value)).message != solver.message:
            solver = changed
            if name != "max_iter" or name in varied:  # the table shows that anyway
                varied[name] = format_float(value)
    return solver, varied
