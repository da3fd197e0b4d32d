"""`results`, `inspect`, `finetune`, and `classify` with folders and --watch."""

import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import Net
from blobwire.engine.data.sets.data_set import list_data_sets
from blobwire.engine.runs.run import latest_weights
from tests.app.commands.running import COMMAND, set_solver


@pytest.fixture
def digits(trained, tmp_path):
    """Class folders of the first test digits, 0 to 2."""
    for sample in list_data_sets(trained[0])[0].samples("test", range(150)):
        if sample.label < 3:
            (folder := tmp_path / "digits" / str(sample.label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(sample.values[0]).save(folder / f"{sample.number}.png")
    return tmp_path / "digits"


def test_results_agree_with_training(run, trained, tmp_path):
    folder, log = trained
    found = json.loads(run("results", "--model", folder, "--json", "--worst", 3, "--csv", "out").out)
    assert found["accuracy"] == pytest.approx(float(re.findall(r"accuracy = (\S+)", log)[-1]), abs=1e-6)
    wrong = sum(count for label, answer, count in found["confusion"] if label != answer)
    assert len((tmp_path / "out/mistakes.csv").read_text().splitlines()) == wrong + 1
    assert (len(found["classes"]), len(found["mistakes"])) == (10, 3)
    assert re.search(r"class +samples +precision +recall", run("results", "--model", folder).out)


def test_a_project_uses_its_own_data_from_inside_another(run, trained, project, digits, monkeypatch):
    (data_set,) = list_data_sets(project)
    data_set.delete()
    run("import_data", digits, project, "--name", data_set.name)
    expected = run("results", "--model", trained[0]).out
    monkeypatch.chdir(project)
    assert run("results", "--model", trained[0]).out == expected


def test_inspect_draws_a_layer(run, trained, digits, tmp_path):
    file = min(digits.glob("2/*"))
    printed = run("inspect", "--model", trained[0], "--layer", "conv2", "--out", "out", file).out
    assert "Weights 50 × 20 × 5 × 5" in printed
    pictures = {path.stem: np.asarray(Image.open(path)) for path in (tmp_path / "out").iterdir()}
    assert pictures.keys() == {"filters", "activations", "saliency", "grad_cam"}
    assert all(each.std() > 5 for each in pictures.values())
    assert 'mean "conv1"' in run("inspect", "--model", trained[0], "--layer", "Conv1", "--out", "o", status=1).err


def test_finetuning_teaches_other_classes_and_leaves_frozen_layers_alone(run, trained, digits, tmp_path):
    weights = tmp_path / "alone.caffemodel"
    weights.write_bytes(latest_weights(trained[0]).read_bytes())
    printed = run("finetune", weights, "tuned", "--classes", 3, "--freeze", "ip1").out
    assert re.search(r"ip2_new +starts afresh +3 × 500", printed)
    run("import_data", digits, "tuned")
    set_solver(tmp_path / "tuned", max_iter=30, base_lr=0.01, random_seed=1)
    run("train", "tuned")
    assert json.loads(run("results", "--model", "tuned", "--json").out)["accuracy"] > 0.8
    before, after = (
        Net(folder / "net.prototxt", weights=latest_weights(folder)) for folder in (trained[0], tmp_path / "tuned")
    )
    np.testing.assert_array_equal(after.params["ip1"][0].data, before.params["ip1"][0].data)
    assert "already exists" in run("finetune", weights, "tuned", status=1).err


def test_classify_takes_a_folder_and_watches_a_file(run, trained, digits, tmp_path):
    lines = [json.loads(line) for line in run("classify", "--model", trained[0], "--json", digits).out.splitlines()]
    assert len(lines) == len(list(digits.glob("*/*")))
    zero, one = (next(x["file"] for x in lines if x["label"] == label) for label in (0, 1))
    Image.open(zero).save(watched := tmp_path / "watched.png")
    command = [*COMMAND, "classify", "--model", trained[0], "--json", "--watch", watched]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["label"] == 0
            Image.open(one).save(watched)
            assert json.loads(process.stdout.readline())["label"] == 1
        finally:
            process.terminate()
