"""How quickly the window starts and answers, and how fast it trains: python -m tests.benchmarks.window [PART...]

Parts: start, first-point, cold (compiles every kernel afresh), training. It uses the display if there is one.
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
from blobwire.engine.project import create_project
from blobwire.engine.runs.run import list_runs

ROUNDS = 5
FIRST_TIMED = 200  # iterations before this one are not counted in a run's speed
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
    print(f"Start to a usable window: {ours:.2f} s, {ours / empty:.2f} x an empty window's {empty:.2f} s")


def first_point(folder):
    times = [in_window("first_point", folder) for _ in range(3)]
    for case in times[0]:
        print(f"Train to the first point, {case}: {statistics.median(each[case] for each in times):.2f} s")


def cold(folder):
    with tempfile.TemporaryDirectory() as cache:
        seconds = in_window("first_point", folder, BLOBWIRE_CACHE_DIR=cache)["as the window opens"]
    print(f"Train to the first point, the very first time: {seconds:.1f} s")


def iterations_per_second(folder):
    """Of the newest run, by the times in its log, with its tests included."""
    lines = re.findall(r"(\d+):(\d+):([\d.]+) .*Iteration (\d+) \(", list_runs(folder)[-1].log_path.read_text())
    marks = [(int(count), 3600 * int(h) + 60 * int(m) + float(s)) for h, m, s, count in lines]
    (first, begun), *_, (last, ended) = [mark for mark in marks if mark[0] >= FIRST_TIMED]
    return (last - first) / ((ended - begun) % 86400)


def training(folder):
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
    print(f"Training with plots and pad live: {watching / line:.0%} of the command line's {line:.0f} iterations/s")
    print(f"The same while the pen never rests: {scribbling / line:.0%}")
    for title, name in (("Pen to new probabilities", "pen"), ("Event-loop delay", "loop")):
        median, worst = 1000 * np.percentile(delays[name], [50, 99])
        print(f"{title}: median {median:.1f} ms, 99th percentile {worst:.1f} ms, of {len(delays[name]):,}")


def main():
    parts = {"start": start, "first-point": first_point, "cold": cold, "training": training}
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    warm_up()
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(BLOBWIRE_DATA_DIR=home)
            parts[name](create_project(Path(home) / "LeNet").folder)


if __name__ == "__main__":
    main()
