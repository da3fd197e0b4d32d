"""A new layer's name, tops, starting settings and place in the file."""

from ..engine.layer import Family
from ..engine.layers import layer_types
from ..proto.errors import BlobwireError
from ..proto.messages import TEST, TRAIN, LayerParameter, NetStateRule
from ..proto.net_document import NetDocument
from ..proto.prototxt import parse
from .graph import Graph, declared_ports
from .naming import layer_names, unique_name

_TEST_BATCH = 100  # divides the usual test sets


def add_layer(graph: Graph, type_name: str, after: int | None = None) -> tuple[NetDocument, int]:
    """Add an unwired layer with its type's starting settings. Gives its identity too."""
    net = graph.net
    layer = _new_layer(graph, type_name)
    if (partner := _training_data(graph, layer)) is not None:
        _make_test_data(layer, graph.layers[partner])
        net = net.set_in_layer(partner, "include[0].phase", TRAIN)
    if after is not None:
        index = net.index[after] + 1
    elif declared_ports(layer)[0].names:
        index = len(net.layers)
    else:  # data comes first in a net
        index = next(
            (n for n, other in enumerate(net.layers) if declared_ports(other.message)[0].names), len(net.layers)
        )
    net = net.insert_layers(index, [layer])
    return net, net.layers[index].id


def _new_layer(graph: Graph, type_name: str) -> LayerParameter:
    if type_name not in layer_types():
        raise BlobwireError(f'There is no layer type "{type_name}".')
    kind = layer_types()[type_name]
    layer = parse(kind.starter, LayerParameter)
    blobs = graph.blob_names
    stem = kind.short_name or type_name.lower()
    numbered = kind.bottoms.names and kind.family is not Family.LOSS and type_name != "Softmax"
    layer.name = unique_name(f"{stem}1" if numbered else stem, layer_names(graph.net) | blobs)
    layer.type = type_name
    if kind.bottoms.names:
        tops = [layer.name] * max(kind.tops.least, bool(kind.tops.names))
    else:
        tops = ["data", "label"][: 1 if kind.tops.more else len(kind.tops.names)]
    for name in () if layer.top else tops:
        layer.top.append(unique_name(name, blobs | set(layer.top)))
    return layer


def _training_data(graph: Graph, layer: LayerParameter) -> int | None:
    """A second data layer of the same type is meant for TEST, and the first for TRAIN. This gives the first."""
    if declared_ports(layer)[0].names:
        return None
    sources = {key: other for key, other in graph.layers.items() if not declared_ports(other)[0].names}
    if len(sources) != 1:
        return None
    ((key, first),) = sources.items()
    trains = list(first.include) == [NetStateRule(phase=TRAIN)] or (
        len(first.top) > 1 and not graph.ends[key].has_rules
    )
    return key if trains and first.type == layer.type else None


def _make_test_data(layer: LayerParameter, training: LayerParameter) -> None:
    """The same blobs, prepared alike."""
    layer.top[:] = training.top
    del layer.include[:]
    layer.include.add(phase=TEST)
    if training.HasField("transform_param"):
        layer.transform_param.CopyFrom(training.transform_param)
        layer.transform_param.ClearField("mirror")
    start, found, end = training.data_param.source.rpartition("train")
    if found:
        layer.data_param.source = f"{start}test{end}"
        layer.data_param.batch_size = _TEST_BATCH
