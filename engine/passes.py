"""Keeps a net's operations in step with its shapes, and the plans that run them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

import numpy as np

from ..proto.errors import BlobwireError
from .alias import Alias
from .backends import load_backend
from .buffer import Buffer, Shape
from .graph import Link, Node, chains
from .operations import Operation
from .recordings import Plans, Recordings
from .spans import Span, between_spans
from .stating import blaming, state_node
from .tensor import Tensor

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
        buffers = (each for node in nodes for link in node.tops for each in (link.data, link.diff))
        self._aliases = [each for each in buffers if isinstance(each, Alias)]
        self._sources = [(at, node) for at, node in enumerate(nodes) if not (node.bottoms or node.layer.is_input)]
        self._forward: list[list[Operation]] = []
        self._backward: list[list[Operation]] = []
        self._plans: Plans = {}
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
        # Any blob may be copied or looked at whole, and an alias then sees its owner in a shape of its own.
        views = Operation((), tuple(map(Tensor.of, self._aliases)))
        self.backend.arrange([views, *(operation for each in self._forward + self._backward for operation in each)])

    def refresh(self) -> None:
        """State everything again, after parameters were replaced."""
        self._recordings = Recordings(self.nodes)
        self._record(0)

    def reshape(self, span: range | None = None) -> None:
        """Follow blobs that the caller has reshaped: the inputs, and whatever is made before the span."""
        first, stop = (span.start, span.stop) if span is not None else (0, len(self.nodes))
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
        if self._record_up_to(stop, first) and first == 0:
            self._recordings.keep(given, self._forward, self._backward, self._plans)

    def _record_up_to(self, stop: int, first: int, shapes: Sequence[Shape] | None = None) -> bool:
        """Whether all nodes are stated. One from `stop` on may refuse: it will not run, or not with these shapes."""
        try:
            self._record(first, shapes)
        except BlobwireError:
            if len(self._forward) < stop:
                raise
            self._finish_recording()
        return len(self._forward) == len(self.nodes)

    def prepare(self, span: range | None = None) -> None:
        """Before a forward pass: follow the inputs, and the shapes of the coming batches."""
        for position, node in self._sources:
            if span is None or position in span:
                with blaming(node):
                    shapes = node.layer.next_shapes()
                for link, shape in zip(node.tops, shapes or (), strict=False):
                    if link.data.shape != shape:
                        link.data.resize(shape)
                        self._recorded = None
        span = span or range(len(self.nodes))
        self.reshape(range(span.start, min((each for each in self._by_value if each in span), default=span.stop)))

    def _follow(self, part: range, *, starts_span: bool) -> None:
        """Let the part's first layer choose its shapes. The plans of earlier parts still hold."""
        node = self.nodes[part.start]
        holders = [between_spans(link, self.chains) if starts_span else link.data for link in node.bottoms]
        with blaming(node):
            shapes = node.layer.reshape([each.read() for each in holders])
        tops = zip(node.tops, shapes, strict=False)
        if len(self._forward) < part.stop or any(link.data.shape != shape for link, shape in tops):
            earlier = {key: plan for key, plan in self._plans.items() if key[1] <= part.start}
            self._record_up_to(part.stop, part.start, shapes)
            self._plans = earlier

    def run(self, name: Hashable, recipe: Recipe, *, stop: int | None = None, keeps_ties: bool = False) -> None:
        """Run the plan called `name`, making it first from `recipe` if need be. It has no node from `stop` on."""
        key = name, len(self.nodes) if stop is None else stop
        plan = self._plans.get(key)
        if plan is None or not plan.is_current():
            plan = self._plans[key] = self.backend.plan(*recipe(), fuse=self.fuse, keeps_ties=keeps_ties)
        plan.run(self.breathe)

    def forward(self, span: range, keep: Keep) -> None:
        # Ties in max pooling and ReLU decide where gradients go, and whoever reads blobs may compare with Caffe.
        keeps_ties = keep == "blobs" and any(self._backward)
        self.run_forward(keep, span, functools.partial(self.kept_data, keep), keeps_ties=keeps_ties)

    def backward(self, span: range) -> None:
        self.run_backward("blobs", span, self.kept_diffs)

    def run_forward(self, name: Hashable, span: range, kept: Kept, *, keeps_ties: bool = False) -> None:
        self.prepare(span)
        for part in self._parts(span):
            if part.start in self._by_value:
                self._follow(part, starts_span=part.start == span.start)
            recipe = functools.partial(self._recipe, span, part, kept, backward=False)
            self.run((name, "forward", span), recipe, stop=part.stop, keeps_ties=keeps_ties)

    def run_backward(self, name: Hashable, span: range, kept: Kept) -> None:
        self.reshape(span)
        for part in reversed(self._parts(span)):
            recipe = functools.partial(self._recipe, span, part, kept, backward=True)
            self.run((name, "backward", span), recipe, stop=part.stop)

    def _parts(self, span: range) -> list[range]:
        """A new plan starts at each layer whose shapes depend on the values that reach it."""
        cuts = [each for each in self._by_value if span.start < each < span.stop]
        return [*map(range, [span.start, *cuts], [*cuts, span.stop])]

    def _recipe(self, span: range, part: range, kept: Kept, *, backward: bool) -> tuple[list[Operation], set[Buffer]]:
        whole = Span(span, self.nodes, self.chains)
        operations, handed_on = whole.backward(part, self._backward) if backward else whole.forward(part, self._forward)
        return operations, kept() | handed_on

    def forward_operations(self, span: range) -> list[Operation]:
        return Span(span, self.nodes, self.chains).forward(span, self._forward)[0]

    def backward_operations(self, span: range) -> list[Operation]:
        return Span(span, self.nodes, self.chains).backward(span, self._backward)[0]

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
