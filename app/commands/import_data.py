"""Make a data set in a project: from pictures, a list, a table, IDX files, CIFAR batches or a database."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from ...engine.data.sets.building import Choices, build_data_set, usual_shape
from ...engine.data.sets.data_set import free_name, list_data_sets
from ...engine.data.sets.scanning import Hints, scan
from ...engine.data.sets.wiring import data_set_in_use
from ...engine.project import open_project
from ..flags import FlagParser
from ..terminal import progress_bar
from ._data_sets import add_project, finish


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:\s*[xX×]\s*(\d+))?", text)):
        raise ArgumentTypeError(f"{text!r} is not a size such as 32 or 64x48")
    return int(match[2] or match[1]), int(match[1])


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("source", type=Path, help="the file or folder to import; its kind is recognised")
    add_project(parser)
    parser.add_argument("--name", help="of the data set (default: after the source)")
    parser.add_argument("--size", type=_size, help="WIDTHxHEIGHT (default: the pictures' own, if they agree)")
    parser.add_switch("gray", "store one channel, or with --nogray three (default: as the pictures are)", None)
    parser.add_argument("--test", type=Path, help="the test samples (default: a neighbour called test or val)")
    parser.add_argument("--test_share", type=float, default=0.2, help="else this share of each class (default: 0.2)")
    parser.add_switch("shuffle", "store the samples in a random order, or with --noshuffle as they come", True)
    parser.add_argument("--seed", type=int, default=0, help="for the split and the order")
    parser.add_argument("--classes", type=Path, help="a text file with the name of each class on a line")
    parser.add_argument("--root", default="", help="the folder from which listed file names start")
    parser.add_argument("--pattern", default="", help="a regular expression whose group is the class in a file's name")
    parser.add_argument("--label_column", default="", help="a table's column of classes, by title or number")


def run(options: Namespace) -> None:
    project = open_project(options.project)
    hints = Hints(options.test, options.classes, options.root, options.pattern, options.label_column)
    with progress_bar("samples") as progress:
        source = scan(options.source, hints, progress)
        usual = usual_shape(source, data_set_in_use(project.read_net(), list_data_sets(project.folder)))
        channels = usual[0] if options.gray is None else 1 if options.gray else 3
        shape = (channels, *(options.size or usual[1:]))
        name = options.name or free_name(project.folder, options.source.resolve().name.partition(".")[0])
        choices = Choices(shape, options.test_share, options.shuffle, abs(options.seed))
        data_set = build_data_set(source, project.folder, name, choices, progress, processes=True)
    finish(project, data_set, options)
