"""Turns a net's nodes into operations, and keeps the plans that run them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

import numpy as np

from ..proto.errors import BlobwireError
from .analysis import checked_shapes
from .backends import Plan, load_backend
from .buffer import Buffer, Shape
from .graph import Link, Node, chains
from .layer import Parameter
from .operations import Operation
from .problems import LayerError, format_shape
from .program import Program
from .recordings import Recordings
from .tensor import Tensor, Variable

Keep = Literal["outputs", "blobs"]  # what must be readable after a pass, besides whatever is pinned
Kept = Callable[[], set[Buffer]]
Recipe = Callable[[], tuple[list[Operation], set[Buffer]]]


class blaming:
    """Names the layer in its errors. A generator would cost more than a small layer's pass."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, LayerError):
            raise BlobwireError(f'Layer "{self.node.name}": {error}') from error


def reshape_node(node: Node, tops: Sequence[Shape] | None = None) -> Sequence[Parameter]:
    """Give the tops their shapes, and return what the parameters should be."""
    with blaming(node):
        usual, parameters = checked_shapes(node.layer, [link.data.shape for link in node.bottoms])
    for link, shape in zip(node.tops, usual if tops is None else tops, strict=False):
        resized = link.diff.shape != shape or link.diff.version == 0
        link.data.resize(shape)
        link.diff.resize(shape)
        if link.loss_weight and resized:
            link.diff.write(link.loss_weight)  # as in Caffe, the weight seeds the backward pass
    return parameters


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
            self._check_parameters(node, reshape_node(node, shapes))
            shapes = None
            bottoms, tops = [_variable(link) for link in node.bottoms], [_variable(link) for link in node.tops]
            node.layer.params = [
                Variable(
                    Tensor.of(each.blob.data_buffer).reshape(*parameter.shape),
                    Tensor.of(each.blob.diff_buffer).reshape(*parameter.shape),
                    parameter.learned and (self.force_backward or each.lr_mult != 0),
                )
                for parameter, each in zip(node.parameters, node.learnables, strict=True)
            ]
            forward, backward = Program(), Program()
            with blaming(node):
                node.layer.forward(forward, bottoms, tops)
                if node.needs_backward:
                    node.layer.backward(backward, tops, bottoms)
            self._forward.append(forward.operations)
            self._backward.append(backward.operations)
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

    def _check_parameters(self, node: Node, needed: Sequence[Parameter]) -> None:
        for parameter, had, each in zip(needed, node.parameters, node.learnables, strict=False):
            if parameter.shape != had.shape or np.prod(had.shape) != each.blob.count:
                raise BlobwireError(
                    f'Layer "{node.name}": an input of {format_shape(node.bottoms[0].data.shape)} needs weights of '
                    f"{format_shape(parameter.shape)}, but they are {format_shape(each.blob.shape)}."
                )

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
                arrays = [self._between_spans(link).read() for link in node.bottoms]
                with blaming(node):
                    self._follow(node, node.layer.reshape(arrays))
            self.run((key, part), functools.partial(self._forward_recipe, part, kept), keeps_ties=keeps_ties)

    def _forward_recipe(self, span: range, kept: Kept) -> tuple[list[Operation], set[Buffer]]:
        return self.forward_operations(span), kept() | set(map(self._between_spans, self._crossing(span)[1]))

    def _between_spans(self, link: Link) -> Buffer:
        """Where its values are while no plan runs: in the blob that users know, if that has its shape."""
        known = self.chains[link.name][-1].data
        return known if known.shape == link.data.shape else link.data

    def backward(self, span: range) -> None:
        self.reshape(span)
        self.run(("backward", span), lambda: (self.backward_operations(span), self.kept_diffs()))

    def forward_operations(self, span: range) -> list[Operation]:
        """Users know only a blob's last version, so earlier ones that cross the span's ends are copied."""
        program = Program()
        entering, leaving = self._crossing(span)
        for link in entering:
            _copy(program, link.data, self.chains[link.name][-1].data)
        program.operations += [operation for position in span for operation in self._forward[position]]
        for link in leaving:
            _copy(program, self.chains[link.name][-1].data, link.data)
        return program.operations

    def backward_operations(self, span: range) -> list[Operation]:
        """The diff that users know is that of a blob's first version."""
        program = Program()
        entering, leaving = self._crossing(span)
        for link in leaving:
            if not link.loss_weight:
                _copy(program, link.diff, self.chains[link.name][0].diff)
        program.operations += [operation for position in reversed(span) for operation in self._backward[position]]
        for link in entering:
            if link.wants_gradient:
                _copy(program, self.chains[link.name][0].diff, link.diff)
        return program.operations

    def _crossing(self, span: range) -> tuple[list[Link], list[Link]]:
        """The links that the span reads but does not make, and those that it makes but does not read."""
        nodes = [self.nodes[position] for position in span if not self.nodes[position].layer.is_input]
        read = dict.fromkeys(link for node in nodes for link in node.bottoms)
        made = dict.fromkeys(link for node in nodes for link in node.tops)
        return [link for link in read if link not in made], [link for link in made if link not in read]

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


def _variable(link: Link) -> Variable:
    return Variable(Tensor.of(link.data), Tensor.of(link.diff), link.wants_gradient)


def _copy(program: Program, target: Buffer, source: Buffer) -> None:
    if target.shape == source.shape:
        program.copy(Tensor.of(target), Tensor.of(source))
