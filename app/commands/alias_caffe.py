"""Make a plain `import caffe` work in this Python, and write the build/tools programs that Caffe's scripts call."""

import sys
from argparse import Namespace
from pathlib import Path

from ...engine.problems import counted
from ...engine.pycaffe import launchers
from ...proto.errors import BlobwireError
from ..flags import FlagParser


def add_flags(parser: FlagParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), help="where build/ goes (default: the working directory)"
    )
    parser.add_switch("module", "write the module; --nomodule leaves Python as it is", default=True)
    parser.add_switch("tools", "write the programs; --notools leaves them out", default=True)
    parser.add_switch("remove", "remove what this command wrote")


def run(options: Namespace) -> None:
    module = launchers.module_file() if options.module else {}
    tools = launchers.launcher_files(options.folder) if options.tools else {}
    if options.remove:
        print(f"Removed {counted(len(launchers.remove_files(module | tools)), 'file')}.")
        return
    if module and (real := launchers.real_caffe()):
        raise BlobwireError(
            f"This Python has a Caffe already, {real}, so nothing was written. "
            "Run scripts with `blobwire python`, or give --nomodule to write only the programs."
        )
    launchers.write_files(module | tools)
    for path in module:
        print(f"`import caffe` now gives Blobwire's pycaffe in {sys.executable}, through {path}.")
    if tools:
        print(f"Caffe's programs are in {options.folder / 'build'}, and draw_net.py is in {options.folder / 'python'}.")
