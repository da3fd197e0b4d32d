"""Kills windows that edit, autosave and save without rest: PROJECT KILLS are its arguments.

It prints how many of them were offered edits.
Each is forked from this process, which has done the slow importing and never starts Qt.
"""

import itertools
import multiprocessing
import random
import sys
import time
from pathlib import Path

from blobwire.app.window import recovery
from blobwire.app.window.launch import MainWindow, make_application
from blobwire.engine.project import open_project

from .user import User, settle

FIELD = "inner_product_param.num_output"


def size_in(net):
    return next(each.inner_product_param.num_output for each in net.message.layer if each.name == "ip1")


def live(folder, reports):
    """The layer only grows, so a larger size is a later edit."""
    recovery._DELAY_MS = 0
    make_application()
    window = MainWindow()
    window.start(folder)
    user = User(window)
    if was_offered := "unsaved edits" in user.notices:
        user.push("Restore them")
    reports.send((was_offered, first := size_in(user.model.net)))
    for size in itertools.count(first + 1):
        user.model.set_field(user.layer("ip1"), FIELD, size)
        if size % 3:
            settle()
        else:
            assert window.files.save_now()
        window.background.call(lambda: None)
        reports.send(size)


def main(folder, kills):
    chance, context, safe, offers = random.Random(1), multiprocessing.get_context("fork"), 0, 0
    for _ in range(kills + 1):
        reports, theirs = context.Pipe(duplex=False)
        (child := context.Process(target=live, args=(folder, theirs))).start()
        theirs.close()
        was_offered, size = reports.recv()
        assert size >= safe, f"the edit to {safe} was lost"
        offers += was_offered
        while (safe := reports.recv()) % 3 != 1 and chance.random() < 0.7:
            pass
        time.sleep(chance.random() * 0.03)
        child.kill()
        child.join()
        assert open_project(folder).read_net().diagnostics == []
    print(offers)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
