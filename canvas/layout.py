"""Automatic layout in ranks.

Nets are mostly one long chain with short branches. So the graph is cut into paths, longest first; each path is
drawn dead straight, and is packed against the path that it leaves or joins, on the side where its port lies.
That gives a straight spine, no crossings where branches nest, and a time in proportion to the size.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from .geometry import Direction, Point

_LONGEST_CENTRED_BLOCK = 6


class Edge(NamedTuple):
    source: int
    target: int
    port: int  # among the target's bottoms


class Spacing(NamedTuple):
    column: float
    rank: float  # room for a blob's label
    bend: float  # more room, where wires cross sideways


SPACINGS = {Direction.DOWN: Spacing(36, 22, 20), Direction.RIGHT: Spacing(34, 112, 30)}


@dataclass(eq=False)
class _Path:
    nodes: list[int]
    parent: "_Path | None" = None
    side: int = 0  # ports between its own and its parent's where they join, signed; 0 if either side will do
    children: list["_Path"] = field(default_factory=list)
    offset: float = 0  # from the parent
    contour: dict[int, Point] = field(default_factory=dict)  # of it and its children, for each rank


def lay_out(sizes: Mapping[int, Point], edges: Iterable[Edge], direction: Direction) -> dict[int, Point]:
    """The top left corner of each node. `sizes` is in running order; edges against that order are ignored."""
    if not sizes:
        return {}
    flow = {node: direction.flow(*size) for node, size in sizes.items()}
    layout = _Layout(flow, edges, SPACINGS[direction])
    across = layout.across()
    tops = layout.along(across)
    return {node: direction.flow(round(across[node] - flow[node][0] / 2), round(tops[node])) for node in sizes}


class _Layout:
    def __init__(self, sizes: Mapping[int, Point], edges: Iterable[Edge], spacing: Spacing) -> None:
        self.sizes, self.spacing = sizes, spacing
        self.place = {node: index for index, node in enumerate(sizes)}
        self.into: dict[int, list[Edge]] = defaultdict(list)
        self.out_of: dict[int, list[Edge]] = defaultdict(list)
        for edge in edges:
            if self.place[edge.source] < self.place[edge.target]:
                self.into[edge.target].append(edge)
                self.out_of[edge.source].append(edge)
        self.rank = self._ranks()
        self.rows: list[list[int]] = [[] for _ in range(max(self.rank.values()) + 1)]
        for node, rank in self.rank.items():
            self.rows[rank].append(node)

    def _ranks(self) -> dict[int, int]:
        rank: dict[int, int] = {}
        for node in self.sizes:
            rank[node] = max((rank[edge.source] + 1 for edge in self.into[node]), default=0)
        for node in self.sizes:  # a source that is needed late, such as a second label, stands by its reader
            if not self.into[node] and self.out_of[node]:
                rank[node] = min(rank[edge.target] for edge in self.out_of[node]) - 1
        return rank

    def across(self) -> dict[int, float]:
        """The centre of each node."""
        root = _Path([])
        paths = self._paths(root)
        for path in [*reversed(paths), root]:
            self._pack(path, one_sided=path is root)
        centre = {}
        for path in paths:
            path.offset += path.parent.offset if path.parent else 0
            centre.update(dict.fromkeys(path.nodes, path.offset))
        if len(root.children) == 1:
            self._centre_blocks(centre)
        return centre

    def _paths(self, root: _Path) -> list[_Path]:
        paths: list[_Path] = []
        owner: dict[int, _Path] = {}
        for end in sorted(self.sizes, key=lambda node: (-self.rank[node], -self.place[node])):
            if end in owner:
                continue
            nodes = [end]
            while free := [edge for edge in self.into[nodes[-1]] if edge.source not in owner]:
                middle = max(edge.port for edge in self.into[nodes[-1]]) / 2
                nodes.append(min(free, key=lambda edge: self._preference(edge, middle)).source)
            path = _Path(nodes[::-1], root)
            ties = [edge for node in nodes for edge in self.out_of[node] if edge.target in owner]
            ties += [edge for node in nodes for edge in self.into[node] if edge.source in owner]
            if ties:
                self._attach(path, ties, owner)
            (path.parent or root).children.append(path)
            owner.update(dict.fromkeys(nodes, path))
            paths.append(path)
        return paths

    def _preference(self, edge: Edge, middle_port: float) -> tuple[float, ...]:
        return -self.rank[edge.source], abs(edge.port - middle_port), self.place[edge.source]

    def _attach(self, path: _Path, ties: list[Edge], owner: dict[int, _Path]) -> None:
        tie = min(ties, key=lambda edge: self.rank[edge.target] - self.rank[edge.source])
        parent = path.parent = owner.get(tie.target) or owner[tie.source]
        for join in (edge for edge in ties if owner.get(edge.target) is parent):
            own = [edge.port for edge in self.into[join.target] if owner.get(edge.source) is parent]
            if own and not path.side:
                path.side = join.port - own[-1]

    def _pack(self, path: _Path, one_sided: bool) -> None:
        """Set the children's offsets, nearest first, each just clear of what is already there."""
        contour = path.contour
        for node in path.nodes:
            contour[self.rank[node]] = (-self.sizes[node][0] / 2, self.sizes[node][0] / 2)
        if path.nodes:  # its wires keep a lane through the ranks that it skips
            for rank in range(self.rank[path.nodes[0]], self.rank[path.nodes[-1]]):
                contour.setdefault(rank, (0, 0))
        half = max((self.sizes[node][0] / 2 for node in path.nodes), default=0)
        gap = self.spacing.column
        for child in sorted(path.children, key=lambda child: (abs(child.side), self.place[child.nodes[0]])):
            spans = [(contour.get(rank, (-half, half)), span) for rank, span in child.contour.items()]
            left = min(mine[0] - theirs[1] for mine, theirs in spans) - gap
            right = max(mine[1] - theirs[0] for mine, theirs in spans) + gap
            goes_left = child.side < 0 or (child.side == 0 and -left < right and not one_sided)
            child.offset = 0 if not contour else left if goes_left else right
            for rank, (low, high) in child.contour.items():
                low, high = low + child.offset, high + child.offset
                known = contour.get(rank, (low, high))
                contour[rank] = (min(known[0], low), max(known[1], high))

    def _centre_blocks(self, centre: dict[int, float]) -> None:
        """Centre a short block of parallel branches on the spine, where it opens and closes with a single node."""
        for wide, run in groupby(range(len(self.rows)), key=lambda rank: len(self.rows[rank]) > 1):
            ranks = list(run)
            if not wide or len(ranks) > _LONGEST_CENTRED_BLOCK:
                continue
            before = [self.out_of[row[0]] for row in self.rows[max(ranks[0] - 1, 0) : ranks[0]] if row]
            after = [self.into[row[0]] for row in self.rows[ranks[-1] + 1 : ranks[-1] + 2] if row]
            if all(len(edges) > 1 for edges in before + after):
                nodes = [node for rank in ranks for node in self.rows[rank]]
                shift = (min(centre[node] for node in nodes) + max(centre[node] for node in nodes)) / 2
                for node in nodes:
                    centre[node] -= shift

    def along(self, centre: Mapping[int, float]) -> dict[int, float]:
        """The leading edge of each node. Ranks move apart where wires must travel sideways between them."""
        travel = [0.0] * len(self.rows)
        for edges in self.into.values():
            for source, target, _ in edges:
                first, last = self.rank[source], self.rank[target] - 1
                sideways = abs(centre[source] - centre[target])
                travel[last] = max(travel[last], sideways + (len(edges) > 1))
                if len(self.out_of[source]) > 1:
                    travel[first] = max(travel[first], min(sideways, 400) + 1)
        tops, position = {}, 0.0
        for row, sideways in zip(self.rows, travel, strict=True):
            depth = max((self.sizes[node][1] for node in row), default=0)
            tops.update({node: position + (depth - self.sizes[node][1]) / 2 for node in row})
            position += depth + self.spacing.rank + (self.spacing.bend + min(sideways / 40, 24) if sideways else 0)
        return tops
