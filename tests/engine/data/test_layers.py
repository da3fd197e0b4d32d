"""Data layers: resuming, what they refuse, and what Caffe cannot judge."""

import json
import re

import h5py
import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from blobwire.engine.data.augmentation import Augmentation
from blobwire.engine.data.database import write_database
from blobwire.engine.data.mean import write_mean
from blobwire.engine.problems import Severity
from blobwire.engine.random_stream import RandomStream
from tests.engine.data.sources import (
    COUNT,
    HAS_LEVELDB,
    LAYERS,
    data,
    database,
    hdf5,
    hdf5_data,
    image_data,
    pixels,
    window_data,
    write_sources,
)
from tests.engine.layers.nets import analysed, inputs, layer, parse_net

AUGMENT = 'python_param { layer: "Augment" param_str: "shift: 2 rotate: 20 scale: 0.1" }'
RESUMABLE = {name: text for name, text in LAYERS.items() if "dummy" not in name} | {
    "hdf5, shuffled": hdf5_data(settings="shuffle: true"),
    "augmented": data("raw", "crop_size: 8", more=AUGMENT),
    "augmented, mixed sizes": data("mixed", "crop_size: 8", more=AUGMENT),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_sources(folder := tmp_path_factory.mktemp("sources"))
    write_database(folder / "empty", [])
    write_database(folder / "foreign", [(b"a", b"some other program's record")])
    database(folder / "sorted", pixels(40, 1, 2, 2), np.arange(40) // 20)
    whole = (database(folder / "cut", pixels(500, 3, 10, 12)) / "data.mdb").read_bytes()
    (folder / "cut/data.mdb").write_bytes(whole[: len(whole) // 2])
    write_mean(folder / "large.binaryproto", pixels(3, 20, 20))
    hdf5(folder / "uneven.h5", data=np.zeros((3, 2)), label=np.zeros(4))
    hdf5(folder / "other.h5", data=np.zeros((3, 2)), label=np.zeros(3))
    texts = {
        "missing.txt": "same/im age0.png 0\nsame/gone.png 1\n",
        "unlabelled.txt": "same/im age0.png 0\nsame/im age2.png\n",
        "fraction.txt": "same/im age0.png 0.7\n",
        "broken.txt": "same/im age0.png 0\nh5.txt 1\n",
        "sorted.txt": "same/im age0.png 0\n" * 20 + "same/im age0.png 1\n" * 20,
        "uneven.txt": "uneven.h5",
        "other.txt": "a.h5 other.h5",
        "short_windows.txt": "# 0\nimage0.png\n3\n40\n20\n2\n1 1 0 0 5 5\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


def net_of(text, folder, seed=1, phase="TRAIN"):
    return Net(parse_net(text), phase, folder=folder, random=RandomStream(seed))


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_restored_layer_goes_on_with_the_same_batches(folder, name):
    with net_of(RESUMABLE[name], folder) as first, net_of(RESUMABLE[name], folder, seed=2) as second:
        for _ in range(7):
            first.forward()
        second.forward()
        second.restore(json.loads(json.dumps(first.state())))
        for _ in range(4):
            np.testing.assert_equal(second.forward(), first.forward())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (data("gone"), "no such folder"),
        (data("raw/data.mdb"), "name the folder"),
        (data("empty"), "is empty"),
        (data("foreign"), "not a Caffe Datum"),
        (data("cut"), "cut short or damaged"),
        (data("raw", backend="LEVELDB"), "backend is LEVELDB, but .* is LMDB"),
        (data("raw", batch=0), "batch_size is 0"),
        (data("raw", "crop_size: 11"), "only 10 × 12"),
        (data("raw", 'mean_file: "large.binaryproto"'), "is 3 × 20 × 20, but the images are 3 × 10 × 12"),
        (data("raw", 'mean_file: "mean.binaryproto" mean_value: 1'), "both a mean_file and a mean_value"),
        (data("raw", "mean_value: [1, 2]"), "2 mean_value for 3 channels"),
        (data("raw").replace("batch_size", "scale: 0.5 batch_size"), "belongs in transform_param"),
        (data("raw", more=AUGMENT.replace("shift", "shove")), "python_param is"),
        (data("raw", more=AUGMENT.replace("0.1", "10")), "scale is 10"),
        (data("mixed"), "Record 1 of mixed is 3 × 9 × 10, but the first in its batch is 3 × 8 × 9"),
        (image_data("missing.txt"), r"missing.txt:2: There is no file .*gone.png"),
        (image_data("unlabelled.txt"), "unlabelled.txt:2: .* a label"),
        (image_data("fraction.txt"), "fraction.txt:1: .* whole number"),
        (image_data("broken.txt"), "broken.txt:2: .*h5.txt: it is not a picture"),
        (image_data("varied.txt"), "varied/image1.bmp is 3 × 39 × 23"),
        (image_data("varied.txt", "new_width: 5"), "both new_height and new_width"),
        (hdf5_data(source="a.h5"), "must be a text file that lists"),
        (hdf5_data("data target"), 'no dataset "target".*It has: data, label, more'),
        (hdf5_data(source="uneven.txt"), "equal numbers of rows"),
        (hdf5_data(source="other.txt"), r'"data" is 2 in .*other.h5, but 3 × 10 × 12'),
        (hdf5_data().replace("hdf5_data_param", "transform_param {} hdf5_data_param"), "cannot transform"),
        (window_data(transform=""), "needs a crop_size"),
        (window_data("fg_threshold: 2"), "No window"),
        (window_data(source="short_windows.txt"), "short_windows.txt:7: "),
        (layer("DummyData", "", "data b c", "dummy_data_param { shape {} shape {} }"), "give one, or one each"),
        (layer("MemoryData", "", "data b", "memory_data_param { batch_size: 1 channels: 1 height: 1 }"), "width is 0"),
    ],
    ids=lambda value: "" if value.startswith("layer") else value,
)
def test_bad_data_is_refused_with_the_layer_and_the_cause(folder, text, cause):
    with pytest.raises(BlobwireError, match=f'Layer "data": .*{cause}'), net_of(text, folder) as net:
        net.forward()


@pytest.mark.parametrize(
    ("text", "phase", "severity", "cause"),
    [
        (data("sorted"), "TRAIN", Severity.WARNING, "sorted by class"),
        (image_data("sorted.txt"), "TRAIN", Severity.WARNING, "sorted by class"),
        (data("raw", "mirror: true"), "TEST", Severity.WARNING, "mirrors test images"),
        (data("raw").replace("batch_size", "rand_skip: 3 batch_size"), "TRAIN", Severity.WARNING, "no effect"),
        (data("raw").replace("backend: LMDB", ""), "TRAIN", Severity.NOT_IN_CAFFE, "as a LevelDB"),
        (window_data(transform="crop_size: 5 scale: 2"), "TRAIN", Severity.WARNING, "belongs in window_data_param"),
    ],
)
def test_doubtful_settings_are_pointed_out(folder, text, phase, severity, cause):
    [problem] = analysed(text, phase, folder).problems
    assert problem.severity is severity
    assert cause in problem.message


@pytest.mark.parametrize(
    ("text", "phase"),
    [(data("sorted"), "TEST"), (image_data("sorted.txt", "shuffle: true"), "TRAIN"), (RESUMABLE["augmented"], "TRAIN")],
)
def test_sound_settings_are_not(folder, text, phase):
    assert analysed(text, phase, folder).problems == []


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsame/im age0.png 3\r\n\r\nsame/im age1.bmp 4 \r\n",
        "same/im age0.png\t3\nsame\\im age1.bmp\t4",
        'Pictures 2024\nfile;label\n"same/im age0.png";3\n;\nsame/im age1.bmp,4.0\n',
    ],
)
def test_lists_are_read_as_people_save_them(folder, tmp_path, text):
    (tmp_path / "list.txt").write_text(text, newline="")
    with (
        net_of(image_data((tmp_path / "list.txt").as_posix(), batch=2), folder) as ours,
        net_of(image_data("same.txt", 'root_folder: "same"', batch=2), folder) as clean,
    ):
        np.testing.assert_equal(ours.forward(), {"data": clean.forward()["data"], "label": [3, 4]})


def test_shuffled_hdf5_gives_each_sample_once_an_epoch_and_follows_the_seed(folder):
    def epochs(seed):
        with net_of(hdf5_data("data label more", "shuffle: true"), folder, seed) as net:
            batches = [net.forward() for _ in range(COUNT)]
        assert all((batch["label"] == batch["more"][:, 0]).all() for batch in batches)
        return np.reshape([batch["label"] for batch in batches], (-1, COUNT)).tolist()

    assert all(sorted(epoch) == list(range(COUNT)) for epoch in epochs(1))
    assert epochs(1) == epochs(1) != epochs(2)
    assert len(set(map(tuple, epochs(1)))) == 4


def test_hdf5_output_adds_each_batch(tmp_path):
    output = layer("HDF5Output", "x y", "", f'hdf5_output_param {{ file_name: "{tmp_path.as_posix()}/new/out.h5" }}')
    net = Net(parse_net(inputs(x=(1, 2), y=(1,)) + output))
    for number in range(3):
        net.forward({"x": [[number, 9]], "y": [number]})
    with h5py.File(tmp_path / "new/out.h5") as file:
        assert file["data"][:, :, 0, 0].tolist() == [[0, 9], [1, 9], [2, 9]]


def test_constant_dummy_data_keeps_what_a_script_writes():
    text = layer("DummyData", "", "x", "dummy_data_param { shape { dim: 2 } data_filler { value: 5 } }")
    net = Net(parse_net(text + layer("Power", "x", "y", "power_param { scale: 2 }")))
    assert net.forward()["y"].tolist() == [10, 10]
    net.blobs["x"].data[...] = 1, 2
    assert net.forward()["y"].tolist() == [2, 4]


def test_memory_data_says_what_it_lacks():
    settings = "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 3 }"
    net = Net(parse_net(layer("MemoryData", "", "data label", settings)))
    with pytest.raises(BlobwireError, match="set_input_arrays"):
        net.forward()
    for shape, labels, cause in (((2, 3), 2, "N × 1 × 1 × 3"), ((2, 1, 1, 3), 3, "labels"), ((3, 1, 1, 3), 3, "multi")):
        with pytest.raises(BlobwireError, match=cause):
            net.nodes[0].layer.set_arrays(np.zeros(shape), np.zeros(labels))


def test_two_nets_read_one_database_and_leave_it_unchanged(folder):
    for source, backend in [("raw", "LMDB"), *[("level", "LEVELDB")] * HAS_LEVELDB]:
        before = {path: path.read_bytes() for path in (folder / source).iterdir()}
        with net_of(data(source, backend=backend), folder) as one, net_of(data(source, backend=backend), folder) as two:
            np.testing.assert_equal(one.forward(), two.forward())
        assert before == {path: path.read_bytes() for path in (folder / source).iterdir()}


def test_augmentation_is_for_training_only(folder):
    def batch(more, phase):
        with net_of(data("raw", more=more), folder, phase=phase) as net:
            return net.forward()["data"]

    assert np.array_equal(batch(AUGMENT, "TEST"), batch("", "TEST"))
    assert not np.allclose(batch(AUGMENT, "TRAIN"), batch("", "TRAIN"))


@pytest.mark.parametrize(
    ("augmentation", "measure", "reach"),
    [
        (Augmentation(shift=3), lambda y, x: np.r_[y, x - 10], 3),
        (Augmentation(rotate=30), lambda y, x: np.degrees(np.arctan2(y, x)), 30),
        (Augmentation(scale=0.2), lambda y, x: np.hypot(y, x) / 10 - 1, 0.2),
    ],
    ids=str,
)
def test_augmentation_moves_a_spot_as_far_as_it_says(augmentation, measure, reach):
    y, x = np.mgrid[-15:16, -20:21]
    spot = np.exp(-(y**2 + (x - 10) ** 2) / 4)
    moved = augmentation.apply(np.tile(spot, (300, 2, 1, 1)), RandomStream(0))
    assert np.array_equal(moved[:, 0], moved[:, 1])
    changes = measure(*((moved * axis).sum(axis=(1, 2, 3)) / moved.sum(axis=(1, 2, 3)) for axis in (y, x)))
    assert (changes.min(), changes.max()) == pytest.approx((-reach, reach), rel=0.04)
    assert re.fullmatch(r"\w+: [\d.]+", str(augmentation))
