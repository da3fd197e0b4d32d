"""Make a net's text give a chosen set of wires.

Prototxt has no wires, only blob names and layer order. This finds an order and names that give the wires, and
changes as little as it can: layers and blobs that the change does not reach keep their places and names.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter
from ..proto.net_document import NetDocument
from .graph import Graph, Link, Port, declared_ports, graph_of, is_in_place, layer_class
from .naming import unique_name

# Caffe's gradients go wrong when a layer overwrites a blob that its maker reads again on the way back.
_MAY_BE_OVERWRITTEN = (
    "Convolution",
    "Deconvolution",
    "InnerProduct",
    "Pooling",
    "BatchNorm",
    "Scale",
    "Bias",
    "Concat",
)
_KEEP_SIGNS = ("ReLU", "Dropout")


def rewire(graph: Graph, links: Mapping[Link, int], removed: Iterable[int] = ()) -> NetDocument:
    """The net with these links, each wanted in a set of states, and without the `removed` layers.

    The links must hold no cycle. Raises BlobwireError if no choice of names gives them.
    """
    gone = set(removed)
    if gone:
        links = {link: mask for link, mask in links.items() if not {link.top.layer, link.bottom.layer} & gone}
    order = producers_first([key for key in graph.layers if key not in gone], links)
    for thorough in (False, True):
        changes = _Naming(graph, links, order, thorough).changes()
        net = (graph.net.remove_layers(gone) if gone else graph.net).set_in_layers(changes).reorder_layers(order)
        made = graph_of(net)
        shifted = links.keys() - made.links.keys()  # bottoms close up when one goes
        if all(any(top == link.top for top, _ in made.links_into(link.bottom.layer)) for link in shifted):
            return net
    raise BlobwireError("Prototxt cannot say that: two layers that run together would have to share one blob name.")


def producers_first(layers: list[int], links: Collection[Link]) -> list[int]:
    """The layers in their order, except that one moves up where an earlier layer needs it."""
    place = {layer: index for index, layer in enumerate(layers)}
    if all(place[top.layer] < place[bottom.layer] for top, bottom in links):
        return layers
    needs = defaultdict(list)
    for link in sorted(links, key=lambda link: -place[link.top.layer]):
        needs[link.bottom.layer].append(link.top.layer)
    order: dict[int, None] = {}
    stack = layers[::-1]
    while stack:
        if needs[stack[-1]]:
            stack.append(needs[stack[-1]].pop())
        else:
            order[stack.pop()] = None
    return list(order)


@dataclass
class _Blob:
    """Tops that must have one name, because they feed one bottom or work in place, and the bottoms they feed."""

    tops: list[Port] = field(default_factory=list)
    bottoms: set[Port] = field(default_factory=set)


class _Naming:
    def __init__(self, graph: Graph, links: Mapping[Link, int], order: list[int], thorough: bool) -> None:
        self.graph, self.links, self.order = graph, links, order
        changed = graph.links.keys() | links.keys() if thorough else graph.links.keys() ^ links.keys()
        self.touched_tops = {link.top for link in changed}
        self.touched_bottoms = {link.bottom for link in changed}
        # Blobs of other names can neither be joined to these nor clash with them.
        names = {"", *map(graph.top_name, self.touched_tops)}
        for ends in (graph.ends[bottom.layer] for bottom in self.touched_bottoms):
            names.update(ends.bottoms.values(), ends.tops.values())
        tops = {top for key in order for top, name in graph.ends[key].tops.items() if name in names}
        self.sources: dict[Port, list[Port]] = defaultdict(list)
        self.readers: dict[Port, list[Link]] = defaultdict(list)
        for link in links:
            if link.top in tops or link.top in self.touched_tops:
                self.sources[link.bottom].append(link.top)
                self.readers[link.top].append(link)
        for key, position in self.readers:  # a wire may start at a top that is not written yet
            tops.update(Port(key, new) for new in range(len(graph.ends[key].tops), position + 1))
        place = {key: index for index, key in enumerate(order)}
        self.tops = sorted(tops, key=lambda top: (place[top.layer], top.position))
        self.in_place = set(filter(self._works_in_place, self.tops))
        self.touched_tops |= {top for top in self.tops if (top in self.in_place) != self._was_in_place(top)}

    def changes(self) -> Iterator[tuple[int, tuple[str], list[str]]]:
        top_names, bottom_names = self._names()
        wanted: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)
        for side, names in (("bottom", dict.fromkeys(self.touched_bottoms, "") | bottom_names), ("top", top_names)):
            for (key, position), name in names.items():
                wanted[key, side][position] = name
        alive = set(self.order)
        for (key, side), renamed in wanted.items():
            layer = self.graph.layers[key]
            old = list(getattr(layer, side))
            new = [renamed.get(n, old[n] if n < len(old) else "") for n in range(max(len(old), max(renamed) + 1))]
            new = _without_gaps(layer, new) if side == "bottom" else new
            if key in alive and new != old:
                yield key, (side,), new

    def _was_in_place(self, port: Port) -> bool:
        return is_in_place(self.graph.layers[port.layer], port.position)

    def _works_in_place(self, port: Port) -> bool:
        sources = self.sources.get(port, [])
        was = self._was_in_place(port)
        if port not in self.touched_bottoms and not (was and self.touched_tops.intersection(sources)):
            return was
        mask = self.graph.masks[port.layer]
        shared = any(link.bottom != port and self.links[link] & mask for top in sources for link in self.readers[top])
        if shared or not sources:
            return False
        if port not in self.touched_bottoms or any(Link(top, port) in self.graph.links for top in sources):
            return was
        layer = self.graph.layers[port.layer]
        kind = layer_class(layer)
        suits = was or (kind is not None and kind.usually_in_place and port.position == 0)
        return suits and all(_may_overwrite(layer, self.graph.layers[top.layer]) for top in sources)

    def _blobs(self) -> list[_Blob]:
        leader = {top: top for top in self.tops}

        def find(top: Port) -> Port:
            while leader[top] != top:
                leader[top] = leader[leader[top]]
                top = leader[top]
            return top

        for bottom, sources in self.sources.items():
            for top in [*sources[1:], *([bottom] if bottom in self.in_place else [])]:
                leader[find(top)] = find(sources[0])
        blobs: dict[Port, _Blob] = defaultdict(_Blob)
        for top in self.tops:
            blobs[find(top)].tops.append(top)
            blobs[find(top)].bottoms.update(link.bottom for link in self.readers.get(top, ()))
        return list(blobs.values())

    def _names(self) -> tuple[dict[Port, str], dict[Port, str]]:
        """The names of the tops and bottoms of every blob that the change reaches."""
        users: dict[str, list[_Blob]] = defaultdict(list)
        unnamed = []
        for blob in self._blobs():
            if self.touched_tops.intersection(blob.tops) or not self.graph.top_name(blob.tops[0]):
                unnamed.append(blob)
            else:
                users[self.graph.top_name(blob.tops[0])].append(blob)
        taken = set(self.graph.blob_names)
        tops, bottoms = {}, {}
        for blob in sorted(unnamed, key=lambda blob: (not self._own_names(blob), -len(blob.bottoms))):
            layer = self.graph.layers[blob.tops[0].layer]
            free = (name for name in self._own_names(blob) if not any(self._clash(blob, b) for b in users[name]))
            stem = self.graph.top_name(blob.tops[0]) if len(layer.top) > 1 else ""
            name = next(free, None) or unique_name(stem or layer.name or "blob", taken)
            taken.add(name)
            users[name].append(blob)
            tops.update(dict.fromkeys(blob.tops, name))
            bottoms.update(dict.fromkeys(blob.bottoms, name))
        return tops, bottoms

    def _own_names(self, blob: _Blob) -> list[str]:
        """The names that a blob has a claim to, best first: those that keep the most wires as they are."""
        makers = [top for top in blob.tops if self.graph.top_name(top) and not self._inherits_name(top)]
        makers.sort(key=lambda top: -sum(link in self.graph.links for link in self.readers.get(top, ())))
        return [self.graph.top_name(top) for top in makers]

    def _inherits_name(self, top: Port) -> bool:
        return (top in self.in_place and top in self.sources) or (self._was_in_place(top) and top not in self.in_place)

    def _clash(self, one: _Blob, other: _Blob) -> bool:
        return bool(self._mask(one.tops) & self._mask([*other.tops, *other.bottoms])) or bool(
            self._mask(other.tops) & self._mask(one.bottoms)
        )

    def _mask(self, ports: Iterable[Port]) -> int:
        mask = 0
        for port in ports:
            mask |= self.graph.masks[port.layer]
        return mask


def _may_overwrite(layer: LayerParameter, maker: LayerParameter) -> bool:
    is_sum = maker.type == "Eltwise" and maker.eltwise_param.operation == maker.eltwise_param.SUM
    return is_sum or maker.type in _MAY_BE_OVERWRITTEN or (maker.type in _KEEP_SIGNS and layer.type in _KEEP_SIGNS)


def _without_gaps(layer: LayerParameter, bottoms: list[str]) -> list[str]:
    """An empty name holds the place of an unwired bottom, where a later one is wired and places have meanings."""
    ports = declared_ports(layer)[0]
    if ports.more and layer_class(layer) and sum(map(bool, bottoms)) >= len(ports.names):
        return [name for name in bottoms if name]
    while bottoms and not bottoms[-1]:
        bottoms.pop()
    return bottoms
