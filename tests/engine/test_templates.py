"""Every template is ready to train, here and in Caffe."""

import subprocess

import pytest

from blobwire.engine import Solver
from blobwire.engine.analysis import probe_now
from blobwire.engine.check import check_document
from blobwire.engine.project import create_project
from blobwire.engine.templates import TEMPLATES

APART = ("empty", "custom_layer")  # the latter is tested with the custom layers
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name == "alexnet")) for name in TEMPLATES if name not in APART]


@pytest.fixture(scope="module", params=NAMES)
def project(request, tmp_path_factory):
    return create_project(tmp_path_factory.mktemp("projects") / request.param, request.param)


def test_it_has_no_problems(project):
    assert check_document(project.read_net(), probe_now(project.folder), solver=project.read_solver()).problems == []


def test_it_learns(project):
    settings = project.read_solver().set("random_seed", 1).set("test_iter", None).set("test_interval", None).message
    with Solver(settings, folder=project.folder, inspectable=False) as solver:
        losses = []
        for _ in range(40):
            solver.step()
            losses.append(solver.smoothed_loss)
    assert sum(losses[-5:]) < 0.95 * sum(losses[:5])


@pytest.mark.caffe
def test_caffe_trains_it(project, caffe_bin):
    solver = project.read_solver().set("max_iter", 1).set("test_iter", [1]).set("snapshot_after_train", False)
    solver.write(project.folder / "short.prototxt")
    command = [caffe_bin / "caffe", "train", "-solver", "short.prototxt"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1000:]
    assert "Train net output" in done.stderr
