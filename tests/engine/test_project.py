"""A project is not harmed by a crash, a full disk or a move, and its files say which version wrote them."""

import json
import os
import resource
import shutil
import subprocess
import sys

import psutil
import pytest

from blobwire.engine import Net
from blobwire.engine.data.sets.building import build_data_set
from blobwire.engine.data.sets.data_set import files_of, list_data_sets
from blobwire.engine.data.sets.scanning import scan
from blobwire.engine.data.sets.wiring import use_data_set
from blobwire.engine.project import open_project
from blobwire.engine.runs.run import list_runs
from blobwire.engine.templates import read_template
from blobwire.proto.errors import BlobwireError
from tests.app.commands.conftest import run as run
from tests.app.commands.running import COMMAND, set_solver
from tests.app.commands.test_data_sets import contents, stored
from tests.app.window.user import wait_until
from tests.conftest import ROOT
from tests.engine.data import originals


@pytest.fixture
def project(tmp_path):
    """Logistic regression on a small table."""
    (tmp_path / "project/runs").mkdir(parents=True)
    for name in ("net.prototxt", "solver.prototxt"):
        (tmp_path / "project" / name).touch()
    project = open_project(tmp_path / "project")
    data_set = build_data_set(scan(originals.number_table(tmp_path / "table")), project.folder, "old")
    return project.save(*use_data_set(*read_template("logistic"), data_set), {"places": {}})


def test_an_import_and_its_save_are_killed_at_every_step(project, tmp_path):
    source = originals.class_folders(tmp_path / "new")
    command = [sys.executable, "-m", "tests.engine.killing", project.folder, "import_data", source, ".", "--size=4"]
    subprocess.run([*command, "--test_share=0.5"], cwd=ROOT, check=True, capture_output=True)
    whole, copies, outcomes = tmp_path / "project-0", list(tmp_path.glob("project-*")), set()
    assert len(copies) > 80
    for copy in copies:
        for name in ("net.prototxt", "solver.prototxt"):
            assert (copy / name).read_text() in ((project.folder / name).read_text(), (whole / name).read_text())
        names = [each.name for each in list_data_sets(copy)]
        assert "new" in names or "new_train" not in (copy / "net.prototxt").read_text()
        build_data_set(scan(tmp_path / "table/table.csv"), copy, "next")  # which tidies up
        data_sets = list_data_sets(copy)
        assert all(len(stored(each)) == 30 for each in data_sets)
        assert set((copy / "data").iterdir()) == {path for each in data_sets for path in files_of(copy, each.name)}
        outcomes.add((len(names), len(data_sets)))
    assert outcomes == {(1, 2), (1, 3), (2, 3)}  # not yet made, half moved in, and done


def test_helpers_end_with_a_killed_import(tmp_path):
    script = "import os, time; from blobwire.engine.data.parallel import map_in_order; os.cpu_count = lambda: 2\n"
    script += "list(map_in_order(time.sleep, [0.02] * 100_000, processes=True))"
    with psutil.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: len(parent.children()) > 1)
        helpers = parent.children()
        parent.kill()

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, helpers)))


@pytest.mark.parametrize(
    "words", ["import_data ../new .", "use_data . other", "convert_imageset ../list ../list/list.txt db"]
)
def test_a_full_disk_is_reported_and_nothing_changes(project, tmp_path, words):
    """There is room for the solver, but not for the net."""
    build_data_set(scan(originals.class_folders(tmp_path / "new")), project.folder, "other")
    originals.image_list(tmp_path / "list")
    before, room = contents(project.folder), project.solver_path.stat().st_size + 50
    done = subprocess.run(
        [*COMMAND, *words.split()], cwd=project.folder, capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # or Python would keep bytecode that the limit cut short
    )  # fmt: skip
    assert done.returncode == 1 and done.stderr.splitlines()[-1].startswith("Cannot write"), done.stderr
    assert contents(project.folder) == before


def test_a_moved_project_goes_on(run, project, tmp_path):
    run("import_data", originals.class_folders(tmp_path / "彩色 图片"), project.folder)
    set_solver(project.folder, max_iter=10)
    run("train", project.folder)
    (tmp_path / "我的 项目").mkdir()
    moved = project.folder.rename(tmp_path / "我的 项目/颜色 (2)")
    assert not [path for path, data in contents(moved).items() if path.suffix == ".prototxt" and b"/project" in data]
    assert "red (" in run("classify", "--model", moved, "彩色 图片/red/2.png", "--top", 1).out
    set_solver(moved, max_iter=20)
    log = run("train", moved, "--snapshot", list_runs(moved)[0].snapshots()[-1].state).err
    assert "Iteration 0," not in log and "iter_20.caffemodel" in log
    run("export", "--model", moved, "--format", "caffe", moved / "导出")


def test_save_as_leaves_the_first_project_alone_and_needs_it_no_more(run, project, tmp_path):
    before = contents(project.folder)
    copy = project.save_as(tmp_path / "新 copy", project.read_net(), project.read_solver().set("max_iter", 2), {})
    assert contents(project.folder) == before
    shutil.rmtree(project.folder)
    run("train", copy.folder)


def test_save_as_takes_the_starting_weights_along(run, project, tmp_path):
    (project.folder / "weights").mkdir()
    with Net(project.net_path) as net:
        net.save(project.folder / "weights/start.caffemodel")
    solver = project.read_solver().set("max_iter", 2).set("weights", ["weights/start.caffemodel"])
    copy = project.save_as(tmp_path / "copy", project.read_net(), solver, {})
    shutil.rmtree(project.folder)
    assert "Finetuning from" in run("train", copy.folder).err


def test_a_net_without_a_loss_leaves_no_run(run, project):
    project.net_path.write_text(project.net_path.read_text().replace('"SoftmaxWithLoss"', '"Accuracy"'))
    before = len(list_runs(project.folder))
    assert "has no loss" in run("train", project.folder, status=1).err
    assert len(list_runs(project.folder)) == before


@pytest.mark.parametrize("name", ["layout.json", "data/old.dataset.json"])
def test_a_file_from_a_newer_version_is_refused_by_name(run, project, name):
    content = json.loads((path := project.folder / name).read_text())
    assert content["format"] == 1
    path.write_text(json.dumps(content | {"format": 2}))
    before = contents(project.folder)
    assert f"{name} was written by a newer Blobwire" in run("use_data", project.folder, "old", status=1).err
    assert contents(project.folder) == before


@pytest.mark.parametrize("change", [{"counts": {}}, {"classes": ["one"]}, {"shape": "3"}, {"colour": 1}, {"kind": 5}])
def test_a_damaged_description_of_a_data_set_is_named(project, change):
    path = project.folder / "data/old.dataset.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BlobwireError, match=r"old\.dataset\.json is damaged"):
        list_data_sets(project.folder)


def test_save_as_still_finds_the_files_that_stay_behind(run, project, tmp_path):
    set_solver(project.folder, max_iter=2)
    run("train", project.folder)
    shutil.copy(project.net_path, project.folder / "test.prototxt")
    (link := project.folder / "data/old_train_lmdb").rename(tmp_path / "elsewhere")
    link.symlink_to("../../elsewhere")
    weights = list_runs(project.folder)[0].snapshot().weights.relative_to(project.folder)
    solver = project.read_solver().set("test_net", ["test.prototxt"]).set("weights", [f"{weights},{weights}"])
    copy = project.save_as(tmp_path / "further/down", project.read_net(), solver, {})
    assert run("train", copy.folder).err.count("Finetuning from") == 2


def test_helpers_run_no_code_from_the_working_directory(tmp_path):
    (tmp_path / "signal.py").write_text("open('ran', 'w').close()")
    script = "import sys; del sys.path[0]\n"  # as in the installed command; the flag -P would pass on to the helpers
    script += "import os; from blobwire.engine.data import parallel; os.cpu_count = lambda: 2\n"
    script += "parallel._TRIAL_SECONDS = parallel._WORTH_SECONDS = parallel._CHUNK_SECONDS = 0\n"
    script += "assert len(list(parallel.map_in_order(abs, range(50), processes=True))) == 50"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert not (tmp_path / "ran").exists()
    assert done.returncode == 0, done.stderr
