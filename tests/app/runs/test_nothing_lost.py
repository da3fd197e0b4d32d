import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from blobwire.app.cli import main
from blobwire.engine.data.database import open_database
from blobwire.engine.data.sets.data_set import list_data_sets
from blobwire.engine.project import open_project
from blobwire.engine.runs.run import list_runs
from blobwire.engine.runs.summary import summarise
from tests.conftest import ROOT
from tests.engine.runs.projects import last_weights, small_project, train

from .mishaps import EDIT

TABLE = "a,b,class\n" + "".join(f"{n % 7},{n % 3},{'xy'[n % 2]}\n" for n in range(40))


@pytest.fixture(scope="module")
def mishaps():
    """A project with a run and a data set, and its copies after each mishap."""
    # pytest's own folder is closed to the user who stands in for root, and thousands of syncs are quicker in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as scratch:
        Path(scratch).chmod(0o755)
        train(original := small_project(Path(scratch) / "original"))
        (original / "table.csv").write_text(TABLE)
        command = ["import_data", str(original / "table.csv"), str(original), "--name=old", "--nouse"]
        assert main(command) == 0
        command = [sys.executable, "-m", "tests.app.runs.mishaps", original]
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"NUMBA_NUM_THREADS": "1"}
        )
        assert done.returncode == 0, done.stderr
        yield original, json.loads(done.stdout.splitlines()[-1])


def assert_nothing_lost(original, folder):
    for path in original.rglob("*"):
        if path.is_file() and path.name != "lock.mdb":
            was = path.read_bytes()
            assert (folder / path.relative_to(original)).read_bytes() in (was, was + EDIT.encode())
    assert open_project(folder).read_layout() in ({}, {"direction": "right"})
    for database in folder.glob("data/*_lmdb"):
        with open_database(database) as records:
            assert records.count() == (32 if "train" in database.name else 8)
    for data_set in list_data_sets(folder):
        assert len(data_set.labels("train")) == 32
    assert all(summarise(each).status != "damaged" for each in list_runs(folder))


def assert_work_goes_on(run, action, folder):
    first, *cut = list_runs(folder)
    if action == "import_data":
        run("import_data", folder / "table.csv", folder, "--name=again", "--nouse")
        assert not list(folder.glob("data/.*/**/data.mdb"))
    elif cut:
        assert summarise(cut[0]).status in ("interrupted", "failed", "finished")
        snapshots = [each for each in cut[0].all_snapshots() if each.iteration < 40]
        run("runs", folder, "resume", cut[0].name, snapshots[-1].iteration if snapshots else "start")
        assert last_weights(list_runs(folder)[-1]) == last_weights(first)


def test_a_kill_at_any_of_100_moments_loses_nothing(mishaps, run):
    original, outcomes = mishaps
    kills = [each for each in outcomes if each[1] == "kill"]
    assert [status for *_, status, _ in kills] == [-signal.SIGKILL] * 100
    for action, _, folder, _, _ in kills:
        assert_nothing_lost(original, Path(folder))
        assert_work_goes_on(run, action, Path(folder))


@pytest.mark.parametrize(("mishap", "cause"), [("fill_disk", "file too large"), ("lock_folder", "permission denied")])
def test_a_disk_that_refuses_gives_a_clear_error_and_loses_nothing(mishaps, run, mishap, cause):
    original, outcomes = mishaps
    refused = set()
    for action, _, folder, status, text in (each for each in outcomes if each[1] == mishap):
        if status:  # else all had been written by then
            assert (status, "Traceback" in text) == (1, False), text
            assert folder in text and cause in text.lower()
            refused.add(action)
        assert_nothing_lost(original, Path(folder))
        if mishap == "fill_disk":
            assert_work_goes_on(run, action, Path(folder))
    assert refused == {"save", "train", "import_data"}
