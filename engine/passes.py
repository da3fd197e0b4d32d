"""Keeps a net's operations in step with its shapes, and the plans that run them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

import numpy as np

from ..proto.errors import BlobwireError
from .backends import Plan, load_backend
from .buffer import Buffer, Shape
from .graph import Link, Node, chains
from .operations import Operation
from .recordings import Recordings
from .spans import Span, between_spans
from .stating import blaming, state_node

Keep = Literal["outputs", "blobs"]  # what must be readable after a pass, besides whatever is pinned
Kept = Callable[[], set[Buffer]]
Recipe = Callable[[], tuple[list[Operation], set[Buffer]]]


class Passes:
    def __init__(self, nodes: list[Node], device: str, *, force_backward: bool, fuse: bool) -> None:
        self.nodes, self.force_backward, self.fuse = nodes, force_backward, fuse
        self.backend = load_backend(device)
        self.chains = chains(nodes)
        self.weighted = [link for node in nodes for link in node.tops if link.loss_weight]
        self.breathe: Callable[[], object] | None = None
        self._by_value = [position for position, node in enumerate(nodes) if node.layer.reshapes_by_value]
        self.is_dynamic = bool(self._by_value)
        self._sources = [(node, node.layer) for node in nodes if not (node.bottoms or node.layer.is_input)]
        self._forward: list[list[Operation]] = []
        self._backward: list[list[Operation]] = []
        self._plans: dict[Hashable, Plan] = {}
        self._recordings = Recordings(nodes)
        self._recorded: dict[Buffer, Shape] | None = None
        self._compared_at = -1  # the epoch in which the recorded shapes were last seen to hold
        self._stated_from = 0  # earlier nodes have no operations, since the caller reshaped what they make
        self._record(0)

    def _record(self, first: int, shapes: Sequence[Shape] | None = None) -> None:
        """State the operations again from node `first` on, whose tops may be given `shapes`."""
        self._plans = {}
        self._recorded = None  # stays so if a layer refuses its shapes, and then the next pass starts afresh
        del self._forward[first:], self._backward[first:]
        for node in self.nodes[first:]:
            if shapes is None and not node.bottoms:
                shapes = [self.chains[link.name][-1 if node.layer.is_input else 0].data.shape for link in node.tops]
            forward, backward = state_node(node, shapes, force_backward=self.force_backward)
            self._forward.append(forward)
            self._backward.append(backward)
            shapes = None
        self._stated_from = min(self._stated_from, first)
        self._finish_recording()

    def _shapes(self, links: Iterable[Link]) -> dict[Buffer, Shape]:
        """Of these blobs and all parameters, as the caller sees them."""
        reachable = [self.chains[link.name][-1].data for link in links]
        reachable += [each.blob.data_buffer for node in self.nodes for each in node.learnables]
        return {buffer: buffer.shape for buffer in reachable}

    def _note_shapes(self) -> None:
        self._recorded = self._shapes(versions[-1] for versions in self.chains.values())

    def _shapes_hold(self) -> bool:
        epoch = Buffer.epoch
        if epoch != self._compared_at and any(each.shape != shape for each, shape in (self._recorded or {}).items()):
            return False
        self._compared_at = epoch
        return True

    def _finish_recording(self) -> None:
        self._note_shapes()
        self.backend.arrange([operation for each in self._forward + self._backward for operation in each])

    def refresh(self) -> None:
        """State everything again, after parameters were replaced."""
        self._recordings = Recordings(self.nodes)
        self._record(0)

    def reshape(self, span: range | None = None) -> None:
        """Follow blobs that the caller has reshaped: the inputs, and whatever is made before the span."""
        first, stop = (span.start, span.stop) if span else (0, len(self.nodes))
        is_stated = self._recorded is not None and self._stated_from <= first and stop <= len(self._forward)
        if is_stated and self._shapes_hold():
            return
        given = tuple(self._shapes(link for node in self.nodes if node.layer.is_input for link in node.tops).values())
        if first == 0 and (earlier := self._recordings.return_to(given)):
            self._forward, self._backward, self._plans = earlier.forward[:], earlier.backward[:], earlier.plans
            self._stated_from = 0
            self._note_shapes()
            return
        self._forward, self._backward, self._stated_from = [[]] * first, [[]] * first, first
        for link in (link for node in self.nodes[:first] for link in node.tops):
            link.diff.resize(link.data.shape)
        try:
            self._record(first)
        except BlobwireError:
            if len(self._forward) < stop:
                raise
            self._finish_recording()  # the layer that refuses its shapes is not going to run
        else:
            if first == 0:
                self._recordings.keep(given, self._forward, self._backward, self._plans)

    def prepare(self, span: range | None = None) -> None:
        """Before a forward pass: follow the inputs, and the shapes of the coming batches."""
        for node, layer in self._sources:
            if span is None or self.nodes.index(node) in span:
                with blaming(node):
                    shapes = layer.next_shapes()
                for link, shape in zip(node.tops, shapes or (), strict=False):
                    if link.data.shape != shape:
                        link.data.resize(shape)
                        self._recorded = None
        self.reshape(span)

    def _follow(self, node: Node, shapes: Sequence[Shape] | None) -> None:
        if shapes is not None and any(link.data.shape != shape for link, shape in zip(node.tops, shapes, strict=False)):
            self._record(self.nodes.index(node), shapes)

    def run(self, key: Hashable, recipe: Recipe, *, keeps_ties: bool = False) -> None:
        """Run the plan called `key`, making it first from `recipe` if need be."""
        plan = self._plans.get(key)
        if plan is None or not plan.is_current():
            plan = self._plans[key] = self.backend.plan(*recipe(), fuse=self.fuse, keeps_ties=keeps_ties)
        plan.run(self.breathe)

    def forward(self, span: range, keep: Keep) -> None:
        # Ties in max pooling and ReLU decide where gradients go, and whoever reads blobs may compare with Caffe.
        keeps_ties = keep == "blobs" and any(self._backward)
        self.run_forward(keep, span, functools.partial(self.kept_data, keep), keeps_ties=keeps_ties)

    def run_forward(self, key: Hashable, span: range, kept: Kept, *, keeps_ties: bool = False) -> None:
        """A new plan starts at each layer whose shapes depend on the values that reach it."""
        self.prepare(span)
        starts = [span.start, *(each for each in self._by_value if span.start < each < span.stop)]
        for part in map(range, starts, [*starts[1:], span.stop]):
            if part.start in self._by_value:
                node = self.nodes[part.start]
                arrays = [between_spans(link, self.chains).read() for link in node.bottoms]
                with blaming(node):
                    self._follow(node, node.layer.reshape(arrays))
            self.run((key, part), functools.partial(self._forward_recipe, part, kept), keeps_ties=keeps_ties)

    def _forward_recipe(self, span: range, kept: Kept) -> tuple[list[Operation], set[Buffer]]:
        return self.forward_operations(span), kept() | self._span(span).handed_on()

    def backward(self, span: range) -> None:
        self.reshape(span)
        self.run(("backward", span), lambda: (self.backward_operations(span), self.kept_diffs()))

    def forward_operations(self, span: range) -> list[Operation]:
        return self._span(span).forward(self._forward[position] for position in span)

    def backward_operations(self, span: range) -> list[Operation]:
        return self._span(span).backward(self._backward[position] for position in reversed(span))

    def _span(self, span: range) -> Span:
        return Span(self.nodes[span.start : span.stop], self.chains)

    def kept_data(self, keep: Keep) -> set[Buffer]:
        last = [versions[-1] for versions in self.chains.values()]
        kept = {link.data for link in last if keep == "blobs" or not link.is_read}
        kept.update(link.data for link in self.weighted)
        kept.update(link.data for node in self.nodes if not node.bottoms for link in node.tops)
        return kept | self.kept_for_backward() if keep == "blobs" else kept

    def kept_for_backward(self) -> set[Buffer]:
        written = {tensor.buffer for each in self._forward for step in each for tensor in step.outputs}
        return written & {tensor.buffer for each in self._backward for step in each for tensor in step.reads}

    def kept_diffs(self) -> set[Buffer]:
        kept = {versions[0].diff for versions in self.chains.values()}
        return kept | {each.blob.diff_buffer for node in self.nodes for each in node.learnables}

    def loss(self) -> float:
        return sum((link.loss_weight * float(link.data.memory.sum()) for link in self.weighted), 0.0)

    def first_non_finite(self) -> tuple[str, Node] | None:
        """Repeat the last forward pass on the same batch, layer by layer, to say where it went wrong."""
        for position, node in enumerate(self.nodes):
            if not all(np.isfinite(each.blob.data_buffer.memory).all() for each in node.learnables):
                return "weights", node
            if node.bottoms:
                self.backend.plan(self._forward[position], {link.data for link in node.tops}, fuse=False).run()
            if not all(np.isfinite(link.data.memory).all() for link in node.tops):
                return "output", node
        return None
