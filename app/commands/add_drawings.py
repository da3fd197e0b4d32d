"""Add labelled drawings to the digits that a project trains on."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.sets.data_set import list_data_sets
from ...engine.data.sets.drawings import add_drawings
from ...engine.data.sets.wiring import data_set_in_use
from ...engine.project import open_project
from ...proto.errors import BlobwireError
from ..flags import FlagParser
from ..terminal import progress_bar
from ._data_sets import add_project, finish


def add_flags(parser: FlagParser) -> None:
    add_project(parser)
    parser.add_argument("drawings", nargs="?", type=Path, help="a .jsonl file (default: those saved from the pad)")


def run(options: Namespace) -> None:
    project = open_project(options.project)
    if (digits := data_set_in_use(project.read_net(), list_data_sets(project.folder))) is None:
        raise BlobwireError("The net trains on none of the project's data sets. Choose one with use_data.")
    with progress_bar("samples") as progress:
        data_set = add_drawings(digits, options.drawings, progress)
    finish(project, data_set, options)
