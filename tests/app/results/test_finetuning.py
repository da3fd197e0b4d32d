from threading import Event

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QTimer

from blobwire.app.finetuning.commands import FineTuneCommands
from blobwire.canvas import facts
from blobwire.engine.finetuning import matching
from blobwire.engine.results import Trained
from blobwire.engine.runs.run import latest_weights
from tests.app.data.steps import import_and_connect
from tests.app.results.steps import finish_tasks, matches, scores
from tests.app.window.user import wait_until
from tests.engine.data.sources import picture

LOADED = dict.fromkeys(("conv1", "conv2", "ip1", "ip2"), "loaded")


def weights_in(path, layer):
    return Trained(None, path).parameters(layer)[0]


def rename(user, old, new):
    user.window.editor.reveal(user.layer(old))
    user.select(old)
    user.press("F2", "Ctrl+A")
    user.type(f"{new}\n")


def test_from_a_lone_caffemodel_to_a_net_for_other_classes(user, caffemodel, tmp_path):
    with user.answering(caffemodel, folder := tmp_path / "tuned"):
        user.press("Ctrl+O")
        wait_until(lambda: user.window.workspace.project.folder == folder)
    assert "rebuilt" in user.notices
    assert matches(user) == LOADED
    user.draw(3)
    assert user.answer_on_pad() == "3"

    for number in range(20):
        picture(tmp_path / "pictures" / "ab"[number % 2] / f"{number}.png", 28, 28, number, "L")
    import_and_connect(user, tmp_path / "pictures")
    assert matches(user)["ip2"] == "does not fit"
    with user.answering("OK"):
        user.push("Replace head…")
    assert matches(user) == LOADED | {"ip2_new": "starts afresh", "ip2": "not in the net"}
    user.push("Freeze loaded")
    table = user.window.features[FineTuneCommands].panel.table
    box = table.visualRect(table.model().index(2, 1))
    user.click(table.viewport(), QPoint(box.left() + 12, box.center().y()))
    rename(user, "conv1", "eyes")
    assert matches(user)["eyes"] == "loaded, from conv1"
    user.set_solver(max_iter=3)
    user.train()

    tuned = latest_weights(folder)
    np.testing.assert_array_equal(weights_in(tuned, "eyes"), weights_in(caffemodel, "conv1"))
    assert 0 < np.abs(weights_in(tuned, "ip1") - weights_in(caffemodel, "ip1")).max() < 0.01
    assert scores(user).evaluation.classes == ["a", "b"]


def test_a_renamed_layer_has_its_weights_after_a_restart_and_after_undo(owner, open_window):
    folder = owner.window.workspace.project.folder
    rename(owner, "conv2", "middle")
    with owner.answering(weights := latest_weights(folder)):
        owner.press("Ctrl+Shift+F1")
    assert matches(owner)["middle"] == "loaded, from conv2"
    owner.press("Ctrl+S", "Ctrl+Z")
    assert matches(owner)["middle"] == "loaded, from conv2"
    user = open_window(folder)
    assert matches(user)["middle"] == "loaded"
    np.testing.assert_array_equal(
        weights_in(folder / "weights/fitted_1.caffemodel", "middle"), weights_in(weights, "conv2")
    )


def test_a_layer_whose_shape_was_changed_starts_afresh_and_says_so(user, caffemodel):
    with user.answering(caffemodel):
        user.press("Ctrl+Shift+F1")
    user.model.set_field(user.layer("ip2"), "inner_product_param.num_output", 12)
    user.set_solver(max_iter=1)
    user.train()
    assert "start afresh: ip2." in user.notices
    assert user.window.training.error is None
    assert user.window.plots.isVisible()
    user.press("Ctrl+Alt+3")
    user.push("From scratch")
    assert not user.model.solver.message.weights


@pytest.mark.parametrize("has_new_head", [False, True])
def test_the_pad_gets_only_starting_weights_that_fill_the_net(user, caffemodel, tmp_path, monkeypatch, has_new_head):
    with user.answering(caffemodel):
        user.press("Ctrl+Shift+F1")
    if has_new_head:
        with user.answering("OK"):
            user.push("Replace head…")
    is_read, probe = Event(), facts._probe
    monkeypatch.setattr(facts, "_probe", lambda *arguments: is_read.wait(30) and probe(*arguments))
    with user.answering(tmp_path / "copy"):
        user.press("Ctrl+Shift+S")
    wait_until(lambda: user.window.features[FineTuneCommands].source.entries)
    is_read.set()
    user.wait_for_data()
    assert user.window.recognizer.source == ("" if has_new_head else caffemodel.name)


def test_a_request_to_end_does_not_wait_for_the_starting_weights(user, caffemodel, monkeypatch):
    def slowly(path):
        ended.wait(30)
        return []

    user.window.closed.connect((ended := Event()).set)
    monkeypatch.setattr(matching, "read_entries", slowly)
    with user.answering(caffemodel):
        user.press("Ctrl+Shift+F1")
    QTimer.singleShot(50, user.window.interrupt)
    user.press("F5")
    assert ended.is_set() and not user.window.isVisible()


def test_the_program_starts_on_a_caffemodel_with_its_prototxt(open_window, caffemodel, project, tmp_path):
    caffemodel = caffemodel.rename(project / "w.caffemodel")
    with open_window(project).answering(tmp_path / "tuned"):
        user = open_window(caffemodel)
        wait_until(lambda: user.window.workspace.project)
    user.activate()
    assert "that of net.prototxt" in user.notices
    assert matches(user) == LOADED
    assert scores(user).evaluation.accuracy > 0.85


def test_a_bad_caffemodel_is_named(open_window, caffemodel):
    caffemodel.write_bytes(caffemodel.read_bytes()[:1000])
    user = open_window(caffemodel)
    finish_tasks(user)
    assert "我的 net.caffemodel: it is cut short" in user.notices
