"""How quickly the window opens a long run and a long list of runs, and what the doctor costs.

python -m tests.benchmarks.runs
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from blobwire.engine import Solver
from blobwire.engine.doctor.doctor import STRETCH, Doctor
from blobwire.engine.observer import Observer
from blobwire.engine.project import create_project
from blobwire.engine.runs.metrics import RECORD
from blobwire.engine.runs.planning import queue_run
from blobwire.engine.runs.summary import final_scores, timestamp

POINTS, RUNS, TARGET_SECONDS = 1_000_000, 200, 1
ROUNDS = 10


def add_run(project, iterations, seed):
    """With a loss and a rate for each iteration, as training leaves them."""
    run = queue_run(project.folder, project.read_net(), project.read_solver(), varied={"random_seed": str(seed)})
    records = np.zeros((iterations, 2), RECORD)
    records["series"], records["iteration"] = (0, 1), np.arange(iterations)[:, None]
    records["value"] = np.geomspace(2, 0.01, iterations)[:, None] * np.random.default_rng(seed).lognormal(
        size=(iterations, 2)
    )
    records.tofile(run.metrics_path)
    run.update_info(status="finished", series=["loss", "rate"], started=timestamp(), iteration=iterations)
    run.update_info(ended=timestamp(), **final_scores(run.metrics()))


def seconds_to_open(project, count):
    """From the key that shows the Runs tab until the table and the newest run's curve are painted."""
    from blobwire.app.runs.commands import RunCommands
    from blobwire.app.window.launch import make_application
    from blobwire.app.window.main_window import MainWindow
    from tests.app.window.user import User, wait_until

    make_application()
    window = MainWindow()
    window.resize(1366, 768)
    window.start(project.folder)
    (user := User(window)).wait_for_data()
    panel, begun = window.features[RunCommands].panel, time.perf_counter()
    user.press("Ctrl+Alt+1")
    wait_until(lambda: len(panel.table.rows) == count and panel.curves.traced and panel.curves.traced.curves)
    window.repaint()
    seconds = time.perf_counter() - begun
    window.shut_down()
    return seconds


def cost_of_doctor(project):
    """The share of time that it adds to LeNet's training, in rounds that alternate with and without it.

    Each step of a round counts with its shortest time, since the machine's hiccups are larger than what is measured.
    """
    settings = project.read_solver().set("max_iter", 10**6).set("test_interval", 10**6).message
    with Solver(settings, folder=project.folder, inspectable=False) as solver:
        doctor, times = Doctor(solver), np.zeros((2, ROUNDS, STRETCH))
        for turn, is_plain, step in np.ndindex(ROUNDS, 2, STRETCH):
            solver.observer, begun = Observer() if is_plain else doctor, time.perf_counter()
            solver.step(1)
            times[is_plain, turn, step] = time.perf_counter() - begun
    examined, plain = times[:, 1:].min(axis=1).sum(axis=1)
    return examined / plain - 1


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = os.environ["BLOBWIRE_DATA_DIR"] = scratch
        long, many = (create_project(Path(scratch) / name) for name in ("long", "many"))
        add_run(long, POINTS, 0)
        for seed in range(RUNS):
            add_run(many, 3000, seed)
        print(f"The doctor adds {cost_of_doctor(long):.1%} to LeNet's training time")
        for title, project, count in ((f"A run of {POINTS:,} points", long, 1), (f"A list of {RUNS} runs", many, RUNS)):
            print(f"{title} opens in {seconds_to_open(project, count):.2f} s (target: under {TARGET_SECONDS} s)")
        os.chdir(Path(scratch).parent)  # the window went into the project


if __name__ == "__main__":
    main()
