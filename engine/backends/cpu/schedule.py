"""Ordering steps into chains. A chain takes a few images at a time through all its steps, while they are in cache."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...buffer import Buffer
from ...operations import Operation
from ...tensor import Tensor
from ..axes import ceiling
from ..simplify import buffers
from .calls import WORTH_SHARING, Step
from .kernels.elementwise import ReduceStep, distinct
from .kernels.product import ProductStep
from .machine import CACHE_FLOATS, THREADS

_LARGEST_SUM = CACHE_FLOATS * 5 // 8  # each task adds up a copy of its own
_LEAST_CYCLES_A_CALL = 300


def is_per_entry(tensor: Tensor) -> bool:
    """Whether each entry of axis 0 lies within its own equal share of the buffer."""
    reaches = [(size - 1) * stride for size, stride in tensor.axes()[1:]]
    lowest, highest = (tensor.offset + sum(each for each in reaches if (each > 0) == up) for up in (False, True))
    return tensor.strides[0] * tensor.shape[0] == tensor.buffer.count and 0 <= lowest <= highest < tensor.strides[0]


def _evenness(entries: int, size: int) -> float:
    return entries / (ceiling(ceiling(entries, size), THREADS) * size * THREADS)


@functools.cache
def _even_slice(entries: int, least: int, wanted: int) -> int | None:
    """A slice size near `wanted` that loads the threads evenly."""
    sizes = range(least, min(max(2 * wanted, 2 * least), ceiling(entries, THREADS)) + 1)
    best = max(sizes, key=lambda size: _evenness(entries, size) - 0.05 * abs(size - wanted) / wanted, default=None)
    return best if best is not None and _evenness(entries, best) >= 0.8 else None


def _least_slice(step: Operation) -> int | None:
    """None if the step gains nothing from a chain."""
    if (
        not isinstance(step, Step)
        or not step.per_image
        or step.outputs[0].ndim < 2
        or step.cycles() < WORTH_SHARING / 4
    ):
        return None
    entries, least = step.entries, step.least_slice()
    if entries < 2 or least is None:
        return None
    outputs = [each for each in step.outputs if each not in step.uncut]
    if not all(is_per_entry(each) if each.strides[0] else each.buffer.count <= _LARGEST_SUM for each in outputs):
        return None
    if isinstance(step, ReduceStep) and not outputs[0].strides[0] and entries < 4 * THREADS:
        return None  # adding up the threads' copies would cost as much as the step
    least = max(least, ceiling(_LEAST_CYCLES_A_CALL * entries, int(step.cycles())))
    return least if _even_slice(entries, least, least) else None


@dataclass
class Accesses:
    steps: list[Operation] = field(default_factory=list)
    read: set[Buffer] = field(default_factory=set)
    written: set[Buffer] = field(default_factory=set)

    def add(self, step: Operation) -> None:
        self.steps.append(step)
        self.read |= buffers(step.inputs)
        self.written |= buffers(step.outputs)

    def precedes(self, step: Operation) -> bool:
        """Whether `step` must wait for these."""
        outputs = buffers(step.outputs)
        return not (self.written.isdisjoint(outputs | buffers(step.inputs)) and self.read.isdisjoint(outputs))


@dataclass
class Chain(Accesses):
    entries: int = 0
    least: int = 1
    largest: int = 1  # an entry's share of any one buffer
    across: dict[Buffer, int] = field(
        default_factory=dict
    )  # what is not used entry by entry, and how much stays in cache

    def accepts(self, step: Step, least: int) -> bool:
        if step.entries != self.entries or not _even_slice(self.entries, *[max(least, self.least)] * 2):
            return False
        for tensor in step.inputs + step.outputs:
            writes = tensor in step.outputs
            clashes = tensor.buffer in self.written or (writes and tensor.buffer in self.read)
            if clashes and (tensor.buffer in self.across or tensor in step.uncut or not is_per_entry(tensor)):
                return False
        return True

    def extend(self, step: Step, least: int) -> None:
        self.add(step)
        self.entries, self.least = step.entries, max(self.least, least)
        cut = [each for each in step.inputs + step.outputs if each not in step.uncut]
        self.largest = max(self.largest, *(abs(each.strides[0]) for each in cut))
        self.across.update({each.buffer: distinct(each) for each in cut if not is_per_entry(each)})
        self.across.update({each.buffer: 0 for each in step.uncut})

    def would_overflow(self, other: Chain) -> bool:
        """Whether the two would fit the cache much better apart than together."""
        shared = [sum(each.across.values()) for each in (self, other)]
        together = 2 * max(self.least, other.least) * max(self.largest, other.largest) + sum(shared)
        apart = min(2 * each.least * each.largest + size for each, size in zip((self, other), shared, strict=True))
        has_product = any(isinstance(step, ProductStep) for step in self.steps)
        return has_product and together > max(CACHE_FLOATS * 3 // 4, 1.25 * apart)

    @property
    def sums(self) -> list[Tensor]:
        """Outputs to which every entry adds."""
        return [tensor for step in self.steps for tensor in step.outputs if not tensor.strides[0]]

    @functools.cached_property
    def slice_size(self) -> int:
        wanted = min(max(CACHE_FLOATS // 8 // self.largest, self.least), ceiling(self.entries, THREADS))
        return _even_slice(self.entries, self.least, wanted) or self.least


class _Scheduler:
    def __init__(self) -> None:
        self.order: list[Operation | Chain] = []
        self.chain, self.after = Chain(), Accesses()

    def take_group(self, group: Sequence[Operation]) -> None:
        """What passes between a product's steps is large, so if a chain must end, it ends before them all."""
        slices = [_least_slice(step) for step in group]
        coming = Chain()
        for step, least in zip(group, slices, strict=True):
            if isinstance(step, Step) and least is not None:
                coming.extend(step, least)
        must_cut = any(isinstance(step, ProductStep) for step in coming.steps) and self.chain.would_overflow(coming)
        for step, least in zip(group, slices, strict=True):
            if step in coming.steps[:1] and (must_cut or any(map(self.after.precedes, coming.steps))):
                self.finish_chain()
            self.take(step, least)

    def take(self, step: Operation, least: int | None) -> None:
        is_blocked = self.after.precedes(step)
        if not isinstance(step, Step):
            self.finish_chain()
            self.order.append(step)
        elif least is None:
            if is_blocked or self.chain.precedes(step):
                self.after.add(step)
            else:
                self.order.append(step)
        else:
            if is_blocked or not self.chain.accepts(step, least):
                self.finish_chain()
            self.chain.extend(step, least)

    def finish_chain(self) -> None:
        is_useful = len(self.chain.steps) > 1 or (self.chain.sums and THREADS > 1)
        self.order += [*([self.chain] if is_useful else self.chain.steps), *self.after.steps]
        self.chain, self.after = Chain(), Accesses()


def schedule(groups: Sequence[Sequence[Operation]]) -> list[Operation | Chain]:
    """Steps that fit no chain move ahead of it if they can, and behind it otherwise."""
    scheduler = _Scheduler()
    for group in groups:
        scheduler.take_group(group)
    scheduler.finish_chain()
    return scheduler.order
