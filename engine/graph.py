"""The layers of a running net, joined by their blobs, with Caffe's automatic Split layers among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..proto.messages import LayerParameter
from .alias import Alias
from .analysis import Analysis, LayerReport, Top
from .blob import Blob
from .buffer import Buffer
from .layer import Layer, Parameter, SourceLayer
from .layers.split import Split

UNNAMED = "(automatic)"  # Caffe's name for the top of a loss that has none


@dataclass(eq=False)
class Link:
    """One version of a blob. A layer that works in place makes a new version under the same name."""

    name: str
    data: Buffer = field(default_factory=Buffer)
    diff: Buffer = field(default_factory=Buffer)
    loss_weight: float = 0.0
    is_read: bool = False
    wants_gradient: bool = False


@dataclass(eq=False)
class Learnable:
    """A parameter blob, which several layers may share."""

    blob: Blob
    lr_mult: float = 1.0
    decay_mult: float = 1.0


@dataclass(eq=False)
class Node:
    layer: Layer
    bottoms: list[Link]
    tops: list[Link]
    parameters: Sequence[Parameter] = ()
    learnables: list[Learnable] = field(default_factory=list)
    needs_backward: bool = False

    @property
    def name(self) -> str:
        return self.layer.name


def build_nodes(analysis: Analysis) -> list[Node]:
    """From an analysis without errors. Each link gets at most one reader; a loss weight counts as one."""
    supply: dict[Top | None, Iterator[Link]] = {}
    nodes = []
    for report in analysis.layers.values():
        assert report.layer is not None
        # Analyses share the other layers, and a running layer has state.
        if not (isinstance(report.layer, SourceLayer) or report.layer.runs_user_code):
            report.layer = type(report.layer)(report.spec, analysis.state.phase)
        bottoms = [next(supply[source]) for source in report.sources]
        tops = [Link(name) for name in list(report.spec.top) or [UNNAMED] * len(report.tops)]
        if report.layer.shares_memory:
            _share_memory(report, bottoms[0], tops)
        nodes.append(Node(report.layer, bottoms, tops))
        for position, (link, weight) in enumerate(zip(tops, report.loss_weights, strict=True)):
            top, copies = Top(report.index, position), [link]
            if (count := len(analysis.readers.get(top, ())) + bool(weight)) > 1:
                nodes.append(_split(link, f"{link.name}_{report.spec.name}_{position}_split", count, weight, analysis))
                copies = nodes[-1].tops
            copies[0].loss_weight = weight
            supply[top] = iter(copies[bool(weight) :])
    for node in nodes:
        for link in node.bottoms:
            link.is_read = True
    return nodes


def _share_memory(report: LayerReport, bottom: Link, tops: Sequence[Link]) -> None:
    if isinstance(report.layer, Split):
        for link in tops:
            link.data = bottom.data
    elif not report.in_place:
        tops[0].data = Alias(bottom.data)
        if not any(report.loss_weights):  # or the diff holds the weight, which nothing may overwrite
            tops[0].diff = Alias(bottom.diff)


def _split(link: Link, name: str, count: int, loss_weight: float, analysis: Analysis) -> Node:
    copies = [Link(f"{name}_{number}", link.data) for number in range(count)]
    spec = LayerParameter(name=name, type="Split", bottom=[link.name], top=[copy.name for copy in copies])
    if loss_weight:
        spec.loss_weight.extend([loss_weight] + [0] * (count - 1))
    return Node(Split(spec, analysis.state.phase), [link], copies)


def mark_backward(nodes: Sequence[Node], *, force: bool) -> None:
    """A layer runs backward if it leads to a loss, and has something to learn at or below it."""
    above_learning: set[Link] = set()
    for node in nodes:
        if force or any(each.lr_mult for each in node.learnables) or above_learning.intersection(node.bottoms):
            above_learning.update(node.tops)
    for node in reversed(nodes):
        if not (force or any(link.loss_weight or link.wants_gradient for link in node.tops)):
            continue
        propagate = node.layer.spec.propagate_down
        for position, link in enumerate(node.bottoms):
            wanted = force or (propagate[position] if propagate else link in above_learning)
            link.wants_gradient = wanted and node.layer.differentiable(position)
        if node.layer.safe_in_place and not force:
            _show_gradient_in_place(node, above_learning)
        node.needs_backward = any(link.wants_gradient for link in node.bottoms) or any(
            parameter.learned and (force or each.lr_mult)
            for parameter, each in zip(node.parameters, node.learnables, strict=True)
        )


def _show_gradient_in_place(node: Node, above_learning: set[Link]) -> None:
    """Where the backward pass ends part of the way down a chain, the blob's diff is the last one that was found."""
    bottom, top = node.bottoms[0], node.tops[0]
    if bottom.name == top.name and not (bottom in above_learning or bottom.wants_gradient):
        bottom.diff = top.diff


def chains(nodes: Sequence[Node]) -> dict[str, list[Link]]:
    """The versions of each blob, in order."""
    versions: dict[str, list[Link]] = {}
    for node in nodes:
        for link in node.tops:
            versions.setdefault(link.name, []).append(link)
    return versions
