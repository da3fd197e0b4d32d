"""A net whose input keeps changing shape, as in a face detector, gives what a new net would."""

import numpy as np
import pytest

from blobwire.engine import Net
from blobwire.engine.operations import ConvolutionOperation
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

SHAPES = [(1, 3, 6, 6), (1, 3, 9, 4), (1, 3, 4, 9), (3, 3, 1, 1), (2, 3, 12, 12)]
BODY = (
    layer("Power", "x", "x", "power_param { scale: 0.5 }", name="halve")
    + convolution("x", "a")
    + layer("Scale", "a", "a", "scale_param { bias_term: true filler { type: 'uniform' } }", name="scale")
    + layer("PReLU", "a", "a", name="prelu")
    + convolution("a", "b")
    + layer("Eltwise", "a b", "sum")
    + layer("Pooling", "sum", "pool", "pooling_param { pool: AVE global_pooling: true }")
    + dense("pool", "y")
)
ENDINGS = {
    "plain": "",
    "flattened": layer("Flatten", "b", "flat") + layer("Reshape", "flat", "row", "reshape_param { shape { dim: -1 } }"),
    "loss": layer("Power", "sum", "cost", "loss_weight: 0.5"),
    "constant": layer("DummyData", "", "ones", "dummy_data_param { shape { dim: [3, 4, 12, 12] } }")
    + layer("Crop", "ones b", "cut", "crop_param { axis: 0 }")
    + layer("Power", "cut", "shifted", "power_param { shift: 1 }")
    + layer("Reduction", "shifted", "count")
    + layer("Scale", "y count", "z"),
}


def new_net(shape, ending=""):
    return Net(parse_net("force_backward: true " + inputs(x=shape) + BODY + ending))


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_any_order_of_shapes_and_uses_gives_a_new_nets_results(ending):
    random, net = np.random.default_rng(0), new_net(SHAPES[0], ending)
    for _ in range(40):
        x = random.normal(size=SHAPES[random.integers(len(SHAPES))])
        if (use := random.integers(6)) == 0:
            net.params["a"][0].data_buffer.write(random.normal(size=(4, 3, 3, 3)))
        elif use == 1:
            assert net.blobs[random.choice(list(net.blobs))].data.flags.c_contiguous
        fresh = new_net(x.shape, ending)
        fresh.load_weights(net.to_proto())
        results = []
        for each in (net, fresh):
            results.append(each.evaluate({"x": x}) if use < 3 else each.forward({"x": x}))
            if use == 4:
                each.blobs["y"].diff[...] = 1
                each.backward(start="y")
                results[-1]["gradient"] = each.blobs["x"].diff
            elif use == 5:
                results[-1]["again"] = each.forward(start="pool", end="y")["y"]
        for name, values in results[1].items():
            assert_close(results[0][name], values, name)


def test_a_shape_that_comes_again_is_not_planned_again(monkeypatch):
    net = new_net(SHAPES[0])
    for shape in SHAPES * 2:  # the blobs grow in the first round
        net.forward({"x": np.ones(shape)})
    monkeypatch.delattr(type(net.passes.backend), "plan")
    for shape in SHAPES:
        assert net.forward({"x": np.ones(shape)})["y"].shape == (shape[0], 4)


def test_weights_shared_later_count_for_earlier_shapes_too():
    net, other = new_net(SHAPES[0]), new_net(SHAPES[0])
    for shape in SHAPES[::-1]:
        net.forward({"x": np.ones(shape)})
    net.share_with(other)
    x = np.ones(SHAPES[1])
    assert_close(net.forward({"x": x})["y"], other.forward({"x": x})["y"])


def test_an_empty_batch_gives_empty_outputs():
    assert new_net(SHAPES[0]).evaluate({"x": np.ones((0, 3, 6, 6))})["y"].shape == (0, 4)


def test_layers_before_a_filter_are_not_planned_again_when_it_keeps_another_number(monkeypatch):
    text = inputs(x=(3, 3, 6, 6), keep=(3,)) + convolution("x", "a")
    text += layer("Filter", "a keep", "some", "propagate_down: [true, false]") + dense("some", "y", 2, "loss_weight: 1")
    net, planned = Net(parse_net(text), "TRAIN"), []
    plan = net.passes.backend.plan
    monkeypatch.setattr(
        net.passes.backend, "plan", lambda steps, *a, **k: planned.extend(steps) or plan(steps, *a, **k)
    )
    for keep in ([1, 1, 1], [1, 0, 0], [0, 1, 1]):
        planned.clear()
        assert net.forward({"keep": keep})["y"].shape == (sum(keep), 2)
        net.backward()
        assert any(isinstance(step, ConvolutionOperation) for step in planned) == all(keep)
