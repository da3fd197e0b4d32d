import logging
import math

import numpy as np
import pytest

from blobwire.engine import BlobwireError, Observer, Solver
from blobwire.engine.iteration import DivergedError
from blobwire.engine.learning_rate import POLICIES, learning_rate
from blobwire.proto.messages import SolverParameter
from blobwire.proto.prototxt import parse
from tests.engine.layers.nets import FILLERS, dense, layer
from tests.engine.training import (
    ACCURACY,
    BODY,
    LOSS,
    SOLVERS,
    assert_same_weights,
    weights_of,
    write_net,
    write_solver,
)

RATES = {
    "fixed": ("", lambda i: 1),
    "step": ("gamma: 0.5 stepsize: 4", lambda i: 0.5 ** (i // 4)),
    "multistep": ("gamma: 0.5 stepvalue: [3, 11]", lambda i: 0.5 ** ((i >= 3) + (i >= 11))),
    "exp": ("gamma: 0.95", lambda i: 0.95**i),
    "inv": ("gamma: 0.1 power: 0.75", lambda i: (1 + 0.1 * i) ** -0.75),
    "poly": ("power: 2", lambda i: (1 - i / 20) ** 2),
    "sigmoid": ("gamma: -0.5 stepsize: 10", lambda i: 1 / (1 + math.exp(0.5 * (i - 10)))),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_net(tmp_path)
    return tmp_path


class Recorder(Observer):
    def __init__(self):
        self.losses, self.tests, self.snapshots = [], [], []

    def trained(self, iteration, loss, rate):
        self.losses.append(loss)

    def tested(self, iteration, net, outputs, loss):
        self.tests.append((iteration, float(outputs["accuracy"])))

    def snapshotted(self, snapshot):
        self.snapshots.append(snapshot.iteration)


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_follows_its_formula(policy):
    text, factor = RATES[policy]
    settings = parse(f'base_lr: 0.25 max_iter: 20 lr_policy: "{policy}" {text}', SolverParameter)
    assert [learning_rate(settings, i) for i in range(20)] == pytest.approx([factor(i) / 4 for i in range(20)], 1e-5)


@pytest.mark.parametrize("kind", SOLVERS)
def test_each_solver_learns_with_tests_and_snapshots_on_time(folder, kind):
    seen = Recorder()
    path = write_solver(folder, "test_iter: 3 test_interval: 50 snapshot: 40", kind, max_iter=100)
    with Solver(path, observer=seen) as solver:
        solver.solve()
    assert [iteration for iteration, _ in seen.tests] == [0, 50, 100]
    assert seen.tests[0][1] < 0.7 < 0.9 < seen.tests[-1][1]
    assert (len(seen.losses), seen.snapshots) == (100, [40, 80, 100])


def test_looking_at_blobs_does_not_change_the_result(folder):
    with Solver(write_solver(folder), inspectable=False) as quick, Solver(write_solver(folder)) as watched:
        quick.step(10)
        for _ in range(10):
            watched.step()
            assert all(np.isfinite(blob.data).all() for blob in watched.net.blobs.values())
        for name, arrays in weights_of(quick.net).items():
            for ours, theirs in zip(arrays, weights_of(watched.net)[name], strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_the_displayed_loss_is_averaged(folder, caplog):
    seen = Recorder()
    with caplog.at_level(logging.INFO), Solver(write_solver(folder, "display: 5 average_loss: 3"), observer=seen) as s:
        s.step(6)
    line = next(line for line in caplog.messages if line.startswith("Iteration 5 ("))
    assert float(line.rpartition("= ")[2]) == pytest.approx(np.mean(seen.losses[3:]), 1e-5)


def test_fine_tuning_reports_what_loaded_and_later_files_win(folder, caplog):
    nets = []
    for name, steps in (("first", 1), ("second", 2)):
        with Solver(write_solver(folder)) as solver:
            solver.step(steps)
            solver.net.save(f"{name}.caffemodel")
            nets.append(weights_of(solver.net))
    write_net(folder, BODY.replace('name: "scores"', 'name: "fresh"') + LOSS)
    path = write_solver(folder, 'weights: "first.caffemodel, second.caffemodel"')
    with caplog.at_level(logging.INFO), Solver(path) as solver:
        assert solver.iteration == 0
        np.testing.assert_equal(weights_of(solver.net)["conv"], nets[1]["conv"])
    assert caplog.messages[-3:] == [
        "Finetuning from second.caffemodel",
        "Ignoring source layer scores",
        "Loaded: conv, hidden. Left as they were: fresh.",
    ]


def test_a_layer_that_only_the_test_net_has_takes_weights_too(folder):
    write_net(folder, BODY + dense("scores", "extra", 2, "include { phase: TEST }") + LOSS)
    testing = "test_iter: 1 test_interval: 5"
    with Solver(write_solver(folder, testing)) as first:
        first.test_nets[0].params["extra"][0].data[...] = 3
        first.test_nets[0].save("whole.caffemodel")
    with Solver(write_solver(folder, f'{testing} weights: "whole.caffemodel"')) as second:
        assert_same_weights(second.test_nets[0], first.test_nets[0])


def test_a_test_layer_that_training_never_reaches_is_named(folder, caplog):
    renamed = dense("hidden", "scores", 3, "include { phase: TEST }").replace('name: "scores"', 'name: "other"')
    body = BODY.replace(dense("hidden", "scores", 3), dense("hidden", "scores", 3, "include { phase: TRAIN }"))
    write_net(folder, body + renamed + LOSS)
    with Solver(write_solver(folder, "test_iter: 1 test_interval: 5")) as solver:
        solver.step()
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == [
        "Test net #0 gets no weights for other, since the training net has no layer of that name."
    ]


def test_divergence_stops_the_run_and_keeps_the_last_snapshot(folder):
    write_net(
        folder, BODY + layer("Reduction", "scores", "loss", "loss_weight: 1e9 reduction_param { operation: SUMSQ }")
    )
    with Solver(write_solver(folder, "snapshot: 1", max_iter=100)) as solver:
        with pytest.raises(DivergedError, match=r'at iteration \d+\. .* of layer ".*lower base_lr'):
            solver.solve()
        assert 0 < solver.iteration < 100
    assert (folder / f"run_iter_{solver.iteration}.solverstate").exists()


def test_a_loss_that_starts_as_nan_points_at_the_data(folder):
    logarithm = layer("Power", "scores", "root", "power_param { shift: -50 power: 0.5 }")
    write_net(folder, BODY + logarithm + layer("SoftmaxWithLoss", "root label", "loss"))
    with Solver(write_solver(folder)) as solver, pytest.raises(DivergedError, match=r'"root"\. Check the data'):
        solver.step()


@pytest.mark.parametrize(
    ("body", "message"), [(BODY.replace(FILLERS, "") + LOSS, "weights start at zero"), (BODY + ACCURACY, "no loss")]
)
def test_a_net_that_cannot_learn_is_refused(folder, body, message):
    write_net(folder, body)
    with Solver(write_solver(folder)) as solver, pytest.raises(BlobwireError, match=message):
        solver.step()


def test_zero_fillers_are_fine_with_loaded_weights(folder):
    with Solver(write_solver(folder)) as solver:
        solver.net.save("start.caffemodel")
    write_net(folder, BODY.replace(FILLERS, "") + LOSS)
    with Solver(write_solver(folder, 'weights: "start.caffemodel"')) as solver:
        solver.step()
        assert solver.iteration == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_iter": 0}, "nothing to train"),
        ({"policy": ""}, "no lr_policy"),
        ({"policy": 'lr_policy: "step" gamma: 0.1'}, "needs a stepsize"),
        ({"more": "test_iter: 1"}, "needs a test_interval"),
        ({"more": "momentum: 0.9", "kind": "AdaGrad"}, "takes no momentum"),
        ({"more": "solver_type: ADAM"}, 'both "type" and the old "solver_type"'),
    ],
)
def test_settings_that_cannot_work_are_refused(folder, settings, message):
    with pytest.raises(BlobwireError, match=message), Solver(write_solver(folder, **settings)) as solver:
        solver.solve()


def test_a_test_iter_of_zero_trains_without_tests(folder):
    with Solver(write_solver(folder, "test_iter: 0 test_interval: 5"), observer=(seen := Recorder())) as solver:
        solver.solve()
    assert (len(seen.losses), seen.tests) == (20, [])


def test_equal_stepvalues_fall_due_one_iteration_apart_as_in_caffe(folder):
    with Solver(write_solver(folder, policy='lr_policy: "multistep" gamma: 0.5 stepvalue: [1, 1]')) as solver:
        for factor in (1, 0.5, 0.25, 0.25):
            assert solver.rate == pytest.approx(0.02 * factor)
            solver.step()


def test_the_snapshot_folder_is_made_or_refused_before_training(folder):
    path = write_solver(folder)
    path.write_text(path.read_text().replace('"run"', '"a/b/run"'))
    (folder / "a").touch()
    with Solver(path) as solver:
        with pytest.raises(BlobwireError, match="Cannot create the folder"):
            solver.solve()
        assert solver.iteration == 0
        (folder / "a").unlink()
        solver.solve()
    assert (folder / "a/b/run_iter_20.caffemodel").exists()


@pytest.mark.parametrize(("prefix", "stem"), [("", "run"), ('snapshot_prefix: "train"', "train/run")])
def test_snapshots_are_named_after_the_solver_unless_a_name_is_given(folder, prefix, stem):
    path = write_solver(folder)
    path.write_text(path.read_text().replace('snapshot_prefix: "run"', prefix))
    with Solver(path) as solver:
        assert solver.snapshot().weights.absolute() == folder / f"{stem}_iter_0.caffemodel"
