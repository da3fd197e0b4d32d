"""`classify` on a deploy net and its weights, with nothing that tells how they were trained."""

import json

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import Net
from tests.engine.layers.nets import convolution, dense, inputs


@pytest.fixture
def classify(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (4, 4), (3, 2, 1)).save("a.png")

    def classify(body, *flags, status=0):
        (tmp_path / "deploy.prototxt").write_text(inputs(x=(1, 3, 4, 4)) + body)
        (net := Net("deploy.prototxt")).params["y"][1].data[...] = 0
        net.save("a.caffemodel")
        return run(
            "classify", "--model", "deploy.prototxt", "--weights", "a.caffemodel", "a.png", *flags, status=status
        )

    return classify


def test_a_map_is_not_taken_for_classes(classify):
    assert "a map of 4 × 4 × 4" in classify(convolution("x", "y"), status=1).err
    assert classify(convolution("x", "y", "num_output: 2 kernel_size: 4")).out.startswith("a.png: ")


@pytest.mark.parametrize("shape", [(3, 9, 9), (1, 3, 2, 2), (3,)])
def test_a_numpy_mean_is_taken_off_each_channel(classify, shape):
    np.save("mean.npy", np.repeat([1.0, 2.0, 3.0], np.prod(shape) // 3).reshape(shape))
    assert json.loads(classify(dense("x", "y"), "--mean", "mean.npy", "--json").out)["probabilities"] == [0.25] * 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.npy", "no such file"), ("text.npy", "not a numpy"), ("last.npy", "channels first"), ("a.png", "a.png")],
)
def test_a_wrong_mean_is_blamed_itself(classify, tmp_path, name, cause):
    (tmp_path / "text.npy").write_text("104 117 123")
    np.save("last.npy", np.ones((9, 9, 3)))
    message = classify(dense("x", "y"), "--mean", name, status=1).err
    assert cause in message and "trained" not in message


@pytest.mark.parametrize("flag", ["--scale=nan", "--scale=-inf", "--scale=1e39", "--mean=1,nan,3"])
def test_a_number_that_is_not_finite_is_blamed_itself(classify, flag):
    message = classify(dense("x", "y"), flag, status=1).err
    assert flag.partition("=")[0] in message and "not a finite number" in message
