"""Layers to and from the clipboard, as prototxt. What is pasted may come from a web page, prose and all."""

from collections.abc import Collection
from typing import NamedTuple

from google.protobuf.message import Message

from ..engine.problems import counted
from ..proto.document import SolverDocument
from ..proto.errors import BlobwireError
from ..proto.legacy_text import upgraded_document
from ..proto.limits import MAX_MISTAKES
from ..proto.net_document import NetDocument
from ..proto.tokens import plain_text
from ..proto.values import Raw
from .graph import Graph, Link, Port, graph_of, is_in_place
from .naming import layer_names, unique_name
from .rewiring import producers_first

_NET_FILES = {"net", "train_net", "test_net"}


def copy_layers(net: NetDocument, layers: Collection[int]) -> str:
    return "".join(net.layer_text(key).strip("\r\n") + net.style.newline for key in net.index if key in layers)


class Pasted(NamedTuple):
    net: NetDocument
    solver: SolverDocument
    layers: list[int]
    remarks: list[str]  # sentences about what was repaired or left out


def paste(graph: Graph, solver: SolverDocument, text: str) -> Pasted:
    """Add the layers in `text`, or if it has none, take its solver settings."""
    plain = plain_text(text)
    page, settings = NetDocument(plain), _solver_settings(plain)
    remarks = ["Quotes, spaces and comments are now as Caffe needs them."] if plain != text else []
    if page.layers:
        clip, repairs = _repaired_layers(page)
        net, layers = _with_layers(graph, clip)
        if not (graph.layers or net.message.name) and (names := page.root.named("name")):
            net = net.set("name", names[0].value.strip("\"'"))
        remarks += [f"Repaired {counted(repairs, 'slip')} of syntax."] if repairs else []
        if "base_lr" in settings:
            remarks.append("The solver settings were left out: paste them on their own.")
        elif any(block.flaws for block in page.blocks if block.layer is None):
            remarks.append("The text between the layers was left out.")
        return Pasted(net, solver, layers, remarks)
    if not settings:
        raise BlobwireError("The clipboard holds no layers or solver settings in prototxt.")
    if any(solver.root.named(name) for name in _NET_FILES) and settings.keys() & _NET_FILES:
        settings = {name: values for name, values in settings.items() if name not in _NET_FILES}
        remarks.append("They name another net file; the solver still trains this net.")
    for name, values in settings.items():
        solver = solver.set(name, values if solver.kind.DESCRIPTOR.fields_by_name[name].is_repeated else values[-1])
    if any(block.flaws for block in SolverDocument(plain).blocks):
        remarks.append("Text that is no setting was left out.")
    return Pasted(graph.net, solver, [], [f"Pasted {counted(len(settings), 'setting')} into the solver.", *remarks])


def _solver_settings(text: str) -> dict[str, list[Raw | Message]]:
    """Those that are whole, correct and not in the middle of a sentence."""
    values: dict[str, list[Raw | Message]] = {}
    in_sentence = False
    for block in SolverDocument(text).blocks:
        starts_line = not in_sentence or (block.nodes and "\n" in block.text[: block.nodes[0].start])
        for field, value in block.message.ListFields() if starts_line and not block.flaws else ():
            written = [Raw(node.value) for node in block.nodes if node.value]
            values.setdefault(field.name, []).extend(written or (value if field.is_repeated else [value]))
        in_sentence = bool(block.flaws) and block.text.strip() != "" and not block.text.endswith("\n")
    return values


def _with_layers(graph: Graph, clip: NetDocument) -> tuple[NetDocument, list[int]]:
    """Names are made unique. Bottoms that the new layers do not make read the net's own blobs."""
    start = len(graph.layers)
    net = graph.net.insert_layers(start, [clip.layer_text(key).strip("\r\n") for key in clip.index])
    pasted = list(net.index)[start:]
    net = net.set_in_layers(_renamings(graph_of(net), pasted))
    return _feed_dangling_bottoms(graph_of(net), pasted), pasted


def _repaired_layers(page: NetDocument) -> tuple[NetDocument, int]:
    """The layers alone, and how many slips were repaired. Mistakes that need a decision stay, to become problems."""
    blocks = (block for block in page.blocks if block.layer is not None or block.name.startswith("input"))
    texts, repairs = [], 0
    for block in blocks:
        part = NetDocument(block.text.rstrip() + "\n")
        for _ in range(MAX_MISTAKES):
            slips = (found for found in part.diagnostics if found.kind in ("syntax", "misplaced"))
            if not (repair := next((slip.repair for slip in slips if slip.repair), None)):
                break
            part, repairs = part.spliced(repair.splices), repairs + 1
        texts.append(part.text)
    return upgraded_document(NetDocument("".join(texts))).without_header(), repairs


def _renamings(graph: Graph, pasted: list[int]) -> list[tuple[int, tuple[str], object]]:
    """Names change only where they meet one in a layer that runs at the same time."""
    old = graph.layers.keys() - pasted
    named: dict[str, int] = {}
    made: dict[str, int] = {}
    for key in old:
        layer, mask = graph.layers[key], graph.masks[key]
        named[layer.name] = named.get(layer.name, 0) | mask
        made.update({top: made.get(top, 0) | mask for top in layer.top if top not in layer.bottom})
    taken = layer_names(graph.net) | graph.blob_names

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
            if not (is_in_place(graph.layers[key], position) and graph.feeding(Port(key, position))):
                makers.setdefault(name, []).append(Port(key, position))
    for key, layer in graph.layers.items():
        for position, name in enumerate(layer.bottom):
            bottom = Port(key, position)
            for top in makers.get(name, ()):
                unfed = graph.masks[key] & ~sum(graph.links[link] for link in graph.feeding(bottom))
                if unfed & graph.masks[top.layer] and not graph.route(key, top.layer):
                    order = producers_first(list(graph.layers), [*graph.links, Link(top, bottom)])
                    graph = graph_of(graph.net.reorder_layers(order))
    return graph.net
