"""The nets from which a new project can start."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import resources
from ..proto.document import SolverDocument
from ..proto.errors import BlobwireError
from ..proto.net_document import NetDocument
from .data import mnist


class Template(NamedTuple):
    title: str
    description: str
    add_data: Callable[[Path], None] | None = mnist.add_starter  # given the project's folder
    needs: str = ""  # what the user must supply before it can train


TEMPLATES = {
    "lenet": Template("LeNet", "The classic convolutional net for handwritten digits."),
    "empty": Template("Empty net", "No layers yet. The starter digits are ready for a Data layer."),
}


def read_template(name: str) -> tuple[NetDocument, SolverDocument]:
    if name not in TEMPLATES:
        raise BlobwireError(f'There is no template "{name}". Use one of: {", ".join(TEMPLATES)}.')
    folder = resources.FOLDER / "templates" / name
    return NetDocument.read(folder / "net.prototxt"), SolverDocument.read(folder / "solver.prototxt")
