import numpy as np
import pytest

from blobwire.engine import Net
from blobwire.engine.runs.planning import queue_resume
from blobwire.engine.runs.rules import Rules
from blobwire.engine.runs.summary import summarise
from blobwire.engine.runs.trainer import Trainer
from blobwire.engine.snapshots import HeldSnapshot
from tests.engine.training import BODY, LOSS

from .projects import last_weights, small_project, train


def accuracy_of(run, snapshot):
    with Net(run.net_path, "TEST", folder=run.project_folder) as net:
        net.load_weights(snapshot.weights)
        return np.mean([float(net.forward()["accuracy"]) for _ in range(3)])


@pytest.mark.parametrize("is_huge", [False, True])
def test_the_best_snapshot_scores_what_the_best_test_did_and_resumes_exactly(project, monkeypatch, is_huge):
    if is_huge:
        monkeypatch.setattr(HeldSnapshot, "MOST_VALUES", 0)
    run = train(project, test_interval=3, max_iter=90, snapshot=0)
    iterations, accuracies = (each[1:] for each in run.metrics()["test accuracy"])
    best = run.snapshot("best")
    assert 3 < best.iteration == iterations[accuracies.argmax()] < 90
    assert accuracy_of(run, best) == pytest.approx(accuracies.max())
    assert len(list(run.best_folder.iterdir())) == 3
    with Trainer.of(queue_resume(run, "best")) as trainer:
        trainer.train()
    assert last_weights(trainer.run) == last_weights(run)


def test_a_run_that_ends_between_tests_is_scored_by_its_last_weights(project):
    run = train(project, test_interval=1000, max_iter=37)
    summary = summarise(run)
    assert summary.best_iteration == 37
    assert summary.accuracy == summary.best_accuracy == pytest.approx(accuracy_of(run, run.snapshot()))
    assert not run.best_folder.exists()


def test_a_run_stops_after_so_many_tests_without_a_gain(project):
    summary = summarise(run := train(project, rules=Rules(patience=3), max_iter=5000))
    assert summary.status == "stopped early"
    assert summary.iteration == summary.best_iteration + 30 == run.snapshot().iteration


def test_a_net_without_accuracy_is_ranked_by_its_test_loss(tmp_path):
    run = train(small_project(tmp_path / "small", body=BODY + LOSS), base_lr=0.3, test_interval=2)
    iterations, losses = (each[1:] for each in run.metrics()["test loss"])
    assert run.snapshot("best").iteration == iterations[losses.argmin()]
