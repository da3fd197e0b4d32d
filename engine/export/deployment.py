"""What every export starts from: the net that predicts, with its weights and its preprocessing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, LayerParameter, NetParameter, TransformationParameter
from ..analysis import analyse, probe_now
from ..buffer import Floats, Shape
from ..data.database import open_database
from ..data.datums import parse_datum
from ..data.images import resize_image
from ..data.sets.data_set import data_set_of
from ..data.transformer import Transformer
from ..layers.recurrent import Recurrent
from ..net import Net
from ..paths import find_input
from ..problems import raise_errors
from ..recognition.deploy import deploy_net, input_layer, is_loss, is_source, prediction_layers, source_layer
from ..recognition.preprocessing import Preprocessing, find_preprocessing
from ..state import net_state
from ..weights import read_stored_net, require_weights


@dataclass
class Deployment:
    net: Net
    outputs: list[str]
    preprocessing: Preprocessing | None  # of the first input; without it, the inputs are the net's blobs
    reads_pictures: bool  # of any size, and not samples of the stored shape

    @property
    def transformer(self) -> Transformer:
        assert self.preprocessing is not None
        return Transformer(self.preprocessing.transform, TEST, self.net.folder)

    @property
    def input_shapes(self) -> dict[str, Shape]:
        return {name: self.net.blobs[name].shape for name in self.net.inputs}

    @property
    def classes(self) -> int:
        return math.prod(self.net.blobs[self.outputs[-1]].shape[1:])

    @property
    def class_names(self) -> list[str] | None:
        data_set = self.preprocessing and self.preprocessing.data_set
        return data_set.classes if data_set and len(data_set.classes) == self.classes else None

    def prepared(self, samples: np.ndarray) -> Floats:
        """The first input, from a batch of samples, or of pictures as channels x height x width in BGR order."""
        assert self.preprocessing is not None
        stored, transformer = self.preprocessing.stored, self.transformer
        if self.reads_pictures:
            samples = np.stack([resize_image(picture, *stored[1:]) for picture in samples])
        batch = np.empty((len(samples), *transformer.shape(stored)), np.float32)
        transformer.apply(samples, batch)
        return batch

    def answers(self, inputs: Mapping[str, np.ndarray]) -> dict[str, Floats]:
        """The engine's value of every blob, from a net that remembers no earlier sequence."""
        for layer in (node.layer for node in self.net.nodes if isinstance(node.layer, Recurrent)):
            layer.restore(np.zeros(np.shape(layer.state())))
        self.net.forward(inputs)
        return {name: blob.data_buffer.read() for name, blob in self.net.blobs.items()}


def deploy(
    model: NetParameter,
    weights: Path | Net,
    folder: Path | None,
    *,
    transform: TransformationParameter | None = None,
    preprocess: bool | None = None,
) -> Deployment:
    """A training net is cut down to its prediction, and keeps its data layer's preprocessing.

    A deploy net stays whole, with its own inputs, unless `preprocess` or a `transform` asks for more.
    """
    trained = weights.to_proto() if isinstance(weights, Net) else read_stored_net(weights)
    layers = prediction_layers(model)
    source = source_layer(layers)
    has_loss = any(map(is_loss, layers))
    has_changes = transform is not None and bool(transform.ListFields())
    if preprocess is False and has_changes:
        raise BlobwireError("A mean or a scale is part of the preprocessing, which was asked to be left out.")
    is_described = source.type != "Input" or source.HasField("transform_param") or has_changes
    wants_preprocessing = is_described if preprocess is None else preprocess
    preprocessing, reads_pictures = None, False
    if source.type in ("Data", "ImageData", "WindowData") or (source.type == "Input" and wants_preprocessing):
        preprocessing, reads_pictures = _preprocessing(source, folder, trained, transform)
    elif has_changes:
        raise BlobwireError(f'A mean or a scale cannot be applied to the arrays of layer "{source.name}".')
    if source.type == "Input" and not has_loss:
        if writer := next((layer for layer in layers if layer.type == "HDF5Output"), None):
            raise BlobwireError(
                f'Layer "{writer.name}" cannot be exported: trying the export would overwrite its file.'
            )
        definition = NetParameter(name=model.name, layer=layers)
    else:
        definition = _prediction_net(model.name, layers, folder, preprocessing)
    net = Net(definition, TEST, folder=folder, fill=False)
    try:
        require_weights(
            net.load_weights(weights if isinstance(weights, Path) and not trained.layer else trained).missing
        )
        _require_finite(net)
        if not (outputs := _outputs(net)):
            raise BlobwireError("The net computes nothing from its inputs, so there is nothing to export.")
    except BaseException:
        net.close()
        raise
    if not wants_preprocessing:
        preprocessing, reads_pictures = None, False
    return Deployment(net, outputs, preprocessing, reads_pictures)


def _preprocessing(
    source: LayerParameter, folder: Path | None, trained: NetParameter, changes: TransformationParameter | None
) -> tuple[Preprocessing, bool]:
    """And whether it starts from a picture."""
    if source.type == "Data" and (stored := _table_shape(source, folder)):
        transform = deepcopy(source.transform_param)
        if changes is not None and changes.ListFields():
            raise BlobwireError(f'Layer "{source.name}" reads numbers, not pictures. Set its own mean and scale.')
        return Preprocessing(stored, transform, data_set=data_set_of(source.data_param.source, folder)), False
    found = find_preprocessing(source, folder, trained.layer, changes)
    if found.is_guessed:
        raise BlobwireError("Neither the net nor the weights say how pictures were prepared. Give a scale or a mean.")
    return found, True


def _table_shape(source: LayerParameter, folder: Path | None) -> Shape | None:
    """The shape of a database's samples, if they are not pictures."""
    try:
        with open_database(find_input(source.data_param.source, folder)) as database:
            datum = parse_datum(next(database.values(), b""))
    except BlobwireError:  # a downloaded net comes without its database
        return None
    is_picture = datum.encoded or (datum.data and datum.channels in (1, 3))
    return None if is_picture else (datum.channels, datum.height, datum.width)


def _prediction_net(
    name: str, layers: Sequence[LayerParameter], folder: Path | None, preprocessing: Preprocessing | None
) -> NetParameter:
    """Each array that the prediction needs becomes an input, such as a recurrent net's flags."""
    source = source_layer(layers)
    sources = [layer for layer in layers if is_source(layer)]
    if preprocessing is not None and len(sources) == 1:
        return deploy_net(
            name, layers, (1, *Transformer(preprocessing.transform, TEST, folder).shape(preprocessing.stored))
        )
    unconditional = deepcopy(sources)
    for layer in unconditional:
        del layer.include[:], layer.exclude[:]
    analysis = analyse(unconditional, net_state(NetParameter(), TEST), probe_now(folder))
    raise_errors(analysis.problems)
    shapes = {top: analysis.shape(found) or () for top, found in analysis.latest.items()}
    others = []
    for layer in unconditional:
        if layer.type == "DummyData" and layer.top[0] != source.top[0]:
            others.append(layer)
        else:
            others += [input_layer(top, shapes[top]) for top in layer.top if top != source.top[0]]
    return deploy_net(name, layers, shapes[source.top[0]], others)


def _outputs(net: Net) -> list[str]:
    """In layer order."""
    computed = (link.name for node in net.nodes if not node.layer.is_input for link in node.tops if not link.is_read)
    return [name for name in computed if name in net.outputs]


def _require_finite(net: Net) -> None:
    for name, blobs in net.params.items():
        if not all(np.isfinite(blob.data_buffer.memory).all() for blob in blobs):
            raise BlobwireError(f'The weights of layer "{name}" are not finite: its training diverged.')
