"""Writing and reading everything that a run needs to go on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from ..proto import binary, files
from ..proto.errors import BlobwireError
from ..proto.messages import SolverParameter, SolverState
from . import hdf5_snapshots
from .learning_rate import step_number
from .log import log
from .own_files import read_json, write_json
from .paths import find_input, find_output
from .weights import caffemodel_parts, fits

if TYPE_CHECKING:
    from .solver import Solver

RESUME_FORMAT = 1


class Snapshot(NamedTuple):
    iteration: int
    weights: Path
    state: Path


def snapshot_prefix(settings: SolverParameter, path: Path | None, folder: Path | None) -> Path:
    """Without a prefix, or with one that is a folder, snapshots are named after the solver's file."""
    stem = path.stem if path else "solver"
    if not settings.snapshot_prefix:
        return (path.parent if path else folder or Path()) / stem
    prefix = find_output(settings.snapshot_prefix, folder)
    return prefix / stem if prefix.is_dir() or settings.snapshot_prefix.endswith("/") else prefix


def state_beside(weights: Path) -> Path:
    return weights.with_name(".solverstate".join(weights.name.rsplit(".caffemodel", 1)))


def _resume_file(state: Path) -> Path:
    """Holds what Caffe's format has no place for: data positions and random states."""
    return state.with_name(state.name + ".resume")


def _named(prefix: Path, iteration: int, suffix: str = "") -> Snapshot:
    stem = f"{prefix}_iter_{iteration}"
    return Snapshot(iteration, Path(f"{stem}.caffemodel{suffix}"), Path(f"{stem}.solverstate{suffix}"))


def _resume_content(solver: Solver) -> dict[str, Any]:
    return {"iteration": solver.iteration, "type": solver.settings.type, **solver.positions()}


def _state_head(solver: Solver, snapshot: Snapshot) -> SolverState:
    step = step_number(solver.settings, max(solver.iteration - 1, 0))
    # The field holds only UTF-8. The weights are looked for beside the state first, so an odd folder name does no harm.
    weights = str(snapshot.weights).encode(errors="replace").decode()
    return SolverState(iter=solver.iteration, learned_net=weights, current_step=step)


def _state_parts(solver: Solver, snapshot: Snapshot) -> binary.Parts:
    parts: binary.Parts = [_state_head(solver, snapshot).SerializeToString()]
    for buffer in solver.updater.history:
        parts += binary.field_parts(SolverState, "history", binary.blob_parts(buffer.read()))
    return parts


@contextmanager
def _writing(snapshot: Snapshot) -> Iterator[list[Path]]:
    """Where to write the weights, the resume file and, last so that it always has its companions, the state.

    An older snapshot of that name stays until the new one is whole, or its state could meet the new weights.
    """
    files.make_folder(snapshot.weights.parent)
    paths = [snapshot.weights, _resume_file(snapshot.state), snapshot.state]
    if not snapshot.state.exists():
        yield paths
        return
    with ExitStack() as stack:
        staged = [stack.enter_context(files.atomic_write(path)) for path in reversed(paths)][::-1]
        try:
            yield staged
        except BlobwireError as error:
            cause = str(error).rpartition(": ")[2]
            raise BlobwireError(f"Cannot write {snapshot.state}: {cause} The older snapshot is kept.") from error


def write_snapshot(solver: Solver, prefix: Path | None = None) -> Snapshot:
    as_hdf5 = solver.settings.snapshot_format == SolverParameter.HDF5
    suffix, kind = (".h5", "HDF5") if as_hdf5 else ("", "binary proto")
    snapshot = _named(prefix or solver.snapshot_prefix, solver.iteration, suffix)
    with _writing(snapshot) as (weights, resume, state):
        log.info("Snapshotting to %s file %s", kind, snapshot.weights)
        solver.net.save(weights, diff=solver.settings.snapshot_diff, hdf5=as_hdf5)
        log.info("Snapshotting solver state to %s file %s", kind, snapshot.state)
        write_json(resume, RESUME_FORMAT, _resume_content(solver))
        if as_hdf5:
            hdf5_snapshots.write_state(state, _state_head(solver, snapshot), solver.updater.history)
        else:
            binary.write_parts(state, _state_parts(solver, snapshot))
    return snapshot


class HeldSnapshot:
    """A snapshot in memory, which is quick to take and may never need to be written."""

    MOST_VALUES = 32 << 20

    def __init__(self, solver: Solver, prefix: Path) -> None:
        self.snapshot = _named(prefix, solver.iteration)
        self._weights = b"".join(caffemodel_parts(solver.net.name, solver.net.nodes, diff=False))
        self._resume, self._state = _resume_content(solver), b"".join(_state_parts(solver, self.snapshot))

    @classmethod
    def suits(cls, solver: Solver) -> bool:
        """Whether the net is small enough that a copy will not be missed."""
        return sum(buffer.count for buffer in solver.updater.history) <= cls.MOST_VALUES

    def write(self) -> Snapshot:
        with _writing(self.snapshot) as (weights, resume, state):
            files.write_bytes(weights, self._weights)
            write_json(resume, RESUME_FORMAT, self._resume)
            files.write_bytes(state, self._state)
        return self.snapshot


def delete_snapshot(snapshot: Snapshot) -> None:
    for path in (snapshot.state, _resume_file(snapshot.state), snapshot.weights):
        with suppress(OSError):  # one that stays does no harm
            path.unlink()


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
    except (ValueError, LookupError, TypeError, OverflowError) as error:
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
        state = state_beside(path)
        other = f"To go on with that run, give {state}. " if state != path and state.exists() else ""
        raise BlobwireError(f"{error} {other}To fine-tune from it, give it as weights.") from error


def _load_weights(solver: Solver, state: Path, name: str) -> None:
    """The two files usually move together, so the one beside the state wins over the path that it names."""
    beside = state.parent / PureWindowsPath(name).name
    weights = beside if beside.exists() else find_input(name, state.parent)
    if not weights.exists():
        raise BlobwireError(f"{state} needs the weights {name}, which are neither there nor beside it.")
    if missing := solver.net.load_weights(weights).missing:
        raise BlobwireError(f"{weights} has no weights for {', '.join(missing)}, so it is not from this net's run.")
