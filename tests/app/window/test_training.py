"""Steering a run, and what happens when it cannot go on."""

import threading
from unittest import mock

import numpy as np
import pytest

from blobwire.app.training.control import State
from blobwire.app.training.threads import Job
from blobwire.engine.runs.run import list_runs
from blobwire.engine.solver import Solver
from blobwire.proto.errors import BlobwireError

from .user import wait_until


def iteration_on_engine(window):
    """The count that the engine reports once it has served two more requests, and so has had time to move on."""
    for _ in range(3):
        served = []
        window.engine.request("test", Job(lambda: None, served.append))
        wait_until(served.__len__)
    return window.training.status.iteration


def test_pause_snapshot_resume_and_stop(user):
    window, training = user.window, user.window.training
    user.start_training()
    wait_until(lambda: "images/s" in window.status.activity.text() and "left" in window.status.activity.text())

    places = [button.geometry() for button in window.toolbar.buttons.values()]
    user.push("Pause")
    paused_at = iteration_on_engine(window)
    assert [button.geometry() for button in window.toolbar.buttons.values()] == places
    user.push("Snapshot")
    wait_until(training.run.snapshots)
    assert [snapshot.iteration for snapshot in training.run.snapshots()] == [paused_at]
    assert iteration_on_engine(window) == paused_at
    assert window.status.activity.text().startswith(f"Paused at iteration {paused_at:,}")

    user.push("Resume")
    wait_until(lambda: training.status.iteration > paused_at)
    user.push("Stop")
    user.wait_for_training()
    assert training.run.info()["status"] == "stopped"
    assert training.run.snapshots()[-1].iteration == training.status.iteration
    user.press("Ctrl+8")
    assert "Optimization stopped early." in window.log.view.toPlainText()


def test_the_log_stays_at_its_end_unless_it_is_scrolled_back(user):
    log, bar = user.window.log, user.window.log.view.verticalScrollBar()
    log.add(["a line"] * 200)
    user.press("Ctrl+M", "Ctrl+8", "Ctrl+M")
    assert bar.value() == bar.maximum() > 0
    user.press("PgUp")
    place = bar.value()
    log.add(["another"])
    assert bar.value() == place < bar.maximum()


def test_edits_during_a_run_do_not_reach_it(user):
    user.start_training()
    user.select("ip1")
    user.fill("inner_product_param", "num_output", 0)
    reached = user.window.training.status.iteration
    wait_until(lambda: user.window.training.status.iteration > reached + 2)
    assert "num_output: 500" in user.window.training.run.net_path.read_text()


def test_the_pad_follows_the_weights_during_training(user):
    user.draw(3)
    wait_until(lambda: user.window.pad.answer.seen.image)
    assert user.window.pad.prediction is None
    user.start_training()
    first = wait_until(lambda: user.window.pad.prediction).probabilities
    wait_until(lambda: not np.array_equal(user.window.pad.prediction.probabilities, first))
    wait_until(lambda: user.window.pad.answer.name.text() == "3")
    assert user.window.training.state is State.RUNNING


def test_closing_in_mid_run_asks_and_then_stops_with_a_snapshot(user, project):
    user.model.set_solver_field("snapshot_after_train", False)
    user.start_training()
    user.press("Ctrl+S")
    with user.answering("Cancel") as said:
        user.press("Ctrl+Q")
    assert "Stop the training" in said[0]
    assert user.window.isVisible() and user.window.training.is_active

    with user.answering("Stop training"):
        user.window.close()
    (run,) = list_runs(project)
    assert not user.window.isVisible()
    assert [snapshot.iteration for snapshot in run.snapshots()] == [run.info()["iteration"]]


def test_a_run_that_waits_for_the_engine_can_be_stopped_at_once(user, project):
    gate = threading.Event()
    user.window.engine.submit(Job(gate.wait))
    try:
        user.press("F5", "Shift+F5")
        assert not user.window.training.is_active
    finally:
        gate.set()
    user.set_solver(max_iter=1)
    user.train()
    assert [run.info()["iteration"] for run in list_runs(project)] == [1]


def test_the_last_run_is_there_after_a_restart(user, open_window):
    user.set_solver(max_iter=150)
    user.train()
    user.press("Ctrl+S", "Ctrl+Q")
    again = open_window()
    wait_until(lambda: again.window.plots.curves)
    axis = again.window.plots.charts["test"].plot.getAxis("left")
    wait_until(lambda: all(text.endswith("%") for _, text in axis._tickLevels[0]), 20)
    again.draw(0)
    assert again.answer_on_pad() == "0"


@pytest.mark.parametrize(
    ("layer", "field", "value", "words"),
    [
        ("train_data", ("data_param", "source"), "data/gone", ["train_data", "data/gone"]),
        ("ip2", ("inner_product_param", "num_output"), 5, ["label", "5"]),
        ("conv2", ("convolution_param", "kernel_size"), 40, ["conv2", "40", "12"]),
    ],
)
def test_a_net_that_cannot_train_says_why(user, project, layer, field, value, words):
    user.select(layer)
    user.fill(*field, value)
    user.wait_for_data()
    user.train()
    assert all(word in user.notices for word in words), user.notices
    assert list_runs(project) == [] and user.window.isWindowModified()
    user.press("Ctrl+Z")
    user.wait_for_data()
    assert user.notices == ""


def test_a_net_without_a_loss_makes_no_run_and_leaves_the_pad_alone(user, project):
    user.set_solver(max_iter=2)
    user.train()
    user.select("loss")
    user.press("Delete")
    user.train()
    assert "cannot start" in user.notices and "no loss" in user.notices
    assert len(list_runs(project)) == 1 and user.window.recognizer.source == "run 001"


def test_a_run_that_fails_at_once_gives_the_pad_back(user, monkeypatch):
    user.set_solver(max_iter=2)
    user.train()
    monkeypatch.setattr(Solver, "solve", mock.Mock(side_effect=BlobwireError("A record is damaged.")))
    user.train()
    assert "A record is damaged." in user.notices
    wait_until(lambda: user.window.recognizer.source == "run 001 at iteration 2", 10)


def test_costs_are_not_summed_while_shapes_are_unknown(user):
    user.select("conv2")
    user.fill("convolution_param", "kernel_size", 40)
    assert user.window.status.costs.text() == "11 layers"


def test_a_syntax_error_gives_file_line_and_column(open_window, project):
    path = project / "net.prototxt"
    path.write_text('name: "Net"\nlayer {\n  name: "a"\n  type = "ReLU"\n}\n')
    user = open_window(project)
    user.train()
    assert "net.prototxt:4:3:" in user.notices
    user.push("Show me")
    cursor = user.window.net_text.edit.textCursor()
    assert user.window.net_text.edit.hasFocus() and (cursor.blockNumber(), cursor.columnNumber()) == (3, 2)


def test_divergence_names_the_layer_and_the_window_trains_on(user):
    user.set_solver(base_lr="1e12")
    user.train()
    assert "not finite" in user.notices and 'layer "' in user.notices.lower() and "base_lr" in user.notices
    user.set_solver(base_lr=0.01, max_iter=2)
    user.train()
    assert user.notices == "" and user.window.training.error is None


def test_profile_shows_times_until_the_net_changes(user, monkeypatch):
    monkeypatch.setattr("blobwire.app.window.profile_command._SECONDS", 0)
    user.select("conv2")
    user.press("F8")
    wait_until(lambda: not user.window.tasks.running)
    assert user.view.notes.keys() == {layer.id for layer in user.model.net.layers} - {
        user.layer("test_data"),
        user.layer("accuracy"),
    }
    assert "ms forward" in user.window.inspector.costs.text()
    user.fill("convolution_param", "num_output", 8)
    assert not user.view.notes and "ms forward" not in user.window.inspector.costs.text()
