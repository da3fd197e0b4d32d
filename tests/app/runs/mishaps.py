"""Saves, trains and imports in copies of a project, and has something go wrong in each at a seeded moment.

It is a program of its own, so that it can warm up once and then fork for each copy. It prints what happened as JSON.
"""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
from pathlib import Path

from blobwire.app.cli import main
from blobwire.engine.project import open_project
from blobwire.engine.runs import trainer
from blobwire.proto.errors import BlobwireError

EDIT = "# edited\n"
_FILE_CALLS = {"open", "write", "tofile", "fsync", "replace", "rename", "mkdir", "unlink", "rmdir", "sendfile"}
_DATABASE_CALLS = {"begin", "put", "putmulti", "commit", "sync", "close"}
_NOBODY = 65534


def save(folder):
    project = open_project(folder)
    net, solver = (each.with_text(each.text + EDIT) for each in (project.read_net(), project.read_solver()))
    try:
        project.save(net, solver, {"direction": "right"}).save_as(folder / "copy", net, solver, {})
    except BlobwireError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def train(folder):
    return main(["train", str(folder), "--minloglevel=2"])


def import_data(folder):
    return main(["import_data", str(folder / "table.csv"), str(folder), "--name=new", "--nouse"])


def kill(folder):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(folder):
    """From now on, the system refuses every write to a file."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def lock_folder(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    if os.getuid() == 0:  # who may write anyway
        os.setuid(_NOBODY)


def watched(action, folder, at_call):
    """`at_call` is given the number of each call that reaches a file, just before it."""
    numbers = itertools.count()

    def watch(frame, event, function):
        if event == "c_call":
            name, owner = function.__name__, type(getattr(function, "__self__", None))
            if (name in _FILE_CALLS and owner is not str) or name in _DATABASE_CALLS:
                at_call(next(numbers))

    sys.setprofile(watch)
    try:
        return action(folder)
    finally:
        sys.setprofile(None)


def in_child(action, folder, mishap, moment):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        for stream in (1, 2):
            os.dup2(writing, stream)
        try:
            status = watched(action, folder, lambda number: number == moment and mishap(folder))
        except BaseException:
            sys.excepthook(*sys.exc_info())
            status = 99
        os._exit(status)
    os.close(writing)
    with os.fdopen(reading) as printed:
        text = printed.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), text


def run_all(original):
    os.environ.pop("GLOG_log_dir", None)
    trainer.REPORT_SECONDS = 0  # so that the calls do not depend on the clock
    copies = (shutil.copytree(original, original.with_name(str(number))) for number in itertools.count())
    for action, kills in ((save, 25), (train, 45), (import_data, 30)):
        for _ in range(2):  # the first time also imports and compiles
            calls = []
            assert watched(action, next(copies), calls.append) == 0
        for mishap, count in ((kill, kills), (fill_disk, 10), (lock_folder, 0)):
            for moment in random.Random(count).sample(calls, count) or [0]:
                status, text = in_child(action, folder := next(copies), mishap, moment)
                yield action.__name__, mishap.__name__, str(folder), status, text


if __name__ == "__main__":
    print(json.dumps(list(run_all(Path(sys.argv[1])))))
