"""Seeded random use of the whole window, part of it while a net trains."""

import os
import random
import socket
import sys
import threading
import traceback

import pytest
from PySide6.QtGui import QDesktopServices, QDrag

from blobwire.app.text.lines import shown_lines
from blobwire.app.training.threads import Job
from blobwire.engine.data.sets.starters import add_starter

from .monkey import Monkey
from .user import wait_until

EPISODE = 100  # steps, after which the net is made whole again
SEED = int(os.environ.get("BLOBWIRE_SEED", 1))


@pytest.fixture
def faults(monkeypatch):
    """Exceptions that nothing caught. Nothing leaves the program meanwhile: no download, no drag, no file manager."""

    def refuse(*arguments, **options):
        raise OSError("This test has no network.")

    found = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: found.append(error))
    monkeypatch.setattr(threading, "excepthook", lambda facts: found.append(facts.exc_value))
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: True)
    monkeypatch.setattr(QDrag, "exec", lambda *arguments: None)
    return found


def restore_data(user):
    """Deleting a data set is among the things that may have happened."""
    done, folder = [], user.window.workspace.folder
    user.window.background.submit(Job(lambda: add_starter(folder), done.append, done.append))
    wait_until(lambda: done)
    user.model.refresh_facts()
    user.wait_for_data()


def threads():
    """The kernels' helpers belong to the process, and serve every window."""
    return {thread for thread in threading.enumerate() if not thread.name.startswith("kernel")}


@pytest.mark.qt_no_exception_capture
@pytest.mark.parametrize("steps", [2 * EPISODE, pytest.param(5000, marks=pytest.mark.slow)])
def test_random_use_raises_nothing_and_leaks_no_thread(open_window, project, faults, steps):
    before = threads()
    user = open_window(project)
    window, original = user.window, user.window.workspace.contents
    monkey, during_training, seen = Monkey(user, random.Random(SEED + steps)), 0, {}
    for step in range(steps):
        if step % EPISODE == 0:
            window.training.finish()
            window.workspace.replace("Start again", original)
            user.press("Esc", "Ctrl+1", "Alt+1", "Ctrl+9")
            user.wait_for_data()
            if step % (7 * EPISODE) == EPISODE:
                restore_data(user)
                user.start_training()
        during_training += window.training.is_active
        monkey.step()
        while faults:
            seen.setdefault("".join(traceback.format_exception(faults.pop())), f"step {step}, {monkey.last_move}")
        for pane in (window.net_text, window.solver_text):
            if pane.isVisible():
                assert pane.edit.document().toRawText().split("\u2029") == shown_lines(pane.document.text)
    monkey.timer.stop()
    window.shut_down()
    if seen:
        pytest.fail("\n".join(f"{when}:\n{trace}" for trace, when in seen.items()), pytrace=False)
    assert during_training and not faults
    wait_until(lambda: threads() <= before, 30)
