import shutil

import pytest
from PySide6.QtCore import QSettings

from blobwire.app.widgets.appearance import appearance
from blobwire.app.window.launch import make_application
from blobwire.app.window.main_window import MainWindow
from blobwire.engine.project import create_project

from .user import User, settle


@pytest.fixture(scope="session")
def _lenet_once(tmp_path_factory):
    return create_project(tmp_path_factory.mktemp("template") / "LeNet").folder


@pytest.fixture
def project(_lenet_once, tmp_path):
    """The folder of a new LeNet project."""
    return shutil.copytree(_lenet_once, tmp_path / "LeNet")


@pytest.fixture
def open_window(qtbot, monkeypatch, tmp_path):
    """Opens a window on a path, as the program's start does, and gives its user."""
    make_application()
    monkeypatch.chdir(tmp_path)  # the window changes it
    QSettings().clear()
    QSettings().setValue("projects", str(tmp_path / "projects"))
    windows = []

    def start(path=None, as_remembered=False):
        windows.append(window := MainWindow())
        if not as_remembered:
            window.resize(1366, 768)
            window.docks.share_out_room()
        window.start(path)
        (user := User(window)).wait_for_data()
        return user

    yield start
    for window in windows:
        window.shut_down()
        window.deleteLater()
    settle()
    appearance().choose("system")


@pytest.fixture
def user(open_window, project):
    """Someone who has just opened LeNet."""
    return open_window(project)
