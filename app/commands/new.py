"""Write a project that is ready to train."""

import shlex
from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path

from ...engine.project import create_project
from ...engine.templates import TEMPLATES
from ..flags import FlagParser


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--template", default="lenet", help="the net to start from (default: lenet)")
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = "templates:\n" + "\n".join(f"  {name:22}{each.description}" for name, each in TEMPLATES.items())


def run(options: Namespace) -> None:
    project, template = create_project(options.folder, options.template), TEMPLATES[options.template]
    folder = shlex.quote(str(options.folder))
    print(f"Created {options.folder} from the template {template.title}.")
    print(f"Open it with:  blobwire {folder}")
    if project.read_net().layers:
        print(f"Train it with: blobwire train {folder}")
