"""What the canvas shows, as plain values: nodes, wires and group frames. The scene draws these and nothing else."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, get_args

from ..engine.analysis import LayerReport
from ..engine.buffer import Shape
from ..engine.check import Report
from ..engine.fork_layers import FORK_OF
from ..engine.layer import Family
from ..engine.problems import Problem, Severity, counted, format_shape
from ..proto import syntax
from ..proto.messages import LayerParameter, NetStateRule, Phase
from .arrangement import Arrangement, Group, node_size
from .geometry import NODE_HEIGHT, NODE_WIDTH, Direction, Point
from .graph import Graph, Link, Port, declared_ports, layer_class
from .highlight import Highlight, Tone

_SEVERITIES = list(Severity)
_TONES = get_args(Tone)


class Socket(NamedTuple):
    """A port as it is drawn."""

    port: Port
    wired: bool
    name: str = ""  # of a top's blob, or of a bottom's role
    shape: str = ""


class Node(NamedTuple):
    title: str
    kind: str
    summary: str
    family: Family | None
    size: Point
    bottoms: tuple[Socket, ...]
    tops: tuple[Socket, ...]
    layers: tuple[int, ...]  # several for a folded group
    rule: str = ""
    severity: Severity | None = None
    highlight: Highlight | None = None
    spare_bottom: bool = False
    spare_top: bool = False
    is_group: bool = False
    is_from_fork: bool = False  # its one error is that it cannot run here, which is no mistake of the user's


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

    def without_marks(self) -> "Diagram":
        return replace(self, nodes={key: node._replace(severity=None) for key, node in self.nodes.items()})


def draw_up(
    graph: Graph, report: Report, arrangement: Arrangement, checked_only: bool, highlights: Mapping[int, Highlight]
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
    problems: dict[int, list[Problem]] = defaultdict(list)
    for problem in report.problems:
        if problem.index is not None:
            problems[ids[problem.index]].append(problem)
    wired = {link.bottom for link in links}, {link.top for link in links}
    nodes = {
        key: _layer_node(graph, key, reports.get(key), problems.get(key, ()), wired, highlights.get(key))
        for key in graph.layers
        if key in reports or not checked_only
    }
    stand_ins = arrangement.stand_ins(graph)
    diagram = Diagram(arrangement.direction, nodes, arrangement.positions)
    diagram.node_of = {key: stand_ins.get(key, key) for key in nodes}
    slots: dict[tuple[bool, Port], int] = {}
    for group in arrangement.groups:
        if members := sorted(group.layers & nodes.keys(), key=graph.net.index.__getitem__):
            if group.folded:
                folded = {key: nodes.pop(key) for key in members}
                nodes[stand_ins[members[0]]] = _group_node(group, folded, graph, links, slots)
            else:
                diagram.frames.append(group)
    for link in links:
        top, bottom = link
        start, end = diagram.node_of[top.layer], diagram.node_of[bottom.layer]
        if start != end:
            ends = (start, slots.get((True, top), top.position)), (end, slots.get((False, bottom), bottom.position))
            diagram.wires[Wire(*ends, graph.top_name(top))] = link
    return diagram


def _layer_node(
    graph: Graph,
    key: int,
    report: LayerReport | None,
    problems: Collection[Problem],
    wired: tuple[set[Port], set[Port]],
    highlight: Highlight | None,
) -> Node:
    layer = graph.layers[key]
    kind = layer_class(layer)
    allowed_bottoms, allowed_tops = declared_ports(layer)
    names, shapes = list(layer.top), report.tops if report else []
    bottoms = tuple(
        Socket(port := Port(key, position), port in wired[0], allowed_bottoms.name(position))
        for position in range(max(len(layer.bottom), allowed_bottoms.least))
    )
    tops = tuple(
        Socket(
            port := Port(key, position),
            port in wired[1],
            names[position] if position < len(names) else "",
            _compact(shapes[position]) if position < len(shapes) else "",
        )
        for position in range(max(len(names), allowed_tops.least))
    )
    paired = layer.type in ("Convolution", "Deconvolution")  # may take several pairs, but hardly ever do
    return Node(
        layer.name or "(no name)",
        layer.type or "(no type)",
        report.layer.summary() if report and report.layer else _written_settings(graph.net.layer_node(key)),
        kind.family if kind else None,
        node_size(layer),
        bottoms,
        tops,
        (key,),
        _describe_rules(layer) if layer.include or layer.exclude else "",
        min((problem.severity for problem in problems), key=_SEVERITIES.index) if problems else None,
        highlight,
        not paired and (allowed_bottoms.more or len(bottoms) < len(allowed_bottoms.names)),
        not paired and (allowed_tops.more or len(tops) < len(allowed_tops.names)),
        is_from_fork=layer.type in FORK_OF and len(problems) == 1,
    )


def _group_node(
    group: Group, members: dict[int, Node], graph: Graph, links: Collection[Link], slots: dict[tuple[bool, Port], int]
) -> Node:
    """A node with the ports by which wires cross the group's edge. Notes in `slots` where each of them is."""
    bottoms: dict[Port, Socket] = {}  # by the top that feeds them
    tops: list[Socket] = []
    for key, node in members.items():
        for link in graph.links_into(key):
            if link.top.layer not in members and link in links and (False, link.bottom) not in slots:
                bottoms.setdefault(link.top, node.bottoms[link.bottom.position])
                slots[False, link.bottom] = list(bottoms).index(link.top)
        for socket in node.tops:
            if not socket.wired or any(link.bottom.layer not in members for link in graph.reading(socket.port)):
                slots[True, socket.port] = len(tops)
                tops.append(socket)
    families = [node.family for node in members.values()]
    severities = [node.severity for node in members.values() if node.severity]
    highlights = [node.highlight for node in members.values() if node.highlight and node.highlight.tone != "neutral"]
    return Node(
        group.name,
        counted(len(members), "layer"),
        ", ".join(f"{count} {kind}" for kind, count in Counter(n.kind for n in members.values()).most_common(3)),
        next((family for family in families if family in (Family.VISION, Family.LEARNED)), families[0]),
        (NODE_WIDTH, NODE_HEIGHT),
        tuple(bottoms.values()),
        tuple(tops),
        tuple(members),
        severity=min(severities, key=_SEVERITIES.index, default=None),
        highlight=max(highlights, key=lambda each: (_TONES.index(each.tone), each.strength), default=None),
        is_group=True,
        is_from_fork=all(node.is_from_fork for node in members.values() if node.severity),
    )


def _written_settings(layer: syntax.Node | None) -> str:
    """The first settings of a layer that cannot describe itself, as the file gives them."""
    values: dict[str, list[str]] = defaultdict(list)
    for block in layer.children or () if layer else ():
        for child in (block.children or ())[:12] if block.name.endswith("_param") else ():
            if child.value:
                values[child.name].append(child.value.strip("\"'"))
    return ", ".join(f"{name} {' '.join(written)}" for name, written in values.items())


@lru_cache(maxsize=1024)
def _compact(shape: Shape | None) -> str:
    return "" if shape is None else format_shape(shape).replace(" ", "")


def _describe_rules(layer: LayerParameter) -> str:
    rules = " or ".join(_describe_rule(rule) for rule in layer.include or layer.exclude)
    return rules if layer.include else {"TRAIN": "TEST", "TEST": "TRAIN"}.get(rules, f"not {rules}")


def _describe_rule(rule: NetStateRule) -> str:
    words = [Phase.Name(rule.phase)] if rule.HasField("phase") else []
    words += [*rule.stage, *(f"not {stage}" for stage in rule.not_stage)]
    words += [f"level ≥ {rule.min_level}"] if rule.HasField("min_level") else []
    words += [f"level ≤ {rule.max_level}"] if rule.HasField("max_level") else []
    return " ".join(words) or "always"
