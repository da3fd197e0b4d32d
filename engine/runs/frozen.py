"""The copies of a net and a solver that a run trains and keeps, whatever happens to the originals."""

import secrets
from copy import deepcopy

from ...proto.document import SolverDocument
from ...proto.messages import SolverParameter
from ...proto.net_document import NetDocument
from ..project import RUNS_FOLDER, net_field
from .run import Run


def frozen_settings(net: NetDocument | None, solver: SolverDocument, *, keep_weights: bool) -> SolverParameter:
    """The solver's settings, with `net` inside them in place of the file that they name."""
    solver.raise_errors()
    settings = deepcopy(solver.message)
    if not keep_weights:
        settings.ClearField("weights")
    if net is not None:
        net.raise_errors()
        field = net_field(settings)
        settings.ClearField(field)
        getattr(settings, f"{field}_param").CopyFrom(net.message)
    return settings


def seed_of(solver: SolverDocument) -> int:
    """The solver's own, or else a fresh one."""
    return solver.message.random_seed if solver.message.random_seed >= 0 else secrets.randbits(31)


def keep_documents(run: Run, net: NetDocument | None, solver: SolverDocument, stem: str, seed: int) -> None:
    """The kept solver repeats the run when it is trained from the project's folder, by Caffe too."""
    inside = f"{RUNS_FOLDER}/{run.name}"
    if net is not None:
        net.write(run.net_path)
        solver = solver.set(net_field(solver.message), f"{inside}/{run.net_path.name}")
    solver.set("snapshot_prefix", f"{inside}/{stem}").set("random_seed", seed).write(run.solver_path)


def thawed_solver(kept: SolverDocument, usual: SolverDocument) -> SolverDocument:
    """A run's solver, with the files that the project's `usual` one names. It keeps its seed."""
    named = getattr(usual.message, net_field(usual.message))
    kept = kept.set(net_field(kept.message), named or None)
    return kept.set("snapshot_prefix", usual.message.snapshot_prefix or None)
