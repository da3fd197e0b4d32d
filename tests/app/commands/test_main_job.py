"""new, check, train, test, time and classify."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from blobwire.engine.data import mnist
from blobwire.engine.runs.run import latest_weights, list_runs
from tests.app.commands.running import blobwire, messages, replace_in, set_solver
from tests.engine.data.sources import database, pixels

SEVEN = [[[60, 50], [200, 50], [110, 240]]]


def accuracy_in(log):
    return float(re.findall(r"accuracy = ([\d.]+)", log)[-1])


def test_a_new_project_learns_and_keeps_its_run(trained):
    folder, log = trained
    [run] = list_runs(folder)
    assert accuracy_in(log) > 0.92
    assert run.info()["status"] == "finished"
    assert messages(run.log_path.read_text()) == messages(log)
    assert run.metrics()["test accuracy"][1][-1] == pytest.approx(accuracy_in(log))
    assert run.metrics()["loss"][0].tolist() == list(range(200))
    assert [snapshot.weights.name for snapshot in run.snapshots()] == ["lenet_iter_200.caffemodel"]


def test_test_repeats_the_accuracy_of_training(trained):
    folder, log = trained
    done = blobwire("test", "-model", folder / "net.prototxt", f"--weights={latest_weights(folder)}", "-iterations", 20)
    assert accuracy_in(done.stderr) == accuracy_in(log)
    assert sum(line.startswith("Batch 19, ") for line in messages(done.stderr)) == 2


def test_time_reports_each_layer(trained):
    lines = messages(blobwire("time", "-model", trained[0] / "net.prototxt", "-iterations", 2).stderr)
    timed = [match[1] for line in lines if (match := re.fullmatch(r" *(\w+)\tforward: [\d.e-]+ ms\.", line))]
    assert timed == ["train_data", "conv1", "pool1", "conv2", "pool2", "ip1", "relu1", "ip2", "loss"]
    ending = ["Average Forward pass", "Average Backward pass", "Average Forward-Backward", "Total Time"]
    assert [line.split(":")[0] for line in lines[-5:]] == [*ending, "*** Benchmark ends ***"]


def test_classify_reads_drawings_and_pictures_of_either_shade(trained, tmp_path):
    (tmp_path / "pad.jsonl").write_text(json.dumps({"strokes": SEVEN}))
    for name, paper, ink in (("dark.png", "white", "navy"), ("light.jpg", "black", "white")):
        picture = Image.new("RGB", (400, 300), paper)
        ImageDraw.Draw(picture).line([tuple(point) for point in SEVEN[0]], ink, 9)
        picture.save(tmp_path / name)
    done = blobwire("classify", "--model", trained[0], "--json", "pad.jsonl", "dark.png", "light.jpg", cwd=tmp_path)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["label"] for answer in answers] == [7, 7, 7]
    assert [sum(answer["probabilities"]) for answer in answers] == pytest.approx([1, 1, 1], abs=1e-5)


def test_classify_names_a_broken_file_and_goes_on(run, trained, tmp_path):
    (tmp_path / "broken.png").write_text("not a picture")
    (tmp_path / "pad.jsonl").write_text(json.dumps({"strokes": SEVEN}))
    printed = run("classify", "--model", trained[0], "broken.png", "pad.jsonl", status=1)
    assert "broken.png: it is not a picture" in printed.err
    assert printed.out.startswith("pad.jsonl:1: 7 (")


@pytest.mark.parametrize("command", ["test", "classify"])
def test_a_layer_without_weights_is_refused(run, trained, project, command):
    replace_in(project / "net.prototxt", 'name: "ip2"', 'name: "renamed"')
    flags = "--model", project / "net.prototxt", "--weights", latest_weights(trained[0])
    assert 'no trained weights for "renamed"' in run(command, *flags, *["a.png"] * (command != "test"), status=1).err


def test_check_gives_shapes_as_json(trained):
    found = json.loads(blobwire("check", trained[0] / "net.prototxt", "--phase", "TEST", "--json").stdout)
    assert found["blobs"]["conv2"] == [100, 50, 8, 8]
    assert found["params"]["ip1"] == [[500, 800], [500]]
    assert found["problems"] == []


@pytest.mark.parametrize(("command", "unwanted"), [("check", {"numba", "PySide6"}), ("train", {"PySide6"})])
def test_commands_load_only_what_they_need(project, command, unwanted):
    script = "import sys; from blobwire.app.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, command, project], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "numpy" in loaded
    assert not loaded & unwanted


def test_without_a_display_it_prints_a_command_that_trains(tmp_path):
    advice = blobwire(status=1, DISPLAY="", WAYLAND_DISPLAY="", QT_QPA_PLATFORM="").stderr
    assert "no display" in advice
    create, train = advice.strip().splitlines()[-1].split("&&")
    subprocess.run(create, shell=True, cwd=tmp_path, check=True, capture_output=True)
    set_solver(tmp_path / "lenet", max_iter=1, test_iter=[1])
    subprocess.run(train, shell=True, cwd=tmp_path, check=True, capture_output=True)
    assert latest_weights(tmp_path / "lenet")


def test_new_never_overwrites(run, project):
    before = (project / "solver.prototxt").read_text()
    assert "already exists" in run("new", project, status=1).err
    assert (project / "solver.prototxt").read_text() == before
    assert "lenet" in run("new", "other", "--template", "lent", status=1).err
    assert not (project.parent / "other").exists()


@pytest.mark.parametrize("command", ["check", "train"])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("starter_train", "gone", r'net.prototxt:\d+: Layer "train_data": .*data/gone_lmdb: there is no such folder'),
        ("num_output: 10 ", "num_output: 5 ", r'net.prototxt:\d+: Layer "loss": .*from 0 to 9.*5 classes'),
        ("kernel_size: 5", "kernel_size: 50", r'net.prototxt:\d+: Layer "conv1": .*50'),
        ('name: "pool1"', "name: pool1", r"net.prototxt:\d+:"),
    ],
)
def test_a_wrong_net_is_refused_with_the_place_and_the_cause(run, project, command, old, new, expected):
    replace_in(project / "net.prototxt", old, new)
    assert re.search(expected, "".join(run(command, project, status=1)))
    assert not list_runs(project)


@pytest.mark.parametrize("text", ["", '# nothing yet\nname: "Empty"\n'])
def test_check_refuses_a_net_with_no_layers(run, tmp_path, text):
    (path := tmp_path / "empty.prototxt").write_text(text)
    assert f"{path} has no layers." in run("check", path, status=1).err


def test_a_label_that_probing_misses_stops_training(run, project):
    labels = np.arange(12000) % 10
    labels[6000] = 10
    database(project / "data/hidden_lmdb", pixels(12000, 1, 28, 28), labels)
    replace_in(project / "net.prototxt", mnist.STARTER.train, "data/hidden_lmdb")
    set_solver(project, max_iter=100, test_interval=100)
    assert re.search(r'Layer "loss": .* has the label 10, but .* 0 to 9', run("train", project, status=1).err)


def test_divergence_names_a_layer_and_keeps_the_last_snapshot(project):
    set_solver(project, base_lr=1e12, max_iter=50, snapshot=1)
    cause, remedy = blobwire("train", project, status=1).stderr.splitlines()[-2:]
    assert re.search(r'The loss is (NaN|infinite) at iteration \d+.*layer "\w+".*base_lr', cause)
    assert "rollback" in remedy
    [run] = list_runs(project)
    assert run.info()["status"] == "diverged"
    assert run.snapshots()
