"""Make a project's net train on one of its data sets. Without a name, list them."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.sets.data_set import list_data_sets
from ...engine.data.sets.wiring import data_set_in_use
from ...engine.project import open_project
from ...proto.errors import BlobwireError
from ..flags import FlagParser
from ._data_sets import use


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("project", type=Path, help="the project's folder")
    parser.add_argument("name", nargs="?", help="the data set")


def run(options: Namespace) -> None:
    project = open_project(options.project)
    data_sets = {data_set.name: data_set for data_set in list_data_sets(project.folder)}
    if options.name is None:
        in_use = data_set_in_use(project.read_net(), data_sets.values())
        for data_set in data_sets.values():
            print(f"{data_set.name}: {data_set.summary}" + " In use." * (data_set is in_use))
    elif options.name in data_sets:
        use(project, data_sets[options.name])
    else:
        raise BlobwireError(f'The project has no data set "{options.name}". It has: {", ".join(data_sets) or "none"}.')
