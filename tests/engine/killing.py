"""`python -m tests.engine.killing PROJECT COMMAND...` kills a command a step later in each of many copies of a project.

A step opens, makes, moves or removes a file. The command runs within the copies, PROJECT-1, PROJECT-2 and so on.
In PROJECT-0 it runs to its end.
"""

import itertools
import os
import shutil
import signal
import sys

from blobwire.app.cli import main

STEPS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.utime"}


def die_at(moment):
    steps = itertools.count(1)
    sys.addaudithook(lambda event, _: event in STEPS and next(steps) == moment and os.kill(os.getpid(), signal.SIGKILL))


def run_in_copy(moment):
    os.chdir(shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{moment}"))


if __name__ == "__main__":
    run_in_copy(0)
    assert not main(sys.argv[2:])  # which also imports all that it needs
    for moment in itertools.count(1):
        run_in_copy(moment)
        if not os.fork():
            die_at(moment)
            os._exit(main(sys.argv[2:]))
        if not os.WIFSIGNALED(os.wait()[1]):
            break
