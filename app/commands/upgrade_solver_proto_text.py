"""Rewrite an old solver's prototxt in today's format, keeping its comments."""

from argparse import Namespace
from pathlib import Path

from ...proto.document import SolverDocument
from ._upgrading import add_flags as add_flags
from ._upgrading import upgrade


def run(options: Namespace) -> int:
    return upgrade(options, _read, lambda path, solver: solver.write(path))


def _read(path: Path) -> SolverDocument:
    solver = SolverDocument.read(path)
    solver.raise_errors(path)
    if not solver.written.HasField("solver_type"):
        return solver
    return solver.set("solver_type", None).set("type", solver.message.type)
