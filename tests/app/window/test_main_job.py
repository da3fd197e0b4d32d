"""From an empty canvas to a recognised digit, with the mouse and the keyboard alone."""

import subprocess

import pytest
from PySide6.QtCore import QPoint

from blobwire.engine.project import open_project


def draw_lenet(user):
    """Each layer is dragged from the palette, wired port to port, and set up in the inspector."""
    user.press("Ctrl+-", "Ctrl+-")
    width, height = user.view.width(), user.view.height()

    def add(type_name, column, row, *feeders):
        layer = user.drag_in(type_name, QPoint(int(width * column), int(height * (row + 0.6) / 9.4)))
        for position, (maker, top) in enumerate(feeders):
            user.wire(maker, layer, top, position)
        return layer

    train = add("Data", 0.3, 0)
    user.push("TRAIN", user.control("runs in"))
    test = add("Data", 0.7, 0)
    user.push("TEST", user.control("runs in"))
    user.fill("data_param", "source", "data/starter_test_lmdb")
    user.fill("data_param", "batch_size", 100)
    last = first = add("Convolution", 0.5, 1, (train, 0))
    user.wire(test, first)
    user.fill("convolution_param", "num_output", 20)
    user.fill("convolution_param", "kernel_size", 5)
    last = add("Pooling", 0.5, 2, (last, 0))
    last = add("Convolution", 0.5, 3, (last, 0))
    user.fill("convolution_param", "num_output", 50)
    user.fill("convolution_param", "kernel_size", 5)
    last = add("Pooling", 0.5, 4, (last, 0))
    last = add("InnerProduct", 0.5, 5, (last, 0))
    user.fill("inner_product_param", "num_output", 500)
    last = add("ReLU", 0.5, 6, (last, 0))
    last = add("InnerProduct", 0.5, 7, (last, 0))
    user.fill("inner_product_param", "num_output", 10)
    loss = add("SoftmaxWithLoss", 0.3, 8, (last, 0), (train, 1))
    user.wire(test, loss, 1, 1)
    add("Accuracy", 0.7, 8, (last, 0), (test, 1))
    user.wait_for_data()


@pytest.fixture
def drawn(user, tmp_path):
    user.press("Ctrl+N")
    with user.answering(tmp_path / "My digits"):
        user.click(user.window.start_page.cards["empty"])
    assert not user.model.net.layers
    draw_lenet(user)
    return user


def test_draw_lenet_train_it_and_recognise_digits(drawn, tmp_path):
    user, window = drawn, drawn.window
    training, testing = user.model.report.analyses
    assert user.model.problems == []
    assert training.parameter_count == 20 * 26 + 50 * 501 + 500 * 801 + 10 * 501
    assert (training.blobs["pool2"], testing.blobs["pool2"]) == ((64, 50, 4, 4), (100, 50, 4, 4))

    user.set_solver(max_iter=400, base_lr=0.02)
    user.press("Ctrl+S")
    assert open_project(tmp_path / "My digits").read_net().text == user.model.net.text
    user.push("Train")
    user.wait_for_training()

    assert window.status.activity.text() == "Run 001 finished at iteration 400"
    assert set(window.plots.curves) == {"loss", "rate", "test loss", "test accuracy"}
    assert window.plots.curves["test accuracy"].means()[1][-1] > 0.93
    for digit in (3, 0, 4):
        user.press("Ctrl+K")
        user.draw(digit)
        assert user.answer_on_pad() == str(digit)
        assert window.pad.answer.bars.probabilities.sum() == pytest.approx(1, abs=1e-4)
        assert window.pad.answer.seen.image.size().toTuple() == (28, 28)


@pytest.mark.caffe
def test_real_caffe_trains_what_was_drawn(drawn, caffe_bin, tmp_path):
    drawn.set_solver(max_iter=3, test_iter=1)
    drawn.press("Ctrl+S")
    command = [caffe_bin / "caffe", "train", "-solver", "solver.prototxt"]
    result = subprocess.run(command, cwd=tmp_path / "My digits", capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "My digits/runs/net_iter_3.caffemodel").exists()


def test_the_first_start_opens_lenet_ready_to_train(open_window):
    user = open_window()
    assert user.window.windowTitle().startswith("LeNet")
    assert user.model.problems == []
    assert "431,080 parameters" in user.window.status.costs.text()
    user.set_solver(max_iter=2)
    user.train()
    assert user.window.training.run.info()["status"] == "finished"


def test_layers_can_be_typed_into_the_palette_one_after_another(user):
    user.select("pool2")
    user.press("Ctrl+P")
    user.type("drop\nsigm\nzzz\n")
    types = [layer.message.type for layer in user.model.net.layers]
    assert types[5:9] == ["Pooling", "Dropout", "Sigmoid", "InnerProduct"]
    assert len(types) == 13
