"""Mistakes that Caffe lets pass in silence: swapped channels, and labels outside the classes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.engine.data.sources import data, database, image_data, pixels
from tests.engine.export.conftest import session_of
from tests.engine.layers.nets import layer

SOLVER = 'net: "net.prototxt" base_lr: 1 lr_policy: "fixed" max_iter: 3 snapshot_prefix: "net" random_seed: 1'
SCALE = "scale: 0.004"


def write_net(source, loss=""):
    scores = layer(
        "InnerProduct", "data", "ip", 'inner_product_param { num_output: 2 weight_filler { type: "xavier" } }'
    )
    Path("net.prototxt").write_text(source + scores + layer("SoftmaxWithLoss", "ip label", "loss", loss))
    Path("solver.prototxt").write_text(SOLVER)


@pytest.mark.parametrize("storing", ["", "--encoded", "--encode_type=jpg", None], ids=["raw", "png", "jpeg", "list"])
def test_red_and_blue_are_told_apart_as_in_training(run, storing):
    files = ["red.png", "blue.png"]
    for file in files:
        Image.new("RGB", (4, 4), Path(file).stem).save(file)
    Path("list.txt").write_text("red.png 0\nblue.png 1\n")
    if storing is not None:
        run("convert_imageset", *storing.split(), "./", "list.txt", "db")
    write_net(image_data("list.txt", transform=SCALE, batch=2) if storing is None else data("db", SCALE, batch=2))
    run("train", "--solver", "solver.prototxt")
    trained = "--model", "net.prototxt", "--weights", "net_iter_3.caffemodel"
    assert [json.loads(line)["label"] for line in run("classify", *trained, "--json", *files).out.splitlines()] == [
        0,
        1,
    ]
    run("export", *trained, "bundle")
    assert json.loads(Path("bundle/preprocessing.json").read_text())["channels"] == "BGR"
    run("export", *trained, "net.onnx")
    session = session_of("net.onnx")
    assert [session.run(None, {"image": np.asarray(Image.open(file))[None]})[0].argmax() for file in files] == [0, 1]


def test_labels_that_start_at_1_are_refused_before_training(run, tmp_path):
    database(tmp_path / "db", pixels(4, 1, 2, 2), [1, 2, 1, 2])
    write_net(data("db"))
    assert "from 1 to 2, but the scores have 2 classes" in run("train", "--solver", "solver.prototxt", status=1).err


def test_an_ignored_label_may_lie_outside_the_classes(run, tmp_path):
    database(tmp_path / "db", pixels(4, 1, 2, 2), [0, 255, 1, 0])
    write_net(data("db", SCALE), "loss_param { ignore_label: 255 }")
    assert "Optimization Done" in run("train", "--solver", "solver.prototxt").err
