"""Rewrite an old caffemodel in today's format."""

from argparse import Namespace

from ...proto import binary
from ._upgrading import add_flags as add_flags
from ._upgrading import upgrade


def run(options: Namespace) -> int:
    return upgrade(options, binary.read_weights, binary.write_message)
