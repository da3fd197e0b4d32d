"""How quickly the window opens, edits and pans ResNet-152, and ten times as much: python -m tests.benchmarks.editor

Each time runs until the window is painted. Qt renders in software, to the display if there is one.
"""

import os
import re
import statistics
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from PySide6.QtCore import QPoint, QSettings
from PySide6.QtWidgets import QApplication

from blobwire.app.window.launch import MainWindow, make_application
from blobwire.canvas.geometry import Direction

RESNET = Path(__file__).parents[3] / "shared/corpus/nets/resnet152_deploy.prototxt"
MORE_STAGES = 13  # of 455 layers each, which makes 9.8 times as many
WINDOW = (1440, 900)


def deeper(text, copies):
    """With the 35 blocks of the fourth stage several times over."""
    start, end = (text.rindex("layer {", 0, text.index(f'"{name}"')) for name in ("res4b1_branch2a", "res5a_branch1"))
    parts, last = [text[:end]], "res4b35"
    for number in range(copies):
        parts.append(re.sub(r"(res|bn|scale)4b", rf"\g<1>4c{number}b", text[start:end]).replace("res4a", last))
        last = f"res4c{number}b35"
    return "".join([*parts, text[end:].replace("res4b35", last)])


def shown(change, clock):
    begun = clock()
    change()
    for _ in range(2):  # panels follow the model one turn of the event loop later
        QApplication.processEvents()
    return clock() - begun


def openings(window, text, folder):
    """Every round has other names, so that nothing is remembered from the last."""
    for number in range(3):
        path = folder / f"{number}.prototxt"
        path.write_text(text.replace("branch2", f"b{len(text) % 97}_{number}_"))
        yield lambda path=path: window.files.open_path(path)


def edits(window):
    """Each is made in the middle of the net, with that layer in view and in the inspector."""
    model, editor = window.model, window.editor
    convolutions = [key for key, layer in model.graph.layers.items() if layer.convolution_param.pad == [1]]
    layer, sizes = convolutions[len(convolutions) // 2], iter(range(100, 1000))
    model.select([layer])
    editor.reveal(layer)

    def typed():
        span = model.net.locate_in_layer(layer, "convolution_param.num_output")
        model.set_net_text(f"{model.net.text[: span.start]}num_output: {next(sizes)}{model.net.text[span.end :]}")

    kinds = cycle(["Dropout", "Pooling"])

    yield "set a field", lambda: model.set_field(layer, "convolution_param.num_output", next(sizes))
    yield "type in the text", typed
    yield "rename a layer", lambda: model.rename_layer(layer, f"renamed{next(sizes)}")
    yield "add a layer", lambda: model.append_layer(next(kinds))
    yield "undo that", model.undo_stack.undo
    yield "move a layer", lambda: model.move({layer: (next(sizes), model.arrangement.positions[layer][1])})


def pans(window):
    view = window.editor.view
    window.model.arrange(Direction.DOWN)
    steps = cycle([QPoint(3, 20)] * 10 + [QPoint(-3, -20)] * 10)
    whole = view.fitting_zoom(view.diagram_scene.bounds)
    for name, zoom in (("100%", 1), ("50%", 0.5), ("27%", 0.27), ("the whole net", whole)):
        view.look_at(view.diagram_scene.bounds.center(), zoom)
        yield f"pan at {name}", lambda: view.pan(next(steps))


def measure(window, text, folder, clock):
    times = {"open": statistics.median(shown(each, clock) for each in openings(window, text, folder))}
    layers = len(window.model.net.layers)
    for cases, repeats in ((edits, 7), (pans, 20)):
        for name, change in cases(window):
            shown(lambda: None, clock)
            times[name] = statistics.median(shown(change, clock) for _ in range(repeats))
    window.workspace.save()  # or the next opening would ask about the edits
    return layers, times


def report(small, large):
    print(f"{'':24}{small[0]:>7,} layers  {'target':14}{large[0]:>7,} layers  (target: about 10 x at most)")
    for name, seconds in small[1].items():
        target = "1000 ms" if name == "open" else "33 ms (30/s)" if name.startswith("pan") else "50 ms"
        more = large[1][name]
        print(f"{name:24}{1000 * seconds:11.1f} ms  {target:14}{1000 * more:11.1f} ms  {more / seconds:4.1f} x")


def main():
    """With --cpu, times are the window's processor time, which suffers less on a busy machine."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    clock, text = time.process_time if "--cpu" in sys.argv else time.perf_counter, RESNET.read_text()
    with tempfile.TemporaryDirectory() as home:
        os.environ["BLOBWIRE_DATA_DIR"] = home
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, home)
        make_application()
        window = MainWindow()
        window.resize(*WINDOW)
        window.start(RESNET.with_name("bvlc_lenet_deploy.prototxt"))
        shown(lambda: None, clock)
        small = measure(window, text, Path(home), clock)
        report(small, measure(window, deeper(text, MORE_STAGES), Path(home), clock))
        window.shut_down()


if __name__ == "__main__":
    main()
