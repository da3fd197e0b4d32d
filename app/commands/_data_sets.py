"""What the commands that make data sets share."""

import sys
from argparse import Namespace
from pathlib import Path

from ...engine.data.sets.data_set import DataSet
from ...engine.data.sets.wiring import offers, use_data_set
from ...engine.problems import counted
from ...engine.project import Project
from ..flags import FlagParser

_MOST_CLASSES_SHOWN = 20


def add_project(parser: FlagParser) -> None:
    parser.add_argument("project", type=Path, help="the project's folder")
    parser.add_switch("use", "make the net train on it, or with --nouse leave the net as it is", True)


def finish(project: Project, data_set: DataSet, options: Namespace) -> None:
    print(f"{data_set.name}: {data_set.summary}")
    for name, *counts in list(zip(data_set.classes, *data_set.counts.values(), strict=True))[:_MOST_CLASSES_SHOWN]:
        print(f"  {counts[0]:>9,} {counts[1]:>8,}  {name}")
    for note in data_set.notes:
        print(note)
    if data_set.skipped:
        print(*data_set.skipped, f"Left out {counted(len(data_set.skipped), 'sample')}.", sep="\n", file=sys.stderr)
    if options.use:
        use(project, data_set)


def use(project: Project, data_set: DataSet) -> None:
    net, solver = project.read_net(), project.read_solver()
    net.raise_errors(project.net_path)
    solver.raise_errors(project.solver_path)
    project.save(*use_data_set(net, solver, data_set), project.read_layout())
    print(f"The net now trains on {data_set.name}.", *offers(net, solver, data_set), sep="\n  ")
