"""The features around training, through the library, the command line and the window, on a small and a large input.

python -m tests.benchmarks.features [small] [large]

Each interface has a fresh process, so first uses count with their imports. Commands count with Python's start. A stall
is the longest time for which the window handled no event.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.app.commands.running import blobwire, set_solver


class Case(NamedTuple):
    template: str
    pictures: int
    side: int
    classes: int
    layer: str  # to look into
    stages: int  # added to ResNet-152, which is the net that is opened, checked and drawn


CASES = {"small": Case("resnet", 200, 32, 4, "stem", 0), "large": Case("alexnet", 1000, 256, 100, "conv5", 28)}
PICTURES, SCANS, PROJECT, NET, WEIGHTS = map(Path, ("pictures", "scans", "project", "net.prototxt", "new/w.caffemodel"))


def prepare(case):
    """In the working directory: a project that has trained for one step on the pictures, and a lone caffemodel."""
    from blobwire.engine.runs.run import latest_weights

    from .editor import RESNET, deeper
    from .tools import pictures

    for number, file in enumerate(sorted(pictures(case.pictures, case.side, case.side).glob("*.jpg"))):
        for folder in [PICTURES / f"class {number % case.classes}", SCANS][: 1 + (number % 10 == 0)]:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder)
    NET.write_text(deeper(RESNET.read_text(), case.stages))
    blobwire("new", PROJECT, "--template", case.template)
    blobwire("import_data", PICTURES, PROJECT, "--size", case.side)
    set_solver(PROJECT, max_iter=1, test_interval=2, test_initialization=False)
    blobwire("train", PROJECT)
    WEIGHTS.parent.mkdir()
    shutil.copy(latest_weights(PROJECT), WEIGHTS)


def library(case, out):
    from blobwire.engine.analysis import probe_now
    from blobwire.engine.check import check_document
    from blobwire.engine.data.sets.building import Choices, build_data_set
    from blobwire.engine.data.sets.scanning import Hints, scan
    from blobwire.engine.export import export_model
    from blobwire.engine.finetuning.opening import create_project, open_pretrained
    from blobwire.engine.results import Inspector, Trained, evaluate
    from blobwire.engine.results.files import classify_files
    from blobwire.proto.net_document import NetDocument

    def inspect():
        classifier = trained().classifier()
        Inspector(classifier).inspect(classifier.classify_picture(next(SCANS.iterdir())), case.layer)

    trained = partial(Trained.read, model := PROJECT / "net.prototxt", WEIGHTS)
    choices = Choices((3, case.side, case.side))
    yield "test", lambda: evaluate(trained()).confusion
    yield "classify", lambda: classify_files(trained().classifier(), [SCANS])
    yield "activations, saliency", inspect
    yield "export for Caffe", lambda: export_model(model, WEIGHTS, out / "bundle", "caffe")
    yield "export to ONNX", lambda: export_model(model, WEIGHTS, out / "model.onnx", "onnx")
    yield "import", lambda: build_data_set(scan(PICTURES, Hints()), out, "again", choices, processes=True)
    yield "fine-tune", lambda: create_project(open_pretrained(WEIGHTS), out / "tuned")
    yield "check or open", lambda: check_document(NetDocument.read(NET), probe_now(None))


def command_line(case, out):
    model, picture = ("--model", PROJECT), next(SCANS.iterdir())
    for feature, words in {
        "test": ["results", *model],
        "classify": ["classify", *model, SCANS],
        "activations, saliency": ["inspect", *model, "--layer", case.layer, "--out", out, picture],
        "export for Caffe": ["export", *model, out / "bundle"],
        "export to ONNX": ["export", *model, out / "model.onnx"],
        "import": ["import_data", PICTURES, PROJECT, "--size", case.side, "--nouse"],
        "fine-tune": ["finetune", WEIGHTS, out / "tuned"],
        "check or open": ["check", NET],
        "draw as SVG": ["draw_net", NET, out / "net.svg", "--rankdir", "TB"],
        "draw as PNG": ["draw_net", NET, out / "net.png", "--rankdir", "TB"],
    }.items():
        yield feature, partial(blobwire, *words)


def window(case, out):
    """Dialogs are answered at once."""
    from PySide6.QtCore import QTimer

    from blobwire.app.data.dialogs import UseDialog
    from blobwire.app.results.commands import ResultsCommands
    from blobwire.app.window.launch import MainWindow, make_application
    from tests.app.data.steps import choose_source, dialog_of
    from tests.app.results.steps import export, finish_tasks, matches, scores
    from tests.app.window.user import User, wait_until

    def answered(key, path):
        with user.answering(path):
            user.press(key)
        finish_tasks(user)

    def inspect():
        main.model.select([user.layer(case.layer)])
        main.pad.open_picture(next(scans.iterdir()))
        user.push("Layers")
        wait_until(lambda: main.features[ResultsCommands].panel.layers.picture.view.tiles)

    def exported(path):
        said = export(user, path)
        assert path.exists(), said

    def import_pictures():
        user.push("Import", choose_source(user, pictures))
        dialog_of(UseDialog, user).reject()
        user.activate()

    def fine_tune():
        with user.answering(out / "tuned"):
            main.files.open_path(weights)
            wait_until(lambda: main.workspace.folder == out / "tuned")
        matches(user)

    def draw(path):
        answered("Ctrl+Shift+X", path)
        wait_until(path.exists)

    pictures, scans, net, weights = (path.absolute() for path in (PICTURES, SCANS, NET, WEIGHTS))  # it changes folder
    make_application()
    (main := MainWindow()).resize(1440, 900)
    main.start(PROJECT)
    user = User(main)
    wait_until(lambda: main.recognizer.source)
    QTimer(main, interval=2, timeout=lambda: beats.append(time.perf_counter())).start()
    yield "test", lambda: scores(user)
    yield "classify", lambda: answered("Shift+F8", scans)
    yield "activations, saliency", inspect
    yield "export for Caffe", lambda: exported(out / "bundle")
    yield "export to ONNX", lambda: exported(out / "model.onnx")
    yield "import", import_pictures
    yield "fine-tune", fine_tune
    yield "check or open", lambda: (main.files.open_path(net), user.wait_for_data())
    yield "draw as SVG", lambda: draw(out / "net.svg")
    yield "draw as PNG", lambda: draw(out / "net.png")
    main.shut_down()


INTERFACES = {each.__name__: each for each in (library, command_line, window)}
beats = []  # the times at which the window's event loop turned


def measure(interface, size):
    """Prints each feature's seconds and longest stall."""
    (out := Path(interface).absolute()).mkdir()
    times = {}
    for feature, use in INTERFACES[interface](CASES[size], out):
        beats[:] = [time.perf_counter()]
        use()
        beats.append(time.perf_counter())
        times[feature] = beats[-1] - beats[0], max(map(float.__sub__, beats[1:], beats))
    print(json.dumps(times))
    shutil.rmtree(out)


def report(size):
    from .window import python

    measured = [json.loads(python("-m", __spec__.name, "--measure", each, size)) for each in INTERFACES]
    print(f"{size:24}{'library':>10}{'command':>10}{'window':>10}{'its stall':>12}")
    for feature, (_, stall) in measured[-1].items():
        cells = (f"{times[feature][0]:8.2f} s" if feature in times else " " * 10 for times in measured)
        print(f"{feature:24}{''.join(cells)}{1000 * stall:9.0f} ms", flush=True)


def main(sizes):
    root = Path(__file__).parents[2]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    for size in sizes or CASES:
        with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
            os.environ.update(XDG_CONFIG_HOME=home, BLOBWIRE_DATA_DIR=home, QT_QPA_PLATFORM="offscreen")
            prepare(CASES[size])
            report(size)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if "--measure" in sys.argv else main(sys.argv[1:])
