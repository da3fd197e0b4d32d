"""Menus, themes, the remembered layout, unforeseen errors, and the program as a whole."""

import os
import subprocess
import sys
from collections import Counter

from PySide6.QtWidgets import QApplication, QLabel

from blobwire.app.training.threads import Job
from blobwire.app.widgets.dialogs import FaultDialog
from blobwire.app.window.launch import error_reporter
from blobwire.canvas.theme import DARK

from .user import menu_actions, settle, wait_until


def test_every_action_is_in_a_menu_with_a_shortcut_of_its_own(user):
    actions = list(menu_actions(user.window.menuBar()))
    assert [action.text() for action in actions if not action.shortcuts()] == []
    keys = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert [key for key, count in keys.items() if count > 1] == []
    assert set(user.window.toolbar.buttons) <= set(actions)


def test_it_fits_a_small_screen_on_every_tab(user):
    window = user.window
    user.select("conv1")
    for action in window.panels_menu.actions():
        action.trigger()
        QApplication.processEvents()
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 680


def test_a_command_is_found_by_its_name(user):
    user.press("F3")
    user.type("left to\n")
    assert user.window.editor.commands.sideways.isChecked()


def test_the_bottom_panel_grows_for_a_tab_that_needs_room_and_shrinks_again(user):
    bottom = user.window.bottom
    usual = bottom.height()
    user.press("Ctrl+Alt+0")
    assert bottom.height() > 2 * usual
    user.press("Ctrl+6")
    assert bottom.height() == usual
    user.press("Ctrl+M")
    assert bottom.height() > 2 * usual


def test_notices_do_not_change_the_sizes_that_the_bottom_panel_returns_to(user):
    def heights():
        return [(user.press(key), user.window.bottom.height())[1] for key in ("Ctrl+Alt+0", "Ctrl+6")]

    before = heights()
    for topic in "ab":
        user.window.notices.tell(topic, topic)
    settle()
    user.press("Ctrl+Alt+0")
    user.window.notices.clear()
    settle()
    user.press("Ctrl+6")
    assert heights() == before


def test_a_new_project_starts_with_room_for_its_canvas(user, tmp_path):
    usual = user.window.editor.height()
    user.press("Ctrl+Alt+1", "Ctrl+N")
    with user.answering(tmp_path / "new"):
        user.click(user.window.start_page.cards["empty"])
    assert user.window.workspace.folder == tmp_path / "new" and user.window.editor.height() == usual


def test_theme_and_layout_are_remembered(user, open_window, project):
    user.press("Ctrl+Alt+Shift+D", "F9", "Ctrl+Shift+M")
    user.window.docks.side.setSizes([200, 400])
    share = user.window.pad.height() / user.window.docks.side.height()
    assert user.window.grab().toImage().pixelColor(700, 4).name() == DARK.window
    user.press("Ctrl+Q")
    again = open_window(project, as_remembered=True).window
    assert again.editor.view.theme is DARK and not again.layer_palette.isVisible()
    assert not again.editor.commands.minimap.isChecked()
    assert abs(again.pad.height() / again.docks.side.height() - share) < 0.05


def test_an_unforeseen_error_shows_copyable_details_and_keeps_the_document(user, monkeypatch, project):
    monkeypatch.setattr(sys, "excepthook", error_reporter(user.window))
    dialog = user.window.findChild(FaultDialog)
    user.set_solver(max_iter=5)
    user.window.engine.submit(Job(lambda: {}["lost key"]))
    wait_until(dialog.isVisible)
    user.push("Copy details", dialog)
    assert "KeyError: 'lost key'" in QApplication.clipboard().text()
    user.push("Close", dialog)
    user.activate()
    user.press("Ctrl+S")
    assert "max_iter: 5\n" in (project / "solver.prototxt").read_text()


def test_a_refusal_that_nothing_catches_is_a_notice(user, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", error_reporter(user.window))
    user.window.background.courier.post(user.model.solver.set, "max_iter", "many")
    wait_until(lambda: "needs a whole number" in user.notices, 10)
    assert not user.window.findChild(FaultDialog).isVisible()


WHOLE_PROGRAM = """
import multiprocessing, threading
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from blobwire.app.cli import main
from blobwire.app.window.launch import MainWindow, make_application

def train():
    (window,) = [each for each in QApplication.topLevelWidgets() if isinstance(each, MainWindow)]
    window.model.set_solver_field("max_iter", 2)
    window.files.save.trigger()
    window.training.ended.connect(lambda: print(window.status.activity.text()))
    window.training.ended.connect(window.close)
    window.train_commands.train.trigger()

if __name__ == "__main__":
    application = make_application()
    QTimer.singleShot(0, train)
    status = main([])
    print(status, multiprocessing.active_children(), {t.name for t in threading.enumerate()} & {"engine", "background"})
"""


def test_the_program_starts_trains_and_leaves_nothing_running(tmp_path):
    (script := tmp_path / "start.py").write_text(WHOLE_PROGRAM)
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=600)
    assert result.stdout.splitlines() == ["Run 001 finished at iteration 2", "0 [] set()"], result.stderr
    assert "Traceback" not in result.stderr


def test_earlier_notices_wait_behind_a_link_and_leave_the_canvas_its_room(user):
    notices, heights = user.window.notices, []

    def shown():
        settle()
        return [each.text() for each in notices.findChildren(QLabel) if each.isVisible()]

    for topic in "abcde":
        notices.tell(topic, topic)
        assert shown()[-1] == topic
        heights.append(notices.sizeHint().height())
    assert shown() == ["d", "e"] and heights[-1] < 2.5 * heights[0]
    user.push("3 earlier")
    assert shown() == list("abcde")
    user.push("Show fewer")
    notices.dismiss("e")
    assert shown() == ["c", "d"]
