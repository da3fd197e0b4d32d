"""Kernels check no bounds. Whatever the settings, shapes and values, a layer must work or refuse by name."""

import itertools
import random

import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from blobwire.engine.random_stream import RandomStream
from tests.engine.layers.cases import CASES, COMPUTING, RECURRENT, case
from tests.engine.layers.nets import analysed, assert_close, inputs, parse_net
from tests.engine.layers.random_nets import SHAPES, altered_layer, arbitrary_layer

EXTREMES = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 1, 3, 1e3, 2**24, 2**31, -(2**31), 3e38]


def can_run(text):
    analysis = analysed(text)
    for report in analysis.layers.values():
        assert report.layer is None or isinstance(report.layer.summary(), str)
    return not analysis.has_errors and analysis.memory_bytes < 10**7


def assert_inside_buffers(net):
    span = net.span()
    for operation in net.passes.forward_operations(span) + net.passes.backward_operations(span):
        for tensor in (each for each in operation.inputs + operation.outputs if each.count):
            reaches = [stride * (size - 1) for size, stride in tensor.axes()]
            assert tensor.offset + sum(min(reach, 0) for reach in reaches) >= 0
            assert tensor.offset + sum(max(reach, 0) for reach in reaches) < tensor.buffer.count


def both_ways(net, feed):
    """Every blob's data and diff, or None if the layer refuses."""
    try:
        net.forward(feed)
    except BlobwireError as error:
        assert str(error).startswith('Layer "it"')
        return None
    for name in net.outputs:
        net.blobs[name].diff_buffer.write(1)
    net.backward()
    assert_inside_buffers(net)
    return [buffer.read().copy() for blob in net.blobs.values() for buffer in (blob.data_buffer, blob.diff_buffer)]


def attack(text, feed, seed):
    definition, values, chance = (
        parse_net(f"force_backward: true {text}"),
        np.random.default_rng(seed),
        random.Random(seed),
    )
    fused, plain = (Net(definition, "TRAIN", random=RandomStream(1), fuse=fuse) for fuse in (True, False))
    for ours, expected in zip(both_ways(fused, feed) or (), both_ways(plain, feed) or (), strict=True):
        assert_close(ours, expected, text, floor=1)
    for name, array in feed.items():
        both_ways(fused, feed | {name: values.choice(EXTREMES, array.shape)})
        other = chance.choice([chance.choice(SHAPES), (chance.choice([0, 1, 6]), *array.shape[1:])])
        both_ways(fused, feed | {name: values.uniform(0, 1, other)})
    batch = chance.choice([0, 1, 6])
    both_ways(fused, {name: values.uniform(0, 1, (batch, *array.shape[1:])) for name, array in feed.items()})
    assert both_ways(fused, feed) is not None or both_ways(plain, feed) is None


@pytest.mark.parametrize("kind", sorted(COMPUTING))
@pytest.mark.parametrize("make", [arbitrary_layer, altered_layer])
def test_any_settings_shapes_and_values(kind, make):
    tried = ((*make(kind, seed), seed) for seed in range(30))
    for text, feed, seed in itertools.islice([each for each in tried if can_run(each[0])], 3):
        attack(text, feed, seed)


@pytest.mark.parametrize("dims", [[2**31], [2**20, 2**20], [2**63 - 1, 2**63 - 1], [0, 2**40], [-1], [1] * 33])
def test_an_impossible_input_is_refused_before_anything_is_allocated(dims):
    text = f'layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: {dims} }} }} }}'
    with pytest.raises(BlobwireError, match=r'Layer "x": .*(limit|negative)'):
        Net(parse_net(text))


@pytest.mark.parametrize("one", {each.kind: each for each in reversed(CASES) if each.feed}.values(), ids=str)
def test_the_most_axes_that_a_blob_may_have(one):
    feed = {name: np.reshape(values, (*values.shape, *[1] * 32)[:32]) for name, values in one.feed.items()}
    text = inputs(**{name: values.shape for name, values in feed.items()}) + one.text.split("\n", 1)[1]
    if can_run(text):
        assert both_ways(Net(parse_net(f"force_backward: true {text}"), "TRAIN"), feed) is not None
    else:
        assert [problem.layer for problem in analysed(text).problems] == ["it"]


@pytest.mark.parametrize(
    "one",
    [
        case("LSTM", RECURRENT, (10_001, 1, 1), (10_001, 1)),
        case("ArgMax", "top_k: 10001", (1, 10_001)),
        case("Im2col", "kernel_size: 101", (1, 1, 101, 101)),
        case("LRN", "local_size: 10001", (1, 1, 1, 1)),
    ],
    ids=str,
)
def test_steps_beyond_the_limit_are_refused(one):
    with pytest.raises(BlobwireError, match="the limit is 10,000"):
        Net(parse_net(one.text))
