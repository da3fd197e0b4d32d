"""Sums and maxima. Threads combine their shares through shared memory, in an order that is the same on every run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ....formula import Formula, Function, Term, add, equal, record, rectify, where
from ....tensor import Tensor
from ...axes import Axis, ceiling, joint_axes, merged, volume
from ...simplify import without_repeats
from ..device import Limits
from .draft import Draft, Launch, literal

_LEAST_PIECE = 32  # values for each thread; with fewer, a second launch costs more than it saves


def _larger(a: Term, b: Term) -> Term:
    """NaN wins, so that divergence is seen."""
    return where((a > b) | (1 - equal(a, a)), a, b)


def _unchanged(*values: Term) -> tuple[Term, ...]:
    return values


_COMBINATIONS: dict[str, tuple[Function, float]] = {"sum": (add, 0.0), "max": (_larger, -math.inf)}


class Result(NamedTuple):
    """Where a total goes, and what happens to it first. Its tensors have the shape of the operands."""

    output: Tensor
    addends: tuple[Tensor, ...] = ()
    rectifies: bool = False

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.output, *self.addends

    def store(self, draft: Draft, total: str, elements: Sequence[str], combine: Function = add) -> None:
        """`elements` are expressions for its tensors."""
        for addend in elements[1:]:
            [total] = draft.evaluate(record(combine, 2), [total, addend])
        if self.rectifies:
            [total] = draft.evaluate(record(rectify, 1), [total])
        draft.write(f"{elements[0]} = {total}")


def closeness(axes: Sequence[Axis], operand: int) -> tuple[float, int]:
    """Least for the axes along which neighbouring threads should read an operand."""
    return (abs(axes[-1].strides[operand]) or math.inf, -axes[-1].size) if axes else (math.inf, 0)


def in_pieces(
    limits: Limits, results: Sequence[Result], pieces: int, combine: str
) -> tuple[list[Result], int, list[Launch]]:
    """Scratch for partial results, the distance from one piece to the next, and the launches that combine them."""
    if pieces == 1:
        return list(results), 0, []
    output = results[0].output
    order = sorted(range(output.ndim), key=lambda axis: -abs(output.strides[axis]))
    shape = without_repeats(output).transpose(*order).shape
    back = [0, *(1 + order.index(axis) for axis in range(output.ndim))]
    partials = [Tensor.new((pieces, *shape)).transpose(*back) for _ in results]

    def spread(tensor: Tensor) -> Tensor:
        kept = [(size, stride) for size, (_, stride) in zip(partials[0].shape[1:], tensor.axes(), strict=True)]
        return tensor.view([(pieces, 0), *kept])

    finals = [Result(spread(each.output), tuple(map(spread, each.addends)), each.rectifies) for each in results]
    launches = reduction_launches(limits, finals, record(_unchanged, len(results)), partials, combine, may_split=False)
    return [Result(each[0].broadcast_to(output.shape)) for each in partials], math.prod(shape), launches


def _power_of_two(count: int) -> int:
    return 1 << (max(count, 1) - 1).bit_length()


def _split(tensors: Sequence[Tensor], leader: int) -> tuple[list[Axis], list[Axis]]:
    """The axes that stay, and those that are combined."""
    axes = sorted(joint_axes(tensors), key=lambda axis: -abs(axis.strides[leader]) or -math.inf)
    return merged([axis for axis in axes if axis.strides[0]]), merged([axis for axis in axes if not axis.strides[0]])


def reduction_launches(
    limits: Limits,
    results: Sequence[Result],
    formula: Formula,
    inputs: Sequence[Tensor],
    combine: str = "sum",
    *,
    may_split: bool = True,
) -> list[Launch]:
    """`lanes` threads share each result. Where results are few, several blocks each take a piece of one."""
    tensors = [results[0].output, *inputs]
    leader = max(range(len(tensors)), key=lambda number: (without_repeats(tensors[number]).count, number))
    outer, inner = _split(tensors, leader)
    count, depth, threads = volume(outer), volume(inner), limits.threads
    lanes = _power_of_two(ceiling(2 * limits.processors * threads, count))
    lanes_adjoin = closeness(inner, leader) < closeness(outer, leader)
    run = 2 * limits.side  # threads that should read side by side
    lanes = max(lanes, run) if lanes_adjoin else min(lanes, threads // min(run, _power_of_two(count)))
    lanes = min(lanes, threads, _power_of_two(depth))
    blocks = ceiling(count, threads // lanes)
    pieces = max(1, min(2 * limits.processors // blocks, depth // (lanes * _LEAST_PIECE))) if may_split else 1
    results, distance, rest = in_pieces(limits, results, pieces, combine)

    draft = Draft("reduce", limits)
    lane_bits, slot_bits = lanes.bit_length() - 1, (threads // lanes).bit_length() - 1
    draft.takes(count=count, depth=depth, lanes=lanes, slots=threads // lanes, piece_distance=distance)
    draft.takes(lane_shift=0 if lanes_adjoin else slot_bits, slot_shift=lane_bits if lanes_adjoin else 0)
    stored = [tensor for result in results for tensor in result.tensors]
    _write(draft, results, formula, inputs, combine, *_split([*stored, *inputs], leader and len(stored) + leader - 1))
    reads = [*inputs, *(addend for result in results for addend in result.addends)]
    return [draft.launch([result.output for result in results], reads, (blocks, pieces)), *rest]


def _write(
    draft: Draft,
    results: Sequence[Result],
    formula: Formula,
    inputs: Sequence[Tensor],
    combine: str,
    outer: Sequence[Axis],
    inner: Sequence[Axis],
) -> None:
    function, nothing = _COMBINATIONS[combine]
    threads, totals = draft.limits.threads, [f"total{number}" for number in range(len(results))]

    def add_to_totals(values: Sequence[str]) -> None:
        for total, value in zip(totals, values, strict=True):
            draft.write(f"{total} = {draft.evaluate(record(function, 2), [total, value])[0]}")

    draft.write(f"""
        shared = cuda.shared.array({threads * len(totals)}, float32)
        thread = cuda.threadIdx.x
        lane = int32((thread >> lane_shift) & (lanes - 1))
        item = int64(cuda.blockIdx.x * slots + ((thread >> slot_shift) & (slots - 1)))
        is_real = item < count
        item = min(item, count - 1)
        {" = ".join(totals)} = {literal(nothing)}
        step = int64(cuda.blockIdx.y * lanes + lane)
    """)
    kept = draft.coordinates("item", [axis.size for axis in outer])
    first = sum(len(result.tensors) for result in results)
    with draft.block("while is_real and step < depth:"):
        position = kept + draft.coordinates("step", [axis.size for axis in inner])
        values = [
            draft.element(f"operand{number}", tensor, position, [axis.strides[number] for axis in (*outer, *inner)])
            for number, tensor in enumerate(inputs, first)
        ]
        add_to_totals(draft.evaluate(formula, values))
        draft.write("step += cuda.gridDim.y * lanes")
    draft.write("half = int32(lanes >> 1)")
    with draft.block("while half > 0:"):
        with draft.block("if half <= lane < 2 * half:"):
            draft.write(
                "\n".join(f"shared[uint32({n * threads} + thread)] = {total}" for n, total in enumerate(totals))
            )
        draft.write("cuda.syncthreads()")
        with draft.block("if lane < half:"):
            add_to_totals(
                [f"shared[uint32({n * threads} + thread + (half << lane_shift))]" for n in range(len(totals))]
            )
        draft.write("half = int32(half >> 1)")
    with draft.block("if is_real and lane == 0:"):
        number = 0
        for total, result in zip(totals, results, strict=True):
            elements = []
            for tensor in result.tensors:
                draft.takes(**{(name := f"operand{number}"): tensor})
                offset = draft.offset(name, kept, [axis.strides[number] for axis in outer])
                elements.append(f"{name}[int32({offset} + cuda.blockIdx.y * piece_distance)]")
                number += 1
            result.store(draft, total, elements, function)
