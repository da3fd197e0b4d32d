"""The data tools beside Caffe's, and opening a large data set: `python -m tests.benchmarks.tools [PART...]`.

The parts are small, photos and opening. The pictures are made once, which adds some seconds, and kept in the cache.
"""

import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image

from blobwire.engine.data.sets.building import Choices, build_data_set
from blobwire.engine.data.sets.source import Arrays, Source, numbered_labels
from blobwire.engine.data.sets.wiring import use_data_set
from blobwire.engine.project import create_project
from tests.app.commands.running import COMMAND
from tests.conftest import CAFFE_BIN

DIFFERENT = 50  # pictures, of which the other files are copies
MANY = 500_000


def pictures(count, width, height):
    """A folder of JPEG files with list.txt. Smooth shapes and some grain compress about as photographs do."""
    folder = platformdirs.user_cache_path("blobwire-benchmarks") / f"{count}-{width}x{height}"
    if not (folder / "list.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        random, files = np.random.default_rng(0), []
        for _ in range(DIFFERENT):
            coarse = Image.fromarray(random.integers(20, 230, (height // 8, width // 8, 3), np.uint8))
            pixels = np.asarray(coarse.resize((width, height))) + random.integers(0, 12, (height, width, 1), np.uint8)
            Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
            files.append(file.getvalue())
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(files[number % DIFFERENT])
        (folder / "list.txt").write_text("".join(f"{number}.jpg {number % 10}\n" for number in range(count)))
    return folder


def seconds(*command):
    """On the clock, and of all cores together."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    as_installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=as_installed)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_tools(what, source, folder, *flags):
    """Whole commands, with their start. The better of two rounds counts."""
    times = {}
    for _ in range(2):
        for ours in (True, False):
            for tool, words in (
                ("convert_imageset", [*flags, f"{source}/", source / "list.txt", folder / "db"]),
                ("compute_image_mean", [folder / "db", folder / "mean.binaryproto"]),
            ):
                program = [*COMMAND, tool] if ours else [CAFFE_BIN / tool]
                times.setdefault(tool, {}).setdefault(ours, []).append(seconds(*program, *words))
            shutil.rmtree(folder / "db")
    for tool, taken in times.items():
        (ours, our_work), (theirs, their_work) = min(taken[True]), min(taken[False])
        figures = f"Blobwire {ours:.2f} s ({our_work:.2f} s of CPU), Caffe {theirs:.2f} s ({their_work:.2f} s of CPU)"
        print(f"{f'{tool}, {what}':56} {theirs / ours:5.2f} x (target 1 x)   {figures}", flush=True)


def small(folder):
    compare_tools("60,000 of 32 x 32", pictures(60_000, 32, 32), folder)


def photos(folder):
    flags = "--resize_width=256", "--resize_height=256"
    compare_tools("2,000 of 500 x 375, resized to 256", pictures(2000, 500, 375), folder, *flags)


def opening(folder):
    os.environ.update(dict.fromkeys(("XDG_CONFIG_HOME", "BLOBWIRE_DATA_DIR"), str(folder)))
    from blobwire.app.window.launch import make_application
    from blobwire.app.window.main_window import MainWindow
    from tests.app.data.steps import data_panel
    from tests.app.window.user import User, wait_until

    project, numbers = create_project(folder / "project"), np.arange(MANY)
    images = np.broadcast_to(
        np.random.default_rng(0).integers(256, size=(1, 28, 28), dtype=np.uint8), (MANY, 1, 28, 28)
    )
    source = Source("noise", Arrays(numbered_labels(numbers % 1000), images))
    data_set = build_data_set(source, project.folder, "many", Choices(test_share=0))
    project.save(*use_data_set(project.read_net(), project.read_solver(), data_set), {})
    make_application()
    (window := MainWindow()).show()
    user, times = User(window), [time.perf_counter()]
    window.files.open_path(project.folder)
    panel = data_panel(user)
    user.wait_for_data()
    times.append(time.perf_counter())
    assert len(panel.grid.numbers) == MANY
    panel.grid.verticalScrollBar().setValue(panel.grid.verticalScrollBar().maximum())
    wait_until(lambda: MANY - 1 in panel.grid.loaded)
    times.append(time.perf_counter())
    panel.classes.setCurrentItem(panel.classes.topLevelItem(1000))
    wait_until(lambda: len(panel.grid.numbers) < MANY and panel.grid.loaded)
    times.append(time.perf_counter())
    window.shut_down()
    steps = "open the project and see them", "scroll to the end", "pick a class of 1,000"
    for step, taken in zip(steps, np.diff(times), strict=True):
        print(f"{f'{MANY:,} images: {step}':56} {taken:5.2f} s (target under 1 s)")


def main(names=()):
    for measure in (small, photos, opening):
        if not names or measure.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
