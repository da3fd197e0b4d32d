"""Where the nodes stand and how they are grouped: the part of a project that prototxt cannot hold."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter
from ..proto.net_document import NetDocument
from .geometry import LINK_HEIGHT, NODE_HEIGHT, NODE_WIDTH, Direction, Point
from .graph import Graph, is_in_place
from .layout import Edge, lay_out

FORMAT_VERSION = 1
_FARTHEST = 1e7
_FRAME_ROOM = 26  # for the name of an open group


@dataclass(frozen=True)
class Group:
    """Layers that can be folded into one node, which then stands where the last of them does."""

    name: str
    layers: frozenset[int]
    folded: bool = False


@dataclass(frozen=True)
class Arrangement:
    positions: Mapping[int, Point] = field(default_factory=dict)  # of each node's top left corner
    direction: Direction = Direction.DOWN
    groups: tuple[Group, ...] = ()
    automatic: bool = True  # until a node is placed by hand, new layers make room for themselves by a new layout

    def moved(self, positions: Mapping[int, Point]) -> "Arrangement":
        return replace(self, positions={**self.positions, **positions}, automatic=False)

    def stand_ins(self, graph: Graph) -> dict[int, int]:
        """For each layer in a folded group, the layer whose node shows the group."""
        stand_ins = {}
        for group in self.groups:
            if group.folded and (members := [key for key in group.layers if key in graph.layers]):
                stand_ins.update(dict.fromkeys(members, max(members, key=graph.net.index.__getitem__)))
        return stand_ins


def node_size(layer: LayerParameter) -> Point:
    return NODE_WIDTH, LINK_HEIGHT if is_in_place(layer) else NODE_HEIGHT


def arranged(graph: Graph, arrangement: Arrangement, only: Collection[int] | None = None) -> Arrangement:
    """With every layer laid out afresh, or `only` some of them and no others."""
    stand_ins, direction = arrangement.stand_ins(graph), arrangement.direction
    node_of = {key: stand_ins.get(key, key) for key in graph.layers if only is None or key in only}
    links = [link for link in graph.links if link.top.layer in node_of and link.bottom.layer in node_of]
    frame_of = {key: group for group in arrangement.groups if not group.folded for key in group.layers}
    # A layer and the in-place layers after it are laid out as one block.
    block_of: dict[int, int] = {}
    offsets: dict[int, float] = {}
    extents: dict[int, Point] = {}  # in flow coordinates
    for key in sorted(set(node_of.values()), key=graph.net.index.__getitem__):
        folded = key in stand_ins
        breadth, depth = direction.flow(*((NODE_WIDTH, NODE_HEIGHT) if folded else node_size(graph.layers[key])))
        maker = None if folded else _chained_to(graph, key)
        if maker in block_of and maker not in stand_ins and frame_of.get(key) is frame_of.get(maker):
            block_of[key] = block = block_of[maker]
            offsets[key] = extents[block][1] + direction.spacing.link
            extents[block] = (extents[block][0], offsets[key] + depth)
        else:
            feeders = [link.top.layer for link in graph.links_into(key)]
            enters_frame = any(frame_of.get(feeder) is not frame_of.get(key) for feeder in feeders)
            block_of[key], offsets[key] = key, _FRAME_ROOM * enters_frame
            extents[key] = (breadth, offsets[key] + depth)
    edges = dict.fromkeys(
        Edge(block_of[node_of[top.layer]], block_of[node_of[key]], 0 if key in stand_ins else port, graph.top_name(top))
        for top, (key, port) in links
    )
    corners = lay_out({key: direction.flow(*extent) for key, extent in extents.items()}, edges, direction)
    positions = {}
    for key, node in node_of.items():
        across, along = direction.flow(*corners[block_of[node]])
        breadth = direction.flow(*node_size(graph.layers[node]))[0] if block_of[node] != node else None
        inset = (extents[block_of[node]][0] - breadth) / 2 if breadth else 0
        positions[key] = positions[node] = direction.flow(across + inset, along + offsets[node])
    return replace(arrangement, positions=positions, automatic=True)


def _chained_to(graph: Graph, layer: int) -> int | None:
    """The layer whose one blob this layer continues in place, if no other wire comes between the two."""
    links = graph.links_into(layer)
    if len(links) != 1 or not is_in_place(graph.layers[layer]) or len(graph.layers[layer].bottom) > 1:
        return None
    maker = links[0].top.layer
    return maker if len(graph.links_from(maker)) == len(graph.layers[maker].top) == 1 else None


def completed(graph: Graph, arrangement: Arrangement) -> Arrangement:
    """The arrangement with a place for every layer. A new one stands after what feeds it, or else after the last."""
    new = [key for key in graph.layers if key not in arrangement.positions]
    if not new:
        return arrangement
    if arrangement.automatic or len(new) == len(graph.layers):
        return arranged(graph, arrangement)
    direction = arrangement.direction
    positions = dict(arrangement.positions)
    step = direction.flow(NODE_WIDTH, NODE_HEIGHT)[1] + direction.spacing.rank
    for key in new:
        placed = [other for other in graph.layers if other in positions]
        feeders = [link.top.layer for link in graph.links_into(key)] or placed
        across, along = max((direction.flow(*positions[other]) for other in feeders), key=lambda point: point[1])
        positions[key] = direction.flow(across, along + step)
        positions = make_room(graph, replace(arrangement, positions=positions), key)
    return replace(arrangement, positions=positions)


def make_room(graph: Graph, arrangement: Arrangement, layer: int) -> dict[int, Point]:
    """Push what a layer feeds along the flow until it is clear of it, then step the layer aside from other nodes."""
    direction, positions = arrangement.direction, dict(arrangement.positions)
    spacing = direction.spacing
    breadth, depth = direction.flow(NODE_WIDTH, NODE_HEIGHT)
    across, along = direction.flow(*positions[layer])
    later = {key: direction.flow(*positions[key]) for key in graph.descendants(layer) if key in positions}
    push = max((along + depth + spacing.rank - point[1] for point in later.values()), default=0)
    if push > 0:
        positions.update({key: direction.flow(point[0], point[1] + push) for key, point in later.items()})
    others = [direction.flow(*positions[key]) for key in graph.layers if key != layer and key in positions]
    for other in sorted(point[0] for point in others if abs(point[1] - along) < depth):
        if abs(other - across) < breadth:
            across = other + breadth + spacing.column
    positions[layer] = direction.flow(across, along)
    return positions


def placed_at(graph: Graph, arrangement: Arrangement, layers: Collection[int], corner: Point) -> Arrangement:
    """Lay some layers out among themselves, with the first at `corner`."""
    corners = arranged(graph, Arrangement(direction=arrangement.direction), set(layers)).positions
    first = next(iter(corners.values()))
    return arrangement.moved(
        {key: (x - first[0] + corner[0], y - first[1] + corner[1]) for key, (x, y) in corners.items()}
    )


def regrouped(graph: Graph, arrangement: Arrangement, groups: tuple[Group, ...]) -> Arrangement:
    """With other groups. Nodes that were placed by hand stay; a group that was laid out folded needs room to open."""
    changed = replace(arrangement, groups=groups)
    shown = graph.layers.keys() - changed.stand_ins(graph).keys()
    stacked = len({arrangement.positions[key] for key in shown}) < len(shown)
    return arranged(graph, changed) if arrangement.automatic or stacked else changed


def to_json(arrangement: Arrangement, net: NetDocument) -> dict[str, Any]:
    keys = _stored_keys(net)
    return {
        "version": FORMAT_VERSION,
        "direction": arrangement.direction.value,
        "automatic": arrangement.automatic,
        "positions": {keys[key]: list(point) for key, point in arrangement.positions.items() if key in keys},
        "groups": [
            {"name": group.name, "layers": [keys[key] for key in keys if key in group.layers], "folded": group.folded}
            for group in arrangement.groups
        ],
    }


def from_json(stored: Any, net: NetDocument) -> Arrangement:
    """Read what `to_json` gave. The net may have been edited elsewhere since, so unknown layers are passed over."""
    ids = {name: key for key, name in _stored_keys(net).items()}
    try:
        if stored["version"] > FORMAT_VERSION:
            raise BlobwireError(f"The node positions are in format {stored['version']}, from a newer Blobwire.")
        positions = {ids[name]: (float(x), float(y)) for name, (x, y) in stored["positions"].items() if name in ids}
        groups = tuple(
            Group(str(group["name"]), frozenset(ids[name] for name in group["layers"] if name in ids), group["folded"])
            for group in stored["groups"]
        )
        if not all(math.hypot(*point) < _FARTHEST for point in positions.values()):
            raise ValueError
        return Arrangement(positions, Direction(stored["direction"]), groups, bool(stored["automatic"]))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise BlobwireError("The file of node positions is damaged.") from None


def _stored_keys(net: NetDocument) -> dict[int, str]:
    """Identities last only while a net is open, so a file names layers, and numbers those that share a name."""
    seen: Counter[str] = Counter()
    keys = {}
    for key, layer, _ in net.layers:
        seen[layer.name] += 1
        keys[key] = layer.name if seen[layer.name] == 1 else f"{layer.name}#{seen[layer.name]}"
    return keys
