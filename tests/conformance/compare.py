"""Runs one net in real Caffe and here, with the same weights, inputs and output gradients, and compares everything."""

import numpy as np

from blobwire.engine import Net
from blobwire.engine.random_stream import RandomStream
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
            assert blob.data.shape == array.shape, (name, blob.data.shape, array.shape)
            blob.data[...] = array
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
    folder=None, skip_diffs=(),
):  # fmt: skip
    """Each feed is a dict of input arrays for one forward and backward pass. Inputs that the first lacks are random.

    Parameters come from the fillers, unless `params` has arrays for the layer. Returns our last net.
    """
    random, expected = np.random.default_rng(SEED), None
    for fused in fuse:
        net = Net(
            parse_net(text), phase, level=level, stages=stages, folder=folder, random=RandomStream(SEED), fuse=fused
        )
        for name, arrays in (params or {}).items():
            for blob, array in zip(net.params[name], arrays, strict=True):
                blob.data_buffer.write(array)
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
                _compare_pass(net, feed, seen, backward, skip_diffs)
    return net


def _compare_pass(net, feed, seen, backward, skip_diffs):
    """Reads through the buffers, because taking `.data` would turn off the fusions and layouts under test."""
    net.forward(feed)
    assert list(net.blobs) == list(seen["data"])
    for name, blob in net.blobs.items():
        assert_close(blob.data_buffer.read(), seen["data"][name], f"data of {name}")
    if backward:
        for name, values in seen["seeds"].items():
            net.blobs[name].diff_buffer.write(values)
        net.backward()
        for name, blob in net.blobs.items():
            if name not in skip_diffs:
                assert_close(blob.diff_buffer.read(), seen["diff"][name], f"diff of {name}")
    assert list(net.params) == list(seen["params"])
    for name, pairs in seen["params"].items():
        for position, (blob, (data, diff)) in enumerate(zip(net.params[name], pairs, strict=True)):
            assert_close(blob.data_buffer.read().reshape(data.shape), data, f"parameter {position} of {name}")
            assert_close(blob.diff_buffer.read().reshape(diff.shape), diff, f"gradient {position} of {name}")
