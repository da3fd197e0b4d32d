"""What a node says about its layer or its folded group, as plain values."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, get_args

from ..engine.buffer import Shape
from ..engine.description import describe
from ..engine.fork_layers import FORK_OF
from ..engine.layer import Family, Layer
from ..engine.problems import Severity, counted, format_shape
from ..proto import syntax
from ..proto.messages import TRAIN, LayerParameter, NetStateRule, Phase
from ..proto.net_document import DocumentLayer
from .arrangement import Group
from .geometry import NODE_HEIGHT, NODE_WIDTH, Point, node_size
from .graph import Graph, Link, Port, declared_ports, is_in_place, layer_class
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

    @property
    def outline(self) -> tuple[Point, int, int]:
        """All that the courses of wires depend on."""
        return self.size, len(self.bottoms), len(self.tops)


def layer_node(
    written: DocumentLayer,
    checked: Layer | None,
    shapes: Sequence[Shape | None],
    severities: Collection[Severity],
    fed: int,
    read: int,
    highlight: Highlight | None,
) -> Node:
    """`fed` and `read` have a bit for each bottom and each top that has a wire."""
    key, layer, block = written
    kind = layer_class(layer)
    allowed_bottoms, allowed_tops = declared_ports(layer)
    names = list(layer.top)
    bottoms = tuple(
        Socket(Port(key, position), bool(fed >> position & 1), allowed_bottoms.name(position))
        for position in range(max(len(layer.bottom), allowed_bottoms.least))
    )
    tops = tuple(
        Socket(
            Port(key, position),
            bool(read >> position & 1),
            names[position] if position < len(names) else "",
            _compact(shapes[position]) if position < len(shapes) else "",
        )
        for position in range(max(len(names), allowed_tops.least))
    )
    if checked is None and len(layer.bottom) < allowed_bottoms.least:
        checked = _once_wired(layer, allowed_bottoms.least)
    paired = layer.type in ("Convolution", "Deconvolution")  # may take several pairs, but hardly ever do
    return Node(
        layer.name or "(no name)",
        layer.type or "(no type)",
        checked.summary() if checked else _written_settings(block.nodes[0] if block else None),
        kind.family if kind else None,
        node_size(is_in_place(layer)),
        bottoms,
        tops,
        (key,),
        _describe_rules(layer) if layer.include or layer.exclude else "",
        min(severities, key=_SEVERITIES.index, default=None),
        highlight,
        not paired and (allowed_bottoms.more or len(bottoms) < len(allowed_bottoms.names)),
        not paired and (allowed_tops.more or len(tops) < len(allowed_tops.names)),
        is_from_fork=layer.type in FORK_OF and len(severities) == 1,
    )


def _once_wired(layer: LayerParameter, bottoms: int) -> Layer | None:
    """A layer that has just been dropped on the canvas lacks wires, but its settings can be read."""
    wired = LayerParameter()
    wired.CopyFrom(layer)
    wired.bottom[:] = [""] * bottoms
    return describe(wired, TRAIN, [None] * bottoms, lambda source: None).layer


def group_node(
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
