"""How quickly the window starts and answers, and how fast it trains: python -m tests.benchmarks.window [PART...]

Parts: start, first-point, cold (compiles every kernel afresh), training. It uses the display if there is one.
Run it at ordinary priority: under real-time scheduling the window waits for the kernels' time slices.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from blobwire.engine.backends.warm_up import warm_up
from blobwire.engine.project import create_project, open_project
from blobwire.engine.runs.run import list_runs

ROUNDS = 5
ITERATIONS, FIRST_TIMED = 900, 100  # those before the first are not counted in a run's speed
EMPTY_WINDOW = """
import os, time
import pyqtgraph
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

class Plot(pyqtgraph.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        QTimer.singleShot(0, lambda: (print(time.time(), flush=True), os._exit(0)))

application, window = QApplication([]), Plot()
window.show()
application.exec()
"""


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def in_window(script, folder, **variables):
    return json.loads(python("-m", "tests.benchmarks.in_window", script, folder, **variables))


def seconds_to_start(start):
    begun = time.time()
    return float(start()) - begun


def report(what, figure, target):
    print(f"{what:52}{figure:58}target: {target}", flush=True)


def start(folder):
    empty, ours = np.median(
        [
            [
                seconds_to_start(lambda: python("-c", EMPTY_WINDOW)),
                seconds_to_start(lambda: in_window("start", folder)),
            ]
            for _ in range(ROUNDS)
        ],
        axis=0,
    )
    report("Start to a usable window", f"{ours / empty:.2f} x an empty one ({ours:.2f} s, {empty:.2f} s)", "2 x")


def first_point(folder):
    times = [in_window("first_point", folder) for _ in range(3)]
    for case in times[0]:
        report(f"First point, {case}", f"{statistics.median(each[case] for each in times):.2f} s", "1 s")


def cold(folder):
    with tempfile.TemporaryDirectory() as cache:
        seconds = in_window("first_point", folder, BLOBWIRE_CACHE_DIR=cache)["as the window opens"]
    report("First point, the very first time", f"{seconds:.1f} s", "20 s")


def iterations_per_second(folder):
    """Of the newest run, by the times in its log, with its tests included."""
    lines = re.findall(r"(\d+):(\d+):([\d.]+) .*Iteration (\d+) \(", list_runs(folder)[-1].log_path.read_text())
    marks = [(int(count), 3600 * int(h) + 60 * int(m) + float(s)) for h, m, s, count in lines]
    (first, begun), *_, (last, ended) = [mark for mark in marks if mark[0] >= FIRST_TIMED]
    return (last - first) / ((ended - begun) % 86400)


def training(folder):
    project = open_project(folder)
    project.save(project.read_net(), project.read_solver().set("max_iter", ITERATIONS), {})
    speeds = {"command line": [], "watch": [], "scribble": []}
    delays = {"pen": [], "loop": []}
    for _ in range(3):
        python("-c", "import sys; from blobwire.app.cli import main; sys.exit(main())", "train", folder)
        speeds["command line"].append(iterations_per_second(folder))
        for script in ("watch", "scribble"):
            for name, seconds in in_window(script, folder).items():
                delays[name] += seconds
            speeds[script].append(iterations_per_second(folder))
    line, watching, scribbling = map(statistics.median, speeds.values())
    share = f"{watching / line:.0%} of the command line's {line:.0f} iterations/s"
    report("Training with plots and pad live", share, "85%")
    report("The same while the pen never rests", f"{scribbling / line:.0%}", "none")
    for title, name in (("Pen to new probabilities", "pen"), ("Event-loop delay", "loop")):
        median, worst = 1000 * np.percentile(delays[name], [50, 99])
        report(title, f"99th percentile {worst:.1f} ms, median {median:.1f} ms, of {len(delays[name]):,}", "50 ms")


def main():
    parts = {"start": start, "first-point": first_point, "cold": cold, "training": training}
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode, as its libraries do
    warm_up()
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(BLOBWIRE_DATA_DIR=home)
            parts[name](create_project(Path(home) / "LeNet").folder)


if __name__ == "__main__":
    main()
