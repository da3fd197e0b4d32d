import itertools
import json
import shutil
import subprocess
import sys

import pytest

from blobwire.engine import BlobwireError, Observer, Solver
from tests.engine.layers.nets import dense, layer
from tests.engine.training import BODY, LOSS, SOLVERS, assert_same_weights, write_net, write_solver

FORMATS = pytest.mark.parametrize("form", ["BINARYPROTO", "HDF5"])
# Random numbers are drawn by the data layer, and by a Dropout that tests use too.
RESTLESS = (
    BODY.removesuffix(dense("hidden", "scores", 3))
    + layer("BatchNorm", "hidden", "normal")
    + layer("Dropout", "normal", "normal", "phase: TRAIN", "dropout")
    + dense("normal", "scores", 3)
    + LOSS
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_net(tmp_path, RESTLESS, "mirror: true")
    return tmp_path


class Interrupter(Observer):
    def __init__(self, moment, action):
        self.moments, self.moment, self.action, self.last = itertools.count(), moment, action, None

    def between_batches(self):
        if next(self.moments) == self.moment:
            self.action()

    def snapshotted(self, snapshot):
        self.last = snapshot


def finished(path, state=None):
    with Solver(path) as solver:
        if state:
            solver.restore(state)
        solver.solve()
    return solver.net


def snapshot_of(path):
    with Solver(path) as solver:
        solver.step(3)
        return solver.snapshot()


@FORMATS
@pytest.mark.parametrize("kind", SOLVERS)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(folder, kind, form):
    more = f"snapshot_format: {form} iter_size: 2 test_iter: 2 test_interval: 3"
    path = write_solver(folder, more, kind, 'lr_policy: "multistep" gamma: 0.5 stepvalue: [2, 6]', max_iter=9)
    assert_same_weights(finished(path, snapshot_of(path).state), finished(path))


@pytest.mark.parametrize("how", ["stop", "snapshot"])
def test_it_does_wherever_the_run_is_interrupted(folder, how):
    path = write_solver(folder, "test_iter: 2 test_interval: 2", max_iter=5)
    unbroken = finished(path)
    for moment in range(8):
        with Solver(path) as solver:
            action = solver.snapshot if how == "snapshot" else lambda: setattr(solver, "stop_requested", True)
            solver.observer = Interrupter(moment, action)
            solver.solve() if how == "stop" else solver.step(5)
        assert solver.observer.last.iteration < 5
        assert_same_weights(finished(path, solver.observer.last.state), unbroken)


@FORMATS
def test_snapshots_can_be_moved_together(folder, form):
    path = write_solver(folder, f"snapshot_format: {form}", max_iter=5)
    state = snapshot_of(path).state
    (folder / "moved").mkdir()
    for file in folder.glob("run_iter_3.*"):
        shutil.move(file, "moved")
    assert_same_weights(finished(path, f"moved/{state.name}"), finished(path))


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


def resume_file(snapshot):
    return snapshot.state.with_name(f"{snapshot.state.name}.resume")


@FORMATS
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: cut(s.state), r"solver state run_iter_3\.solverstate.*: it is cut short"),
        (lambda s: cut(s.weights), r"weights file run_iter_3\.caffemodel.*: it is cut short"),
        (lambda s: s.weights.unlink(), r"needs the weights run_iter_3\.caffemodel"),
        (lambda s: shutil.copy(s.state, s.weights), r"weights file run_iter_3\.caffemodel.*: it is a solver state"),
        (lambda s: cut(resume_file(s)), r"\.resume is damaged"),
        (lambda s: resume_file(s).write_text('{"format": 1, "iteration": 3, "type": "SGD"}'), r"\.resume is damaged"),
    ],
)
def test_damaged_files_are_named(folder, form, damage, message):
    path = write_solver(folder, f"snapshot_format: {form}")
    damage(snapshot := snapshot_of(path))
    with pytest.raises(BlobwireError, match=message):
        finished(path, snapshot.state)


@FORMATS
def test_weights_given_as_a_state_point_to_the_state(folder, form):
    snapshot = snapshot_of(path := write_solver(folder, f"snapshot_format: {form}"))
    with pytest.raises(BlobwireError, match=rf"it is a weights file\. .* give {snapshot.state}\. To fine-tune"):
        finished(path, snapshot.weights)


@pytest.mark.parametrize(("kind", "message"), [("Adam", "history blobs"), ("RMSProp", "written by SGD")])
def test_the_state_of_another_solver_is_refused(folder, kind, message):
    state = snapshot_of(write_solver(folder)).state
    with pytest.raises(BlobwireError, match=message):
        finished(write_solver(folder, kind=kind), state)


def test_the_state_of_a_net_with_a_renamed_layer_is_refused(folder):
    state = snapshot_of(path := write_solver(folder)).state
    write_net(folder, RESTLESS.replace('name: "scores"', 'name: "renamed"'))
    with pytest.raises(BlobwireError, match="no weights for renamed"):
        finished(path, state)


def test_resuming_at_the_end_is_refused(folder):
    path = write_solver(folder, max_iter=3)
    with pytest.raises(BlobwireError, match="the run is at 3 of 3"):
        finished(path, snapshot_of(path).state)


@FORMATS
@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_a_disk_that_fills_up_between_the_files_leaves_the_older_snapshot(folder, form):
    """Adam's state is twice the size of the weights, so the limit lets only the weights through."""
    script = """
import resource, sys
from blobwire.engine import BlobwireError, Solver
solver = Solver("run.prototxt")
solver.iteration = 3
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
try:
    solver.snapshot()
except BlobwireError as error:
    print(error)
"""
    write_net(folder, dense("data", "wide", 900) + dense("wide", "scores", 3) + LOSS)
    snapshot = snapshot_of(write_solver(folder, f"snapshot_format: {form}", "Adam"))
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    limit = snapshot.weights.stat().st_size + 1000
    done = subprocess.run([sys.executable, "-c", script, str(limit)], capture_output=True, text=True)
    assert done.stdout == f"Cannot write {snapshot.state}: file too large. The older snapshot is kept.\n"
    assert (done.returncode, done.stderr) == (0, "")
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


@pytest.mark.parametrize("change", [{"pos": 10**9}, {"pos": -1}, {"key": [-1] * 624}])
def test_an_impossible_random_state_is_refused(folder, change):
    state = snapshot_of(path := write_solver(folder, max_iter=5)).state
    content = json.loads((resume := state.with_name(f"{state.name}.resume")).read_text())
    resume.write_text(json.dumps(content | {"random": content["random"] | change}))
    with pytest.raises(BlobwireError, match="resume is damaged"):
        finished(path, state)
