"""Whole nets under the planner's fusions and faster methods, against the plan in which each operation runs alone."""

import numpy as np
import pytest

from blobwire.engine import Net
from blobwire.engine.random_stream import RandomStream
from blobwire.proto import prototxt
from blobwire.proto.messages import NetParameter
from tests.benchmarks import nets
from tests.benchmarks.training import make_solver
from tests.engine.training import assert_same_weights, weights_of

from .reference import assert_close


def smooth(text):
    """Rounding can tip a ReLU or a maximum the other way, which says nothing about the plan."""
    return text.replace('"ReLU"', '"TanH"').replace("pool: MAX", "pool: AVE")


def branches(batch):
    net = nets.Builder(batch, 3, 23, 19).conv(21, 3).norm().relu()
    for width in (17, 32):
        entry, narrow = net.top, net.conv(width, 1).relu().top
        net.top = entry
        net.add("Concat", bottoms=[narrow, net.conv(2 * width, 3, pad=1).relu().top]).pool("MAX", 3)
    entry = net.top
    net.conv(96, 3, pad=1, group=96, bias=False).norm().relu().conv(96, 1).norm()
    return net.add("Eltwise", bottoms=[entry, net.top]).relu().dense(45).relu().dense(7).text()


TRAINED = {
    "stacks": nets.stacks(9, 22, (19, 40)),
    "residual": nets.residual(6, 16, (16, 35)),
    "depthwise": nets.depthwise(5, 30, (18, 33, 33, 70)),
    "perceptron": nets.perceptron(131, 300, (512, 275)),
    "autoencoder": nets.autoencoder(7, 24, (20, 37)),
    "lstm": nets.lstm(5, 9, 11, 32),
}


@pytest.mark.parametrize("name", TRAINED)
def test_fused_training_makes_the_same_steps(name):
    with make_solver(smooth(TRAINED[name])) as fused, make_solver(smooth(TRAINED[name]), fuse=False) as plain:
        for solver in (fused, plain):
            solver.step(3)
        for actual, expected in zip(fused.updater.history, plain.updater.history, strict=True):
            assert_close(actual.read(), expected.read(), 1e-4)


@pytest.mark.parametrize("name", TRAINED)
def test_looking_at_blobs_does_not_change_training(name):
    with make_solver(TRAINED[name]) as quick, make_solver(TRAINED[name], inspectable=True) as watched:
        first = weights_of(quick.net)
        for solver in (quick, watched):
            solver.step(2)
        assert_same_weights(quick.net, watched.net)
        assert any((first[layer][0] != now[0]).any() for layer, now in weights_of(quick.net).items())


@pytest.mark.parametrize("batch", [1, 2, 11])
def test_fused_inference_follows_changed_weights(batch):
    definition, random = prototxt.parse(branches(batch), NetParameter), np.random.default_rng(batch)
    fused, plain = Net(definition, random=RandomStream(1)), Net(definition, fuse=False)
    plain.share_with(fused)
    inputs = {"data": random.standard_normal(fused.blobs["data"].shape)}
    for _ in range(2):
        for name, blobs in fused.params.items():
            for blob in blobs if name.startswith(("batchnorm", "scale")) else ():
                blob.data_buffer.write(random.uniform(0.5, 1.5, blob.shape))
        assert_close(*fused.evaluate(inputs).values(), *plain.forward(inputs).values())
