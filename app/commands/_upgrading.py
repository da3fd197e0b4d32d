"""What the commands that upgrade old files share."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ...engine.log import log
from ...proto.errors import BlobwireError
from ..flags import FlagParser

_Content = TypeVar("_Content")


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("input", type=Path, help="the old file")
    parser.add_argument("output", type=Path, help="the file to write, which may be the same")


def upgrade(options: Namespace, read: Callable[[Path], _Content], write: Callable[[Path, _Content], None]) -> int:
    """As in Caffe, an input that cannot be read gives the exit status 2."""
    try:
        content = read(options.input)
    except BlobwireError as error:
        print(error, file=sys.stderr)
        return 2
    write(options.output, content)
    log.info("Wrote the upgraded file to %s", options.output)
    return 0
