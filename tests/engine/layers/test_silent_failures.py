"""Where Caffe is silently wrong or aborts, the result here is right, or a refusal that names the cause."""

import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from blobwire.engine.gradient_check import check_gradients
from blobwire.engine.random_stream import RandomStream
from tests.engine.layers.cases import CASES, IMAGES, case, normal
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

POOL = "pooling_param { kernel_size: 2 stride: 2 }"
X = inputs(x=(2, 3, 4, 4))


def net_of(text):
    return Net(parse_net(text), "TRAIN", random=RandomStream(1))


def loss_and_gradients(one, top):
    source, rest = one.text.split("\n", 1)
    text = source + layer("Power", "x0", "a") + rest.replace('"x0"', '"a"').replace('top: "y"', f'top: "{top}"')
    net = net_of(
        "force_backward: true " + text + layer("Power", top, "loss", "loss_weight: 1 power_param { power: 2 }")
    )
    net.forward(one.feed)
    net.backward()
    blobs = [net.blobs["x0"], *(blob for blobs in net.params.values() for blob in blobs)]
    return [net.loss, *(blob.diff_buffer.read() for blob in blobs)]


FIRST_OF_EACH_KIND = {each.kind: each for each in reversed(CASES) if each.feed and each.tops == "y"}


@pytest.mark.parametrize("kind", sorted(FIRST_OF_EACH_KIND))
def test_working_in_place_is_only_a_name(kind):
    in_place, apart = (loss_and_gradients(FIRST_OF_EACH_KIND[kind], top) for top in "ay")
    for ours, expected in zip(in_place, apart, strict=True):
        assert_close(ours, expected)


@pytest.mark.parametrize(
    "layers",
    [
        layer("LRN", "x", "a") + layer("ReLU", "a", "a", name="relu"),
        layer("Pooling", "x", "a", POOL) + layer("Dropout", "a", "a", name="drop"),
        layer("Sigmoid", "x", "a") + layer("Power", "a", "a", "power_param { power: 2 }", "square"),
        layer("Softmax", "x", "a") + layer("Scale", "a", "a", name="scale"),
        layer("MVN", "x", "a") + layer("TanH", "a", "a", name="tanh"),
        layer("TanH", "x", "a") + layer("Flatten", "a", "b") + layer("Exp", "b", "b", name="exp") + dense("a", "c"),
        layer("Reshape", "x", "a", "reshape_param { shape { dim: [0, 6, -1] } }") + layer("Flatten", "a", "b"),
        dense("x", "a") + dense("x", "b") + layer("EuclideanLoss", "a b", "e")
        + layer("Power", "e", "f", "loss_weight: 2"),
    ],
)  # fmt: skip
def test_gradients_that_caffe_spoils(layers):
    assert [str(result) for result in check_gradients(parse_net(X + layers)) if not result.passed] == []


def test_in_place_after_flatten_leaves_the_sibling_alone():
    text = X + layer("Flatten", "x", "a") + layer("ReLU", "a", "a", name="relu") + layer("AbsVal", "x", "b")
    x = normal(2, 3, 4, 4)
    assert_close(net_of(text).forward({"x": x})["b"], np.abs(x))


def test_scale_at_batch_1_adds_to_its_gradient():
    net, x = net_of(inputs(x=(1, 3)) + layer("Scale", "x", "y", "loss_weight: 1")), normal(1, 3)
    for _ in range(2):
        net.forward({"x": x})
        net.backward()
    assert_close(net.params["y"][0].diff, 2 * x[0])


def test_the_gradient_of_a_cube_is_0_at_0():
    net = net_of("force_backward: true " + case("Power", "power: 3", (3,), more="loss_weight: 1").text)
    net.forward({"x0": [0, -1, 2]})
    net.backward()
    assert_close(net.blobs["x0"].diff, [0, 3, 12])


def test_force_backward_passes_an_accuracy_by():
    text = inputs(x=(2, 2), label=(2,)) + layer("Accuracy", "x label", "a") + layer("Power", "x", "y", "loss_weight: 2")
    net = net_of("force_backward: true " + text)
    net.forward()
    net.backward()
    assert_close(net.blobs["x"].diff, np.full((2, 2), 2))


@pytest.mark.parametrize("value", [4, -1, np.nan, np.inf, 2**31])
@pytest.mark.parametrize(
    ("kind", "settings", "shapes"),
    [
        *((kind, "", [(4, 4)]) for kind in ("SoftmaxWithLoss", "Accuracy", "HingeLoss", "MultinomialLogisticLoss")),
        ("BatchReindex", "", [(4, 4)]),
        ("Embed", "input_dim: 4 num_output: 2", []),
    ],
)
def test_a_label_or_index_out_of_range_is_named(kind, settings, shapes, value):
    wrong = case(kind, settings, *shapes, np.array([0, 3, value, 1]))
    with pytest.raises(BlobwireError, match=r'Layer "it": item 2 of the batch has the (label|index) .* 0 to 3\.'):
        net_of(wrong.text).forward(wrong.feed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (case("Pooling", "kernel_size: 1 stride: 4", IMAGES).text, "last window lies outside"),
        (case("Pooling", "kernel_size: 9", IMAGES).text, "kernel is 9, but its input is only 7"),
        (case("Convolution", "num_output: 1 kernel_size: 6 stride: 2", IMAGES).text, "kernel spans 6"),
        (case("Convolution", "num_output: 1 kernel_size: 1 stride_h: 2", IMAGES).text, "stride_h and stride_w"),
        (case("SPP", "pyramid_height: 3", (1, 1, 5, 5)).text, "cannot be pooled into 4 × 4"),
        (case("Dropout", "dropout_ratio: 1", IMAGES).text, "dropout_ratio is 1"),
        (case("BatchNorm", "", (5,)).text, "at least 2 axes"),
        (X + convolution("x", "x"), 'changes the shape of the input "x" in place'),
        ('input: "x" input_dim: [1, 2, 3]', "input_dim"),
    ],
)
def test_refusal(text, message):
    with pytest.raises(BlobwireError, match=message):
        net_of(text)
