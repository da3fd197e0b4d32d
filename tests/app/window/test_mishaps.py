"""Kills, full disks, moved folders and names that look like markup."""

import errno
import html
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QLabel, QWidget

from blobwire.app.training.threads import Job

from .user import settle, wait_until


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(("owner", "call", "code"), [(os, "fsync", errno.ENOSPC), (Path, "touch", errno.EROFS)])
def test_a_full_or_read_only_disk_is_named_and_loses_nothing(user, project, owner, call, code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    before = contents(project)
    user.set_solver(max_iter=1)
    with pytest.MonkeyPatch.context() as disk:
        disk.setattr(owner, call, fail)
        user.press("Ctrl+S")
        assert "solver.prototxt" in user.notices and os.strerror(code).lower() in user.notices
        user.train()
        assert os.strerror(code).lower() in user.window.training.error
        wait_until(lambda: "Autosave failed" in user.window.status.currentMessage(), 30)
    assert contents(project) == before and user.window.isWindowModified()
    user.press("Ctrl+S")
    assert b"max_iter: 1\n" in contents(project)["solver.prototxt"]


@pytest.mark.parametrize("sign", [b"num_output: 7", b"max_iter: 7", b'"positions"'])
def test_no_file_is_replaced_unless_there_is_room_for_all(user, project, sign):
    """Many file systems report a full disk only when the file is flushed."""

    def flush(descriptor):
        if (content := os.pread(descriptor, 1 << 20, 0)).count(sign) and b'"solver":' not in content:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(project)
    user.model.set_field(user.layer("conv1"), "convolution_param.num_output", 7)
    user.model.set_solver_field("max_iter", 7)
    user.model.move({user.layer("conv1"): (900, 40)})
    with pytest.MonkeyPatch.context() as disk:
        disk.setattr(os, "fsync", flush)
        user.press("Ctrl+S")
    assert "no space left" in user.notices
    assert contents(project) == before and user.window.isWindowModified()


DEATH_IN_SAVING = """
import os, sys
from pathlib import Path
from blobwire.app.window.launch import MainWindow, make_application
application, window, rename = make_application(), MainWindow(), Path.replace
window.start(Path(sys.argv[1]))
window.model.set_field(window.model.net.layers[2].id, "convolution_param.num_output", 7)
window.model.set_solver_field("max_iter", 7)
Path.replace = lambda old, new: (rename(old, new), new.suffix == ".prototxt" and os._exit(9))
window.files.save_now()
"""


def test_death_between_saving_the_two_files_offers_both_edits(open_window, project):
    assert subprocess.run([sys.executable, "-c", DEATH_IN_SAVING, project], timeout=120).returncode == 9
    user = open_window(project)
    assert ("num_output: 7" in user.model.net.text) != (user.model.solver.message.max_iter == 7)
    user.push("Restore them")
    assert "num_output: 7" in user.model.net.text and user.model.solver.message.max_iter == 7


def test_a_request_to_end_during_save_as_ends_the_wait(user, tmp_path):
    def accept_and_interrupt(dialog):
        dialog.accept()
        user.window.background.submit(Job(lambda: None, lambda _: user.window.interrupt()))

    user.model.set_solver_field("max_iter", 7)
    with user.answering(accept_and_interrupt):
        user.press("Ctrl+Shift+S")
    assert not user.window.isVisible()
    assert "max_iter: 7" in (tmp_path / "projects/LeNet/solver.prototxt").read_text()


def test_a_project_that_was_moved_to_a_chinese_path_keeps_its_run_and_trains(user, project, open_window, tmp_path):
    user.set_solver(max_iter=2)
    user.train()
    user.press("Ctrl+S", "Ctrl+Q")
    (tmp_path / "我的 文档").mkdir()
    again = open_window(project.rename(tmp_path / "我的 文档/手写 数字 [1]"))
    wait_until(lambda: again.window.recognizer.source == "run 001")
    again.draw(0)
    assert again.answer_on_pad() and again.window.windowTitle().startswith("手写 数字 [1]")
    again.train()
    assert again.window.status.activity.text() == "Run 002 finished at iteration 2"


def test_the_copy_of_a_read_only_project_can_be_written(user, project, tmp_path):
    (project / "data").chmod(0o555)
    with user.answering(tmp_path / "mine"):
        user.press("Ctrl+Shift+S")
    (project / "data").chmod(0o755)
    assert (tmp_path / "mine/data").stat().st_mode & 0o777 == 0o755


def test_a_project_that_vanishes_can_be_saved_elsewhere(user, project, tmp_path):
    user.set_solver(max_iter=7)
    project.rename(tmp_path / "gone")
    user.press("Ctrl+S")
    assert "does not exist" in user.notices
    with user.answering(tmp_path / "rescued"):
        user.push("Save As…")
    assert "max_iter: 7" in (tmp_path / "rescued/solver.prototxt").read_text()


MARKUP = "<img src=x><h1>"


def shown_as_markup(top):
    """The texts in which Qt would take MARKUP for tags."""
    texts = [each.toolTip() for kind in (QWidget, QAction) for each in top.findChildren(kind)]
    texts += [each.text() for each in top.findChildren(QLabel) if each.textFormat() != Qt.TextFormat.PlainText]
    for model in filter(None, (view.model() for view in top.findChildren(QAbstractItemView))):
        cells = (model.index(row, column) for row in range(model.rowCount()) for column in range(4))
        texts += [cell.data(Qt.ItemDataRole.ToolTipRole) for cell in cells if cell.isValid()]
    return [text for text in texts if text and MARKUP in text]


def test_names_stay_plain_text(open_window, project):
    path = project / "net.prototxt"
    path.write_text(path.read_text().replace('"conv1"', f'"{MARKUP}"').replace('"accuracy"', f'"a {MARKUP}"'))
    user = open_window(project.rename(project.with_name(MARKUP)))
    window = user.window
    user.set_solver(max_iter=1)
    user.train()
    assert html.escape(MARKUP) in window.plots.charts["test"].legend.text()
    user.press("Ctrl+2")
    user.select(MARKUP)
    user.fill("convolution_param", "kernel_size", 99)
    user.model.set_field(user.layer("pool2"), "bottom", [f"no {MARKUP}"])
    user.train()
    assert MARKUP in user.notices
    for step in (*window.panels_menu.actions(), window.files.new):
        step.trigger()
        settle()
        assert shown_as_markup(window) == []
    found = []
    with user.answering(lambda dialog: (found.extend(shown_as_markup(dialog)), dialog.reject())) as said:
        window.close()
    assert MARKUP in said[0] and found == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_kill_at_any_moment_leaves_whole_files_and_offers_the_edits(project):
    command = [sys.executable, "-m", "tests.app.window.killing", project, "5"]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert int(result.stdout) > 0, "no kill left edits to offer"
