"""The edits that change a net's structure: add, wire, unwire, splice and delete. Each gives a new document."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

from ..engine.layer import Family
from ..engine.layers import layer_types
from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter
from ..proto.net_document import NetDocument
from .graph import Graph, Link, Port, declared_ports, graph_of
from .new_layers import add_layer
from .rewiring import rewire


def refusal(graph: Graph, link: Link) -> str | None:
    """Why a wire cannot be made, if it cannot. Dragging a wire and dropping it both ask here."""
    maker, reader = graph.layers[link.top.layer], graph.layers[link.bottom.layer]
    if link.top.layer == link.bottom.layer:
        return f'That would make a cycle: "{maker.name}" cannot feed itself.'
    if link.bottom.position >= len(reader.bottom) and not has_room(reader, "bottom", link.bottom.position):
        return f'"{reader.name}" takes no {"more " if link.bottom.position else ""}bottoms.'
    if link.top.position >= len(maker.top) and not has_room(maker, "top", link.top.position):
        return f'"{maker.name}" makes no {"more " if link.top.position else ""}tops.'
    if route := graph.route(link.bottom.layer, link.top.layer):
        names = [graph.layers[layer].name for layer in route]
        shown = names if len(names) <= 4 else [*names[:2], "…", names[-1]]
        return f"That would make a cycle: {' → '.join([*shown, names[0]])}."
    if not graph.masks[link.top.layer] & graph.masks[link.bottom.layer]:
        return f'"{maker.name}" and "{reader.name}" never run in the same phase.'
    return None


def has_room(layer: LayerParameter, side: Literal["bottom", "top"], position: int = 0) -> bool:
    ports = declared_ports(layer)[side == "top"]
    return ports.more or position < len(ports.names)


def wire(graph: Graph, link: Link, instead_of: Collection[Link] = ()) -> NetDocument:
    """Add a wire. It replaces those into the same bottom, except from layers that never run with its maker."""
    if reason := refusal(graph, link):
        raise BlobwireError(reason)
    links = _without(graph, set(instead_of) - {link})
    if link in links:
        return rewire(graph, links)
    new = [link, *_twins(graph, link)]
    mask = sum(graph.masks[each.top.layer] for each in new)
    rivals = graph.feeding(link.bottom)
    alone = {old: states for old, states in links.items() if old not in rivals} | _wanted(graph, new)
    partners = {old: links[old] for old in rivals if old in links and not graph.masks[old.top.layer] & mask}
    try:
        return rewire(graph, alone | partners)
    except BlobwireError:
        return rewire(graph, alone)


def _twins(graph: Graph, link: Link) -> list[Link]:
    """The same wire from the data layers of other phases that make the same blob."""
    name, covered, twins = graph.top_name(link.top), graph.masks[link.top.layer], []
    for key, layer in graph.layers.items():
        if name and name in layer.top and not layer.bottom and not graph.masks[key] & covered:
            twin = Link(Port(key, list(layer.top).index(name)), link.bottom)
            if not refusal(graph, twin):
                twins.append(twin)
                covered |= graph.masks[key]
    return twins


def unwire(graph: Graph, doomed: Collection[Link]) -> NetDocument:
    """Remove wires. Where a shared blob name would bring one back, its bottom loses its other wires too."""
    net = rewire(graph, _without(graph, doomed))
    left = graph_of(net)
    if stuck := [link for link in doomed if link in left.links and len(graph.feeding(link.bottom)) > 1]:
        return rewire(graph, _without(graph, {*doomed, *(old for link in stuck for old in graph.feeding(link.bottom))}))
    return net


def delete(graph: Graph, layers: Collection[int], rejoin: bool = False) -> NetDocument:
    """Remove layers. What they fed is fed by their first bottom instead, if asked or if they worked in place."""
    feeding: dict[Port, dict[Port, int]] = defaultdict(dict)
    for (top, bottom), mask in graph.links.items():
        feeding[bottom][top] = mask
    for layer in filter(set(layers).__contains__, graph.layers):
        if not (rejoin or graph.ends[layer].in_place):
            continue
        for link in graph.reading(Port(layer, 0)):
            sources = feeding[link.bottom]
            states = sources.pop(link.top)
            for top, mask in feeding[Port(layer, 0)].items():
                if mask & states:
                    sources[top] = mask & states | sources.get(top, 0)
    links = {Link(top, bottom): mask for bottom, sources in feeding.items() for top, mask in sources.items()}
    return rewire(graph, links, layers)


def splice(graph: Graph, layer: int, wires: Collection[Link]) -> NetDocument:
    """Put a layer into wires from one blob, by its first bottom and its first top."""
    port = Port(layer, 0)
    wires = {other for link in wires for other in graph.feeding(link.bottom)}
    new = [link for old in wires for link in (Link(old.top, port), Link(port, old.bottom))]
    runs_together = [link for link in new if graph.masks[link.top.layer] & graph.masks[link.bottom.layer]]
    for link in runs_together or new:
        if reason := refusal(graph, link):
            raise BlobwireError(reason)
    return rewire(graph, _without(graph, {*wires, *graph.feeding(port)}) | _wanted(graph, runs_together))


def can_splice(layer: LayerParameter) -> bool:
    return has_room(layer, "bottom") and has_room(layer, "top")


def append(graph: Graph, type_name: str, top: Port, branch: bool = False) -> tuple[NetDocument, int]:
    """Add a layer that reads a top. Unless it is a `branch` or a loss, it goes between the top and its readers."""
    net, layer_id = add_layer(graph, type_name, after=top.layer)
    added = graph_of(net)
    kind = layer_types()[type_name]
    if not kind.bottoms.names:
        return add_layer(graph, type_name)
    if (readers := added.reading(top)) and kind.tops.names and not (branch or kind.family is Family.LOSS):
        return splice(added, layer_id, readers), layer_id
    net = wire(added, Link(top, Port(layer_id, 0)))
    if kind.bottoms.names[1:2] in (("label",), ("labels",)):
        for label in _label_tops(graph):
            if not refusal(added := graph_of(net), link := Link(label, Port(layer_id, 1))):
                net = wire(added, link)
    return net, layer_id


def _label_tops(graph: Graph) -> list[Port]:
    """The second tops of the data layers, if there is no doubt about which labels are meant."""
    tops = [Port(key, 1) for key, layer in graph.layers.items() if not layer.bottom and len(layer.top) == 2]
    return tops if len({graph.top_name(top) for top in tops}) == 1 else []


def _without(graph: Graph, doomed: Collection[Link]) -> dict[Link, int]:
    return {link: mask for link, mask in graph.links.items() if link not in doomed}


def _wanted(graph: Graph, links: Iterable[Link]) -> dict[Link, int]:
    return {link: graph.masks[link.top.layer] & graph.masks[link.bottom.layer] for link in links}
