import shutil
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

from blobwire.app.runs.compare_dialog import CompareDialog
from blobwire.app.runs.dialogs import NotesDialog
from blobwire.app.widgets.appearance import theme
from blobwire.engine.runs.run import list_runs
from tests.app.commands.running import COMMAND, replace_in, set_solver
from tests.app.data.steps import dialog_of
from tests.app.window.user import wait_until
from tests.engine.runs.projects import read_csv, train
from tests.engine.runs.test_logs import LOG

from .steps import RunsTab


def test_a_run_is_titled_and_is_there_after_a_restart_until_it_is_deleted(user, open_window, project, tmp_path):
    tab = RunsTab(user)
    user.train()
    tab.wait_for("Status", "finished")
    user.double_click(tab.table.viewport(), tab.point_of("001"))
    dialog = dialog_of(NotesDialog, user)
    user.type("<b>wide</b>\t<img src=x> & co")
    user.push("Save", dialog)
    tab.wait_for("Run", "001 <b>wide</b>")
    user.window.shut_down()

    user = open_window(moved := shutil.move(project, tmp_path / "新 place"))
    tab = RunsTab(user)
    tab.wait_for("Note", "<img src=x> & co")
    assert "&lt;img src=x&gt;" in tab.table.topLevelItem(0).toolTip(0)
    assert list(wait_until(tab.plotted)) == ["001"]
    wait_until(lambda: user.window.recognizer.source)
    with user.answering("Cancel", "Delete") as said:
        for _ in range(2):
            assert list_runs(moved)
            user.click(tab.panel.buttons[tab.commands.selected.delete])
    assert "Delete run 001 <b>wide</b>?" in said[0]
    tab.wait_for("Run")
    assert not list((moved / "runs").iterdir())
    wait_until(lambda: not user.window.recognizer.source)


def test_curves_are_overlaid_smoothed_scaled_and_exported(project, open_window, tmp_path):
    runs = [train(project, base_lr=rate, max_iter=120) for rate in (0.002, 0.02)]
    tab = RunsTab(user := open_window(project))
    tab.select("001", "002")
    view, losses = tab.panel.curves, runs[0].metrics()["loss"][1]
    user.click(view.smoothing)
    user.press("Home")
    wait_until(lambda: len(tab.plotted()) == 2 and np.array_equal(tab.plotted()["001"][1], losses))
    user.click(view.log_scale, QPoint(6, view.log_scale.height() // 2))
    np.testing.assert_allclose(tab.plotted()["001"][1], np.log10(losses), atol=1e-6)
    user.drag(view.smoothing, QPoint(5, view.smoothing.height() // 2), QPoint(79, view.smoothing.height() // 2))
    wait_until(lambda: np.diff(tab.plotted()["001"][1]).std() < np.diff(np.log10(losses)).std() / 3)

    with user.answering(tmp_path / "chart"):
        user.press("Ctrl+Alt+P")
    with user.answering(tmp_path / "points.csv"):
        user.press("Ctrl+Alt+V")
    with user.answering(tmp_path / "table.csv"):
        user.press("Ctrl+Alt+Shift+T")
    wait_until(lambda: not user.window.tasks.running)
    with Image.open(tmp_path / "chart.png") as picture:
        plot = picture.crop((0, 150, *picture.size))
        colors = {f"#{bytes(color).hex()}" for count, color in plot.getcolors(1 << 24) if count > 500}
    assert {theme().train, theme().test} <= colors
    rows = [row for row in read_csv(tmp_path / "points.csv") if row["run"] == "001" and row["loss"]]
    np.testing.assert_array_equal(np.float32([row["loss"] for row in rows]), losses)
    assert [row["status"] for row in read_csv(tmp_path / "table.csv")] == ["finished"] * 2

    user.click(view.log_scale, QPoint(6, view.log_scale.height() // 2))
    view.series.setFocus()
    user.press("End")
    wait_until(lambda: tab.plotted()["002"][1] == pytest.approx(0.02))


def test_a_comparison_marks_both_nets_and_a_run_goes_back_into_the_editor(project, open_window):
    first = train(project)
    replace_in(project / "net.prototxt", "num_output: 8", "num_output: 12")
    replace_in(project / "net.prototxt", 'name: "relu" type: "ReLU"', 'name: "tanh" type: "TanH"')
    train(project, momentum=0.5)
    tab = RunsTab(user := open_window(project))
    tab.select("001", "002")
    user.push("Compare")
    dialog = dialog_of(CompareDialog, user)
    nodes = [[item.node for item in view.diagram_scene.nodes.values()] for view in dialog.views]
    assert [{node.title: node.highlight.badge for node in side if node.highlight} for side in nodes] == [
        {"hidden": "changed", "relu": "removed"},
        {"hidden": "changed", "tanh": "added"},
    ]
    last = dialog.table.topLevelItem(3)
    assert [last.text(place) for place in range(4)] == ["solver", "momentum", "0.9", "0.5"]
    user.click(dialog.table.viewport(), dialog.table.visualItemRect(dialog.table.topLevelItem(1)).center())
    user.push("Close", dialog)
    user.activate()

    tab.select("001")
    user.press("Ctrl+F10")
    wait_until(lambda: user.window.recognizer.source == "run 001")
    user.press("Ctrl+F1")
    wait_until(lambda: user.model.net.text == first.net_path.read_text())
    assert user.model.solver.text == (project / "solver.prototxt").read_text()
    user.press("Ctrl+Z")
    assert not user.window.workspace.is_modified


def test_a_headless_run_is_followed_and_cannot_be_deleted_until_it_is_killed(project, open_window):
    set_solver(project, max_iter=10**8, snapshot=0, display=0)
    tab = RunsTab(open_window(project))
    with subprocess.Popen([*COMMAND, "train", project], stderr=subprocess.DEVNULL) as training:
        try:
            first = wait_until(tab.plotted)["001"][0][-1]
            wait_until(lambda: tab.plotted()["001"][0][-1] > first)
            assert tab.column("Status") == ["running 0%"]
            assert not tab.commands.selected.delete.isEnabled()
        finally:
            training.send_signal(signal.SIGKILL)
    tab.wait_for("Status", "interrupted")
    assert tab.commands.selected.delete.isEnabled()


def test_a_caffe_log_is_plotted_when_chosen_or_dropped(user, project, tmp_path):
    (path := tmp_path / "old.log").write_text(LOG)
    tab = RunsTab(user)
    with user.answering(path):
        user.press("Ctrl+F11")
    np.testing.assert_equal(wait_until(tab.plotted)["001"], ([0, 100], [2.5, 0.25]))
    assert not tab.commands.selected.resume.isEnabled()
    path.write_text("something else")
    user.drop_file(path, user.window.status)
    wait_until(lambda: "old.log has no line such as" in user.notices)
    assert tab.column("Run") == ["001 old.log"]
    assert QApplication.activeModalWidget() is None


def test_a_run_of_a_newer_version_says_so(project, open_window):
    replace_in(train(project).info_path, '"format": 1', '"format": 2')
    tab = RunsTab(open_window(project))
    tab.wait_for("Status", "damaged")
    wait_until(lambda: "run.json was written by a newer Blobwire" in tab.panel.curves._hint.text())


def test_a_paused_run_says_so_in_a_table_that_needs_no_sideways_scrolling(user):
    tab = RunsTab(user)
    user.start_training()
    tab.wait_for("Status", "running 0%")
    user.press("F6")
    tab.wait_for("Status", "paused 0%")
    user.press("F6")
    tab.wait_for("Status", "running 0%")
    user.press("Shift+F5")
    tab.wait_for("Status", "stopped")
    wait_until(lambda: not tab.table.horizontalScrollBar().maximum(), 10)
    assert "Started: " in tab.table.topLevelItem(0).toolTip(0)
    user.window.resize(2600, 768)
    wait_until(lambda: not tab.table.header().hiddenSectionCount(), 10)
