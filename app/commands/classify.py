"""Classify pictures, or drawings in the pad's .jsonl form, with the preprocessing that the net was trained with."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...engine.data.lists import read_lines
from ...engine.project import open_project
from ...engine.recognition.classifier import Classifier, Prediction
from ...engine.recognition.strokes import read_drawings
from ...engine.runs.run import latest_weights
from ...proto.errors import BlobwireError
from ...proto.messages import TransformationParameter
from ..flags import FlagParser, positive
from ..terminal import placing_problems


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="pictures, and .jsonl files of drawings")
    parser.add_argument("--model", type=Path, required=True, help="a training net, a deploy net or a project's folder")
    parser.add_argument("--weights", type=Path, help="a caffemodel (for a project, by default its newest)")
    parser.add_argument("--labels", type=Path, help="a text file with the name of each class on a line")
    parser.add_argument("--top", type=positive, default=3, help="how many classes to print (default: 3)")
    parser.add_argument("--mean", help="a mean file, or B,G,R values, in place of the net's own")
    parser.add_argument("--scale", type=float, help="the factor for pixels of 0 to 255, in place of the net's own")
    parser.add_switch("digit", "find and redraw a digit in each picture, or with --nodigit only resize it", None)
    parser.add_switch("json", "print a JSON object for each item, with all the probabilities")


def run(options: Namespace) -> int:
    classifier = _classifier(options)
    names = [text for _, text in read_lines(options.labels, "labels file")] if options.labels else classifier.names
    if names is not None and len(names) != classifier.classes:
        raise BlobwireError(f"{options.labels} names {len(names)} classes, but the net has {classifier.classes}.")
    status = 0
    for path in options.files:
        try:
            for place, prediction in _predictions(classifier, path, options.digit):
                print(_json(place, prediction, names) if options.json else _text(place, prediction, names, options.top))
        except BlobwireError as error:
            print(error if str(path) in str(error) else f"{path}: {error}", file=sys.stderr)
            status = 1
    return status


def _classifier(options: Namespace) -> Classifier:
    model = open_project(options.model).net_path if options.model.is_dir() else options.model
    weights = options.weights or latest_weights(model.parent)
    if weights is None:
        raise BlobwireError("Give the trained weights with --weights, or train the project first.")
    changes = TransformationParameter(scale=options.scale)
    if options.mean:
        try:
            changes.mean_value.extend([float(value) for value in options.mean.split(",")])
        except ValueError:
            changes.mean_file = options.mean
    with placing_problems(model):
        classifier = Classifier(model, weights, transform=changes)
    if classifier.preprocessing.is_guessed:
        print(
            "Neither the net nor the weights say how pictures were prepared; see --scale and --mean.", file=sys.stderr
        )
    return classifier


def _predictions(classifier: Classifier, path: Path, as_digit: bool | None) -> Iterator[tuple[dict, Prediction]]:
    if path.suffix.lower() != ".jsonl":
        yield {"file": str(path)}, classifier.classify_picture(path, as_digit=as_digit)
        return
    for line, strokes, _ in read_drawings(path):
        yield {"file": str(path), "line": line}, classifier.classify_strokes(strokes)


def _json(place: dict, prediction: Prediction, names: list[str] | None) -> str:
    name = {"name": names[prediction.label]} if names else {}
    return json.dumps({**place, "label": prediction.label, **name, "probabilities": prediction.probabilities.tolist()})


def _text(place: dict, prediction: Prediction, names: list[str] | None, top: int) -> str:
    best = np.argsort(-prediction.probabilities, kind="stable")[:top]
    answers = (f"{names[label] if names else label} ({prediction.probabilities[label]:.1%})" for label in best)
    return f"{':'.join(map(str, place.values()))}: {', '.join(answers)}"
