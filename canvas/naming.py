"""Names for new layers and blobs, and renaming a layer or a blob wherever it is used."""

import re
from collections.abc import Container
from itertools import count

from ..proto.errors import BlobwireError
from ..proto.net_document import NetDocument
from .graph import Graph, Port, graph_of, is_in_place


def unique_name(wanted: str, taken: Container[str]) -> str:
    """`wanted` if it is free, or else with its last number raised: conv2 for conv1, data2 for data."""
    if wanted not in taken:
        return wanted
    numbered = re.fullmatch(r"(.*?)([0-9]{1,6})", wanted, re.DOTALL)
    stem, number = (numbered[1], int(numbered[2])) if numbered else (wanted, 1)
    return next(name for later in count(number + 1) if (name := f"{stem}{later}") not in taken)


def layer_names(net: NetDocument) -> set[str]:
    return {layer.message.name for layer in net.layers}


def rename_blob(net: NetDocument, old: str, new: str) -> NetDocument:
    if new == old:
        return net
    if not new.strip():
        raise BlobwireError("A blob needs a name.")
    # Taking a name is fine where that joins nothing that runs together, as for a TRAIN and a TEST data layer.
    graph = graph_of(net)
    made = dict.fromkeys((old, new), 0)
    for key, ends in graph.ends.items():
        for name in made.keys() & ends.tops.values():
            made[name] |= graph.masks[key]
    if made[old] & made[new]:
        raise BlobwireError(f'There is already a blob called "{new}".')
    return net.set_in_layers(
        (key, (side, position), new)
        for ends in graph.ends.values()
        for side, names in (("bottom", ends.bottoms), ("top", ends.tops))
        for (key, position), name in names.items()
        if name == old
    )


def rename_layer(graph: Graph, layer_id: int, new: str) -> NetDocument:
    """Rename a layer, and with it a blob that it makes and that is named after it."""
    layer = graph.layers[layer_id]
    if new == layer.name:
        return graph.net
    if not new.strip():
        raise BlobwireError("A layer needs a name.")
    # Weights are stored by layer name, so only layers that never run together may share one.
    if any(other.name == new and graph.masks[key] & graph.masks[layer_id] for key, other in graph.layers.items()):
        raise BlobwireError(f'There is already a layer called "{new}".')
    net = graph.net.set_in_layer(layer_id, "name", new)
    named_after = layer.name and graph.top_name(Port(layer_id, 0)) == layer.name and not is_in_place(layer)
    return rename_blob(net, layer.name, new) if named_after and new not in graph.blob_names else net
