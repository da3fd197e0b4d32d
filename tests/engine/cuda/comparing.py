"""Runs one thing on both devices. The CPU is the reference, since it is itself compared with real Caffe."""

import numpy as np

from blobwire.engine import Net, Observer, Solver
from blobwire.engine.random_stream import RandomStream
from tests.engine.layers.nets import assert_close, convolution, dense, layer, parse_net
from tests.engine.training import weights_of

SHRUNKEN_LENET = (
    convolution("data", "conv1", "num_output: 2 kernel_size: 2")
    + layer("Pooling", "conv1", "pool1", "pooling_param { kernel_size: 2 stride: 2 }")
    + convolution("pool1", "conv2", "num_output: 3 kernel_size: 2")
    + layer("Pooling", "conv2", "pool2", "pooling_param { kernel_size: 2 stride: 2 }")
    + dense("pool2", "ip1", 5)
    + layer("ReLU", "ip1", "ip1", name="relu")
    + dense("ip1", "scores", 3)
    + layer("SoftmaxWithLoss", "scores label", "loss")
)


def passes(text, feed, device, phase="TRAIN", backward=True, **options):
    """Every blob, parameter and gradient after a forward and a backward pass."""
    with Net(parse_net(text), phase, random=RandomStream(1), device=device, **options) as net:
        net.forward(feed)
        if backward:
            random, losses = np.random.default_rng(1), {link.name for link in net.passes.weighted}
            for name in sorted(set(net.outputs) - losses):
                net.blobs[name].diff_buffer.write(random.standard_normal(net.blobs[name].shape))
            net.backward()
        blobs = net.blobs | {f"{name}[{n}]": b for name, blobs in net.params.items() for n, b in enumerate(blobs)}
        return {
            f"{side} of {name}": getattr(blob, f"{side}_buffer").read()
            for name, blob in blobs.items()
            for side in ("data", "diff")
        }


def case_passes(case, device):
    text = f"force_backward: {str(case.has_gradient).lower()}\n{case.text}"
    return passes(text, case.feed, device, case.phase, case.has_gradient)


def assert_alike(ours, expected):
    assert list(ours) == list(expected)
    for name, values in expected.items():
        assert_close(ours[name], values, name, floor=0.1)


class Losses(Observer, list):
    def trained(self, iteration, loss, rate):
        self.append(loss)


def trained(settings, device, steps, **options):
    """Each step's loss, and the weights at the end."""
    losses = Losses()
    with Solver(settings, device=device, inspectable=False, **options) as solver:
        solver.observer = losses
        solver.step(steps)
        weights = {
            f"{name}[{n}]": each for name, blobs in weights_of(solver.net).items() for n, each in enumerate(blobs)
        }
        return {"losses": np.array(losses), **weights}
