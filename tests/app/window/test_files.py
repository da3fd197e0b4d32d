"""Opening, saving, and never losing work."""

import json
import shutil
import subprocess
import sys
from threading import Event

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from blobwire.app.data.commands import DataCommands
from blobwire.app.window.recent import recent_paths
from blobwire.engine.data.sets.data_set import list_data_sets
from blobwire.engine.paths import user_folder
from blobwire.engine.project import open_project
from blobwire.proto.net_document import NetDocument
from tests.canvas.user import node_point
from tests.proto.test_leftovers import kill_a_writer

from .user import wait_until

LEGACY = 'name: "Old"\ninput: "data"\ninput_dim: 1 input_dim: 3 input_dim: 8 input_dim: 8\n'
LEGACY += 'layers {\n  name: "relu"\n  type: RELU\n  bottom: "data"\n  top: "out"\n}\n'


def edit(user, value=7):
    user.select("conv1")
    user.fill("convolution_param", "num_output", value)


def test_saving_takes_what_is_being_typed_and_changes_one_line(user, project):
    before = (project / "net.prototxt").read_text()
    user.select("conv1")
    user.fill("convolution_param", "num_output", 7, then="")
    user.press("Ctrl+S")
    assert (project / "net.prototxt").read_text() == before.replace("num_output: 20", "num_output: 7")
    assert not user.window.isWindowModified()
    user.press("Ctrl+Z")
    assert user.window.isWindowModified() and user.model.net.text == before


def test_nodes_that_were_moved_stay_there(user, project, open_window):
    start = node_point(user.view, user.layer("pool1"))
    user.drag(user.view.viewport(), start, start + QPoint(-150, 0))
    moved = user.model.positions_json()
    assert user.window.isWindowModified()
    user.press("Ctrl+S")
    assert open_window(project).model.positions_json() == moved


@pytest.mark.parametrize(("answer", "closes", "saves"), [("Save", 1, 1), ("Don't save", 1, 0), ("Cancel", 0, 0)])
def test_closing_with_unsaved_edits_asks(user, project, answer, closes, saves):
    edit(user)
    with user.answering(answer):
        user.window.close()
    assert user.window.isVisible() != closes
    assert ("num_output: 7" in (project / "net.prototxt").read_text()) == saves


def test_a_failed_save_keeps_the_window_and_the_edits(user, project):
    edit(user)
    (project / "net.prototxt").unlink()
    (project / "net.prototxt").mkdir()
    with user.answering("Save"):
        user.window.close()
    assert user.window.isVisible() and user.window.isWindowModified()
    assert "Cannot write" in user.notices and "net.prototxt" in user.notices


def test_save_as_goes_on_in_a_copy_with_the_same_history(user, project, tmp_path):
    edit(user)
    with user.answering(tmp_path / "副本 two"):
        user.press("Ctrl+Shift+S")
    assert "num_output: 7" in (tmp_path / "副本 two/net.prototxt").read_text()
    assert "num_output: 7" not in (project / "net.prototxt").read_text()
    assert user.window.windowTitle().startswith("副本 two") and not user.window.isWindowModified()
    user.wait_for_data()
    assert user.model.problems == []
    user.press("Ctrl+Z")
    assert "num_output: 7" not in user.model.net.text


def test_a_bare_prototxt_is_laid_out_and_saved_with_no_litter(user, tmp_path):
    (folder := tmp_path / "bare").mkdir()
    text = b'# caf\xe9\r\nlayer { name: "in" type: "Input" top: "x" input_param { shape { dim: 1 dim: 4 } } }\r\n'
    text += b'layer { name: "relu" type: "ReLU" bottom: "x" top: "y" }\r\n'
    (path := folder / "deploy.prototxt").write_bytes(text)
    with user.answering(path):
        user.press("Ctrl+O")
    assert node_point(user.view, user.layer("in")).y() < node_point(user.view, user.layer("relu")).y()
    user.select("relu")
    user.fill("name", "gate")
    user.press("Ctrl+S")
    assert list(folder.iterdir()) == [path] and path.read_bytes() == text.replace(b'"relu"', b'"gate"')


def test_a_file_that_cannot_be_opened_leaves_the_open_one_alone(user, tmp_path):
    edit(user)
    (path := tmp_path / "weights.bin").write_bytes(b"\n\x05LeNet\0\0")
    user.drop_file(path, user.view.viewport())
    assert "weights.bin" in user.notices and "binary" in user.notices
    assert "num_output: 7" in user.model.net.text


def test_the_window_lives_while_a_file_is_read_and_parses_it_once(user, project, tmp_path, monkeypatch):
    other, parsed, turned, read = shutil.copytree(project, tmp_path / "other"), [], Event(), NetDocument.read

    def slowly(path):
        user.window.background.courier.post(turned.set)
        parsed.append(turned.wait(30))
        return read(path)

    monkeypatch.setattr(NetDocument, "read", slowly)
    user.drop_file(other, user.view.viewport())
    assert user.window.workspace.folder == other
    edit(user)
    user.press("Ctrl+S")
    assert parsed == [True]


def test_a_file_whose_opening_was_interrupted_is_not_opened_next_time(user, project, tmp_path, monkeypatch):
    other, ended, read = shutil.copytree(project, tmp_path / "other"), Event(), NetDocument.read

    def slowly(path):
        user.window.background.courier.post(user.window.interrupt)
        ended.wait(30)
        return read(path)

    user.window.closed.connect(ended.set)
    monkeypatch.setattr(NetDocument, "read", slowly)
    user.drop_file(other, user.view.viewport())
    assert not user.window.isVisible() and recent_paths() == [project]


def test_an_import_that_ends_during_an_open_is_not_offered_to_the_next_project(user, project, tmp_path, monkeypatch):
    other, offered, read = shutil.copytree(project, tmp_path / "other"), Event(), NetDocument.read

    def slowly(path):
        user.window.background.courier.post(user.window.features[DataCommands].offer, list_data_sets(project)[0])
        user.window.background.courier.post(offered.set)
        offered.wait(30)
        return read(path)

    monkeypatch.setattr(NetDocument, "read", slowly)
    user.drop_file(other, user.view.viewport())
    assert user.window.workspace.folder == other and QApplication.activeModalWidget() is None


def test_opening_the_open_project_again_shows_what_was_saved_on_the_way(user, project):
    edit(user)
    with user.answering("Save"):
        user.drop_file(project, user.view.viewport())
    assert "num_output: 7" in user.model.net.text and not user.model.undo_stack.canUndo()


def test_starting_on_a_bad_path_shows_the_reason_and_the_start_page(open_window, tmp_path):
    user = open_window(tmp_path)
    assert "not a project" in user.notices and user.window.start_page.isVisible()
    user.press("Ctrl+S", "F5", "Esc")
    assert user.window.start_page.isVisible()


def test_the_start_page_lists_recent_projects(user, project, tmp_path):
    user.press("Ctrl+N")
    with user.answering("Create"):
        user.click(user.window.start_page.cards["lenet"])
    assert user.window.workspace.project.folder == tmp_path / "projects/LeNet"
    user.press("Ctrl+N")
    user.click(user.window.start_page.cards[project])
    assert user.window.workspace.project.folder == project and user.window.is_editing


def test_a_legacy_net_is_not_saved_over_without_a_question(open_window, tmp_path):
    (path := tmp_path / "old.prototxt").write_text(LEGACY)
    user = open_window(path)
    assert "old format" in user.notices and not user.window.isWindowModified()
    with user.answering("Cancel"):
        user.press("Ctrl+S")
    assert path.read_text() == LEGACY
    with user.answering("Overwrite"):
        user.press("Ctrl+S")
    assert 'type: "ReLU"' in path.read_text() and user.notices == ""


def test_damaged_node_positions_cost_only_the_layout(open_window, project):
    (project / "layout.json").write_text("{ oops")
    user = open_window(project)
    assert "layout.json" in user.notices and len(user.model.net.layers) == 11
    edit(user)
    user.press("Ctrl+S")
    assert user.notices == "" and (project / "layout.json.unreadable").read_text() == "{ oops"


def change_on_disk(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_file_changed_on_disk_is_reloaded_and_edits_to_the_other_file_stay(user, project):
    user.set_solver(max_iter=5)
    change_on_disk(project / "net.prototxt", "num_output: 500", "num_output: 300")
    wait_until(lambda: "num_output: 300" in user.model.net.text, 10)
    assert user.model.solver.message.max_iter == 5 and user.window.workspace.edited == [False, True]
    user.press("Ctrl+Z")
    assert "num_output: 500" in user.model.net.text


def test_a_change_on_disk_while_the_net_is_laid_out_is_reloaded(user, project, tmp_path):
    def change():
        change_on_disk(other / "net.prototxt", "num_output: 500", "num_output: 300")

    other = shutil.copytree(project, tmp_path / "other")
    user.model.net_changed.connect(change, Qt.ConnectionType.SingleShotConnection)
    user.drop_file(other, user.view.viewport())
    wait_until(lambda: "num_output: 300" in user.model.net.text, 10)
    assert not user.window.isWindowModified()


@pytest.mark.parametrize(
    ("choice", "text", "modified"), [("Load from disk", ": 300", False), ("Keep mine", ": 7", True)]
)
def test_a_change_on_both_sides_is_the_users_choice(user, project, choice, text, modified):
    edit(user)
    change_on_disk(project / "net.prototxt", "num_output: 500", "num_output: 300")
    wait_until(lambda: "changed on disk" in user.notices, 10)
    user.push(choice)
    assert f"num_output{text}" in user.model.net.text and user.window.isWindowModified() == modified


def test_what_saving_puts_right_is_no_change_on_disk(user, project):
    user.model.set_net_text(f"// a “note”\n{user.model.net.text}")
    user.press("Ctrl+S")
    edit(user)
    with user.answering():
        user.press("Ctrl+S")
    saved = (project / "net.prototxt").read_text()
    assert saved.startswith("# a “note”") and "num_output: 7" in saved and not user.window.isWindowModified()


def test_a_change_to_the_net_is_noticed_while_the_solver_is_gone(user, project):
    edit(user)
    (project / "solver.prototxt").unlink()
    change_on_disk(project / "net.prototxt", "num_output: 500", "num_output: 300")
    wait_until(lambda: "net.prototxt changed on disk" in user.notices, 10)


def test_a_window_that_moved_no_node_keeps_the_places_that_another_saved(user, project, open_window):
    other = open_window(project)
    other.model.move({other.layer("conv1"): (900, 40)})
    other.press("Ctrl+S")
    user.activate()
    for max_iter in (5, 6):
        user.set_solver(max_iter=max_iter)
        user.press("Ctrl+S")
        assert open_project(project).read_layout()["positions"]["conv1"] == [900, 40]


def test_two_windows_do_not_overwrite_each_other(user, project, open_window):
    edit(user)
    other = open_window(project)
    edit(other, 9)
    other.press("Ctrl+S")
    user.activate()
    with user.answering("Cancel") as said:
        user.press("Ctrl+S")
    assert "changed on disk" in said[0] and "num_output: 9" in open_project(project).read_net().text


CRASH = """
import os, sys, time
from pathlib import Path
from blobwire.app.window.launch import MainWindow, make_application
from blobwire.engine.paths import user_folder
application, window = make_application(), MainWindow()
window.start(Path(sys.argv[1]))
window.model.set_field(window.model.net.layers[2].id, "convolution_param.num_output", 7)
window.model.move({window.model.net.layers[2].id: (900, 40)})
while not list(user_folder().glob("recovery/[!.]*.json")):
    application.processEvents()
    time.sleep(0.01)
os._exit(1)
"""


def test_edits_are_offered_back_after_a_crash(open_window, project):
    subprocess.run([sys.executable, "-c", CRASH, project], timeout=120)
    user = open_window(project)
    assert "unsaved edits" in user.notices and "num_output: 7" not in user.model.net.text
    user.push("Restore them")
    assert "num_output: 7" in user.model.net.text and user.window.isWindowModified()
    assert user.model.arrangement.positions[user.layer("conv1")] == (900, 40)
    user.press("Ctrl+S", "Ctrl+Q")
    assert list((user_folder() / "recovery").iterdir()) == []


def test_the_autosave_of_a_living_window_is_not_offered(user, open_window, project):
    edit(user)
    (path,) = wait_until(lambda: list(user_folder().glob("recovery/[!.]*.json")), 10)
    assert json.loads(path.read_text())["net"] == user.model.net.text
    assert open_window(project).notices == ""


def test_an_interrupted_window_offers_its_edits_next_time(user, open_window, project):
    edit(user)
    user.window.interrupt()
    again = open_window(project)
    again.push("Restore them")
    assert "num_output: 7" in again.model.net.text


@pytest.mark.parametrize("content", [{}, {"net": "", "solver": 3, "layout": {}}])
def test_an_incomplete_autosave_is_called_damaged(user, open_window, project, content):
    edit(user)
    user.window.interrupt()
    for path in user_folder().glob("recovery/[!.]*.json"):
        path.write_text(json.dumps({"format": 1, **content}))
    again = open_window(project)
    again.push("Restore them")
    assert "is damaged" in again.notices and not again.window.isWindowModified()


def test_opening_a_project_removes_what_killed_programs_left(open_window, project):
    left = [path for name in (".", "data", "runs/1") for path in kill_a_writer(project / name)]
    open_window(project)
    wait_until(lambda: not any(path.exists() for path in left), 30)
