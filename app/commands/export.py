"""Write a trained net with its preprocessing, as a folder for Caffe or as an ONNX file."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.lists import read_class_names
from ...engine.export import FORMATS, Format, export_model
from ..flags import FlagParser
from ..terminal import placing_problems
from ._trained import add_trained_flags, given_transform, model_and_weights


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUT", help="a new folder for Caffe, or the ONNX file")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="by default onnx if OUT ends in .onnx")
    add_trained_flags(parser)
    parser.add_switch("preprocess", "start from pictures, or with --nopreprocess from the net's input blob", None)


def run(options: Namespace) -> None:
    model, weights = model_and_weights(options)
    kind: Format = options.format or ("onnx" if options.output.suffix.lower() == ".onnx" else "caffe")
    labels = read_class_names(options.labels) if options.labels else None
    with placing_problems(model):
        report = export_model(
            model, weights, options.output, kind,
            labels=labels, transform=given_transform(options), preprocess=options.preprocess,
        )  # fmt: skip
    print(report)
