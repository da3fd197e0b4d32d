"""Running only some of a net's layers.

Users know only the data of a blob's last version and the diff of its first. Other versions are copied from and to
those where they cross the ends of the span.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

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
    def __init__(self, nodes: Sequence[Node], chains: Chains) -> None:
        computing = [node for node in nodes if not node.layer.is_input]
        read = dict.fromkeys(link for node in computing for link in node.bottoms)
        made = dict.fromkeys(link for node in computing for link in node.tops)
        self._chains = chains
        self._entering = [link for link in read if link not in made]
        self._leaving = [link for link in made if link not in read]

    def handed_on(self) -> set[Buffer]:
        return {between_spans(link, self._chains) for link in self._leaving}

    def forward(self, stated: Iterable[Sequence[Operation]]) -> list[Operation]:
        program = Program()
        for link in self._entering:
            _copy(program, link.data, self._chains[link.name][-1].data)
        program.operations += [operation for each in stated for operation in each]
        for link in self._leaving:
            _copy(program, self._chains[link.name][-1].data, link.data)
        return program.operations

    def backward(self, stated: Iterable[Sequence[Operation]]) -> list[Operation]:
        program = Program()
        for link in self._leaving:
            if not link.loss_weight:
                _copy(program, link.diff, self._chains[link.name][0].diff)
        program.operations += [operation for each in stated for operation in each]
        for link in self._entering:
            if link.wants_gradient:
                _copy(program, self._chains[link.name][0].diff, link.diff)
        return program.operations


def _copy(program: Program, target: Buffer, source: Buffer) -> None:
    if target.shape == source.shape:
        program.copy(Tensor.of(target), Tensor.of(source))
