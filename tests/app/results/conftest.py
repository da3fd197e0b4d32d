import shutil

import pytest

from blobwire.engine.runs.run import latest_weights
from tests.app.commands.conftest import trained
from tests.app.window.conftest import _lenet_once, open_window, project, user
from tests.app.window.user import wait_until

__all__ = ["_lenet_once", "open_window", "project", "trained", "user"]


@pytest.fixture
def owner(open_window, trained, tmp_path):
    """Someone who has opened a LeNet that was trained earlier."""
    user = open_window(shutil.copytree(trained[0], tmp_path / "trained"))
    wait_until(lambda: user.window.recognizer.source)
    return user


@pytest.fixture
def caffemodel(trained, tmp_path):
    """In a folder by itself."""
    (tmp_path / "download").mkdir()
    return shutil.copy(latest_weights(trained[0]), tmp_path / "download/我的 net.caffemodel")
