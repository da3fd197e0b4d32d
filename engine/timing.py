"""How long a net's passes take."""

from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from .buffer import Buffer
from .net import Net
from .operations import Operation
from .program import Program
from .progress import Progress, no_progress
from .tensor import Tensor


class Seconds(NamedTuple):
    forward: float
    backward: float


def mean_seconds(times: Sequence[Seconds]) -> Seconds:
    return Seconds(*np.mean(times, axis=0).tolist())


def layer_times(net: Net, repeats: int, progress: Progress = no_progress) -> list[tuple[str, Seconds]]:
    """The mean for each layer when it runs by itself, with nothing fused. The parameters' diffs change."""
    spans = [range(position, position + 1) for position in net.span()]
    taken = np.zeros((repeats + 1, len(spans), 2))
    for repeat, times in enumerate(taken):
        for span in spans:
            start = perf_counter()
            net.passes.forward(span, "blobs")
            net.passes.backend.wait()
            times[span[0], 0] = perf_counter() - start
        for span in reversed(spans):
            start = perf_counter()
            net.passes.backward(span)
            net.passes.backend.wait()
            times[span[0], 1] = perf_counter() - start
        progress("Each layer", repeat, repeats)
    means = taken[1:].mean(axis=0).tolist()  # the first round plans and compiles
    return [(node.name, Seconds(*mean)) for node, mean in zip(net.nodes, means, strict=True)]


class _Clock:
    """Notes when a plan gets to it."""

    time = 0.0

    def __call__(self, *outputs: object) -> None:
        self.time = perf_counter()


_turn = _Clock()  # plans are kept, and they hold on to this


def time_pass(net: Net) -> Seconds:
    """One forward and backward pass, planned as training plans it, without the update. The first call is slow."""
    passes, start = net.passes, perf_counter()
    if passes.is_dynamic:
        passes.forward(net.span(), "blobs")
        passes.backend.wait()
        _turn()
        passes.backward(net.span())
    else:
        passes.prepare()
        passes.run(time_pass, lambda: _both_ways(net))
    passes.backend.wait()
    return Seconds(_turn.time - start, perf_counter() - _turn.time)


def _both_ways(net: Net) -> tuple[list[Operation], set[Buffer]]:
    passes, between = net.passes, Program()
    results = [link.data for link in passes.weighted] or [net.blobs[name].data_buffer for name in net.outputs]
    between.host(_turn, inputs=[Tensor.of(buffer) for buffer in results])
    backward = passes.backward_operations(net.span())
    diffs = [each.blob.diff_buffer for each in net.learnables] if backward else []
    for diff in diffs:
        between.clear(Tensor.of(diff))
    if passes.force_backward:
        diffs += [net.blobs[name].diff_buffer for name in net.inputs]
    return passes.forward_operations(net.span()) + between.operations + backward, passes.kept_data("outputs") | {*diffs}
