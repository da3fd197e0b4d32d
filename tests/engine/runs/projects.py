"""A project whose net trains in a blink."""

import csv

from blobwire.engine.project import open_project
from blobwire.engine.runs.trainer import Trainer
from tests.engine.training import write_net

SOLVER = """net: "net.prototxt"
base_lr: 0.02
momentum: 0.9
lr_policy: "fixed"
max_iter: 40
display: 10
test_iter: 3
test_interval: 10
snapshot: 20
snapshot_prefix: "runs/small"
random_seed: 7
"""


def small_project(folder, **net):
    (folder / "runs").mkdir(parents=True)
    write_net(folder, **net)
    (folder / "solver.prototxt").write_text(SOLVER)
    return folder


def train(folder, watcher=None, rules=None, **settings):
    """Gives the run."""
    project = open_project(folder)
    solver = project.read_solver()
    for name, value in settings.items():
        solver = solver.set(name, value)
    with Trainer(project.read_net(), solver, folder, watcher, rules=rules) as trainer:
        trainer.train()
    return trainer.run


def last_weights(run):
    return run.snapshot().weights.read_bytes()


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
