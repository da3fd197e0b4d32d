"""The window benchmark's side inside the program. A script yields how long to wait, or what to wait for."""

import json
import math
import os
import sys
import time

REACTION_SECONDS = 0.25  # from seeing the window to pressing Train
PEN_SECONDS = 1 / 125  # a mouse reports this often


def start(window):
    """Usable: painted, with a shape on every wire."""
    yield lambda: window.windowHandle().isExposed() and not window.model.facts.busy
    yield 0
    return time.time()


def time_first_point(window):
    begun = time.perf_counter()
    window.train_commands.train.trigger()
    yield lambda: window.training.status and "loss" in window.plots.curves and window.plots.is_drawn
    window.plots.repaint()
    seconds = time.perf_counter() - begun
    window.training.stop()
    yield lambda: not window.training.is_active
    return seconds


def first_point(window):
    yield from start(window)
    yield REACTION_SECONDS
    at_once = yield from time_first_point(window)
    window.model.set_field(window.model.net.layers[2].id, "convolution_param.num_output", 37)
    resized = yield from time_first_point(window)
    window.model.undo_stack.undo()
    return {"as the window opens": at_once, "after changing a layer's size": resized}


def pen(window, kind, angle):
    from PySide6.QtCore import QPointF, Qt
    from PySide6.QtTest import QTest

    square = window.pad.area.square
    point = square.center() + QPointF(math.sin(angle), math.sin(2 * angle)) * square.width() * 0.35
    place = window.pad.area.mapTo(window, point.toPoint())
    if kind == "move":
        QTest.mouseMove(window.windowHandle(), place)
    else:
        getattr(QTest, f"mouse{kind}")(window.windowHandle(), Qt.MouseButton.LeftButton, pos=place)


def digit(window):
    """One figure of eight in a second and a half. Yields when each move is due."""
    window.pad.area.clear()
    pen(window, "Press", 0)
    begun = time.perf_counter()
    for step in range(1, 190):
        yield (due := begun + step * PEN_SECONDS), max(due - time.perf_counter(), 0)
        pen(window, "move", step / 30)
    pen(window, "Release", step / 30)


def watch(window):
    """A digit lies on the pad, and its answer follows the weights."""
    for _, wait in digit(window):
        yield wait
    window.train_commands.train.trigger()
    while window.training.is_active:
        yield 0.25
    return {}


def scribble(window):
    """A move is answered once the answer to it, or to a later move, is shown."""
    unanswered, delays, ask = [], {"pen": [], "loop": []}, window.recognizer.ask

    def timed_ask(topic, question, done, failed):
        asked = time.perf_counter()

        def receive(result):
            if done(result) is not False:
                window.pad.answer.bars.repaint()
                now = time.perf_counter()
                delays["pen"] += [now - due for due, sent in unanswered if sent <= asked]
                unanswered[:] = [each for each in unanswered if each[1] > asked]

        ask(topic, question, receive, failed)

    window.recognizer.ask = timed_ask
    window.train_commands.train.trigger()
    yield lambda: window.training.status
    while window.training.is_active:
        for due, wait in digit(window):
            yield wait
            if window.training.is_active:
                delays["loop"].append(max((now := time.perf_counter()) - due, 0))
                unanswered.append((due, now))
        yield 0.06
    return delays


def main(script, folder):
    from PySide6.QtCore import QSettings, Qt, QTimer

    from blobwire.app import cli
    from blobwire.app.window.launch import MainWindow, make_application

    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, os.environ["BLOBWIRE_DATA_DIR"])
    application = make_application()

    def begin():
        (window,) = [each for each in application.topLevelWidgets() if isinstance(each, MainWindow)]
        advance(window, globals()[script](window))

    def advance(window, steps, wait=None):
        try:
            if not callable(wait) or wait():
                wait = next(steps)
        except StopIteration as end:
            print(json.dumps(end.value))
            window.shut_down()
            return
        pending[:] = window, steps, wait
        timer.start(4 if callable(wait) else math.ceil(1000 * wait))

    pending, timer = [], QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: advance(*pending))
    QTimer.singleShot(0, begin)
    cli.main([folder])


if __name__ == "__main__":
    main(*sys.argv[1:])
