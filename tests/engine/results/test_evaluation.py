"""A net whose scores are its input, so that every answer is known beforehand."""

import csv

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import Net
from blobwire.engine.progress import Cancelled
from blobwire.engine.results import Trained, evaluate
from blobwire.engine.results.tables import save_tables
from blobwire.proto.errors import BlobwireError
from tests.engine.data.sources import database, hdf5, pixels
from tests.engine.layers.nets import dense, inputs, layer, parse_net

SCORES = np.uint8([[9, 0, 0], [0, 5, 0], [0, 9, 0], [0, 1, 0], [2, 0, 0], [0, 7, 0], [3, 0, 0]])
LABELS = np.array([0, 0, 0, 1, 1, 1, 2])
HEAD = layer("Flatten", "data", "scores") + layer("SoftmaxWithLoss", "scores label", "loss")


def source(kind, folder, scores=SCORES, labels=LABELS):
    """In batches that do not divide the count, and with everything that would change the order."""
    images = scores[:, None, None]
    if kind == "Data":
        database(folder / "db", images, labels)
        settings = 'data_param { source: "db" batch_size: 3 } transform_param { mirror: true }'
    elif kind == "HDF5Data":
        hdf5(folder / "a.h5", data=images[:4], label=labels[:4])
        hdf5(folder / "b.h5", data=images[4:], label=labels[4:])
        (folder / "list.txt").write_text("a.h5\nb.h5")
        settings = 'hdf5_data_param { source: "list.txt" batch_size: 3 shuffle: true }'
    else:
        for number, image in enumerate(images):
            Image.fromarray(image[0]).save(folder / f"{number}.png")
        (folder / "list.txt").write_text("".join(f"{n}.png {label}\n" for n, label in enumerate(labels)))
        settings = 'image_data_param { source: "list.txt" batch_size: 3 is_color: false shuffle: true rand_skip: 4 }'
    return layer(kind, "", "data label", f"{settings} include {{ phase: TEST }}")


def evaluated(text, folder, **options):
    with Net(parse_net(text), folder=folder) as net:
        return evaluate(Trained(parse_net(text), net, folder), **options)


@pytest.mark.parametrize("kind", ["Data", "ImageData", "HDF5Data"])
def test_each_sample_is_counted_once_and_can_be_opened(kind, tmp_path):
    found = evaluated(source(kind, tmp_path) + HEAD, tmp_path)
    assert found.confusion == {(0, 0): 1, (0, 1): 2, (1, 1): 2, (1, 0): 1, (2, 0): 1}
    assert found.summary == "42.86% right on 7 test samples"
    assert found.scores == [("0", 3, 1 / 3, 1 / 3), ("1", 3, 2 / 4, 2 / 3), ("2", 1, None, 0)]
    assert found.mistakes().tolist() == [2, 1, 6, 4]
    assert (found.cell(0, 1).tolist(), found.mistakes(1).tolist()) == ([2, 1], [4])
    assert found.confidences[4] == pytest.approx(np.e**2 / (np.e**2 + 2))
    for sample in found.samples.read([6, 2]):
        assert (sample.values.tolist(), sample.label) == ([[SCORES[sample.number].tolist()]], LABELS[sample.number])


def test_random_answers_give_the_accuracy_of_the_accuracy_layer(tmp_path):
    scores, labels = np.argsort(pixels(300, 7), axis=1).astype(np.uint8), pixels(300, seed=1) % 7
    text = source("Data", tmp_path, scores, labels).replace("mirror: true", "").replace("size: 3", "size: 300")
    text += layer("Flatten", "data", "scores")
    text += layer("Accuracy", "scores label", "accuracy", "accuracy_param { ignore_label: 3 }")
    with Net(parse_net(text), folder=tmp_path) as net:
        expected = net.forward()["accuracy"]
    found = evaluated(text, tmp_path)
    assert (found.accuracy, found.count) == (pytest.approx(expected), (labels != 3).sum())
    assert sum(found.confusion.values()) == found.count


def test_a_net_without_test_samples_says_that_it_used_those_of_training(tmp_path):
    text = source("Data", tmp_path).replace("include { phase: TEST }", "") + HEAD
    assert "7 training samples" in evaluated(text, tmp_path).summary


def test_class_names_stay_text_in_the_tables(tmp_path):
    found = evaluated(source("ImageData", tmp_path) + HEAD, tmp_path)
    found.classes[:] = ["=1+1", 'a "b", c', "猫"]
    save_tables(found, tmp_path / "out")
    tables = {path.stem: list(csv.reader(path.read_text("utf-8-sig").splitlines())) for path in tmp_path.glob("out/*")}
    assert tables["confusion"][1:] == [["'=1+1", "1", "2", "0"], ['a "b", c', "1", "2", "0"], ["猫", "1", "0", "0"]]
    assert tables["classes"][3] == ["猫", "1", "", "0.0"]
    assert tables["mistakes"][1][:4] == ["2", "2.png", "'=1+1", 'a "b", c']


def test_what_cannot_be_tested_is_explained(tmp_path):
    data = source("Data", tmp_path)
    with pytest.raises(BlobwireError, match="no test samples"):
        evaluated(inputs(data=(1, 3)) + dense("data", "y"), tmp_path)
    with pytest.raises(BlobwireError, match="no classifier"):
        evaluated(data + dense("data", "y", 1) + layer("EuclideanLoss", "y label", "loss"), tmp_path)
    with pytest.raises(BlobwireError, match="not finite"):
        evaluated(data + layer("Log", "data", "data", name="log") + HEAD, tmp_path)


def test_it_can_be_cancelled(tmp_path):
    def cancel(stage, done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        evaluated(source("Data", tmp_path) + HEAD, tmp_path, progress=cancel)


def test_a_leveldb_too_large_to_count_in_passing_is_still_tested_once(tmp_path, monkeypatch):
    monkeypatch.setattr("blobwire.engine.data.leveldb_store._COUNTED_BYTES", 20)
    database(tmp_path / "db", SCORES[:, None, None], LABELS, backend="LEVELDB")
    text = layer("Data", "", "data label", 'data_param { source: "db" batch_size: 3 }') + HEAD
    np.testing.assert_array_equal(evaluated(text, tmp_path).labels, LABELS)
