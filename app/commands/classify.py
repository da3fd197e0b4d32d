"""Classify pictures, or drawings in the pad's .jsonl form, with the preprocessing that the net was trained with."""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...engine.recognition.classifier import Classifier, Prediction
from ...engine.recognition.strokes import read_drawings
from ...engine.results.files import POLL_SECONDS, FileWatch, with_folders_opened
from ...proto.errors import BlobwireError
from ..flags import FlagParser, positive
from ..terminal import placing_problems
from ._trained import add_trained_flags, given_labels, given_transform, model_and_weights


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="pictures, folders, .jsonl drawings")
    add_trained_flags(parser)
    parser.add_argument("--top", type=positive, default=3, help="how many classes to print (default: 3)")
    parser.add_switch("digit", "find and redraw a digit in each picture, or with --nodigit only resize it", None)
    parser.add_switch("json", "print a JSON object for each item, with all the probabilities")
    parser.add_switch("watch", "classify each file again whenever it changes, until Ctrl+C")


def run(options: Namespace) -> int:
    classifier = _classifier(options)
    names = given_labels(options, classifier.classes) or classifier.names
    status = 0
    for path in _followed(list(with_folders_opened(options.files)), options.watch):
        try:
            for place, prediction in _predictions(classifier, path, options.digit):
                print(_json(place, prediction, names) if options.json else _text(place, prediction, names, options.top))
        except BlobwireError as error:
            print(error if str(path) in str(error) else f"{path}: {error}", file=sys.stderr)
            status = 1
    return status


def _followed(paths: list[Path], watch: bool) -> Iterator[Path]:
    watches = [FileWatch(path) for path in paths if watch]
    yield from paths
    while watches:
        sys.stdout.flush()
        time.sleep(POLL_SECONDS)
        yield from (each.path for each in watches if each.has_changed())


def _classifier(options: Namespace) -> Classifier:
    model, weights = model_and_weights(options)
    with placing_problems(model):
        classifier = Classifier(model, weights, transform=given_transform(options))
    classifier.require_classes("use blobwire inspect")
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
