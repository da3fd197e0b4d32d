import pytest

from blobwire.app.cli import main
from blobwire.engine.log import log
from blobwire.engine.project import create_project
from tests.app.commands.running import blobwire, set_solver


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """A command in this process, which is quicker than a real one. It works in tmp_path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])

    def run(*arguments, status=0):
        found, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def project(tmp_path):
    folder = create_project(tmp_path / "project").folder
    set_solver(folder, max_iter=4, display=2, test_iter=[1], test_interval=4, random_seed=1)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A project that real commands made and trained, and the training log."""
    folder = tmp_path_factory.mktemp("trained") / "my lenet"
    blobwire("new", folder)
    set_solver(folder, max_iter=200, random_seed=1)
    return folder, blobwire("train", folder).stderr
