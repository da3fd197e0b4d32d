"""The wires of a net: which tops feed which bottoms, in every phase, stage and level at once."""

from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..engine.layer import Layer, Ports
from ..engine.layers import layer_types
from ..engine.state import is_included, net_state
from ..proto.blocks import Block
from ..proto.messages import TEST, TRAIN, LayerParameter, NetState
from ..proto.net_document import DocumentLayer, NetDocument

_MOST_VARIANTS = 8  # of stages, and of levels
_ANY_PORTS = Ports(("blob",), optional=1, more=True)


class Port(NamedTuple):
    """A top or a bottom: a layer's identity and a position."""

    layer: int
    position: int


class Link(NamedTuple):
    top: Port
    bottom: Port


def layer_class(layer: LayerParameter) -> type[Layer] | None:
    return layer_types().get(layer.type)


def declared_ports(layer: LayerParameter) -> tuple[Ports, Ports]:
    """The bottoms and tops that a layer's type allows. A type that we do not know may have any."""
    kind = layer_class(layer)
    return (kind.bottoms, kind.tops) if kind else (_ANY_PORTS, _ANY_PORTS)


def is_in_place(layer: LayerParameter, position: int = 0) -> bool:
    return position < min(len(layer.top), len(layer.bottom)) and layer.top[position] == layer.bottom[position] != ""


class Ends(NamedTuple):
    """A layer's ports with their blob names, as plain values, which are much quicker to read than its message."""

    bottoms: dict[Port, str]
    tops: dict[Port, str]
    in_place: bool
    has_rules: bool


_known_ends: WeakKeyDictionary[Block, Ends] = WeakKeyDictionary()


def _ends_of(layer: DocumentLayer) -> Ends:
    key, message, block = layer
    if block and (known := _known_ends.get(block)):
        return known
    bottoms, tops = ({Port(key, n): name for n, name in enumerate(names)} for names in (message.bottom, message.top))
    ends = Ends(bottoms, tops, is_in_place(message), bool(message.include or message.exclude))
    if block and block.layer is message:  # an old layer's upgrade depends on its neighbours
        _known_ends[block] = ends
    return ends


@lru_cache(maxsize=4)
def graph_of(net: NetDocument) -> "Graph":
    """The steps of one edit ask for the same few graphs."""
    return Graph(net)


class Graph:
    """A set of states is a bit mask over `states`. Each layer has one, and so has each link."""

    def __init__(self, net: NetDocument) -> None:
        self.net = net
        self.layers = {layer.id: layer.message for layer in net.layers}
        self.ends = {layer.id: _ends_of(layer) for layer in net.layers}
        ruled = {key: self.layers[key] for key, ends in self.ends.items() if ends.has_rules}
        self.states = _distinct_states(net, list(ruled.values()))
        self.masks = masks = dict.fromkeys(self.layers, (1 << len(self.states)) - 1)
        for key, layer in ruled.items():
            masks[key] = sum(is_included(layer, state) << bit for bit, state in enumerate(self.states))
        self.links: dict[Link, int] = {}
        makers: dict[str, list[Port]] = defaultdict(list)
        self.blob_names = makers.keys()  # those that are only read too
        for key, (bottoms, tops, _, _) in self.ends.items():
            for bottom, name in bottoms.items():
                unfed = masks[key] if name else 0
                for top in reversed(makers[name]):
                    if shared := unfed & masks[top.layer]:
                        self.links[Link(top, bottom)] = shared
                        unfed &= ~shared
                    if not unfed:
                        break
            for top, name in tops.items():
                makers[name].append(top)

    def links_into(self, layer: int) -> list[Link]:
        return self._by_layer[0].get(layer, [])

    def links_from(self, layer: int) -> list[Link]:
        return self._by_layer[1].get(layer, [])

    def feeding(self, bottom: Port) -> list[Link]:
        return [link for link in self.links_into(bottom.layer) if link.bottom == bottom]

    def reading(self, top: Port) -> list[Link]:
        return [link for link in self.links_from(top.layer) if link.top == top]

    def top_name(self, top: Port) -> str:
        return self.ends[top.layer].tops.get(top, "")

    def route(self, start: int, goal: int) -> list[int] | None:
        """The layers along the shortest run of wires from one layer to another, if there is one."""
        if self.net.index[start] > self.net.index[goal]:  # wires only run down the file
            return None
        came_from = {start: start}
        queue = [start]
        for layer in queue:
            if layer == goal:
                route = [goal]
                while route[-1] != start:
                    route.append(came_from[route[-1]])
                return route[::-1]
            for link in self.links_from(layer):
                if link.bottom.layer not in came_from:
                    came_from[link.bottom.layer] = layer
                    queue.append(link.bottom.layer)
        return None

    def descendants(self, layer: int) -> set[int]:
        found = {layer}
        for link in self.links:  # they come in the order of their consumers
            if link.top.layer in found:
                found.add(link.bottom.layer)
        return found - {layer}

    @cached_property
    def _by_layer(self) -> tuple[dict[int, list[Link]], dict[int, list[Link]]]:
        into, out_of = defaultdict(list), defaultdict(list)
        for link in self.links:
            into[link.bottom.layer].append(link)
            out_of[link.top.layer].append(link)
        return into, out_of


def _distinct_states(net: NetDocument, ruled: list[LayerParameter]) -> list[NetState]:
    """Enough states for each rule to be met in one, and missed in another."""
    rules = [rule for layer in ruled for rule in (*layer.include, *layer.exclude)]
    stages = [(), *(tuple(names) for rule in rules for names in (rule.stage, rule.not_stage[:1]))]
    levels = [0, *(rule.min_level for rule in rules)]
    levels += [rule.max_level + step for rule in rules if rule.HasField("max_level") for step in (0, 1)]
    variants = product(list(dict.fromkeys(levels))[:_MOST_VARIANTS], list(dict.fromkeys(stages))[:_MOST_VARIANTS])
    return [net_state(net.header, phase, level, names) for level, names in variants for phase in (TRAIN, TEST)]
