"""Where the nodes stand and how they are grouped: the part of a project that prototxt cannot hold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from .geometry import NODE_HEIGHT, NODE_WIDTH, Direction, Point, node_size
from .graph import Graph
from .layout import Edge, lay_out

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


def arranged(graph: Graph, arrangement: Arrangement, only: Collection[int] | None = None) -> Arrangement:
    """With every layer laid out afresh, or `only` some of them and no others."""
    stand_ins, direction = arrangement.stand_ins(graph), arrangement.direction
    flow, gap = direction.flow, direction.spacing.link
    card, chain_link = flow(*node_size(in_place=False)), flow(*node_size(in_place=True))
    node_of = {key: stand_ins.get(key, key) for key in graph.layers if only is None or key in only}
    frame_of = {key: group for group in arrangement.groups if not group.folded for key in group.layers}
    # A layer and the in-place layers after it are laid out as one block.
    block_of: dict[int, int] = {}
    offsets: dict[int, Point] = {}  # in flow coordinates, as are the extents
    extents: dict[int, Point] = {}
    for key in sorted(set(node_of.values()), key=graph.net.index.__getitem__):
        is_link = graph.ends[key].in_place and key not in stand_ins
        breadth, depth = chain_link if is_link else card
        maker = _chained_to(graph, key) if is_link else None
        if maker in block_of and maker not in stand_ins and frame_of.get(key) is frame_of.get(maker):
            block_of[key] = block = block_of[maker]
            whole_breadth, so_far = extents[block]
            offsets[key] = (whole_breadth - breadth) / 2, so_far + gap
            extents[block] = whole_breadth, so_far + gap + depth
        else:
            frame, links = frame_of.get(key), graph.links_into(key) if frame_of else ()
            room = _FRAME_ROOM * any(frame_of.get(link.top.layer) is not frame for link in links)
            block_of[key], offsets[key], extents[key] = key, (0, room), (breadth, room + depth)
    block_of = {key: block_of[node] for key, node in node_of.items()}
    edges = dict.fromkeys(
        Edge(source, target, 0 if key in stand_ins else port, graph.top_name(top))
        for top, (key, port) in graph.links
        if (source := block_of.get(top.layer)) != (target := block_of.get(key))
        if source is not None and target is not None
    )
    corners = lay_out(extents, edges, direction.spacing)
    positions = {}
    for key, node in node_of.items():
        (across, along), (inset, offset) = corners[block_of[key]], offsets[node]
        positions[key] = positions[node] = flow(across + inset, along + offset)
    return replace(arrangement, positions=positions, automatic=True)


def _chained_to(graph: Graph, layer: int) -> int | None:
    """The layer whose one blob this in-place layer continues, if no other wire comes between the two."""
    if len(graph.ends[layer].bottoms) > 1 or len(links := graph.links_into(layer)) != 1:
        return None
    maker = links[0].top.layer
    return maker if len(graph.links_from(maker)) == len(graph.ends[maker].tops) == 1 else None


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
