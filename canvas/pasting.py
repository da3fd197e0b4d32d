"""Layers to and from the clipboard, as prototxt. What is pasted may come from a web page, prose and all."""

from collections.abc import Collection

from ..proto.document import SolverDocument
from ..proto.legacy_text import upgraded_document
from ..proto.net_document import NetDocument
from ..proto.syntax import plain_text
from ..proto.values import Raw
from .graph import Graph, Link, Port, is_in_place
from .naming import blob_names, layer_names, unique_name
from .rewiring import producers_first

_MOST_REPAIRS = 200


def copy_layers(net: NetDocument, layers: Collection[int]) -> str:
    return "".join(net.layer_text(key).strip("\r\n") + net.style.newline for key in net.index if key in layers)


def paste_layers(graph: Graph, text: str) -> tuple[NetDocument, list[int]]:
    """Add the layers in `text`, with names made unique. Bottoms that they do not make read the net's own blobs."""
    clip = _layers_in(text)
    if not clip.layers:
        return graph.net, []
    start = len(graph.layers)
    net = graph.net.insert_layers(start, [clip.layer_text(key).strip("\r\n") for key in clip.index])
    pasted = list(net.index)[start:]
    net = net.set_in_layers(_renamings(Graph(net), pasted))
    return _feed_dangling_bottoms(Graph(net), pasted), pasted


def paste_solver_fields(solver: SolverDocument, text: str) -> SolverDocument:
    """Copy the solver settings in `text` that are whole and correct."""
    values: dict[str, list[Raw]] = {}
    for block in SolverDocument(plain_text(text)).blocks:
        if not block.flaws:
            for node in filter(lambda node: node.value, block.nodes):
                values.setdefault(node.name, []).append(Raw(node.value))
    for name, written in values.items():
        solver = solver.set(name, written if solver.kind.DESCRIPTOR.fields_by_name[name].is_repeated else written[-1])
    return solver


def _layers_in(text: str) -> NetDocument:
    """The layers alone, with slips of syntax repaired. Mistakes that need a decision stay, to be shown as problems."""
    clip = NetDocument(plain_text(text))
    clip = NetDocument("".join(b.text.rstrip() + "\n" for b in clip.blocks if b.layer is not None or "input" in b.name))
    for _ in range(_MOST_REPAIRS):
        slips = (found for found in clip.diagnostics if found.kind in ("syntax", "misplaced"))
        if not (repair := next((slip.repair for slip in slips if slip.repair), None)):
            break
        clip = clip.spliced(repair.splices)
    return upgraded_document(clip).without_header()


def _renamings(graph: Graph, pasted: list[int]) -> list[tuple[int, tuple[str], object]]:
    """Names change only where they meet one in a layer that runs at the same time."""
    old = graph.layers.keys() - pasted
    named: dict[str, int] = {}
    made: dict[str, int] = {}
    for key in old:
        layer, mask = graph.layers[key], graph.masks[key]
        named[layer.name] = named.get(layer.name, 0) | mask
        made.update({top: made.get(top, 0) | mask for top in layer.top})
    taken = layer_names(graph.net) | blob_names(graph.net)

    def fresh(name: str) -> str:
        taken.add(name := unique_name(name, taken))
        return name

    changes: list[tuple[int, tuple[str], object]] = []
    names: dict[str, str] = {}
    blobs: dict[str, str] = {}
    for key in pasted:
        layer, mask = graph.layers[key], graph.masks[key]
        if layer.name and named.get(layer.name, 0) & mask:
            names[layer.name] = names.get(layer.name) or fresh(layer.name)
            changes.append((key, ("name",), names[layer.name]))
        bottoms = [blobs.get(name, name) for name in layer.bottom]
        for position, top in enumerate(layer.top):
            if top in blobs:
                continue
            if is_in_place(layer, position):
                sources = graph.feeding(Port(key, position))
                if any(link.bottom.layer in old for source in sources for link in graph.reading(source.top)) or (
                    layer.name in names and any(source.top.layer in old for source in sources)
                ):
                    blobs[top] = names.get(layer.name) or fresh(layer.name or top)
            elif made.get(top, 0) & mask:
                blobs[top] = names[top] if top in names else fresh(top)
        changes += [(key, ("bottom",), bottoms), (key, ("top",), [blobs.get(name, name) for name in layer.top])]
    return changes


def _feed_dangling_bottoms(graph: Graph, pasted: list[int]) -> NetDocument:
    """Move pasted layers up where an earlier layer names their tops, as when data is pasted last."""
    makers: dict[str, list[Port]] = {}
    for key in pasted:
        for position, name in enumerate(graph.layers[key].top):
            if not is_in_place(graph.layers[key], position):
                makers.setdefault(name, []).append(Port(key, position))
    for key, layer in graph.layers.items():
        for position, name in enumerate(layer.bottom):
            bottom = Port(key, position)
            for top in makers.get(name, ()):
                unfed = graph.masks[key] & ~sum(graph.links[link] for link in graph.feeding(bottom))
                if unfed & graph.masks[top.layer] and not graph.route(key, top.layer):
                    order = producers_first(list(graph.layers), [*graph.links, Link(top, bottom)])
                    graph = Graph(graph.net.reorder_layers(order))
    return graph.net
