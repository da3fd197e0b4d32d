import numpy as np
import pytest

from blobwire.engine import Solver
from blobwire.engine.doctor.doctor import Doctor
from blobwire.engine.iteration import DivergedError
from blobwire.engine.runs.planning import queue_rollback, rollback_point
from blobwire.engine.runs.run import list_runs
from blobwire.engine.runs.summary import summarise
from blobwire.engine.runs.trainer import Trainer
from tests.engine.training import assert_same_weights

from .projects import train


def examined(project):
    solver = Solver(project / "solver.prototxt")
    solver.observer = Doctor(solver)
    return solver


def test_gradients_and_dead_units_are_those_of_a_plain_backward_pass(project):
    with examined(project) as solver, Solver(project / "solver.prototxt") as plain:
        for each in (solver, plain):
            each.net.params["hidden"][1].data[:3] = -100
        solver.step(1)
        plain.net.forward()
        plain.net.backward()
        for name in ("conv", "hidden", "scores"):
            expected = np.sqrt(np.mean(np.square(plain.net.params[name][0].diff)))
            assert solver.observer.checkup.layers[name].gradient == pytest.approx(expected, rel=1e-4)
        assert "relu" not in solver.observer.checkup.layers  # eight samples are too few to tell
        solver.net.params["hidden"][1].data[3:] = 3
        solver.net.params["scores"][0].data[...] *= 0.01
        solver.step(100)
        health = solver.observer.checkup.layers["relu"]
        assert (health.dead, health.units) == (3, 8)


def test_the_doctor_changes_nothing_that_is_learned(project):
    with examined(project) as solver, Solver(project / "solver.prototxt") as plain:
        solver.step(210)
        plain.step(210)
        assert_same_weights(solver.net, plain.net)
        assert not any(health.finding for health in solver.observer.checkup.layers.values())
        assert not solver.observer.checkup.alarm


def test_a_dead_layer_raises_the_alarm(project):
    with examined(project) as solver:
        solver.net.params["hidden"][1].data[...] = -100
        solver.step(101)
        checkup = solver.observer.checkup
    assert checkup.alarm == 'The units of layer "relu" are dead.'
    assert checkup.layers["conv"].finding.startswith("No gradient reaches it")


def test_a_late_divergence_rolls_back_to_a_healthy_state_that_no_snapshot_had(project):
    with pytest.raises(DivergedError, match=r"not finite are in the \w+ of layer") as raised:
        train(project, lr_policy="multistep", stepvalue=[650], gamma=1e30, max_iter=700, snapshot=0, test_interval=900)
    (run,) = list_runs(project)
    assert (summarise(run).status, run.info()["bad_layer"]) == ("diverged", raised.value.layer)
    assert rollback_point(run) == (400, 0.002)
    with Trainer.of(queue_rollback(run)) as trainer:
        assert (trainer.solver.iteration, trainer.solver.rate) == (400, pytest.approx(0.002))
        trainer.solver.step(20)
        assert trainer.solver.smoothed_loss < 0.1
