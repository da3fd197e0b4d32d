"""What both formats promise: the training net's preprocessing, named refusals, and nothing half written."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image

from blobwire.engine import Net
from blobwire.engine.data.images import resize_image
from blobwire.engine.data.mean import write_mean
from blobwire.engine.export import export_model, onnx_layers
from blobwire.engine.progress import Cancelled
from blobwire.engine.recognition.classifier import Classifier
from blobwire.proto import prototxt
from blobwire.proto.errors import BlobwireError
from blobwire.proto.messages import TransformationParameter
from tests.engine.data.sources import data, database, hdf5, hdf5_data, picture, pixels
from tests.engine.export.conftest import run_onnx, session_of
from tests.engine.layers.cases import FLAGS, RECURRENT
from tests.engine.layers.nets import FILLERS, assert_close, convolution, dense, inputs, layer, parse_net

HEAD = (
    convolution("data", "conv")
    + layer("ReLU", "conv", "conv", name="relu")
    + dense("conv", "scores", 3)
    + layer("Accuracy", "scores label", "accuracy", "include { phase: TEST }")
    + layer("SoftmaxWithLoss", "scores label", "loss")
)
TRANSFORMS = {
    "mean image and crop": (3, 'mean_file: "mean.binaryproto" crop_size: 7 scale: 0.002'),
    "mean values and crop": (3, "mean_value: [10, 100, 200] crop_size: 8 scale: 0.002"),
    "grey": (1, "scale: 0.002"),
}


@pytest.fixture(params=TRANSFORMS)
def picture_net(request, tmp_path):
    """A training net, and pictures of many sizes."""
    channels, transform = TRANSFORMS[request.param]
    database(tmp_path / "db", pixels(6, channels, 10, 12))
    write_mean(tmp_path / "mean.binaryproto", pixels(3, 10, 12))
    sizes = [(12, 10), (24, 20), (5, 31), (1, 1), (200, 77)]
    files = [picture(tmp_path / f"{w}.png", w, h, w, "RGB" if channels == 3 else "L") for w, h in sizes]
    return data("db", transform) + HEAD, files


def listed(folder):
    return sorted(path.name for path in folder.iterdir())


def photographs(folder):
    """JPEG files with their colour at half size, as most are. One is to be turned."""
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    for name, size, exif in (("even", (10, 12), b""), ("odd", (21, 9), b""), ("turned", (33, 16), turned)):
        Image.fromarray(pixels(*size, 3)).save(folder / f"{name}.jpg", subsampling=2, exif=exif)
    return sorted(folder.glob("*.jpg"))


def classified(text, folder, files):
    classifier = Classifier(parse_net(text), folder / "net.caffemodel", folder)
    return [classifier.classify_picture(file).probabilities for file in files]


def test_onnx_answers_for_pictures_of_any_size_as_classify_does(picture_net, export, tmp_path):
    text, files = picture_net
    report = export(text, labels=["cat", "猫", "<b>"])
    for file, expected in zip(files, classified(text, tmp_path, files), strict=True):
        pictures = np.stack([np.asarray(Image.open(file))] * 3)
        assert_close(run_onnx(report.path, {"image": pictures})["prob"], [expected] * 3, tolerance=1e-5)
    assert json.loads(session_of(report.path).get_modelmeta().custom_metadata_map["labels"]) == ["cat", "猫", "<b>"]


def test_onnx_resizes_to_the_bit(export, tmp_path):
    database(tmp_path / "db", pixels(6, 3, 23, 17))
    session = session_of(export(data("db") + layer("AbsVal", "data", "same")).path)
    for height, width in np.random.default_rng(0).integers(1, 400, (200, 2)):
        rgb = pixels(1, height, width, 3)
        expected = resize_image(rgb[0].transpose(2, 0, 1)[::-1], 23, 17)
        np.testing.assert_array_equal(session.run(None, {"image": rgb})[0][0], expected)


def test_classify_reads_a_bundle_by_itself(picture_net, export, tmp_path):
    text, files = picture_net
    moved = export(text, "bundle").path.rename(tmp_path / "moved")
    expected = classified(text, tmp_path, files)
    (tmp_path / "mean.binaryproto").unlink()
    classifier = Classifier(moved / "deploy.prototxt", moved / "weights.caffemodel")
    assert_close([classifier.classify_picture(file).probabilities for file in files], expected)
    types = [each.type for each in prototxt.read_net(moved / "deploy.prototxt").layer]
    assert types == ["Input", "Convolution", "ReLU", "InnerProduct", "Softmax"]


def in_caffe(caffe_bin, bundle, files):
    """The fields that the bundle's script prints for each file."""
    environment = os.environ | {"GLOG_minloglevel": "2", "LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    command = [caffe_bin / "python", "-I", bundle / "classify.py", *files]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [line.split("\t") for line in printed.splitlines()]


@pytest.mark.caffe
def test_a_bundle_runs_in_real_caffe(picture_net, export, tmp_path, caffe_bin):
    (text, files), names = picture_net, ["a cat", "猫", "c"]
    files += photographs(tmp_path)
    rows = in_caffe(caffe_bin, export(text, "bundle", labels=names).path, files)
    for row, file, expected in zip(rows, files, classified(text, tmp_path, files), strict=True):
        assert row[:3] == [str(file), str(expected.argmax()), names[expected.argmax()]]
        assert float(row[3]) == pytest.approx(expected.max(), abs=1e-5)


@pytest.mark.caffe
def test_layers_that_caffe_cannot_run_in_place_get_blobs_of_their_own(export, oracle):
    def forward(x):
        net = caffe.Net("deploy.prototxt", caffe.TEST, weights="weights.caffemodel")  # noqa: F821
        return net.forward(x=x)

    settings = f"convolution_param {{ num_output: 3 kernel_size: 3 pad: 1 {FILLERS} }}"
    text = inputs(x=(1, 3, 5, 5)) + "".join(
        layer("Convolution", bottom, top, settings, name)
        for name, bottom, top in (("a", "x", "x"), ("b", "x", "y"), ("c", "y", "y"))
    )
    bundle, x = export(text, "bundle").path, np.float32(pixels(1, 3, 5, 5))
    with Net(parse_net(text), weights=bundle / "weights.caffemodel") as net:
        assert_close(oracle.call(forward, x, folder=bundle)["y"], net.forward({"x": x})["y"])


def test_a_table_keeps_its_shape_mean_and_scale(export, tmp_path):
    database(tmp_path / "db", np.float32(pixels(6, 3, 1, 1)))
    report = export(data("db", "mean_value: [1, 2, 3] scale: 0.5") + layer("Flatten", "data", "y"))
    assert run_onnx(report.path, {"data": np.float32([3, 0, 3.5]).reshape(1, 3, 1, 1)})["y"].tolist() == [[1, -1, 0.25]]


def test_other_arrays_that_the_prediction_needs_become_inputs(export, tmp_path):
    hdf5(tmp_path / "a.h5", x=np.ones((4, 3, 2)), flags=FLAGS, target=np.ones((4, 3, 5)))
    (tmp_path / "h5.txt").write_text("a.h5")
    text = (
        hdf5_data("x flags target")
        + layer("LSTM", "x flags", "y", f"recurrent_param {{ {RECURRENT} }}")
        + layer("EuclideanLoss", "y target", "loss")
    )
    assert [port.name for port in session_of(export(text).path).get_inputs()] == ["x", "flags"]
    assert [port.partition(":")[0] for port in export(text, "bundle").inputs] == ["x", "flags"]


def test_preprocessing_can_be_left_out_or_added(export, tmp_path):
    database(tmp_path / "db", pixels(6, 3, 10, 12))
    assert export(data("db", "crop_size: 8") + HEAD, preprocess=False).inputs == ["data: float32, batch × 3 × 8 × 8"]
    deploy = inputs(data=(1, 3, 1, 1)) + layer("Flatten", "data", "y")
    with pytest.raises(BlobwireError, match="Give a scale or a mean"):
        export(deploy, preprocess=True)
    report = export(deploy, transform=TransformationParameter(scale=2, mean_value=[1]))
    assert run_onnx(report.path, {"image": np.uint8([[[[10, 20, 30]]]])})["y"].tolist() == [[58, 38, 18]]


@pytest.mark.parametrize(
    ("name", "last", "message"),
    [
        ("net.onnx", layer("Dropout", "y", "z", "phase: TRAIN"), r'"z" \(Dropout\) cannot be exported.*random'),
        ("net.onnx", layer("HDF5Output", "y y", "", 'hdf5_output_param { file_name: "o" }'), '"hdf5output"'),
        ("bundle", layer("HDF5Output", "y y", "", 'hdf5_output_param { file_name: "o" }'), '"hdf5output"'),
        ("bundle", layer("Swish", "y", "z"), '"z" cannot be exported for Caffe.*no Swish'),
    ],
)
def test_a_layer_that_cannot_be_exported_is_named(name, last, message, export, tmp_path):
    with pytest.raises(BlobwireError, match=message):
        export(inputs(x=(2, 3)) + dense("x", "y") + last + layer("ReLU", "y", "out"), name)
    assert listed(tmp_path) == ["net.caffemodel"]


def test_a_wrong_translation_is_caught_and_leaves_the_old_file(export, tmp_path, monkeypatch):
    text = inputs(x=(2, 3)) + dense("x", "y") + layer("TanH", "y", "bent") + layer("Softmax", "bent", "prob")
    before = export(text).path.read_bytes()
    monkeypatch.setitem(onnx_layers.WRITERS, "TanH", onnx_layers.WRITERS["Sigmoid"])
    with pytest.raises(BlobwireError, match='disagrees with the engine at layer "bent"'):
        export(text)
    assert (tmp_path / "net.onnx").read_bytes() == before
    assert listed(tmp_path) == ["net.caffemodel", "net.onnx"]


def test_a_wrong_bundle_is_caught_and_leaves_nothing(export, tmp_path, monkeypatch):
    database(tmp_path / "db", pixels(6, 3, 10, 12))
    monkeypatch.setattr("blobwire.engine.export.bundle.write_mean", lambda path, mean: write_mean(path, mean * 0))
    (tmp_path / "empty").mkdir()
    for name in ("bundle", "empty"):
        with pytest.raises(BlobwireError, match="disagrees"):
            export(data("db", "mean_value: 100 scale: 0.002") + HEAD, name)
    assert listed(tmp_path) == ["db", "empty", "net.caffemodel"]
    assert not listed(tmp_path / "empty")


@pytest.mark.parametrize("name", ["bundle", "net.onnx"])
def test_an_export_that_is_cancelled_at_its_end_leaves_nothing(name, export, tmp_path):
    def cancel(stage, done, total):
        if stage == "Finishing":
            raise Cancelled

    with pytest.raises(Cancelled):
        export(inputs(x=(2, 3)) + dense("x", "y"), name, progress=cancel)
    assert listed(tmp_path) == ["net.caffemodel"]


def test_nothing_else_is_overwritten(export, tmp_path):
    text = inputs(x=(2, 3)) + dense("x", "y")
    (tmp_path / "empty").mkdir()
    assert listed(export(text, "empty").path) == ["deploy.prototxt", "weights.caffemodel"]
    weights = tmp_path / "net.caffemodel"
    for output, kind in ((tmp_path / "empty", "caffe"), (weights, "onnx"), (weights, "caffe")):
        with pytest.raises(BlobwireError, match="already exists"):
            export_model(parse_net(text), weights, output, kind)


def test_weights_must_be_whole_and_finite(export, tmp_path):
    text, weights = inputs(x=(2, 3)) + dense("x", "y"), tmp_path / "net.caffemodel"
    with pytest.raises(BlobwireError, match="There are 2 class names, but the net has 4"):
        export(text, labels=["a", "b"])
    with pytest.raises(BlobwireError, match='no trained weights for "z"'):
        export_model(parse_net(text + dense("y", "z")), weights, tmp_path / "n.onnx", "onnx")
    with Net(parse_net(text)) as net:
        net.params["y"][0].data[0] = np.nan
        net.save(weights)
    with pytest.raises(BlobwireError, match='"y" are not finite'):
        export_model(parse_net(text), weights, tmp_path / "n.onnx", "onnx")


@pytest.mark.parametrize("name", ["net.onnx", "bundle"])
def test_finite_weights_that_have_diverged_are_refused(name, export, tmp_path):
    huge = "inner_product_param { num_output: 3 weight_filler { value: 1e30 } }"
    with pytest.raises(BlobwireError, match='output "z" is not finite'):
        export(inputs(x=(2, 3)) + layer("InnerProduct", "x", "y", huge) + layer("InnerProduct", "y", "z", huge), name)
    assert not (tmp_path / name).exists()
