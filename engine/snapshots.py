"""Writing and reading everything that a run needs to go on."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..proto import binary, files
from ..proto.errors import BlobwireError
from ..proto.messages import SolverState
from .learning_rate import step_number
from .log import log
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
    stem = f"{solver.snapshot_prefix}_iter_{solver.iteration}"
    snapshot = Snapshot(solver.iteration, Path(f"{stem}.caffemodel"), Path(f"{stem}.solverstate"))
    files.make_folder(snapshot.weights.parent)
    log.info("Snapshotting to binary proto file %s", snapshot.weights)
    solver.net.save(snapshot.weights, diff=solver.settings.snapshot_diff)
    log.info("Snapshotting solver state to binary proto file %s", snapshot.state)
    resume = {
        "format": RESUME_FORMAT,
        "iteration": solver.iteration,
        "random": solver.random.state(),
        "nets": [net.state() for net in (solver.net, *solver.test_nets)],
    }
    files.write_bytes(_resume_file(snapshot.state), json.dumps(resume).encode())
    step = step_number(solver.settings, max(solver.iteration - 1, 0))
    state = SolverState(iter=solver.iteration, learned_net=str(snapshot.weights), current_step=step)
    for buffer in solver.updater.history:
        binary.store_array(state.history.add(), buffer.read())
    binary.write_message(snapshot.state, state)  # last, so that a state file always has its companions
    return snapshot


def read_snapshot(solver: Solver, path: Path) -> None:
    state, history = binary.read_solver_state(path), solver.updater.history
    if len(state.history) != len(history):
        raise BlobwireError(
            f"{path} holds {len(state.history)} history blobs, but this net and solver type need {len(history)}. "
            "To start from its weights instead, give the .caffemodel as weights."
        )
    if not all(fits(stored, buffer.shape) for stored, buffer in zip(state.history, history, strict=True)):
        raise BlobwireError(f"{path} was written for a net whose parameters have other shapes.")
    resume = _read_resume(_resume_file(path))
    if state.learned_net:
        beside = path.with_name(state.learned_net.replace("\\", "/").rpartition("/")[2])
        solver.net.load_weights(beside if beside.exists() else find_input(state.learned_net, path.parent))
    for stored, buffer in zip(state.history, history, strict=True):
        buffer.write(binary.blob_to_array(stored).reshape(buffer.shape))
    solver.iteration = state.iter
    if resume is not None and resume["iteration"] == state.iter:
        solver.random.restore(resume["random"])
        for net, states in zip((solver.net, *solver.test_nets), resume["nets"], strict=False):
            net.restore(states)


def _read_resume(path: Path) -> dict | None:
    if not path.exists():
        return None
    try:
        resume: dict = json.loads(files.read_bytes(path, "resume file"))
        version = resume["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise BlobwireError(f"{path} is damaged. Delete it to resume from the start of the data.") from error
    if version > RESUME_FORMAT:
        raise BlobwireError(f"{path} was written by a newer Blobwire (format {version}).")
    return resume
