"""Download MNIST, Fashion-MNIST or CIFAR-10 into a project."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.sets.published import PUBLISHED, get_published
from ...engine.project import open_project
from ..flags import FlagParser, comma_list
from ..terminal import progress_bar
from ._data_sets import add_project, finish


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("name", choices=PUBLISHED)
    add_project(parser)
    parser.add_argument("--from", dest="source", type=Path, help="a folder that has the published files already")
    parser.add_argument("--mirror", type=comma_list, default=[], help="addresses to use in place of the usual ones")


def run(options: Namespace) -> None:
    project = open_project(options.project)
    with progress_bar("") as progress:
        data_set = get_published(options.name, project.folder, progress, options.source, options.mirror)
    finish(project, data_set, options)
