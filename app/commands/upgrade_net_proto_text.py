"""Rewrite an old net's prototxt in today's format, keeping its comments."""

from argparse import Namespace
from pathlib import Path

from ...proto.legacy_text import upgraded_document
from ...proto.net_document import NetDocument
from ._upgrading import add_flags as add_flags
from ._upgrading import upgrade


def run(options: Namespace) -> int:
    return upgrade(options, _read, lambda path, net: net.write(path))


def _read(path: Path) -> NetDocument:
    net = NetDocument.read(path)
    net.raise_errors(path)
    return upgraded_document(net).without_header()
