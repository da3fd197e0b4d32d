"""Caffe's tools, beside the real ones where that is possible."""

import contextlib
import gzip
import json
import subprocess

import lmdb
import numpy as np
import pytest

from blobwire import resources
from blobwire.engine import Net
from blobwire.engine.data import parallel
from blobwire.engine.data.datums import read_samples
from blobwire.engine.data.mean import write_mean
from blobwire.engine.runs.run import latest_weights
from blobwire.proto import binary, prototxt
from blobwire.proto.messages import Datum, NetParameter
from tests.conformance.oracle import Oracle
from tests.engine.data.sources import database, hdf5, picture, pixels

IMAGES, LABELS = (resources.FOLDER / "mnist" / f"t10k-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))


@pytest.fixture
def real(caffe_bin, tmp_path):
    return lambda tool, *words: subprocess.run(
        [caffe_bin / tool, *map(str, words)], cwd=tmp_path, capture_output=True, text=True, check=True
    )


@pytest.fixture
def listed(tmp_path):
    for number in range(6):
        picture(tmp_path / f"images/my {number}.png", 9 + number, 14, number, ("RGB", "L", "P")[number % 3])
    (tmp_path / "list.txt").write_text("".join(f"my {number}.png {number + 3}\n" for number in range(6)))


def records(path):
    if (path / "CURRENT").exists():
        with pytest.importorskip("plyvel").DB(str(path), compression=None) as stored:
            return list(stored)
    with lmdb.open(str(path), readonly=True, lock=False) as stored, stored.begin() as transaction:
        return list(transaction.cursor())


@pytest.mark.parametrize(
    "flags", ["", "--gray", "-resize_width=20 -resize_height 7", "--backend=leveldb --nogray --shuffle=false"]
)
def test_convert_imageset_writes_caffes_records(run, real, listed, tmp_path, flags):
    if "leveldb" in flags:
        pytest.importorskip("plyvel")
    real("convert_imageset", *flags.split(), "images/", "list.txt", "theirs")
    run("convert_imageset", *flags.split(), "images/", "list.txt", "ours")
    assert records(tmp_path / "ours") == records(tmp_path / "theirs")


@pytest.mark.parametrize(
    "flags", ["--encoded", "--encode_type png --resize_width 8 --resize_height 8", "--encoded --gray"]
)
def test_encoded_records_hold_caffes_pixels(run, real, listed, tmp_path, flags):
    real("convert_imageset", *flags.split(), "images/", "list.txt", "theirs")
    run("convert_imageset", *flags.split(), "images/", "list.txt", "ours")
    ours, theirs = ([value for _, value in records(tmp_path / name)] for name in ("ours", "theirs"))
    # Caffe keeps each file's own channels, whatever was asked for, unless its Data layer forces them.
    np.testing.assert_equal(read_samples(ours), read_samples(theirs, "grey" if "gray" in flags else "colour"))


def test_the_mean_is_caffes(run, real, tmp_path):
    database(tmp_path / "images", pixels(50, 3, 6, 5))
    theirs, ours = (
        real("compute_image_mean", "images", "theirs").stderr,
        run("compute_image_mean", "images", "ours").err,
    )
    means = [binary.read_blob(tmp_path / name) for name in ("ours", "theirs")]
    np.testing.assert_allclose(*map(binary.blob_to_array, means), rtol=1e-6, strict=True)
    assert not means[0].HasField("shape")
    assert ours.partition("mean_value channel [2]")[2][:8] == theirs.partition("mean_value channel [2]")[2][:8] != ""


def test_convert_mnist_data_writes_caffes_records(run, real, tmp_path):
    for name, path in (("images", IMAGES), ("labels", LABELS)):
        (tmp_path / name).write_bytes(gzip.decompress(path.read_bytes()))
    real("convert_mnist_data", "images", "labels", "theirs", "--backend=lmdb")
    run("convert_mnist_data", IMAGES, "labels", "ours", "--backend=lmdb")
    assert records(tmp_path / "ours") == records(tmp_path / "theirs")


def test_convert_cifar_data_writes_caffes_records(run, real, tmp_path):
    batch = pixels(10000, 3073)
    batch[:, 0] %= 10
    batch.tofile(tmp_path / "test_batch.bin")
    for number in range(1, 6):
        (tmp_path / f"data_batch_{number}.bin").hardlink_to(tmp_path / "test_batch.bin")
    real("convert_cifar_data", ".", ".", "lmdb")
    run("convert_cifar_data", ".", "ours", "lmdb")
    for name in ("cifar10_train_lmdb", "cifar10_test_lmdb"):
        assert records(tmp_path / "ours" / name) == records(tmp_path / name)


def test_extract_features_writes_caffes_records(run, real, trained, tmp_path):
    (tmp_path / "data").symlink_to(trained[0] / "data")
    start = latest_weights(trained[0]), trained[0] / "net.prototxt", "pool2,ip2"
    real("extract_features", *start, "a,b", 2, "lmdb")
    run("extract_features", *start, "our_a,our_b", 2, "lmdb")
    for name in "ab":
        (our_keys, ours), (keys, theirs) = (
            zip(*records(tmp_path / each), strict=True) for each in (f"our_{name}", name)
        )
        assert our_keys == keys
        np.testing.assert_allclose(read_samples(ours)[0], read_samples(theirs)[0], atol=1e-4, strict=True)


def test_old_files_are_upgraded_as_caffe_upgrades_them(run, real, shared, tmp_path):
    (tmp_path / "solver").write_text('# mine\nnet: "n"\nsolver_type: NESTEROV\n')
    old = NetParameter(layers=[{"name": "ip", "type": "INNER_PRODUCT", "blobs_lr": [2], "blobs": [{"data": [1]}]}])
    binary.write_message(tmp_path / "weights", old)
    for tool, source, read in (
        ("upgrade_net_proto_text", shared / "corpus/nets/v1_lenet_train_test.prototxt", prototxt.read_net),
        ("upgrade_solver_proto_text", "solver", prototxt.read_solver),
        ("upgrade_net_proto_binary", "weights", lambda path: NetParameter.FromString(path.read_bytes())),
    ):
        real(tool, source, "theirs")
        run(tool, source, "ours")
        assert read(tmp_path / "ours") == read(tmp_path / "theirs")
        assert not any(word in (tmp_path / "ours").read_bytes() for word in (b"layers {", b"solver_type"))
        assert "missing" in run(tool, "missing", "unwritten", status=2).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("convert_imageset images/ gone.txt db", "gone.txt: there is no such file"),
        ("convert_imageset elsewhere/ list.txt db", "None of the files in list.txt exists"),
        ("convert_imageset images/ list.txt images", "images already exists"),
        ("convert_imageset --check_size images/ list.txt db", "my 1.png is 14 × 10, but my 0.png is 14 × 9"),
        ("convert_imageset --check_size --encoded images/ list.txt db", "my 1.png is 14 × 10"),
        ("convert_imageset --resize_width 5 images/ list.txt db", "both"),
        ("convert_imageset --gray true images/ list.txt db", "unrecognized"),
        (f"convert_mnist_data {LABELS} {IMAGES} db", "images first"),
        (f"convert_mnist_data list.txt {LABELS} db", "not an IDX file"),
        ("convert_cifar_data images db lmdb", "data_batch_1.bin"),
        ("compute_image_mean images db", "neither an LMDB"),
    ],
    ids=lambda value: value[:40],
)
def test_a_tool_that_fails_says_why_and_leaves_nothing(run, listed, tmp_path, words, cause):
    before = set(tmp_path.rglob("*"))
    assert cause in run(*words.split(), status=1).err
    assert set(tmp_path.rglob("*")) == before


def test_convert_imageset_names_what_it_leaves_out_and_needs_no_slash(run, listed, tmp_path):
    (tmp_path / "images/my 2.png").write_bytes(b"")
    (tmp_path / "images/my 4.png").unlink()
    log = run("convert_imageset", "--shuffle", "images", "list.txt", "db").err
    assert all(text in log for text in ("A total of 6 images.", "list.txt:3: ", "list.txt:5: ", "Left out 2 images"))
    assert sorted(Datum.FromString(value).label for _, value in records(tmp_path / "db")) == [3, 4, 6, 8]
    assert "--resize_width" in run("compute_image_mean", "db", status=1).err


def test_other_processes_write_the_same_records(run, listed, tmp_path, monkeypatch):
    (tmp_path / "list.txt").write_text((tmp_path / "list.txt").read_text() * 20)
    run("convert_imageset", "images/", "list.txt", "alone")
    for name in ("_TRIAL_SECONDS", "_WORTH_SECONDS", "_CHUNK_SECONDS"):
        monkeypatch.setattr(parallel, name, 0)
    run("convert_imageset", "images/", "list.txt", "helped")
    assert records(tmp_path / "helped") == records(tmp_path / "alone")


def shapes_in_caffe(path, phase):
    import caffe

    net = caffe.Net(path, getattr(caffe, phase))
    params = {name: [list(blob.shape) for blob in blobs] for name, blobs in net.params.items()}
    return {name: list(blob.shape) for name, blob in net.blobs.items()}, params


_SAMPLES = {"imagenet": (3, 256, 256), "cifar10": (3, 32, 32), "siamese": (2, 28, 28), "mnist": (1, 28, 28)}


def generate_data(net, folder):
    for layer in net.layer:
        if (source := layer.data_param.source) and not (folder / source).exists():
            sample = _SAMPLES[source.split("/")[1]]
            database(folder / source, pixels(2, *sample), backend="LEVELDB" if "leveldb" in source else "LMDB")
            if mean := layer.transform_param.mean_file:
                (folder / mean).parent.mkdir(parents=True, exist_ok=True)
                write_mean(folder / mean, pixels(*sample))
        if source := layer.hdf5_data_param.source:
            (folder / source).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).write_text("rows.h5")
            hdf5(folder / "rows.h5", data=np.zeros((20, 4)), label=np.zeros(20))


@pytest.mark.slow
def test_corpus_nets_that_need_data_have_caffes_shapes(run, shared, caffe_bin, tmp_path):
    expectations = sorted((shared / "corpus/nets").glob("*.expected.json"))
    needy = [path for path in expectations if json.loads(path.read_text())["status"] == "needs_data"]
    assert needy
    with contextlib.closing(Oracle(caffe_bin)) as oracle:
        for path in (each.with_name(each.name.replace(".expected.json", ".prototxt")) for each in needy):
            generate_data(prototxt.read_net(path), tmp_path)
            for phase in ("TRAIN", "TEST"):
                blobs, params = oracle.call(shapes_in_caffe, str(path), phase, folder=tmp_path)
                checked = json.loads(run("check", path, "--phase", phase, "--json").out)
                assert checked["blobs"] == {name: shape for name, shape in blobs.items() if "_split_" not in name}
                assert checked["params"] == params
                with Net(path, phase) as net:
                    assert {name: list(blob.shape) for name, blob in net.blobs.items()} == blobs
