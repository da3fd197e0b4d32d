import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from blobwire.engine.runs.run import find_run, list_runs
from blobwire.engine.runs.summary import summarise
from tests.app.commands.running import COMMAND, replace_in, set_solver
from tests.engine.runs.projects import last_weights, read_csv


def statuses(project):
    return [summarise(each).status for each in list_runs(project)]


def test_a_run_keeps_what_repeats_it_whatever_happens_to_the_project(run, project):
    set_solver(project, random_seed=None)
    (project / "runs").rmdir()  # as git leaves out empty folders
    run("train", project)
    run("train", project)
    replace_in(project / "net.prototxt", "num_output: 8", "num_output: 5")
    run("runs", project, "resume", 1, "start")
    first, second, again = list_runs(project)
    assert last_weights(first) == last_weights(again) != last_weights(second)
    assert summarise(first).seed == first.documents()[1].message.random_seed
    assert first.metrics()["loss"][0].tolist() == list(range(40))
    assert re.search(r"snapshot +.*small_iter_20.caffemodel", run("runs", project, "show", 1).out)


def test_a_moved_project_resumes_from_any_snapshot_exactly(run, project, tmp_path):
    run("train", project)
    run("runs", project, "resume", 1, 20, "--queue")
    moved = shutil.move(project, tmp_path / "我的 project")
    assert "queued run 002 starts from run 001" in run("runs", moved, "delete", 1, status=1).err
    run("runs", moved, "start")
    assert last_weights(find_run(moved, "2")) == last_weights(find_run(moved, "1"))
    assert "max_iter must be above" in run("runs", moved, "resume", 1, status=1).err
    assert "only those of" in run("runs", moved, "resume", 1, 21, status=1).err
    run("runs", moved, "resume", "last", "--max_iter", 50, "--base_lr", 0.001)
    np.testing.assert_allclose(find_run(moved, "3").metrics()["rate"], [range(40, 50), [0.001] * 10])
    assert not project.exists()


def test_runs_are_named_annotated_exported_and_deleted(run, project, tmp_path):
    for _ in range(2):
        run("train", project)
    run("runs", project, "name", 1, "=1+1", "宽")
    run("runs", project, "note", "=1+1 宽", '@SUM(A1), "quoted"\n\x1b[2Jsecond line')
    assert "\x1b" not in run("runs", project).out
    assert "ends in .csv" in run("runs", project, "list", project / "net.prototxt", status=1).err
    run("runs", project, "list", "table.csv")
    row = read_csv(tmp_path / "table.csv")[0]
    assert (row["title"], row["note"]) == ("'=1+1 宽", '\'@SUM(A1), "quoted"\n\x1b[2Jsecond line')
    run("runs", project, "curves", "curves.csv", 1, 2)
    rows = [row for row in read_csv(tmp_path / "curves.csv") if row["run"] == "002"]
    for name, (iterations, values) in find_run(project, "2").metrics().items():
        written = {int(row["iteration"]): np.float32(row[name]) for row in rows if row[name]}
        assert written == dict(zip(iterations, values, strict=True))
    assert 'no run "7"' in run("runs", project, "delete", 1, 7, status=1).err
    run("runs", project, "delete", 1)
    assert [path.name for path in (project / "runs").iterdir()] == ["002"]


def test_a_comparison_lists_real_differences_only(run, project):
    run("runs", project, "add")
    replace_in(project / "net.prototxt", "num_output: 8", "# wider\n num_output: 12 bias_term: true")
    replace_in(project / "net.prototxt", 'name: "relu" type: "ReLU"', 'name: "tanh" type: "TanH"')
    set_solver(project, momentum=0.5)
    run("runs", project, "add")
    assert [line.split() for line in run("runs", project, "compare", 1, 2).out.splitlines()[1:]] == [
        ["hidden", "inner_product_param.num_output", "8", "12"],
        ["relu", "ReLU", "absent"],
        ["tanh", "absent", "TanH"],
        ["solver", "momentum", "0.9", "0.5"],
    ]


def test_a_sweep_trains_each_combination_and_ranks_them(run, project):
    printed = run("sweep", project, "base_lr=0.00001,", "0.02", "hidden.num_output=6,8")
    trained = {}
    for each in list_runs(project):
        net, solver = each.documents()
        trained[round(solver.message.base_lr, 6), net.message.layer[4].inner_product_param.num_output] = each
    assert list(trained) == [(1e-5, 6), (1e-5, 8), (0.02, 6), (0.02, 8)]
    assert [line.split()[2] for line in printed.out.splitlines()] == ["base_lr", "0.02", "0.02", "0.00001", "0.00001"]
    run("train", project)
    assert last_weights(find_run(project, "last")) == last_weights(trained[0.02, 8])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("base_rl=1,2", 'Did you mean "base_lr"'),
        ("base_lr=0,01", "ambiguous"),
        ("base_lr=0.1,fast", "fast"),
        ("base_lr=", "Give some values"),
        ("conv.kernel_size=3,99", "With conv.kernel_size = 99"),
        ("snapshot_prefix=a,b", "no field"),
        (" ".join(f"{name}=1,2,3,4,5,6,7,8" for name in ("base_lr", "gamma", "power")), "at most 500"),
    ],
)
def test_a_sweep_with_a_mistake_queues_nothing(run, project, words, message):
    assert message in run("sweep", project, *words.split(), status=1).err
    assert not list((project / "runs").iterdir())


def test_a_diverged_run_names_its_layer_and_the_command_that_mends_it(run, project):
    set_solver(project, base_lr=1e20, max_iter=100)
    run("runs", project, "add")
    set_solver(project, base_lr=0.02)
    run("runs", project, "add")
    error = run("runs", project, "start", status=1).err
    assert re.search(r'not finite are in the \w+ of layer "\w+"', error)
    run(*shlex.split(re.search(r"run: blobwire (.*)", error)[1]))
    assert statuses(project) == ["diverged", "finished", "finished"]
    assert summarise(find_run(project, "3")).accuracy > 0.9


def test_two_programs_share_a_queue(run, project):
    run("sweep", project, "random_seed=1,2,3,4,5,6", "max_iter=400", "--queue")
    command = [*COMMAND, "runs", project, "start"]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    logs = "".join(each.communicate()[1] for each in both)
    assert statuses(project) == ["finished"] * 6
    assert logs.count("Starting Optimization") == 6


def test_patience_stops_a_run(run, project):
    set_solver(project, max_iter=5000)
    assert "Stopping early" in run("train", project, "--patience", 2, "--nokeep_best").err
    assert statuses(project) == ["stopped early"]
    assert not find_run(project, "1").best_folder.exists()


@pytest.mark.parametrize(
    "name", ["001/run.json", "001/notes.json", "001/small_iter_20.solverstate.resume", "rules.json"]
)
def test_a_file_of_a_newer_version_is_refused_by_name_and_left_alone(run, project, name):
    run("train", project)
    (path := project / "runs" / name).write_text(text := json.dumps({"format": 99}))
    words = ("name", 1, "new") if "notes" in name else ("resume", 1, 20)
    assert f"{path} was written by a newer Blobwire" in run("runs", project, *words, status=1).err
    assert path.read_text() == text


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 1, "status": "finished", "last": 3}'])
def test_a_damaged_run_is_listed_as_such_and_can_be_deleted(run, project, text):
    for _ in range(2):
        run("train", project)
    find_run(project, "1").info_path.write_text(text)
    assert re.search(r"001 +damaged +0\n002 +finished", run("runs", project).out)
    assert "run.json is damaged" in run("runs", project, "show", 1).out
    run("runs", project, "delete", 1)
    assert statuses(project) == ["finished"]
