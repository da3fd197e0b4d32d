"""Runs one net in real Caffe and here, with the same weights, inputs and output gradients, and compares everything."""

import numpy as np

from blobwire.engine import Net, Solver
from blobwire.engine.random_stream import RandomStream
from blobwire.proto.messages import SolverParameter
from tests.engine.layers.nets import assert_close, parse_net

SEED = 1701


def passes_in_caffe(text, phase, level, stages, seed, params, feeds, backward):
    import caffe

    with open("oracle_net.prototxt", "w") as file:  # noqa: PTH123
        file.write(text)
    caffe.set_random_seed(seed)
    net = caffe.Net("oracle_net.prototxt", getattr(caffe, phase), level=level, stages=stages)
    for name, arrays in params.items():
        for blob, array in zip(net.params[name], arrays):  # noqa: B905
            blob.data.flat = array
    random, passes = np.random.RandomState(seed), []
    for feed in feeds:
        for name, array in feed.items():
            net.blobs[name].reshape(*array.shape)
            net.blobs[name].data[...] = array
        net.forward()
        seen = {"data": {name: blob.data.copy() for name, blob in net.blobs.items()}, "seeds": {}}
        if backward:
            for name in net.outputs:
                if not net.blob_loss_weights[name] and name not in net.inputs:
                    seen["seeds"][name] = random.standard_normal(net.blobs[name].diff.shape).astype("float32")
                    net.blobs[name].diff[...] = seen["seeds"][name]
            net.backward()
        seen["diff"] = {name: blob.diff.copy() for name, blob in net.blobs.items()}
        seen["params"] = {name: [(b.data.copy(), b.diff.copy()) for b in blobs] for name, blobs in net.params.items()}
        passes.append(seen)
    return list(net._layer_names), net.outputs, passes


def compare(
    oracle, text, *feeds, phase="TRAIN", level=0, stages=(), params=None, backward=True, fuse=(True, False),
    folder=None, every_diff=True,
):  # fmt: skip
    """Each feed is a dict of input arrays for one forward and backward pass. Inputs that the first lacks are random.

    Parameters come from the fillers, unless `params` has arrays for the layer. Caffe also finds some diffs that
    nothing learns from; without `every_diff` those are left out. Returns our last net.
    """
    random, expected = np.random.default_rng(SEED), None

    def build(fuse):
        net = Net(
            parse_net(text), phase, level=level, stages=stages, folder=folder, random=RandomStream(SEED), fuse=fuse
        )
        for name, arrays in (params or {}).items():
            for blob, array in zip(net.params[name], arrays, strict=True):
                blob.data_buffer.write(array)
        return net

    for fused in fuse:
        net = build(fused)
        if expected is None:
            drawn = {name: random.standard_normal(net.blobs[name].shape) for name in net.inputs}
            feeds = [drawn | (feeds[0] if feeds else {}), *feeds[1:]]
            feeds = [{name: np.asarray(array, np.float32) for name, array in feed.items()} for feed in feeds]
            start = {name: [blob.data_buffer.read() for blob in blobs] for name, blobs in net.params.items()}
            arguments = text, phase, level, list(stages), SEED, start, feeds, backward
            layers, outputs, expected = oracle.call(passes_in_caffe, *arguments, folder=folder)
        assert ([node.name for node in net.nodes], net.outputs) == (layers, outputs)
        with net:
            for feed, seen in zip(feeds, expected, strict=True):
                _compare_pass(net, feed, seen, backward, every_diff)
    with build(fuse=True) as quick:
        _compare_outputs_only(quick, feeds, expected)
    return net


def _compare_outputs_only(net, feeds, expected):
    """With no other blob to keep, the planner can fuse the most."""
    for feed, seen in zip(feeds, expected, strict=True):
        for name, values in net.evaluate(feed).items():
            assert_close(values, seen["data"][name], f"output {name} of evaluate")


def _diffs_overwritten_in_caffe(net):
    """There a reshaped blob's diff goes on changing as the in-place layers below it run. Ours stays its gradient."""
    names = set()
    for node in net.nodes:
        if node.layer.type_name in ("Flatten", "Reshape"):
            bottom = node.bottoms[0].name
            if len(net.passes.chains[bottom]) > 1 or bottom in names:
                names.add(node.tops[0].name)
    return names


def _compare_pass(net, feed, seen, backward, every_diff):
    """Reads through the buffers, because taking `.data` would turn off the fusions and layouts under test."""
    net.forward(feed)
    assert list(net.blobs) == list(seen["data"])
    for name, blob in net.blobs.items():
        assert_close(blob.data_buffer.read(), seen["data"][name], f"data of {name}")
    if backward:
        for name, values in seen["seeds"].items():
            net.blobs[name].diff_buffer.write(values)
        net.backward()
        overwritten = _diffs_overwritten_in_caffe(net)
        for name, blob in net.blobs.items():
            if (every_diff or net.passes.chains[name][0].wants_gradient) and name not in overwritten:
                assert_close(blob.diff_buffer.read(), seen["diff"][name], f"diff of {name}")
    assert list(net.params) == list(seen["params"])
    nodes = {node.name: node for node in net.nodes}
    for name, pairs in seen["params"].items():
        node = nodes[name]
        assert [parameter.shape for parameter in node.parameters] == [data.shape for data, _ in pairs], name
        # A bias that a normalization follows has a gradient of 0, of which only the rounding in a sum is left.
        summed = max(np.abs(link.diff.read()).max(initial=0.01) for link in (*node.tops, *node.bottoms))
        for position, (blob, (data, diff)) in enumerate(zip(net.params[name], pairs, strict=True)):
            assert_close(blob.data_buffer.read().reshape(data.shape), data, f"parameter {position} of {name}")
            floor = summed if np.abs(diff).max() < summed * 1e-3 else 0.01
            ours = blob.diff_buffer.read().reshape(diff.shape)
            assert_close(ours, diff, f"gradient {position} of {name}", floor=floor)


def step_in_caffe(settings, feed):
    import caffe

    with open("oracle_solver.prototxt", "w") as file:  # noqa: PTH123
        file.write(settings)
    solver = caffe.SGDSolver("oracle_solver.prototxt")
    start = {name: [blob.data.copy() for blob in blobs] for name, blobs in solver.net.params.items()}
    for name, array in feed.items():
        solver.net.blobs[name].data[...] = array
    solver.step(1)
    params = solver.net.params
    return {name: [(old, params[name][n].data - old) for n, old in enumerate(olds)] for name, olds in start.items()}


def compare_training(oracle, text, feed=None):
    """The solver plans both passes and the update as one. From one seed, the weights must start and move alike."""
    settings = SolverParameter(net_param=parse_net(text), base_lr=1, lr_policy="fixed", random_seed=SEED)
    random, expected = np.random.default_rng(SEED), None
    for fuse in (True, False):
        with Solver(settings, inspectable=False, fuse=fuse) as solver:
            net = solver.net
            if expected is None:
                feed = {name: random.standard_normal(net.blobs[name].shape) for name in net.inputs} | (feed or {})
                expected = oracle.call(step_in_caffe, str(settings), feed)
            for name, array in feed.items():
                net.blobs[name].data_buffer.write(array)
            solver.step(1)
            largest = max((np.abs(change).max() for pairs in expected.values() for _, change in pairs), default=0)
            for name, pairs in expected.items():
                for blob, (start, change) in zip(net.params[name], pairs, strict=True):
                    moved = blob.data_buffer.read().reshape(start.shape) - start
                    assert_close(moved, change, f"change in {name}", floor=max(largest / 10, 0.01))
