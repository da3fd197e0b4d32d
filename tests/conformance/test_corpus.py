"""Public nets and pretrained models, against what real Caffe makes of them."""

import json
import math
import shutil

import numpy as np
import pytest

from blobwire.engine import BlobwireError, Net
from blobwire.engine.analysis import probe_now
from blobwire.engine.check import check_document
from blobwire.engine.data.mean import write_mean
from blobwire.engine.problems import Severity
from blobwire.engine.state import net_state
from blobwire.proto import prototxt
from blobwire.proto.net_document import NetDocument
from tests.conformance.compare import compare
from tests.engine.data.sources import database, hdf5, pixels
from tests.engine.layers.nets import assert_close
from tests.proto.corpus import corpus


def expected_of(path):
    return json.loads(path.with_suffix(".expected.json").read_text())


def checked(path, phase="TEST", stages=(), folder=None):
    net = NetDocument.read(path)
    return check_document(net, probe_now(folder), [net_state(net.message, phase, 0, stages)])


def errors_of(report):
    return [problem for problem in report.problems if problem.severity is Severity.ERROR]


def shapes_of(report):
    analysis = report.analyses[0]
    layers = (each for each in analysis.layers.values() if each.parameters)
    params = {each.spec.name: [list(parameter.shape) for parameter in each.parameters] for each in layers}
    return {name: list(shape) for name, shape in analysis.blobs.items()}, params


@pytest.mark.parametrize("path", corpus("nets", lambda path: expected_of(path)["caffe_loads"]))
def test_shapes(path):
    report, expected = checked(path), expected_of(path)
    assert [problem for problem in report.problems if problem.severity is not Severity.WARNING] == []
    assert shapes_of(report) == (expected["blobs"], expected["params"])


def test_a_byte_order_mark_changes_nothing(shared):
    clean = expected_of(shared / "corpus/nets/mobilenet_v2_deploy.prototxt")
    report = checked(shared / "corpus/nets/mobilenet_v2_deploy_bom.prototxt")
    assert shapes_of(report) == (clean["blobs"], clean["params"])


@pytest.fixture(scope="module")
def sources(shared, tmp_path_factory):
    """Every file that the public nets name."""
    folder = tmp_path_factory.mktemp("corpus")
    for stem, shape, backend in (
        ("mnist/mnist_{}_lmdb", (1, 28, 28), "LMDB"),
        ("cifar10/cifar10_{}_lmdb", (3, 32, 32), "LMDB"),
        ("imagenet/ilsvrc12_{}_lmdb", (3, 256, 256), "LMDB"),
        ("siamese/mnist_siamese_{}_leveldb", (2, 28, 28), "LEVELDB"),
    ):
        for part in ("train", "val" if "imagenet" in stem else "test"):
            path = folder / "examples" / stem.format(part)
            path.parent.mkdir(parents=True, exist_ok=True)
            database(path, pixels(7, *shape), np.arange(7) % 2, backend)
    write_mean(folder / "examples/cifar10/mean.binaryproto", pixels(3, 32, 32))
    (folder / "data/ilsvrc12").mkdir(parents=True)
    mean = shared / "corpus/mean/imagenet_256x256_mean.binaryproto"
    shutil.copyfile(mean, folder / "data/ilsvrc12/imagenet_mean.binaryproto")
    (tables := folder / "examples/hdf5_classification/data").mkdir(parents=True)
    hdf5(tables / "rows.h5", data=pixels(30, 4) / np.float32(255), label=np.arange(30, dtype=np.float32) % 2)
    for part in ("train", "test"):
        (tables / f"{part}.txt").write_text(f"{tables / 'rows.h5'}\n")
    return folder


def shapes_in_caffe(text, phase, stages):
    import caffe

    with open("net.prototxt", "w") as file:  # noqa: PTH123
        file.write(text)
    net = caffe.Net("net.prototxt", getattr(caffe, phase), stages=stages)
    blobs = {name: list(blob.shape) for name, blob in net.blobs.items() if "_split_" not in name}
    return blobs, {name: [list(blob.shape) for blob in each] for name, each in net.params.items()}


@pytest.mark.caffe
@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
@pytest.mark.parametrize(
    "path", corpus("nets", lambda path: expected_of(path)["status"] in ("needs_data", "setup_error"))
)
def test_shapes_on_generated_data(oracle, sources, path, phase):
    stages = ["test-on-test"] * ("autoencoder" in path.name)
    report = checked(path, phase, stages, sources)
    # Caffe takes seconds to draw millions of weights, which shapes do not need.
    text = path.read_text().replace('"gaussian"', '"constant"').replace("sparse: 15", "")
    assert errors_of(report) == []
    assert shapes_of(report) == oracle.call(shapes_in_caffe, text, phase, stages, folder=sources)


@pytest.mark.caffe
@pytest.mark.parametrize(
    "name",
    [
        "bvlc_lenet_train_test",
        "bvlc_hdf5_nonlinear_train_val",
        "bvlc_mnist_autoencoder",
        "bvlc_cifar10_sigmoid_bn_train_test",
        "v1_siamese_train_test",
    ],
)
def test_training_nets_give_caffes_outputs_and_gradients(oracle, shared, sources, name):
    definition = prototxt.read_net(shared / f"corpus/nets/{name}.prototxt")
    for layer in definition.layer:
        if layer.type == "Data":
            layer.data_param.batch_size = 5
    compare(oracle, str(definition), folder=sources, every_diff=False)


def trained_looking(definition, size):
    """The net at batch 1, and parameters that keep its signal from dying out or blowing up."""
    dims = definition.layer[0].input_param.shape[0].dim
    dims[:] = [1, dims[1], size, size]
    random, params = np.random.default_rng(0), {}
    with Net(definition) as net:
        for node in (node for node in net.nodes if node.parameters):
            params[node.name] = [
                random.standard_normal(each.shape, np.float32) / math.sqrt(math.prod(each.shape[1:]))
                if each.multiplies_input
                else random.uniform(0.5, 1, each.shape) * (0.1 if each.field[-1:] == ("bias_filler",) else 1)
                for each in node.parameters
            ]
    return str(definition), params


@pytest.mark.slow
@pytest.mark.caffe
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("bvlc_cifar10_full_deploy", 32),
        ("bvlc_googlenet_deploy", 224),
        ("squeezenet_v1_1_deploy", 99),
        ("mobilenet_v2_deploy", 75),
        ("hed_deploy", 21),
    ],
)
def test_deploy_nets_give_caffes_outputs(oracle, shared, name, size):
    text, params = trained_looking(prototxt.read_net(shared / f"corpus/nets/{name}.prototxt"), size)
    compare(oracle, text, phase="TEST", params=params, backward=False, fuse=(True,))


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("name", ["cifar10_quick_v1", "lenet_mnist", "mtcnn_pnet", "mtcnn_rnet", "waifu2x_upconv7"])
def test_pretrained_model(shared, name, fuse):
    folder = shared / "corpus/models" / name
    with np.load(folder / "expected.npz") as stored:
        feed, expected = (
            {key.removeprefix(side): stored[key] for key in stored if key.startswith(side)}
            for side in ("input:", "output:")
        )
    with Net(folder / "deploy.prototxt", weights=folder / "weights.caffemodel", fuse=fuse) as net:
        for outputs in (net.evaluate(feed), net.forward(feed)):
            assert outputs.keys() == expected.keys()
            for blob, values in outputs.items():
                assert_close(values, expected[blob], blob)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("fork_mobilenet_ssd_deploy", ["Permute", "PriorBox"]),
        ("fork_mobilenet_ssd_train", ["AnnotatedData", "MultiBoxLoss"]),
        ("fork_nvcaffe_detectnet", ["DetectNetTransformation", "L1Loss"]),
        ("fork_nvcaffe_resnet18_fp16", ["default_forward_type", "scale_bias"]),
        ("se_resnet50_deploy", ["Axpy"]),
    ],
)
def test_what_a_fork_adds_is_refused_by_name(shared, name, words):
    path = shared / f"corpus/nets/{name}.prototxt"
    found = " ".join(problem.message for problem in errors_of(checked(path, "TRAIN")))
    assert [word for word in words if word not in found] == []
    with pytest.raises(BlobwireError, match="|".join(words)):
        Net(path, "TRAIN")
