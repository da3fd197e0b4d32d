"""The same LeNet training through the command, the library and pycaffe: python -m tests.benchmarks.interfaces"""

import re
import statistics
import tempfile
from pathlib import Path

from blobwire.engine.project import create_project
from tests.app.commands.running import blobwire, set_solver

ROUNDS = 6
ITERATIONS = 350
DISPLAY = 50

LIBRARY = (
    "import logging; from blobwire.engine import Solver; logging.basicConfig(level=logging.INFO)\n"
    "solver = Solver('solver.prototxt')\n"
)
PYCAFFE = "import caffe; solver = caffe.get_solver('solver.prototxt')\n"
ONE_BY_ONE = f"for _ in range({ITERATIONS + 1}): solver.step(1); float(solver.net.blobs['loss'].data)"
WAYS = {  # the arguments, and the share of the command's speed that is wanted
    "blobwire train": (["train", "."], 1),
    "library, solve()": (["python", "-c", LIBRARY + "solver.solve()"], 0.9),
    "library, step(1) and the loss": (["python", "-c", LIBRARY + ONE_BY_ONE], 0.9),
    "pycaffe, solve()": (["python", "-c", PYCAFFE + "solver.solve()"], 0.7),
    "pycaffe, step(1) and the loss": (["python", "-c", PYCAFFE + ONE_BY_ONE], 0.7),
}


def speeds(arguments, folder):
    """Iterations a second over each stretch, as the log gives them. The first two include starting up."""
    log = blobwire(*arguments, cwd=folder).stderr
    return [float(speed) for speed in re.findall(r"\((\S+) iter/s", log)[2:]]


def main():
    found = {name: [] for name in WAYS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = create_project(Path(scratch, "lenet")).folder
        set_solver(folder, max_iter=ITERATIONS + 1, display=DISPLAY, test_interval=10**6, test_initialization=False)
        set_solver(folder, random_seed=1)
        for _ in range(ROUNDS):
            for name, (arguments, _) in WAYS.items():
                found[name] += speeds(arguments, folder)
    command = statistics.median(found["blobwire train"])
    for name, (_, target) in WAYS.items():
        speed = statistics.median(found[name])
        print(f"{name:31}{speed:6.0f} iterations/s {speed / command:5.0%}" + f"  (target {target:.0%})" * (target < 1))


if __name__ == "__main__":
    main()
