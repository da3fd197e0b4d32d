"""tests/fixtures/project-1 is a project as the first release wrote it. Never write it again: add a project-2."""

import shutil

import numpy as np
import pytest

from blobwire.canvas.geometry import Direction
from blobwire.engine.data.sets.data_set import list_data_sets
from blobwire.engine.runs.rules import Rules
from blobwire.engine.runs.run import list_runs
from tests.app.window.user import wait_until
from tests.conftest import ROOT

from .steps import RunsTab


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/project-1", tmp_path / "旧 project")


def test_its_queued_run_goes_on_from_its_snapshot_as_the_first_run_did(run, project):
    assert list_data_sets(project)[0].classes == ["bottom", "middle", "top"]
    assert Rules.of(project) == (True, 9)
    assert "small_iter_30.caffemodel" in run("runs", project, "show", "First try").out
    run("runs", project, "start")
    old, new = (each.metrics()["loss"][1] for each in list_runs(project))
    np.testing.assert_allclose(new, old[20:], rtol=1e-4)


def test_the_window_opens_it_and_writes_nothing(open_window, project):
    def contents():
        return {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}

    before = contents()
    tab = RunsTab(user := open_window(project))
    tab.wait_for("Run", "002", "001 First try")
    assert len(wait_until(tab.plotted)["001"][0]) == 40
    assert user.model.arrangement.direction is not Direction.DOWN
    assert not user.notices
    assert contents() == before
