import subprocess

import numpy as np
import pytest

from blobwire.engine.runs.curves import Follower, smoothed
from blobwire.engine.runs.log_import import import_log, read_log
from blobwire.engine.runs.metrics import Point
from blobwire.engine.runs.run import Run
from blobwire.engine.runs.summary import summarise
from blobwire.engine.runs.writer import RunWriter
from blobwire.proto.errors import BlobwireError

from .projects import train

LOG = """Iteration 0, Testing net (#0)
    Test net output #0: acc/top5 = 0.5
    Test net output #1: acc/top1 = 0.1
    Test net output #2: aux = 2 (* 0.25 = 0.5 loss)
    Test net output #3: main = 3 (* 1 = 3 loss)
Iteration 0 (-nan iter/s, 0.1s/100 iters), loss = 2.5
Iteration 0, lr = 1e-05
Iteration 100, loss = -nan
Iteration 200, loss = 9
Resuming from x.solverstate
Iteration 100, Testing net (#1)
    Test net output #0: each = 0.5
    Test net output #1: each = 0.7
    Test net output #2: whole = 0.6
Iteration 100 (5 iter/s, 20s/100 iters), loss = 0.25
Iteration 100, Testing net
Test score #0: 0.75
"""
POINTS = {
    ("test acc/top5", 0, 0.5), ("test acc/top1", 0, 0.1), ("test aux", 0, 2), ("test main", 0, 3),
    ("test loss", 0, 3.5), ("loss", 0, 2.5), ("rate", 0, 1e-5), ("test#1 whole", 100, 0.6), ("loss", 100, 0.25),
    ("test score #0", 100, 0.75),
}  # fmt: skip


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n", "\x1b[0m\n"])
def test_a_log_gives_the_points_of_its_last_attempt(tmp_path, ending):
    lines = (f"I0102 03:04:05.000006  7 solver.cpp:8] {line}{ending}" for line in LOG.splitlines())
    (path := tmp_path / "caffe.INFO").write_bytes("".join(lines).encode("utf-8-sig"))
    assert set(read_log(path)) == POINTS
    assert summarise(import_log(tmp_path, path)).accuracy_series == "test acc/top1"


def test_another_file_is_refused_and_leaves_no_run(project):
    with pytest.raises(BlobwireError, match=r"net\.prototxt has no line such as"):
        import_log(project, project / "net.prototxt")
    assert not list((project / "runs").iterdir())


def test_damaged_logs_are_read_or_refused(tmp_path):
    random, path, outcomes = np.random.default_rng(0), tmp_path / "log", set()
    for _ in range(200):
        data = np.frombuffer(LOG.encode(), np.uint8)[: random.integers(1, len(LOG))].copy()
        data[random.integers(len(data), size=6)] = random.choice(list(b"9e-.(#\n\xff "), 6)
        path.write_bytes(data.tobytes())
        try:
            outcomes.add(bool(read_log(path)))
        except BlobwireError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_our_log_holds_the_points_of_our_metrics(project):
    run = train(project, display=1)
    ours, read = run.metrics(), import_log(project, run.log_path).metrics()
    assert read.keys() == ours.keys()
    for name, (iterations, values) in ours.items():
        np.testing.assert_array_equal(read[name][0][: len(iterations)], iterations)
        np.testing.assert_allclose(read[name][1][: len(values)], values, rtol=1e-5)


def test_a_log_of_real_caffe_is_read_whole(project, caffe_bin):
    command = [caffe_bin / "caffe", "train", "--solver=solver.prototxt"]
    log = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True).stderr
    (path := project / "caffe.log").write_text(log)
    curves = import_log(project, path).metrics()
    for name, mark in (("loss", ", loss = "), ("rate", ", lr = "), ("test accuracy", "accuracy = ")):
        expected = [float(line.split(mark)[1]) for line in log.splitlines() if mark in line]
        np.testing.assert_allclose(curves[name][1], expected, rtol=1e-6)
        assert curves[name][0].tolist() == [0, 10, 20, 30, 40][: len(expected)]
    assert len(curves["test loss"][0]) == 5


def test_a_follower_gets_each_point_once_however_the_writes_are_cut(tmp_path):
    writer = RunWriter(run := Run.create(tmp_path))
    writer.append([Point("ab"[step % 2], step, step / 2) for step in range(100)], [])
    data, follower = run.metrics_path.read_bytes(), Follower(run)
    for end in [*sorted(np.random.default_rng(1).integers(len(data), size=30)), len(data)]:
        run.metrics_path.write_bytes(data[:end])
        follower.read()
    np.testing.assert_equal(follower.read()["b"], (np.arange(1, 100, 2), np.arange(1, 100, 2) / 2))


def test_smoothing_calms_noise_and_does_not_lag():
    line, noise = np.linspace(5, 0, 1000), np.random.default_rng(2).normal(size=1000)
    np.testing.assert_allclose(smoothed(line, 0.5)[:900], line[:900])
    assert smoothed(noise, 0.5)[100:].std() < 0.25
    np.testing.assert_array_equal(smoothed(noise, 0), noise)
