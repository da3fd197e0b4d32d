"""Handwritten digits for a project: the starter sample that ships with the program, or all of MNIST."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...proto.document import SolverDocument
from ...proto.net_document import NetDocument
from ..progress import Progress, no_progress
from .sets.data_set import database_name
from .sets.published import PUBLISHED, get_published

MIRRORS = PUBLISHED["mnist"].mirrors


class DigitSet(NamedTuple):
    """The two databases, relative to a project's folder."""

    train: str
    test: str
    test_count: int


STARTER = DigitSet(database_name("starter", "train"), database_name("starter", "test"), 2000)
FULL = DigitSet(database_name("mnist", "train"), database_name("mnist", "test"), 10000)


def get_full_mnist(
    folder: Path, progress: Progress = no_progress, source: Path | None = None, mirrors: Sequence[str] = ()
) -> None:
    get_published("mnist", folder, progress, source, mirrors)


def uses_starter(net: NetDocument) -> bool:
    sources = (layer.data_param.source for layer in net.upgraded_layers if layer.HasField("data_param"))
    return any(source in (STARTER.train, STARTER.test) for source in sources)


def switch_mnist(net: NetDocument, solver: SolverDocument, full: bool) -> tuple[NetDocument, SolverDocument]:
    """Point the data layers at all of MNIST, or back at the starter sample, and make a test cover the test set."""
    old, new = (STARTER, FULL) if full else (FULL, STARTER)
    for layer in net.layers:
        settings = layer.message.data_param
        if source := {old.train: new.train, old.test: new.test}.get(settings.source):
            net = net.set_in_layer(layer.id, "data_param.source", source)
        if source == new.test and settings.batch_size and len(solver.message.test_iter) == 1:
            solver = solver.set("test_iter", [-(-new.test_count // settings.batch_size)])
    return net, solver
