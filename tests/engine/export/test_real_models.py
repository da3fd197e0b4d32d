"""Public models and real pictures, through the real command."""

import json
import re
import tarfile

import numpy as np
import pytest
from PIL import Image

from tests.app.commands.running import blobwire, replace_in, set_solver
from tests.engine.export.conftest import run_onnx, session_of
from tests.engine.export.test_exports import in_caffe
from tests.engine.layers.nets import assert_close

pytestmark = pytest.mark.shared


@pytest.mark.parametrize("name", ["lenet_mnist", "cifar10_quick_v1", "mtcnn_pnet", "mtcnn_rnet", "waifu2x_upconv7"])
def test_a_pretrained_model_gives_caffes_outputs_in_onnx(name, shared, tmp_path):
    folder = shared / "corpus/models" / name
    files = "--model", folder / "deploy.prototxt", "--weights", folder / "weights.caffemodel"
    assert "ONNX Runtime" in blobwire("export", *files, "--format", "onnx", tmp_path / "model.onnx").stdout
    arrays = np.load(folder / "expected.npz")
    feed, expected = (
        {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)}
        for side in ("input:", "output:")
    )
    found = run_onnx(tmp_path / "model.onnx", feed)
    assert found.keys() == expected.keys()
    for blob, values in expected.items():
        assert_close(found[blob], values, blob)


@pytest.mark.slow
@pytest.mark.caffe
@pytest.mark.parametrize("mixed", [False, True], ids=["as they are", "mixed sizes, resized and cropped"])
def test_the_original_files_give_the_accuracy_of_training_everywhere(mixed, shared, tmp_path, caffe_bin):
    with tarfile.open(shared / "data/cifar10-sample.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    pictures, project, random = tmp_path / "cifar10-sample", tmp_path / "project", np.random.default_rng(0)
    for file in sorted(pictures.rglob("*.jpg")) if mixed else ():
        Image.open(file).resize(random.integers(24, 90, 2).tolist()).save(file.with_suffix(".png"))
        file.unlink()
    blobwire("new", project, "--template", "cifar10_quick")
    blobwire("import_data", pictures, "--project", project, *["--size", "36x40"] * mixed)
    if mixed:
        replace_in(project / "net.prototxt", "transform_param {", "transform_param { crop_size: 32")
    set_solver(project, max_iter=200, test_interval=200, test_initialization=False, random_seed=1)
    reported = float(re.findall(r"Test net output #\d: accuracy = (\S+)", blobwire("train", project).stderr)[-1])
    for kind, name in (("caffe", "bundle"), ("onnx", "model.onnx")):
        blobwire("export", "--model", project, "--format", kind, tmp_path / name)

    files, session = sorted((pictures / "test").glob("*/*")), session_of(tmp_path / "model.onnx")
    names = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    printed = blobwire("classify", "--model", project, "--json", *files).stdout
    answers = {
        "classify": [json.loads(line)["name"] for line in printed.splitlines()],
        "Caffe": [row[2] for row in in_caffe(caffe_bin, tmp_path / "bundle", files)],
        "ONNX": [names[session.run(None, {"image": np.asarray(Image.open(f))[None]})[0].argmax()] for f in files],
    }
    truth = [file.parent.name for file in files]
    accuracies = {way: float(np.mean(np.array(given) == truth)) for way, given in answers.items()}
    print(reported, accuracies, {way: int((np.array(g) != answers["classify"]).sum()) for way, g in answers.items()})
    assert reported > 0.3
    assert accuracies == pytest.approx(dict.fromkeys(answers, reported), abs=0.002 + 1e-9)
