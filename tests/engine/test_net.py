import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

TEXT = "force_backward: true " + inputs(x=(2, 3)) + dense("x", "a") + layer("ReLU", "a", "a", name="relu")
TEXT += dense("a", "y", 2)
X = np.float32([[1, -2, 3], [0.5, 0, -1]])


@pytest.fixture
def net():
    return Net(parse_net(TEXT))


def expected(net, x):
    (w1, b1), (w2, b2) = ([blob.data_buffer.read() for blob in blobs] for blobs in net.params.values())
    return np.maximum(x @ w1.T + b1, 0) @ w2.T + b2


def test_forward_gives_copies_of_the_outputs(net):
    first = net.forward({"x": X})
    net.forward({"x": -X})
    assert (net.inputs, net.outputs) == (["x"], ["y"])
    assert_close(first["y"], expected(net, X))


def test_evaluate_equals_forward_for_any_batch_size(net):
    for x in (X, X[:1], np.tile(X, (3, 1))):
        assert_close(net.evaluate({"x": x})["y"], expected(net, x))


def test_arrays_stay_live_in_both_directions():
    net = Net(parse_net(inputs(x=(2, 3, 5, 5)) + convolution("x", "a") + convolution("a", "y")))
    net.evaluate({"x": np.ones((2, 3, 5, 5))})
    a, (weights, bias) = net.blobs["a"].data, (blob.data for blob in net.params["a"])
    weights.reshape(-1)[:] = 0
    for value in (3, 4):
        bias[...] = value
        net.evaluate()
        assert a.flags.c_contiguous and np.all(a == value)


def test_a_span_starts_from_what_was_written(net):
    net.forward({"x": X})
    net.blobs["a"].data[...] = -1
    assert_close(net.forward(start="relu")["y"], np.tile(net.params["y"][1].data, (2, 1)))
    assert net.forward(end="a")["a"].any()


def test_backward_adds_to_parameter_diffs_until_they_are_cleared(net):
    for times in (1, 2):
        net.forward({"x": X})
        net.blobs["y"].diff[...] = 1
        net.backward()
        assert net.params["y"][1].diff.tolist() == [2 * times] * 2
    net.clear_param_diffs()
    assert not net.params["y"][1].diff.any()


def test_a_net_that_shares_follows_later_changes(net):
    other = Net(parse_net(TEXT + dense("y", "z")))
    assert other.share_with(net) == ["z"]
    net.params["a"][0].data[...] *= 2
    other.forward({"x": X})
    assert_close(other.blobs["y"].data, expected(net, X))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda net: net.forward({"z": X}), 'no blob "z". Its inputs are: x'),
        (lambda net: net.forward(start="z"), 'no layer "z"'),
        (lambda net: net.forward(start="y", end="a"), '"y" comes after "a"'),
        (lambda net: net.forward({"x": np.ones((2, 5))}), '"a": an input of 2 × 5 needs weights of 4 × 5'),
        (lambda net: Net(parse_net(TEXT), "train!"), "phase"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_net_usable(net, action, message):
    with pytest.raises(BlobwireError, match=message):
        action(net)
    assert_close(net.forward({"x": X})["y"], expected(net, X))
