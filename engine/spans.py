"""Running only some of a net's layers.

Users know only the data of a blob's last version and the diff of its first. Other versions are copied from and to
those where they cross the ends of the span.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .buffer import Buffer
from .graph import Link, Node
from .operations import Operation
from .program import Program
from .tensor import Tensor

Chains = Mapping[str, Sequence[Link]]


def between_spans(link: Link, chains: Chains) -> Buffer:
    """Where its data is while no plan runs."""
    known = chains[link.name][-1].data
    return known if known.shape == link.data.shape else link.data


class Span:
    """It may be run in several parts, each with a plan of its own."""

    def __init__(self, span: range, nodes: Sequence[Node], chains: Chains) -> None:
        self._span, self._nodes, self._chains = span, nodes, chains
        self._entering, self._leaving = _crossing(nodes[span.start : span.stop])

    def forward(self, part: range, stated: Sequence[Sequence[Operation]]) -> tuple[list[Operation], set[Buffer]]:
        """The operations of a part, and the buffers in which it hands on its results.

        Between parts each version keeps its own values, since the shapes of later ones are not settled yet.
        """
        program = Program()
        for link in self._entering if part.start == self._span.start else ():
            _copy(program, link.data, between_spans(link, self._chains))
        program.operations += [operation for position in part for operation in stated[position]]
        if part.stop < self._span.stop:
            return program.operations, {link.data for link in self._at_ends(part)}
        for link in self._leaving:
            _copy(program, between_spans(link, self._chains), link.data)
        return program.operations, {between_spans(link, self._chains) for link in self._leaving}

    def backward(self, part: range, stated: Sequence[Sequence[Operation]]) -> tuple[list[Operation], set[Buffer]]:
        program = Program()
        for link in self._leaving if part.stop == self._span.stop else ():
            if not link.loss_weight:
                _copy(program, link.diff, self._chains[link.name][0].diff)
        program.operations += [operation for position in reversed(part) for operation in stated[position]]
        if part.start > self._span.start:
            return program.operations, {link.diff for link in self._at_ends(part)}
        for link in self._entering:
            if link.wants_gradient:
                _copy(program, self._chains[link.name][0].diff, link.diff)
        return program.operations, set()

    def _at_ends(self, part: range) -> list[Link]:
        """Of the part, or of the whole span."""
        entering, leaving = _crossing(self._nodes[part.start : part.stop])
        return entering + leaving + self._entering + self._leaving


def _crossing(nodes: Sequence[Node]) -> tuple[list[Link], list[Link]]:
    """The links that the nodes read but do not make, and those that they make but do not read."""
    computing = [node for node in nodes if not node.layer.is_input]
    read = dict.fromkeys(link for node in computing for link in node.bottoms)
    made = dict.fromkeys(link for node in computing for link in node.tops)
    return [link for link in read if link not in made], [link for link in made if link not in read]


def _copy(program: Program, target: Buffer, source: Buffer) -> None:
    if target.shape == source.shape:
        program.copy(Tensor.of(target), Tensor.of(source))
