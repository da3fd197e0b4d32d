"""Writing and reading everything that a run needs to go on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..proto import binary, files
from ..proto.errors import BlobwireError
from ..proto.messages import SolverParameter, SolverState
from . import hdf5_snapshots
from .learning_rate import step_number
from .log import log
from .own_files import read_json, write_json
from .paths import find_input
from .weights import fits

if TYPE_CHECKING:
    from .solver import Solver

RESUME_FORMAT = 1


class Snapshot(NamedTuple):
    iteration: int
    weights: Path
    state: Path


def _resume_file(state: Path) -> Path:
    """Holds what Caffe's format has no place for: data positions and random states."""
    return state.with_name(state.name + ".resume")


def write_snapshot(solver: Solver) -> Snapshot:
    settings, history = solver.settings, solver.updater.history
    as_hdf5 = settings.snapshot_format == SolverParameter.HDF5
    suffix, kind = (".h5", "HDF5") if as_hdf5 else ("", "binary proto")
    stem = f"{solver.snapshot_prefix}_iter_{solver.iteration}"
    snapshot = Snapshot(solver.iteration, Path(f"{stem}.caffemodel{suffix}"), Path(f"{stem}.solverstate{suffix}"))
    files.make_folder(snapshot.weights.parent)
    log.info("Snapshotting to %s file %s", kind, snapshot.weights)
    solver.net.save(snapshot.weights, diff=settings.snapshot_diff, hdf5=as_hdf5)
    log.info("Snapshotting solver state to %s file %s", kind, snapshot.state)
    resume = {"iteration": solver.iteration, "type": settings.type, **solver.positions()}
    write_json(_resume_file(snapshot.state), RESUME_FORMAT, resume)
    step = step_number(settings, max(solver.iteration - 1, 0))
    state = SolverState(iter=solver.iteration, learned_net=str(snapshot.weights), current_step=step)
    if as_hdf5:  # the state comes last, so that it always has its companions
        hdf5_snapshots.write_state(snapshot.state, state, history)
    else:
        parts: binary.Parts = [state.SerializeToString()]
        for buffer in history:
            parts += binary.field_parts(SolverState, "history", binary.blob_parts(buffer.read()))
        binary.write_parts(snapshot.state, parts)
    return snapshot


def read_snapshot(solver: Solver, path: Path) -> None:
    state, history = _read_state(path), solver.updater.history
    afresh = "To start from its weights instead, give the .caffemodel as weights."
    if len(state.history) != len(history):
        raise BlobwireError(
            f"{path} holds {len(state.history)} history blobs, but this net and solver type need {len(history)}. "
            + afresh
        )
    if not all(fits(stored, buffer.shape) for stored, buffer in zip(state.history, history, strict=True)):
        raise BlobwireError(f"{path} was written for a net whose parameters have other shapes.")
    resume = read_json(_resume_file(path), RESUME_FORMAT, "resume file") if _resume_file(path).exists() else {}
    is_ours = resume.get("iteration") == state.iter
    if is_ours and _history_kind(resume.get("type")) != _history_kind(solver.settings.type):
        raise BlobwireError(
            f"{path} was written by {resume.get('type')}, whose history {solver.settings.type} cannot use. {afresh}"
        )
    if state.learned_net:
        _load_weights(solver, path, state.learned_net)
    for stored, buffer in zip(state.history, history, strict=True):
        buffer.write(binary.blob_to_array(stored).reshape(buffer.shape))
    solver.iteration = state.iter
    try:
        if is_ours:
            solver.return_to(resume)
    except (ValueError, KeyError, TypeError, IndexError) as error:
        advice = "Delete it to go on from the start of the data."
        raise BlobwireError(f"{_resume_file(path)} is damaged, or was written for other data. {advice}") from error


def _history_kind(solver_type: str | None) -> str | None:
    return "SGD" if solver_type == "Nesterov" else solver_type


def _read_state(path: Path) -> SolverState:
    try:
        return hdf5_snapshots.read_state(path) if hdf5_snapshots.is_hdf5(path) else binary.read_solver_state(path)
    except BlobwireError as error:
        if not str(error).endswith("it is a weights file."):
            raise
        state = path.with_name(".solverstate".join(path.name.rsplit(".caffemodel", 1)))
        other = f"To go on with that run, give {state}. " if state != path and state.exists() else ""
        raise BlobwireError(f"{error} {other}To fine-tune from it, give it as weights.") from error


def _load_weights(solver: Solver, state: Path, name: str) -> None:
    """The two files usually move together, so the one beside the state wins over the path that it names."""
    beside = state.with_name(name.replace("\\", "/").rpartition("/")[2])
    weights = beside if beside.exists() else find_input(name, state.parent)
    if not weights.exists():
        raise BlobwireError(f"{state} needs the weights {name}, which are neither there nor beside it.")
    if missing := solver.net.load_weights(weights).missing:
        raise BlobwireError(f"{weights} has no weights for {', '.join(missing)}, so it is not from this net's run.")
