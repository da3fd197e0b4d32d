import contextlib
import random

import numpy as np
import pytest

from blobwire.proto import binary
from blobwire.proto.errors import BlobwireError
from blobwire.proto.messages import BlobProto, Datum, NetParameter, SolverState


def weights():
    net = NetParameter(name="net")
    binary.store_array(net.layer.add(name="ip").blobs.add(), np.arange(600).reshape(20, 30))
    return net


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 3, 4, 5, 6), (70000,)])
def test_arrays_are_stored_as_protobuf_stores_them(shape):
    data, diff = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    blob = BlobProto(data=[9])
    binary.store_array(blob, data, diff)
    assert blob == BlobProto(shape={"dim": shape}, data=data.ravel().tolist(), diff=diff.ravel().tolist())
    assert np.array_equal(binary.blob_to_array(blob), data)
    assert np.array_equal(binary.blob_to_array(blob, diff=True), diff)


def test_old_shapes_and_doubles_are_read():
    blob = BlobProto(num=1, channels=1, height=1, width=2, double_data=[0.5, 2])
    assert binary.blob_to_array(blob).tolist() == [[[[0.5, 2]]]]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_record_keeps_its_type_and_label(dtype):
    array = np.arange(24, dtype=dtype).reshape(2, 3, 4).transpose(2, 0, 1)
    datum = Datum.FromString(binary.array_to_datum(array, 7).SerializeToString())
    back = binary.datum_to_array(datum)
    assert (datum.label, back.dtype, back.tolist()) == (7, dtype, array.tolist())


def test_sizes_that_do_not_add_up_are_damage():
    with pytest.raises(BlobwireError, match="damaged"):
        binary.blob_to_array(BlobProto(shape={"dim": [2**40, 2**20]}, data=[1]))
    with pytest.raises(BlobwireError, match="damaged"):
        binary.datum_to_array(Datum(channels=-1, height=-1, width=1, data=b"x"))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "it is empty"),
        (weights().SerializeToString()[:-9], "cut short"),
        (b'name: "a"\nlayer { name: "b" }\n', "it is text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (SolverState(iter=5, learned_net="a").SerializeToString(), "it is a solver state"),
        (weights().layer[0].blobs[0].SerializeToString(), "it is a blob file"),
    ],
    ids=["empty", "cut", "text", "lfs", "state", "blob"],
)
def test_the_wrong_file_is_named_for_what_it_is(content, said, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(BlobwireError, match=said):
        binary.read_weights(tmp_path / "file")


def test_damaged_weights_give_arrays_or_a_plain_error(tmp_path):
    chance, path = random.Random(0), tmp_path / "weights"
    binary.write_message(path, weights())
    assert binary.read_weights(path) == weights()
    whole = path.read_bytes()
    for _ in range(400):
        data = bytearray(whole)
        data[chance.choice([*range(24), *range(-12, 0)])] = chance.randrange(256)
        path.write_bytes(data)
        with contextlib.suppress(BlobwireError):
            for blob in (blob for layer in binary.read_weights(path).layer for blob in layer.blobs):
                assert binary.blob_to_array(blob).size <= 600


def test_a_real_mean_file(shared):
    mean = binary.blob_to_array(binary.read_blob(shared / "corpus/mean/imagenet_256x256_mean.binaryproto"))
    assert mean.shape == (1, 3, 256, 256)
    assert mean.mean(axis=(0, 2, 3)) == pytest.approx([104, 117, 123], abs=0.5)  # the published channel means
