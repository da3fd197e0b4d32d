"""Train a project once for each combination of some solver or layer settings, and rank the results."""

import contextlib
from argparse import Namespace
from pathlib import Path

from ...engine.project import open_project
from ...engine.runs.summary import Summary, summarise
from ...engine.runs.sweep import Variation, queue_sweep, read_values
from ...proto.errors import BlobwireError
from ...proto.legacy_text import upgraded_document
from ..flags import FlagParser
from ._training import add_queue_flags, chosen_rules, print_runs, train_queued


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("project", type=Path, help="a project's folder, or a net's file")
    example = "such as base_lr=0.1,0.01 or ip1.num_output=100,500"
    parser.add_argument("variations", nargs="+", metavar="FIELD=VALUES", help=example)
    add_queue_flags(parser)


def run(options: Namespace) -> int:
    project = open_project(options.project)
    chosen_rules(options, project.folder)  # a wrong flag should queue nothing
    net, solver = upgraded_document(project.read_net()), project.read_solver()
    with contextlib.chdir(project.folder):
        runs = queue_sweep(project.folder, net, solver, _variations(options.variations))
    status = 0 if options.queue else train_queued(project.folder, options, runs)
    print_runs(sorted(map(summarise, runs), key=_rank))
    return status


def _variations(words: list[str]) -> list[Variation]:
    """The shell splits `base_lr=0.1, 0.01` into two words."""
    texts: list[list[str]] = []
    for word in words:
        if "=" in word:
            texts.append(word.split("=", 1))
        elif texts:
            texts[-1][1] += f" {word}"
        else:
            raise BlobwireError(f'"{word}" should be a field, = and its values, as in base_lr=0.1,0.01.')
    return [Variation(field.strip(), read_values(values)) for field, values in texts]


def _rank(summary: Summary) -> tuple:
    return -(summary.best_accuracy or 0), *((loss is None, loss) for loss in (summary.test_loss, summary.loss))
