"""What the canvas shows, as plain values: nodes, wires and group frames. The scene draws these and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..engine.check import Report
from ..engine.problems import Severity
from .arrangement import Arrangement, Group
from .geometry import Direction, Point
from .graph import Graph, Link, Port
from .highlight import Highlight
from .nodes import Node, group_node, layer_node


class Wire(NamedTuple):
    """Its ends are (node, slot). One wire can stand for several links into a folded group."""

    start: tuple[int, int]
    end: tuple[int, int]
    blob: str


@dataclass
class Diagram:
    direction: Direction = Direction.DOWN
    nodes: dict[int, Node] = field(default_factory=dict)
    positions: Mapping[int, Point] = field(default_factory=dict)
    wires: dict[Wire, Link] = field(default_factory=dict)
    frames: list[Group] = field(default_factory=list)
    node_of: dict[int, int] = field(default_factory=dict)  # for each layer that is shown
    made_from: dict[int, tuple[Any, Node]] = field(default_factory=dict)  # so that the next diagram can reuse nodes

    def without_marks(self) -> "Diagram":
        return replace(self, nodes={key: node._replace(severity=None) for key, node in self.nodes.items()})


def draw_up(
    graph: Graph,
    report: Report,
    arrangement: Arrangement,
    checked_only: bool,
    highlights: Mapping[int, Highlight],
    previous: Diagram | None = None,
) -> Diagram:
    """With `checked_only`, just the layers and wires of the report's one state appear."""
    ids = list(graph.layers)
    reports = {ids[index]: found for analysis in report.analyses[::-1] for index, found in analysis.layers.items()}
    links: Collection[Link] = graph.links
    if checked_only:
        links = {
            Link(Port(ids[source.layer], source.position), Port(key, position)): None
            for key, found in reports.items()
            for position, source in enumerate(found.sources)
            if source
        }
    severities: dict[int, list[Severity]] = defaultdict(list)
    for problem in report.problems:
        if problem.index is not None:
            severities[ids[problem.index]].append(problem.severity)
    fed, read = dict.fromkeys(ids, 0), dict.fromkeys(ids, 0)
    for (maker, top_position), (reader, bottom_position) in links:
        read[maker] |= 1 << top_position
        fed[reader] |= 1 << bottom_position
    diagram = Diagram(arrangement.direction, positions=arrangement.positions)
    nodes, earlier = diagram.nodes, previous.made_from if previous else {}
    for written in graph.net.layers:
        if (found := reports.get(key := written.id)) or not checked_only:
            checked, shapes = (found.layer, found.tops) if found else (None, [])
            facts = written, checked, shapes, severities.get(key, ()), fed[key], read[key], highlights.get(key)
            made = earlier.get(key)
            diagram.made_from[key] = made = made if made and made[0] == facts else (facts, layer_node(*facts))
            nodes[key] = made[1]
    stand_ins = arrangement.stand_ins(graph)
    diagram.node_of = {key: stand_ins.get(key, key) for key in nodes}
    slots: dict[tuple[bool, Port], int] = {}
    for group in arrangement.groups:
        if members := sorted(group.layers & nodes.keys(), key=graph.net.index.__getitem__):
            if group.folded:
                folded = {key: nodes.pop(key) for key in members}
                nodes[stand_ins[members[0]]] = group_node(group, folded, graph, links, slots)
            else:
                diagram.frames.append(group)
    if not stand_ins:
        diagram.wires = {Wire(*link, graph.top_name(link.top)): link for link in links}
        return diagram
    for link in links:
        top, bottom = link
        if (start := diagram.node_of[top.layer]) != (end := diagram.node_of[bottom.layer]):
            ends = (start, slots.get((True, top), top.position)), (end, slots.get((False, bottom), bottom.position))
            diagram.wires[Wire(*ends, graph.top_name(top))] = link
    return diagram
