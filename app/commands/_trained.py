"""The flags that name a trained net, its classes and its preprocessing."""

import math
from argparse import Namespace
from pathlib import Path

from ...engine.data.lists import read_class_names
from ...engine.data.mean import channel_means
from ...engine.project import open_project
from ...engine.runs.run import latest_weights
from ...proto.errors import BlobwireError
from ...proto.messages import TransformationParameter
from ..flags import FlagParser, finite


def add_model_flags(parser: FlagParser) -> None:
    parser.add_argument("--model", type=Path, required=True, help="a training net, a deploy net or a project's folder")
    parser.add_argument("--weights", type=Path, help="a caffemodel (for a project, by default its newest)")
    parser.add_argument("--labels", type=Path, help="a text file with the name of each class on a line")


def add_trained_flags(parser: FlagParser) -> None:
    add_model_flags(parser)
    parser.add_argument("--mean", help="a .binaryproto or .npy file, or B,G,R values, in place of the net's own")
    parser.add_argument("--scale", type=finite, help="the factor for pixels of 0 to 255, in place of the net's own")


def model_and_weights(options: Namespace) -> tuple[Path, Path]:
    model = open_project(options.model).net_path if options.model.is_dir() else options.model
    weights = options.weights or latest_weights(model.parent)
    if weights is None:
        raise BlobwireError("Give the trained weights with --weights, or train the project first.")
    return model, weights


def given_labels(options: Namespace, classes: int) -> list[str] | None:
    if not options.labels:
        return None
    if len(names := read_class_names(options.labels)) != classes:
        raise BlobwireError(f"{options.labels} names {len(names)} classes, but the net has {classes}.")
    return names


def given_transform(options: Namespace) -> TransformationParameter:
    changes = TransformationParameter(scale=options.scale)
    if options.mean and options.mean.endswith(".npy"):
        changes.mean_value.extend(channel_means(Path(options.mean)))
    elif options.mean:
        try:
            changes.mean_value.extend([float(value) for value in options.mean.split(",")])
        except ValueError:
            changes.mean_file = str(path.absolute()) if (path := Path(options.mean)).exists() else options.mean
    if not all(map(math.isfinite, changes.mean_value)):
        raise BlobwireError(f"--mean {options.mean} has a value that is not a finite number.")
    return changes
