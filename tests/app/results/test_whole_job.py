"""From folders of pictures to a trained net, its confusion matrix and both exports."""

import json
import re
import tarfile

import numpy as np
import pytest
from PIL import Image

from tests.app.commands.running import blobwire, replace_in, set_solver
from tests.app.data.steps import import_and_connect
from tests.app.results.steps import cells, click_cell, export, scores, shown_samples
from tests.app.window.user import wait_until
from tests.engine.export.conftest import session_of
from tests.engine.export.test_exports import in_caffe

pytestmark = [pytest.mark.slow, pytest.mark.shared, pytest.mark.caffe]
ITERATIONS = 300


def assert_same_accuracy_everywhere(reported, project, pictures, caffe_bin):
    """From the original files, within 0.2 points."""
    files, session = sorted((pictures / "test").glob("*/*")), session_of(project / "model.onnx")
    names = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    printed = blobwire("classify", "--model", project, "--json", *files).stdout
    answers = {
        "classify": [json.loads(line)["name"] for line in printed.splitlines()],
        "Caffe": [row[2] for row in in_caffe(caffe_bin, project / "bundle", files)],
        "ONNX": [names[session.run(None, {"image": np.asarray(Image.open(f))[None]})[0].argmax()] for f in files],
    }
    truth = [file.parent.name for file in files]
    accuracies = {way: float(np.mean(np.array(given) == truth)) for way, given in answers.items()}
    print(f"training reported {reported:.3f}:", accuracies)
    assert len(files) == 1000
    assert accuracies == pytest.approx(dict.fromkeys(answers, reported), abs=0.002 + 1e-6)


def last_accuracy(log):
    return float(re.findall(r"Test net output #\d: accuracy = (\S+)", log)[-1])


def test_cifar_from_folders_to_exports_that_agree_with_training(open_window, shared, tmp_path, caffe_bin):
    with tarfile.open(shared / "data/cifar10-sample.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    pictures, project, user = tmp_path / "cifar10-sample", tmp_path / "my cifar", open_window()

    user.press("Ctrl+N")
    with user.answering(project):
        user.click(user.window.start_page.cards["cifar10_quick"])
    user.wait_for_data()
    import_and_connect(user, pictures)
    user.set_solver(max_iter=ITERATIONS, test_interval=ITERATIONS)
    user.model.set_solver_field("random_seed", 1)
    user.press("Ctrl+S", "F5")
    wait_until(lambda: not user.window.training.is_active, 3000)
    reported = last_accuracy(user.window.training.run.log_path.read_text())
    assert reported >= 0.45

    page = scores(user).scores
    matrix = np.array(cells(page.matrix))
    assert matrix.sum(axis=1).tolist() == [100] * 10
    assert matrix.trace() / 1000 == pytest.approx(reported, abs=1e-6)
    click_cell(user, page.matrix, 3, 5)
    assert page.heading.text() == f"{matrix[3, 5]} samples of cat, taken for dog"
    assert {sample.name.split("/")[-2] for sample in shown_samples(page.grid)} == {"cat"}

    assert "Exported" in export(user, project / "bundle")
    assert "ONNX Runtime" in export(user, project / "model.onnx")
    assert_same_accuracy_everywhere(reported, project, pictures, caffe_bin)

    # The same pictures in mixed sizes, resized and cropped. Going on from those weights saves a second training.
    random, weights = np.random.default_rng(0), user.window.training.run.snapshot().weights
    for file in sorted(pictures.rglob("*.jpg")):
        if file.parent.parent.name == "test" or random.random() < 0.1:
            Image.open(file).resize(random.integers(24, 90, 2).tolist()).save(file.with_suffix(".png"))
        file.unlink()
    blobwire("finetune", weights, mixed := tmp_path / "mixed")
    blobwire("import_data", pictures, mixed, "--size", "36x40")
    replace_in(mixed / "net.prototxt", "transform_param {", "transform_param { crop_size: 32")
    set_solver(mixed, max_iter=10, test_interval=10, test_initialization=False, random_seed=1)
    reported = last_accuracy(blobwire("train", mixed).stderr)
    assert reported > 0.35
    for name in ("bundle", "model.onnx"):
        blobwire("export", "--model", mixed, mixed / name)
    assert_same_accuracy_everywhere(reported, mixed, pictures, caffe_bin)
