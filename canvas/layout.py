"""Automatic layout in ranks.

Nets are mostly one long chain with short branches. So the graph is cut into paths, longest first; each path is
drawn dead straight, and is packed against the path that it leaves or joins, on the side where its port lies.
That gives a straight spine, no crossings where branches nest, and a time in proportion to the size.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import NamedTuple

from .geometry import ARROW_ROOM, WIRE_PITCH, Point, Spacing

_LONGEST_CENTRED_BLOCK = 6
_FEWEST_HEADS = 3
_LONGEST_HEAD = 5


class Edge(NamedTuple):
    source: int
    target: int
    port: int  # among the target's bottoms
    blob: str = ""  # wires of one blob travel together


@dataclass(eq=False)
class _Path:
    nodes: list[int]
    parent: "_Path | None" = None
    lanes: int = 0  # for wires that pass its own nodes
    is_dead_end: bool = False
    side: int = 0  # ports between its own and its parent's where they join, signed; 0 if either side will do
    children: list["_Path"] = field(default_factory=list)
    offset: float = 0  # from the parent
    contour: dict[int, Point] = field(default_factory=dict)  # of it and its children, for each rank


def lay_out(sizes: Mapping[int, Point], edges: Iterable[Edge], spacing: Spacing) -> dict[int, Point]:
    """Each node's corner, in flow coordinates. `sizes` is in running order; edges against that order are ignored."""
    if not sizes:
        return {}
    edges = list(edges)
    layout = _Layout(sizes, edges, spacing)
    # Each head of a detector takes up one rank, as a single tall block.
    blocks, inside = dict(sizes), {node: (node, 0.0) for node in sizes}
    for first, *rest in (head for heads in layout.heads.values() for head in heads):
        for node in rest:
            inside[node] = first, blocks[first][1] + spacing.rank
            blocks[first] = blocks[first][0], inside[node][1] + blocks.pop(node)[1]
    if len(blocks) < len(sizes):
        outer = (edge._replace(source=inside[edge.source][0]) for edge in edges if edge.target in blocks)
        layout = _Layout(blocks, outer, spacing)
    across = layout.across()
    tops = layout.along(across)
    return {
        node: (round(across[block] - sizes[node][0] / 2), round(tops[block] + offset))
        for node, (block, offset) in inside.items()
    }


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
        self.heads = {node: heads for node in sizes if (heads := self._heads(node))}

    def _ranks(self) -> dict[int, int]:
        rank: dict[int, int] = {}
        for node in self.sizes:
            rank[node] = max((rank[edge.source] + 1 for edge in self.into[node]), default=0)
        for node in self.sizes:  # a source that is needed late, such as a second label, stands by its reader
            if not self.into[node] and self.out_of[node]:
                rank[node] = min(rank[edge.target] for edge in self.out_of[node]) - 1
        return rank

    def _heads(self, collector: int) -> list[list[int]]:
        """If a node gathers short chains that leave the trunk one after another, as in a detector: those chains."""
        sources = {edge.source for edge in self.into[collector]}
        if len(sources) < _FEWEST_HEADS or any(len(self.out_of[source]) > 1 for source in sources):
            return []
        heads = [[source] for source in sources]
        for head in heads:
            while len(into := self.into[head[0]]) == 1 and len(self.out_of[into[0].source]) == 1:
                head.insert(0, into[0].source)
        ranks = {self.rank[head[0]] for head in heads}
        is_detector = len(ranks) == len(heads) and max(map(len, heads)) <= _LONGEST_HEAD
        return sorted(heads, key=lambda head: self.rank[head[0]]) if is_detector else []

    def across(self) -> dict[int, float]:
        """The centre of each node."""
        root = _Path([])
        paths = self._paths(root)
        spine = root.children[0]
        asides = [path for path in spine.children if path.is_dead_end and len(path.nodes) > 2 and not self.heads]
        spine.children = [path for path in spine.children if path not in asides]
        for path in [*reversed(paths), root]:
            self._pack(path, one_sided=path is root)
        centre = _centres(root)
        if len(root.children) == 1 and not self.heads:
            self._centre_blocks(centre)
        for aside in asides:  # such as an auxiliary classifier: outside everything else
            aside.offset = self.spacing.column + max(
                centre.get(node, spine.offset) + self.sizes[node][0] / 2 - low
                for rank, (low, _) in aside.contour.items()
                for node in self.rows[rank]
            )
            centre |= _centres(aside)
        return centre

    def _paths(self, root: _Path) -> list[_Path]:
        paths: list[_Path] = []
        owner: dict[int, _Path] = {}
        for end in sorted(self.sizes, key=lambda node: (-self.rank[node], -self.place[node])):
            if end in owner:
                continue
            path = self._path_to(end, owner)
            ties = [edge for node in path.nodes for edge in self.out_of[node] if edge.target in owner]
            path.is_dead_end = not ties
            ties += [edge for node in path.nodes for edge in self.into[node] if edge.source in owner]
            if ties:
                self._attach(path, ties, owner)
            path.parent = path.parent or root
            path.parent.children.append(path)
            owner.update(dict.fromkeys(path.nodes, path))
            paths.append(path)
        return paths

    def _path_to(self, end: int, owner: Mapping[int, _Path]) -> _Path:
        nodes = [end]
        while free := [edge for edge in self.into[nodes[-1]] if edge.source not in owner and self._leads(edge)]:
            heads = [node for head in self.heads.get(nodes[-1], ()) for node in head]
            if heads and not any(node in owner for node in heads):  # they share one column
                return _Path([*heads, *nodes[::-1]], lanes=len(free))
            middle = max(edge.port for edge in self.into[nodes[-1]]) / 2
            nodes.append(min(free, key=lambda edge: self._preference(edge, middle)).source)
        return _Path(nodes[::-1])

    def _leads(self, edge: Edge) -> bool:
        """A far wire from a blob that others read too, such as the labels, is no part of a path."""
        return self.rank[edge.target] - self.rank[edge.source] == 1 or len(self.out_of[edge.source]) == 1

    def _preference(self, edge: Edge, middle_port: float) -> tuple[float, ...]:
        return -self.rank[edge.source], abs(edge.port - middle_port), self.place[edge.source]

    def _attach(self, path: _Path, ties: list[Edge], owner: dict[int, _Path]) -> None:
        joins = [edge for edge in ties if edge.source == path.nodes[-1]] if path.lanes else []
        tie = min(joins or ties, key=lambda edge: self.rank[edge.target] - self.rank[edge.source])
        parent = owner.get(tie.target) or owner[tie.source]
        if parent.lanes and not path.lanes and tie.target in owner:  # the trunk stands beyond all its heads
            while parent.parent and parent.parent.lanes:
                parent = parent.parent
            path.parent, path.side = parent, -len(self.sizes)
            return
        path.parent = parent
        for join in (edge for edge in ties if owner.get(edge.target) is parent):
            own = [edge.port for edge in self.into[join.target] if owner.get(edge.source) is parent]
            if own and not path.side:
                path.side = join.port - own[-1]

    def _pack(self, path: _Path, one_sided: bool) -> None:
        """Set the children's offsets, nearest first, each just clear of what is already there."""
        contour = path.contour
        half = max((self.sizes[node][0] / 2 for node in path.nodes), default=0)
        if path.nodes:  # its wires keep a lane through the ranks that it skips
            width = (-half - WIRE_PITCH * path.lanes, half) if path.lanes else (0, 0)
            contour.update(dict.fromkeys(range(self.rank[path.nodes[0]], self.rank[path.nodes[-1]] + 1), width))
        for node in () if path.lanes else path.nodes:
            contour[self.rank[node]] = (-self.sizes[node][0] / 2, self.sizes[node][0] / 2)
        gap = self.spacing.column
        for child in sorted(
            path.children, key=lambda child: (child.is_dead_end, abs(child.side), self.place[child.nodes[0]])
        ):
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
        rows = [[node for node in row if node in centre] for row in self.rows]
        for wide, run in groupby(range(len(rows)), key=lambda rank: len(rows[rank]) > 1):
            ranks = list(run)
            if not wide or len(ranks) > _LONGEST_CENTRED_BLOCK:
                continue
            before = [self.out_of[row[0]] for row in rows[max(ranks[0] - 1, 0) : ranks[0]] if row]
            after = [self.into[row[0]] for row in rows[ranks[-1] + 1 : ranks[-1] + 2] if row]
            if all(len(edges) > 1 for edges in before + after):
                nodes = [node for rank in ranks for node in rows[rank]]
                shift = (min(centre[node] for node in nodes) + max(centre[node] for node in nodes)) / 2
                for node in nodes:
                    centre[node] -= shift

    def along(self, centre: Mapping[int, float]) -> dict[int, float]:
        """The leading edge of each node. Ranks move apart by the wires that travel sideways between them."""
        travels: list[dict[str, Point]] = [{} for _ in self.rows]

        def travel(rank: int, blob: str, *ends: float) -> None:
            ends += travels[rank].get(blob, ())
            travels[rank][blob] = min(ends), max(ends)

        for target, edges in self.into.items():
            ports = 1 + max((edge.port for edge in edges), default=0)
            for source, _, port, blob in edges:
                start, first, last = centre[source], self.rank[source], self.rank[target] - 1
                end = centre[target] + self.sizes[target][0] * ((port + 0.5) / ports - 0.5)
                if first < last and (len(self.out_of[source]) > 1 or target in self.heads):  # it goes round nodes
                    lane = start - self.sizes[source][0] / 2
                    travel(first, blob, start, lane)
                    travel(last, blob, min(lane, end), start, end)
                elif start != end:
                    travel(last, blob, start, end)
        tops, position = {}, 0.0
        for row, wires in zip(self.rows, travels, strict=True):
            tops.update(dict.fromkeys(row, position))
            position += max((self.sizes[node][1] for node in row), default=0) + self.spacing.rank
            if wires:
                position += ARROW_ROOM + WIRE_PITCH * (_most_side_by_side(wires.values()) - 1)
        return tops


def _centres(top: _Path) -> dict[int, float]:
    centre = {}
    waiting = [(top, top.offset)]
    for path, offset in waiting:
        centre.update(dict.fromkeys(path.nodes, offset))
        waiting += [(child, offset + child.offset) for child in path.children]
    return centre


def _most_side_by_side(stretches: Iterable[Point]) -> int:
    ends = sorted((x, step) for low, high in stretches for x, step in ((low - 1, 1), (high + 1, -1)))
    return max(accumulate(step for _, step in ends))
