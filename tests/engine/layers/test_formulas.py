"""What Caffe 1.0 lacks, cannot run on a CPU or gets wrong, against its formula."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from blobwire.engine import Net
from blobwire.engine.layers import layer_types
from blobwire.engine.random_stream import RandomStream
from tests.engine.data.sources import LAYERS
from tests.engine.layers.cases import COMPUTING, IMAGES, case, labels, normal, positive
from tests.engine.layers.nets import assert_close, inputs, layer, parse_net


def outputs(case):
    return Net(parse_net(case.text), case.phase, random=RandomStream(1)).forward(case.feed)


def windows(x, kernel, stride):
    return sliding_window_view(x, (kernel, kernel), axis=(2, 3))[:, :, ::stride, ::stride]


def test_each_of_caffes_61_types_has_cases():
    sources = {parse_net(text).layer[0].type for text in LAYERS.values()}
    tested = COMPUTING | sources | {"Input", "MemoryData", "HDF5Output", "Python"}  # these have tests of their own
    assert len(tested) == 61
    assert tested <= layer_types().keys()


@pytest.mark.parametrize("beta", [1, -0.5, 0, 40])
def test_swish(beta):
    x = normal(5, 37)
    assert_close(outputs(case("Swish", f"beta: {beta}", x))["y"], x / (1 + np.exp(-beta * x)))


def test_clip_passes_the_gradient_on_both_bounds():
    x = np.array([-2, -1, 0, 3, 4])
    net = Net(parse_net("force_backward: true " + case("Clip", "min: -1 max: 3", x).text))
    assert net.forward({"x0": x})["y"].tolist() == [-1, -1, 0, 3, 3]
    net.blobs["y"].diff[...] = 2
    net.backward()
    assert net.blobs["x0"].diff.tolist() == [0, 2, 2, 2, 0]


@pytest.mark.parametrize("setting", ["round_mode: FLOOR", "ceil_mode: false"])
@pytest.mark.parametrize(("method", "combine"), [("MAX", np.max), ("AVE", np.mean)])
def test_pooling_that_rounds_down(setting, method, combine):
    x = normal(2, 3, 10, 7)
    pooled = outputs(case("Pooling", f"pool: {method} kernel_size: 3 stride: 2 {setting}", x))["y"]
    assert_close(pooled, combine(windows(x, 3, 2), axis=(4, 5)))


def test_stochastic_pooling_in_test():
    x = positive(*IMAGES)
    pooled = outputs(case("Pooling", "pool: STOCHASTIC kernel_size: 3 stride: 2", x, phase="TEST"))["y"]
    assert_close(pooled, windows(x * x, 3, 2).sum(axis=(4, 5)) / windows(x, 3, 2).sum(axis=(4, 5)))


def test_stochastic_pooling_draws_in_proportion_to_the_values():
    x = np.tile([[0, 1], [2, 5]], (1, 2, 100, 100))
    pooled = outputs(case("Pooling", "pool: STOCHASTIC kernel_size: 2 stride: 2", x))["y"]
    np.testing.assert_allclose(
        [np.mean(pooled == value) for value in (0, 1, 2, 5)], [0, 1 / 8, 2 / 8, 5 / 8], atol=0.01
    )


def test_softmax_loss_gives_probabilities_as_a_second_top():
    x, classes = normal(7, 5), labels(5, 7)
    found = outputs(case("SoftmaxWithLoss", "", x, classes, tops="y p"))
    probabilities = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    assert_close(found["p"], probabilities)
    assert_close(found["y"], -np.log(probabilities[range(7), classes]).mean())


def test_accuracy_counts_ties_and_nan_as_misses():
    scores = np.array([[1, 1, 0], [1, 1, 0], [np.nan, 0, 0], [2, 1, 0]])
    assert outputs(case("Accuracy", "", scores, np.array([0, 1, 0, 0])))["y"] == 0.25
    assert outputs(case("Accuracy", "ignore_label: 1", scores, np.ones(4)))["y"] == 0


def filled(filler, window="kernel_size: 3", shape=(1, 40, 5, 5)):
    settings = f"convolution_param {{ num_output: 100 {window} weight_filler {{ {filler} }} }}"
    net = Net(parse_net(inputs(x=shape) + layer("Convolution", "x", "y", settings)), random=RandomStream(1))
    return net.params["y"][0].data


@pytest.mark.parametrize(
    ("filler", "mean", "variance"),
    [
        ("value: 3", 3, 0),
        ('type: "uniform"', 0.5, 1 / 12),
        ('type: "gaussian" mean: 2 std: 3', 2, 9),
        ('type: "gaussian" sparse: 25', 0, 0.25),
        ('type: "xavier"', 0, 1 / 360),
        ('type: "xavier" variance_norm: FAN_OUT', 0, 1 / 900),
        ('type: "msra"', 0, 2 / 360),
        ('type: "msra" variance_norm: AVERAGE', 0, 2 / 630),
        ('type: "positive_unitball"', 1 / 360, 1 / 3 / 360**2),
    ],
)
def test_filler(filler, mean, variance):
    weights = filled(filler)
    assert weights.mean() == pytest.approx(mean, abs=0.02 * variance**0.5)
    assert weights.var() == pytest.approx(variance, rel=0.05)


def test_xavier_fills_weights_of_five_axes():
    assert filled('type: "xavier"', shape=(1, 10, 3, 3, 3)).var() == pytest.approx(1 / 270, rel=0.05)


@pytest.mark.parametrize(("size", "ramp"), [(3, [0.5, 1, 0.5]), (4, [0.25, 0.75, 0.75, 0.25])])
def test_bilinear_filler_is_centred(size, ramp):
    assert_close(filled('type: "bilinear"', f"kernel_size: {size}")[7, 3], np.outer(ramp, ramp))
