"""The deploy net as a view of the net that it comes from. Its layers keep their identities, and so their places."""

from ..engine.analysis import Facts
from ..engine.check import Report, check_document
from ..engine.recognition.deploy import deploy_net, prediction_layers, source_layer
from ..proto.errors import BlobwireError
from .graph import Graph, graph_of, layer_class


def deploy_view(graph: Graph, report: Report, facts: Facts) -> tuple[Graph, Report]:
    """An Input stands for the data, and its prediction for the loss. A net without data is shown as it is."""
    net, state = graph.net, report.analyses[0].state
    every = list(net.message.layer)
    try:
        layers = prediction_layers(net.message, state.stage)
    except BlobwireError:
        return graph, report
    source = source_layer(layers)
    source_id = net.layers[every.index(source)].id
    found = report.layer(net.index[source_id])
    sample = found.tops[0] if found else None
    entry, *kept = deploy_net("", layers, (1, *sample[1:]) if sample else ()).layer
    texts = {source_id: net.format_layer(entry)} if sample and source.type != "Input" else {}
    wanted = {(layer.name, layer.type) for layer in kept}
    running = {key: layer for key, layer in graph.layers.items() if net.index[key] in report.analyses[0].layers}
    ids = {source_id, *(key for key, layer in running.items() if (layer.name, layer.type) in wanted)}
    if kept and not any((layer.name, layer.type) == (kept[-1].name, kept[-1].type) for layer in running.values()):
        for key, layer in running.items():
            if layer.bottom[:1] == kept[-1].bottom[:1] and (kind := layer_class(layer)) and kind.is_loss:
                texts[key] = net.format_layer(kept[-1])
                break
    try:
        deployed = net.replace_layers(texts).remove_layers(graph.layers.keys() - ids - texts.keys())
    except BlobwireError:  # a syntax error is in the way
        return graph, report
    return graph_of(deployed), check_document(deployed, facts, [state])
