import os

import h5py
import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from blobwire.engine.weights import LoadReport
from blobwire.proto.messages import NetParameter
from tests.engine.layers.nets import dense, inputs, parse_net
from tests.engine.training import assert_same_weights, weights_of

both_formats = pytest.mark.parametrize("hdf5", [False, True])
SHARED = 'param { name: "w" }'


def chain(*names, outputs=4, settings=""):
    text = inputs(x0=(2, 4))
    for n, name in enumerate(names):
        text += dense(f"x{n}", f"x{n + 1}", outputs, settings).replace(f'name: "x{n + 1}"', f'name: "{name}"')
    return Net(parse_net(text))


def parameters(net):
    return [each.blob.data.tolist() for each in net.learnables]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.caffemodel"


@both_formats
@pytest.mark.parametrize("settings", ["", SHARED, SHARED + ' param { name: "b" }'])
@pytest.mark.parametrize("names", [("a", "b"), ("a", "a", "a"), ("a/3x3", "a/5x5", "a", "", "é")])
def test_saved_weights_load_again(path, hdf5, settings, names):
    saved, loaded = chain(*names, settings=settings), chain(*names, settings=settings)
    saved.save(path, hdf5=hdf5, diff=True)
    assert loaded.load_weights(path) == LoadReport(list(names), [], [])
    assert parameters(loaded) == parameters(saved)


@both_formats
def test_large_weights_load_again(path, hdf5):
    saved, loaded = (Net(parse_net(inputs(x=(1, 700)) + dense("x", "a", 600))) for _ in range(2))
    saved.save(path, hdf5=hdf5)
    loaded.load_weights(path)
    assert_same_weights(loaded, saved)


@both_formats
def test_the_report_lists_renamed_layers(path, hdf5):
    chain("a", "b").save(path, hdf5=hdf5)
    net = chain("a", "b_new")
    before = weights_of(net)["b_new"]
    assert net.load_weights(path) == LoadReport(loaded=["a"], missing=["b_new"], unused=["b"])
    np.testing.assert_equal(weights_of(net)["b_new"], before)


@both_formats
def test_weights_for_no_layer_are_refused(path, hdf5):
    chain("a").save(path, hdf5=hdf5)
    with pytest.raises(BlobwireError, match=r"a\.caffemodel has weights for none .* has b; the file has a"):
        chain("b").load_weights(path)


@both_formats
def test_a_wrong_shape_changes_nothing(path, hdf5):
    Net(parse_net(inputs(x=(2, 4)) + dense("x", "a") + dense("a", "b", 5))).save(path, hdf5=hdf5)
    net = chain("a", "b")
    before = parameters(net)
    with pytest.raises(BlobwireError, match=r'"b" needs a parameter of 4 × 4, but .*a\.caffemodel has 5 × 4'):
        net.load_weights(path)
    assert parameters(net) == before


def test_a_blob_that_is_too_short_changes_nothing(path):
    message, net = chain("a", "b").to_proto(), chain("a", "b")
    del message.layer[-1].blobs[1].data[-1]
    path.write_bytes(message.SerializeToString())
    before = parameters(net)
    with pytest.raises(BlobwireError, match=r'a\.caffemodel is damaged: .* "b" is 4, but holds 3 values'):
        net.load_weights(path)
    assert parameters(net) == before


@pytest.mark.parametrize("version", [0, 1])
def test_old_weights_load(path, version):
    saved, old = chain("a"), NetParameter()
    layer = old.layers.add(name="a", type="INNER_PRODUCT") if version else old.layers.add().layer
    if not version:
        layer.name, layer.type = "a", "innerproduct"
    weights, bias = (blob.data.ravel().tolist() for blob in saved.params["a"])
    layer.blobs.add(num=1, channels=1, height=4, width=4, data=weights)
    layer.blobs.add(num=1, channels=1, height=1, width=4, double_data=bias)
    path.write_bytes(old.SerializeToString())
    assert_same_weights(Net(saved.definition, weights=path), saved)


@both_formats
def test_a_file_cut_anywhere_is_refused(path, hdf5):
    net = chain("a", "b")
    net.save(path, hdf5=hdf5)
    whole = path.read_bytes()
    for length in (5, 40, len(whole) // 2 + 1, len(whole) - 9, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(BlobwireError, match=r"weights file .*a\.caffemodel: it is cut short"):
            net.load_weights(path)


def write_data_set(path):
    with h5py.File(path, "w") as file:
        file["data"] = np.zeros(3)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "there is no such file"),
        (lambda path: path.touch(), "it is empty"),
        (lambda path: path.mkdir(), "it is a folder"),
        (lambda path: path.write_text(inputs(x=(1,))), "it is text"),
        (lambda path: chain("a").params["a"][0].save(path), "it is a blob file"),
        (write_data_set, "it is an HDF5 file that Caffe did not write"),
    ],
)
def test_other_kinds_of_file_are_named(path, write, cause):
    write(path)
    with pytest.raises(BlobwireError, match=rf"weights file .*a\.caffemodel: {cause}"):
        chain("a").load_weights(path)


@both_formats
def test_a_failed_save_leaves_the_old_file(path, hdf5, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(BlobwireError, match=r"Cannot write .*a\.caffemodel: no space left"):
        chain("a").save(path, hdf5=hdf5)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]
