"""Data layers give Caffe's batches, random crops and shuffles included, and leave the random stream as Caffe does."""

import h5py
import numpy as np
import pytest

from blobwire.engine import Net
from blobwire.engine.random_stream import RandomStream
from tests.engine.data.sources import LAYERS, pixels, write_sources
from tests.engine.layers.nets import inputs, layer, parse_net

pytestmark = pytest.mark.caffe

NEXT_DRAWS = layer("DummyData", "", "draws", 'dummy_data_param { shape { dim: 3 } data_filler { type: "uniform" } }')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_sources(folder := tmp_path_factory.mktemp("sources"))
    return folder


def batches_in_caffe(text, phase, arrays=None):
    import caffe

    with open("net.prototxt", "w") as file:  # noqa: PTH123
        file.write(text)
    caffe.set_random_seed(7)
    net = caffe.Net("net.prototxt", getattr(caffe, phase))
    shapes = {name: blob.data.shape for name, blob in net.blobs.items()}
    if arrays:
        net.set_input_arrays(*arrays)
    return shapes, [{name: values.copy() for name, values in net.forward().items()} for _ in range(9)]


def assert_same_batches(net, shapes, batches, slack=0):
    assert {name: blob.shape for name, blob in net.blobs.items()} == shapes
    for expected in batches:
        for name, values in net.forward().items():
            np.testing.assert_allclose(values, expected[name], rtol=1e-6, atol=slack, strict=True, err_msg=name)


@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
@pytest.mark.parametrize("name", LAYERS)
def test_batches(oracle, folder, name, phase):
    text, slack = LAYERS[name] + NEXT_DRAWS, int(name == "jpeg")  # two JPEG libraries round a rare pixel differently
    with Net(parse_net(text), phase, folder=folder, random=RandomStream(7)) as net:
        assert_same_batches(net, *oracle.call(batches_in_caffe, text, phase, folder=folder), slack)


def test_memory_data(oracle):
    text = layer("MemoryData", "", "data label", "memory_data_param { batch_size: 2 channels: 3 height: 4 width: 5 }")
    arrays = np.float32(pixels(8, 3, 4, 5)), np.arange(8, dtype=np.float32)
    with Net(parse_net(text)) as net:
        net.nodes[0].layer.set_arrays(*arrays)
        assert_same_batches(net, *oracle.call(batches_in_caffe, text, "TEST", arrays))


def output_in_caffe(text, feed):
    import caffe

    with open("net.prototxt", "w") as file:  # noqa: PTH123
        file.write(text)
    caffe.Net("net.prototxt", caffe.TEST).forward(**feed)


def test_hdf5_output(oracle, tmp_path):
    feed = {"x": np.float32(pixels(2, 3, 4)), "y": np.float32([5, 6])}
    text = inputs(x=(2, 3, 4), y=(2,)) + layer("HDF5Output", "x y", "", 'hdf5_output_param { file_name: "NAME" }')
    oracle.call(output_in_caffe, text.replace("NAME", "theirs.h5"), feed, folder=tmp_path)
    Net(parse_net(text.replace("NAME", str(tmp_path / "ours.h5")))).forward(feed)
    with h5py.File(tmp_path / "ours.h5") as ours, h5py.File(tmp_path / "theirs.h5") as theirs:
        assert list(ours) == list(theirs)
        for name in theirs:
            np.testing.assert_array_equal(ours[name][...], theirs[name][...], strict=True)
