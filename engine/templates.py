"""The nets from which a new project can start."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import resources
from ..proto import files
from ..proto.document import SolverDocument
from ..proto.errors import BlobwireError
from ..proto.net_document import NetDocument
from .custom import trust
from .data.sets import starters


class Template(NamedTuple):
    title: str
    description: str
    add_data: Callable[[Path], None] = starters.add_starter  # given the project's folder


def _add_example_layer(folder: Path) -> None:
    starters.add_starter(folder)
    example = Path("layers/convolution_mix.py")
    files.make_folder(folder / example.parent)
    files.write_bytes(folder / example, (resources.FOLDER / "templates/custom_layer" / example).read_bytes())
    trust(folder)  # the only code there is ours


TEMPLATES = {
    "lenet": Template("LeNet", "The classic convolutional net for handwritten digits."),
    "digits": Template("Augmented digits", "LeNet on shifted, turned and resized digits. The best for the pad."),
    "logistic": Template("Logistic regression", "One layer: the simplest net that can tell digits apart."),
    "autoencoder": Template("Autoencoder", "Squeezes a digit into 30 numbers, and draws it again."),
    "siamese": Template(
        "Siamese net", "Two branches with shared weights learn which digits are alike.", starters.add_pairs
    ),
    "cifar10_quick": Template(
        "CIFAR-10 quick", "For small colour pictures. It starts on coloured digits.", starters.add_coloured
    ),
    "resnet": Template(
        "Small residual net", "Shortcuts and BatchNorm. It starts on coloured digits.", starters.add_coloured
    ),
    "alexnet": Template(
        "AlexNet", "For large colour pictures. It starts on a few coloured digits.", starters.add_large
    ),
    "custom_layer": Template(
        "Custom layer", "A branched LeNet with ConvolutionMix, a layer written in Python.", _add_example_layer
    ),
    "empty": Template("Empty net", "No layers yet. The starter digits are ready for a Data layer."),
}


def read_template(name: str) -> tuple[NetDocument, SolverDocument]:
    if name not in TEMPLATES:
        raise BlobwireError(f'There is no template "{name}". Use one of: {", ".join(TEMPLATES)}.')
    folder = resources.FOLDER / "templates" / name
    return NetDocument.read(folder / "net.prototxt"), SolverDocument.read(folder / "solver.prototxt")
