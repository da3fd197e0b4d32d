"""Draw a trained layer's filters and, for a picture, its activations and the saliency of the answer."""

from argparse import Namespace
from pathlib import Path

from PIL import Image

from ...engine.recognition.classifier import Classifier
from ...engine.results import Inspector, Trained
from ...engine.results.layer_view import shown_layers, weights_of
from ...engine.results.pictures import activation_tiles, overlay, sheet
from ...proto import files
from ...proto.errors import BlobwireError
from ...proto.values import closest
from ..flags import FlagParser
from ..terminal import placing_problems
from ._trained import add_trained_flags, given_labels, given_transform, model_and_weights


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("picture", nargs="?", type=Path, metavar="PICTURE")
    add_trained_flags(parser)
    parser.add_argument("--layer", help="by default the first")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="where the PNG files go")


def run(options: Namespace) -> None:
    model, weights = model_and_weights(options)
    trained = Trained.read(model, weights)
    with placing_problems(model):
        classifier = Classifier(model, weights, transform=given_transform(options))
    layers = {layer.name: layer for layer in shown_layers(trained)}
    name = options.layer or next(iter(layers), "")
    if name not in layers:
        guess = closest(name, layers)
        raise BlobwireError(f'The net has no layer "{name}" to show.' + (f' Did you mean "{guess}"?' if guess else ""))
    pictures = {}
    if found := weights_of(trained, layers[name], classifier.input_shape):
        pictures["filters"] = sheet(found.filters)
        for title, each in found.histograms:
            print(f"{title}: {each.low:.3g} to {each.high:.3g}, mean {each.mean:.3g}, deviation {each.deviation:.3g}")
    if options.picture:
        seen = Inspector(classifier).inspect(classifier.classify_picture(options.picture), name)
        label, probabilities, image = seen.prediction
        names = dict(enumerate(given_labels(options, classifier.classes) or classifier.names or ()))
        if not classifier.gives_map:
            print(f"{options.picture}: {names.get(label, label)} ({probabilities[label]:.1%})")
        if seen.activations is not None:
            pictures["activations"] = sheet(activation_tiles(seen.activations))
        heats = {"saliency": seen.saliency, "grad_cam": seen.class_map}
        pictures |= {kind: overlay(image, heat) for kind, heat in heats.items() if heat is not None}
    if not pictures:
        raise BlobwireError(f'Layer "{name}" has no weights. Give a picture to see its activations.')
    files.make_folder(options.out)
    for kind, pixels in pictures.items():
        with files.atomic_write(path := options.out / f"{kind}.png") as temporary:
            Image.fromarray(pixels).save(temporary)
        print(f"Wrote {path}")
