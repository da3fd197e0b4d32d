"""How training scales over MPI ranks on this machine, with a core for each: python -m tests.benchmarks.cluster"""

import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import psutil

from blobwire.engine.cluster.launching import find_mpiexec
from blobwire.engine.project import create_project
from blobwire.engine.pycaffe.launchers import blobwire_command

STEPS = {"lenet": 100, "cifar10_quick": 10}  # in each stretch that is timed
STRETCHES = 5


def steps_per_second(solver, ranks, threads):
    command = [find_mpiexec(), "-n", str(ranks), *blobwire_command(), "train", "--solver", solver]
    environment = os.environ | {"NUMBA_NUM_THREADS": str(threads), "GLOG_minloglevel": "0"}
    log = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    return statistics.median(map(float, re.findall(r"\((\S+) iter/s", log.stderr)[2:]))  # the first ones compile


def write_solver(folder, template):
    project, stretch = create_project(folder / template, template), STEPS[template]
    settings = {
        "display": stretch,
        "max_iter": stretch * (STRETCHES + 1) + 1,
        "snapshot": 0,
        "snapshot_prefix": str(folder / "timed"),
    }
    solver = project.read_solver().set("test_initialization", False).set("test_interval", 10**9)
    for name, value in settings.items():
        solver = solver.set(name, value)
    solver.write(project.solver_path)
    return project.solver_path


def main():
    cores = max(psutil.cpu_count(logical=False) or 1, 2)
    with tempfile.TemporaryDirectory() as folder:
        for template in STEPS:
            solver = write_solver(Path(folder), template)
            alone = steps_per_second(solver, 1, 1)
            print(f"{template}: {1e3 / alone:.3g} ms a step in one process with one thread")
            for ranks in sorted({2, cores}):
                gain = ranks * steps_per_second(solver, ranks, 1) / alone
                print(f"    {ranks} ranks: {gain:.2f} x the images a second (ideal {ranks} x)")
            gain = steps_per_second(solver, 1, cores) / alone
            print(f"    one process with {cores} threads: {gain:.2f} x", flush=True)


if __name__ == "__main__":
    main()
