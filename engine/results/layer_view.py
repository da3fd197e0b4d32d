"""Everything that is shown of one layer."""

from typing import NamedTuple

import numpy as np

from ...proto.messages import LayerParameter
from ..buffer import Shape
from ..problems import format_shape
from ..recognition.deploy import is_loss, is_source, prediction_layers, source_layer
from .pictures import Histogram, Tiles, filter_tiles, histogram
from .trained import Trained


class Weights(NamedTuple):
    filters: Tiles
    histograms: list[tuple[str, Histogram]]  # of each parameter, with a title


def shown_layers(trained: Trained) -> list[LayerParameter]:
    """Those between the data and the loss."""
    layers = prediction_layers(trained.definition)
    return [layer for layer in layers if layer.top and not is_source(layer) and not is_loss(layer)]


def weights_of(trained: Trained, layer: LayerParameter, picture: Shape = ()) -> Weights | None:
    """None if it has none. `picture` is the shape of the net's input, where that is known."""
    parameters = [each for each in trained.parameters(layer.name) if each.size]
    if not parameters:
        return None
    if layer.type == "InnerProduct":  # an old file gives them four axes
        parameters = [each.reshape(each.shape[position - 2 :]) for position, each in enumerate(parameters[:2])]
    reads_picture = layer.bottom[:1] == source_layer(prediction_layers(trained.definition)).top[:1]
    filters = filter_tiles(parameters[0], picture if reads_picture else ())
    return Weights(filters, [(_title(layer, n, each), histogram(each)) for n, each in enumerate(parameters)])


def _title(layer: LayerParameter, position: int, values: np.ndarray) -> str:
    names = {"BatchNorm": ("Mean", "Variance", "Count"), "PReLU": ("Slopes",), "Bias": ("Bias",)}
    titles = names.get(layer.type, ("Weights", "Bias"))
    name = titles[position] if position < len(titles) else f"Parameter {position}"
    return f"{name} {format_shape(values.shape)}"
