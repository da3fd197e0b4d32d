"""Making a net and its solver fit a data set."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ....proto.document import SolverDocument
from ....proto.legacy_text import upgraded_document
from ....proto.messages import TEST, TRAIN, LayerParameter, NetStateRule
from ....proto.net_document import DocumentLayer, NetDocument
from ...finetuning.head import heads_of, outputs_of, with_loss, with_outputs
from ...layer import Family
from ...layers import layer_types
from ...state import is_included, net_state
from .data_set import DataSet, PartName, data_set_of

Documents = tuple[NetDocument, SolverDocument]

_BATCH_SIZES = {"train": 64, "test": 100}
_SLOW_BATCH = 16  # a smaller one is usually left over from other data
_PIXEL_SCALE = 1 / 256


class Offer(NamedTuple):
    """A change that should usually go with a data set."""

    label: str
    apply: Callable[[NetDocument, SolverDocument], Documents]


def data_layers(net: NetDocument, phase: int) -> list[DocumentLayer]:
    state, kinds = net_state(net.message, phase), layer_types()
    return [
        layer
        for layer in net.layers
        if (kind := kinds.get(layer.message.type)) and kind.family is Family.DATA and not layer.message.bottom
        if is_included(layer.message, state)
    ]


def data_set_in_use(net: NetDocument, among: Collection[DataSet]) -> DataSet | None:
    sources = {layer.message.data_param.source for layer in data_layers(net, TRAIN)}
    return next((data_set for data_set in among if data_set.source("train") in sources), None)


def use_data_set(
    net: NetDocument, solver: SolverDocument, data_set: DataSet, declined: Collection[str] = ()
) -> Documents:
    """Point the data layers at it, adding any that are missing, and take each offer whose label is not `declined`."""
    documents = _connect(net, data_set), solver
    for offer in _offers(*documents, data_set):
        if offer.label not in declined:
            documents = offer.apply(*documents)
    return documents


def offers(net: NetDocument, solver: SolverDocument, data_set: DataSet) -> list[str]:
    return [offer.label for offer in _offers(_connect(net, data_set), solver, data_set)]


def _connect(net: NetDocument, data_set: DataSet) -> NetDocument:
    net = upgraded_document(net).without_header()
    train, test = (next(iter(data_layers(net, phase)), None) for phase in (TRAIN, TEST))
    model = train or test
    if train is None or train.message.type != "Data":
        net, train = _put(net, train, _data_layer(model and model.message, "train", data_set), 0)
    if test is None or test.message.type != "Data" or test.id == train.id:
        own = test if test and test.id != train.id else None
        if test and not own and train.message.include[:] != [NetStateRule(phase=TRAIN)]:
            net = net.set_in_layer(train.id, "include", [NetStateRule(phase=TRAIN)])
        net, test = _put(net, own, _data_layer((own or train).message, "test", data_set), net.index[train.id] + 1)
    previous = data_set_of(train.message.data_param.source, data_set.folder)
    rescale = data_set.kind == "table" or (previous is not None and previous.kind == "table")
    parts: tuple[tuple[DocumentLayer, PartName], ...] = (train, "train"), (test, "test")
    for layer, part in parts:
        net = net.set_in_layers((layer.id, *each) for each in _settings(layer.message, part, data_set, rescale).items())
    return with_loss(net, train.message.top[-1])


def _put(
    net: NetDocument, old: DocumentLayer | None, new: LayerParameter, at: int
) -> tuple[NetDocument, DocumentLayer]:
    if old:
        net, at = net.replace_layers({old.id: net.format_layer(new)}), net.index[old.id]
    else:
        net = net.insert_layers(at, [new])
    return net, net.layers[at]


def _data_layer(model: LayerParameter | None, part: PartName, data_set: DataSet) -> LayerParameter:
    """It keeps the blobs and the preprocessing of the layer that fed the net before."""
    tops = list(model.top[:2]) if model else []
    layer = LayerParameter(name=f"{part}_data", type="Data", top=tops + ["data", "label"][len(tops) :])
    layer.include.add(phase=part.upper())
    if model and model.HasField("transform_param"):
        layer.transform_param.CopyFrom(model.transform_param)
        if part == "test":
            layer.transform_param.ClearField("mirror")
    else:
        layer.transform_param.scale = _scale(data_set)
    layer.data_param.source, layer.data_param.batch_size = data_set.source(part), _BATCH_SIZES[part]
    return layer


def _scale(data_set: DataSet) -> float:
    """A power of two that brings the values near 1."""
    return 2.0 ** -round(math.log2(data_set.spread or 1)) if data_set.kind == "table" else _PIXEL_SCALE


def _settings(layer: LayerParameter, part: PartName, data_set: DataSet, rescale: bool) -> dict[str, object]:
    """Whatever belonged to the old data goes."""
    transform = layer.transform_param
    changes: dict[str, object] = {"data_param.source": data_set.source(part), "data_param.backend": "LMDB"}
    if not data_set.count(part):
        changes["data_param.source"] = data_set.source("train")
    if transform.HasField("mean_file") and transform.mean_file != data_set.mean_file:
        changes["transform_param.mean_file"] = None
    if transform.mean_value:
        changes["transform_param.mean_value"] = None
    if transform.crop_size > min(data_set.shape[1:]):
        changes["transform_param.crop_size"] = None
    if rescale:
        changes |= {"transform_param.scale": _scale(data_set), "transform_param.mirror": None, "python_param": None}
    return changes


def _offers(net: NetDocument, solver: SolverDocument, data_set: DataSet) -> Iterator[Offer]:
    """For a net that is connected already."""
    train, test = (data_layers(net, phase)[0] for phase in (TRAIN, TEST))
    classes = len(data_set.classes)
    if heads := [head for head in heads_of(net, train.message.top[1:2]) if outputs_of(net.layer(head)) != classes]:
        names = ", ".join(f'"{net.layer(head).name}"' for head in heads)
        yield Offer(
            f"Give {names} {classes} outputs, one for each class",
            lambda net, solver: (with_outputs(net, heads, classes), solver),
        )
    means = [
        (layer.id, "transform_param.mean_file", data_set.mean_file)
        for layer in (train, test)
        if layer.message.transform_param.mean_file != data_set.mean_file
    ]
    if means and not data_set.holds_digits:  # their background is 0 already
        yield Offer("Subtract the mean of the training samples", lambda net, solver: (net.set_in_layers(means), solver))
    yield from _testing(test, solver, data_set.count("test"), train.message.data_param.batch_size)


def _testing(test: DocumentLayer, solver: SolverDocument, count: int, training_batch: int) -> Iterator[Offer]:
    """The batch size must divide the count, or the accuracy would be of some other mix of samples."""
    settings, size = solver.message, test.message.data_param.batch_size
    if not count:
        if settings.test_iter:
            yield Offer("Do not test, as there are no test samples", lambda net, old: (net, old.set("test_iter", None)))
        return
    most = max(size, training_batch)  # which is known to fit in memory
    fitting = (each for each in range(1, min(most, count) + 1) if count % each == 0)
    batch = size if size >= _SLOW_BATCH and count % size == 0 else max(fitting, default=1)

    def apply(net: NetDocument, solver: SolverDocument) -> Documents:
        solver = solver.set(("test_iter", 0), count // batch)
        solver = solver if settings.test_interval else solver.set("test_interval", 500)
        return net.set_in_layer(test.id, "data_param.batch_size", batch), solver

    if (batch, [count // batch]) != (size, settings.test_iter[:1]):
        yield Offer(f"Test each sample once: test_iter {count // batch:,} with batches of {batch}", apply)
