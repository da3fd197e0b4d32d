"""Groups of layers: made from a selection, or found in the net's own structure."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import accumulate

from .arrangement import Group
from .graph import Graph, is_in_place


def grouped(graph: Graph, groups: Iterable[Group], layers: Collection[int]) -> list[Group]:
    """With a new group of some layers, which leave the groups that they were in."""
    members = [key for key in graph.layers if key in layers]
    return [*ungrouped(groups, layers), Group(_name(graph, members), frozenset(members))]


def ungrouped(groups: Iterable[Group], layers: Collection[int]) -> list[Group]:
    rest = (replace(group, layers=group.layers.difference(layers)) for group in groups)
    return [group for group in rest if group.layers]


def find_blocks(graph: Graph) -> list[Group]:
    """The units that a net is built of: each inception or residual block, and each layer with its in-place chain.

    A unit ends where one blob carries everything onwards. Wires from data layers, such as labels, and wires
    that leap most of the way to the end, such as those of detection heads, are not counted.
    """
    keys, index = list(graph.layers), graph.net.index
    reach = list(range(len(keys)))  # how far each layer's wires go
    for top, bottom in graph.links:
        start, end = index[top.layer], index[bottom.layer]
        if graph.links_into(top.layer) and end - start <= 40:
            reach[start] = max(reach[start], end)
    earlier_reach = [0, *accumulate(reach, max)]
    blocks: list[list[int]] = [[]]
    for place, key in enumerate(keys):
        blocks[-1].append(key)
        chained = place + 1 < len(keys) and is_in_place(graph.layers[keys[place + 1]])
        if earlier_reach[place] <= place and not chained:
            blocks.append([])
    units = [unit for block in blocks for unit in _wired_together(graph, block)]
    return [Group(_name(graph, unit), frozenset(unit), folded=True) for unit in units if len(unit) > 1]


def _wired_together(graph: Graph, block: list[int]) -> list[list[int]]:
    """A side classifier stands between the same two blobs as the block beside it, but shares no wire with it."""
    units: list[set[int]] = []
    for key in block:
        makers = {link.top.layer for link in graph.links_into(key)}
        joined = {key}.union(*(unit for unit in units if unit & makers))
        units = [*(unit for unit in units if not unit & makers), joined]
    return [[key for key in block if key in unit] for unit in units]


def _name(graph: Graph, members: list[int]) -> str:
    """What most of the names begin with, as inception_3a or res2a, or else the first name."""
    names = [graph.layers[key].name for key in members if not is_in_place(graph.layers[key])]
    names = names or [graph.layers[members[0]].name]
    starts = Counter(name[: end.start()] for name in names for end in re.finditer(r"[/_\-.]|\Z", name))
    shared = [start for start, count in starts.items() if start and count > max(len(names) * 0.6, 1)]
    return max(shared, key=len, default=names[0] or "group")
