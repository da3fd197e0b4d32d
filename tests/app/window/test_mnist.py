"""Get full MNIST, from a server on this machine or from a folder."""

import contextlib
import threading

import pytest

from blobwire.engine.data import mnist
from tests.engine.data.serving import serving

from .user import wait_until


@pytest.fixture
def serve(monkeypatch):
    with contextlib.ExitStack() as servers:
        yield lambda *arguments: monkeypatch.setattr(mnist, "MIRRORS", [servers.enter_context(serving(*arguments))])


def test_the_download_switches_the_net_to_all_of_mnist(user, serve, shared):
    serve(shared / "data/mnist")
    user.push("Get full MNIST")
    wait_until(lambda: not user.window.tasks.running)
    user.wait_for_data()
    assert user.model.layer_report(user.layer("train_data")).layer.facts.count == 60000
    assert list(user.model.solver.message.test_iter) == [100] and user.model.problems == []


def test_a_failed_download_says_why_and_offers_a_folder(user, serve, tmp_path):
    serve(tmp_path)
    user.push("Get full MNIST")
    wait_until(lambda: "Cannot download" in user.notices)
    with user.answering(tmp_path):
        user.push("Import from a folder…")
    wait_until(lambda: "has no train-images-idx3-ubyte" in user.notices)
    assert not user.window.isWindowModified()


def test_cancel_works_while_the_server_is_silent(user, serve, project, shared):
    serve(shared / "data/mnist", gate := threading.Event())
    before = sorted((project / "data").iterdir())
    user.push("Get full MNIST")
    user.push("Cancel")
    assert user.notices == ""
    gate.set()
    wait_until(lambda: not any(thread.name == "Getting full MNIST" for thread in threading.enumerate()))
    assert sorted((project / "data").iterdir()) == before and not user.window.isWindowModified()


@pytest.mark.parametrize("keys", ["Ctrl+Q", "Ctrl+Shift+S"])
def test_leaving_asks_before_it_stops_a_download(user, serve, tmp_path, keys):
    serve(tmp_path, gate := threading.Event())
    user.push("Get full MNIST")
    place = [tmp_path / "copy"] * (keys != "Ctrl+Q")
    with user.answering(*place, "Cancel") as said:
        user.press(keys)
    assert "Getting full MNIST" in said[-1] and user.window.isVisible() and user.window.tasks.running
    with user.answering(*place, lambda dialog: (user.push("Stop it", dialog), gate.set())):
        user.press(keys)
    assert (
        not user.window.tasks.running and (user.window.isVisible(), (tmp_path / "copy").exists()) == (bool(place),) * 2
    )


def test_a_second_download_says_that_the_first_is_in_progress(user, serve, tmp_path):
    serve(tmp_path, gate := threading.Event())
    user.push("Get full MNIST")
    user.push("Get full MNIST")
    gate.set()
    assert "“Getting full MNIST” is in progress already" in user.notices
