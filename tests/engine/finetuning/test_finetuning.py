import shutil

import numpy as np
import pytest

from blobwire.engine import Net, Solver
from blobwire.engine.analysis import probe_now
from blobwire.engine.check import check_document
from blobwire.engine.finetuning import head, matching
from blobwire.engine.finetuning.matching import Status
from blobwire.engine.finetuning.opening import create_project, open_pretrained
from blobwire.engine.recognition.classifier import Classifier
from blobwire.proto import binary
from blobwire.proto.errors import BlobwireError
from blobwire.proto.messages import SolverParameter
from blobwire.proto.net_document import NetDocument
from tests.engine.data.sources import database, pixels
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

CHAIN = inputs(x=(1, 4)) + dense("x", "a") + dense("a", "b") + dense("b", "c") + layer("Softmax", "c", "prob")
TRAINING = (
    layer("Data", "", "data label", 'data_param { source: "db" batch_size: 6 } transform_param { scale: 0.01 }')
    + convolution("data", "conv")
    + layer("BatchNorm", "conv", "conv", "batch_norm_param { use_global_stats: false }", "norm")
    + convolution("conv", "side")
    + layer("Eltwise", "conv side", "sum")
    + dense("sum", "scores", 3)
    + layer("Accuracy", "scores label", "accuracy")
    + layer("SoftmaxWithLoss", "scores label", "loss")
)


def saved(text, path, **options):
    with Net(parse_net(text), folder=path.parent) as net:
        net.save(path, **options)
    return path


def trained(net, folder, weights=()):
    """Its parameters after a few steps."""
    settings = SolverParameter(net_param=net, base_lr=0.01, lr_policy="fixed", max_iter=3, weight_decay=0.1)
    with Solver(settings, folder=folder) as solver:
        solver.load_weights(weights)
        solver.step(3)
        solver.net.save(folder / "trained.caffemodel")
        return {name: [blob.data.copy() for blob in blobs] for name, blobs in solver.net.params.items()}


def matched(net, weights, former=None):
    return matching.match_layers(net, check_document(net, probe_now(None)), matching.read_entries(weights), former)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["lenet_mnist", "cifar10_quick_v1", "mtcnn_rnet", "mtcnn_pnet"])
def test_a_public_model_without_its_prototxt_gives_caffes_outputs(name, shared, tmp_path):
    folder = shared / "corpus/models" / name
    project = create_project(
        open_pretrained(shutil.copy(folder / "weights.caffemodel", tmp_path / "w")), tmp_path / "p"
    )
    (weights,) = matching.starting_weights(project.read_solver(), project.folder)
    arrays, net = np.load(folder / "expected.npz"), Net(project.net_path, weights=weights)
    (given,) = (arrays[key] for key in arrays if key.startswith("input:"))
    assert name == "mtcnn_pnet" or net.blobs[net.inputs[0]].shape[1:] == given.shape[1:]  # that one takes any size
    found = net.forward({net.inputs[0]: given})
    for key in (key for key in arrays if key.startswith("output:")):
        assert_close(found[key.removeprefix("output:").replace("prob1", "prob")], arrays[key], key)
    assert weights.is_relative_to(project.folder)


def test_a_rebuilt_net_answers_as_the_original_does_when_deployed(tmp_path):
    database(tmp_path / "db", images := pixels(6, 3, 9, 9))
    trained(parse_net(TRAINING), tmp_path)
    pretrained = open_pretrained(weights := tmp_path / "trained.caffemodel")
    types = [each.type for each in pretrained.net.message.layer]
    assert types == ["Input", "Convolution", "BatchNorm", "Convolution", "Eltwise", "InnerProduct", "Softmax"]
    assert "3 × 9 × 9" in pretrained.notes[1]
    original = Classifier(parse_net(TRAINING.replace("use_global_stats: false", "")), weights, tmp_path)
    found = Classifier(pretrained.net.message, weights).classify_array(images[0])
    assert_close(found.probabilities, original.classify_array(images[0]).probabilities)


@pytest.mark.shared
def test_a_mean_is_taken_along_and_never_left_out_silently(shared, tmp_path):
    weights = shutil.copy(shared / "corpus/models/cifar10_quick_v1/weights.caffemodel", tmp_path / "w.caffemodel")
    with pytest.raises(BlobwireError, match="trained with a mean image"):
        Classifier(open_pretrained(weights).net.message, weights)
    binary.write_parts(tmp_path / "mean.binaryproto", binary.blob_parts(np.full((1, 3, 32, 32), 7)))
    create_project(open_pretrained(weights), tmp_path / "p").folder.rename(moved := tmp_path / "moved")
    (tmp_path / "mean.binaryproto").unlink()
    classifier = Classifier(moved / "net.prototxt", moved / "weights/w.caffemodel")
    assert classifier.preprocessing.transform.mean_file == "weights/mean.binaryproto"


def test_the_prototxt_beside_the_weights_is_used_only_if_it_fits(tmp_path):
    weights = saved(CHAIN, tmp_path / "w.caffemodel")
    (tmp_path / "other.prototxt").write_text(CHAIN.replace("num_output: 4", "num_output: 5"))
    (tmp_path / "broken.prototxt").write_text(CHAIN[:-9])
    (tmp_path / "solver.prototxt").write_text("base_lr: 1")
    assert open_pretrained(weights).model is None
    (tmp_path / "deploy.prototxt").write_text(f"# mine\n{CHAIN}")
    assert open_pretrained(weights).net.text.startswith("# mine")


@pytest.mark.parametrize("hdf5", [False, True])
def test_renamed_layers_keep_their_weights_even_if_they_swap_names(hdf5, tmp_path):
    weights, net = saved(CHAIN, tmp_path / "w.caffemodel", hdf5=hdf5), NetDocument(CHAIN)
    former = {each.id: each.message.name for each in net.layers}
    _, a, b, c, _ = former
    assert not matching.needs_copy(matched(net, weights, former))
    net = net.set_in_layers([(a, "name", "b"), (b, "name", "a"), (c, "inner_product_param.num_output", 2)])
    matches = matched(net, weights, former)
    assert [(x.former_name, x.status) for x in matches] == [("a", "loaded"), ("b", "loaded"), ("", "does not fit")]
    assert matching.needs_copy(matches)
    before, after = Net(parse_net(CHAIN), weights=weights), Net(net.message)
    assert after.load_weights(matching.write_fitted(weights, matches, tmp_path)).missing == ["c"]
    for old, new in ("ab", "ba"):
        np.testing.assert_array_equal(after.params[new][0].data, before.params[old][0].data)


def test_a_new_layer_does_not_take_the_weights_of_a_renamed_one(tmp_path):
    weights, net = saved(CHAIN, tmp_path / "w.caffemodel"), NetDocument(CHAIN)
    former = {each.id: each.message.name for each in net.layers}
    net = net.set_in_layer(net.layers[1].id, "name", "first").insert_layers(
        5, [dense("x", "a2").replace('name: "a2"', 'name: "a"')]
    )
    assert {x.name: x.status for x in matched(net, weights, former)}["a"] is Status.FRESH


def test_only_the_new_head_learns_when_the_rest_is_frozen(tmp_path):
    database(tmp_path / "db", pixels(6, 3, 9, 9))
    net = NetDocument(TRAINING)
    before = trained(net.message, tmp_path)
    weights = (tmp_path / "trained.caffemodel").rename(tmp_path / "start.caffemodel")
    net = head.replace_head(net, 5, ["scores_new"])
    counts = {each.id: len(before[each.message.name]) for each in net.layers if each.message.name in before}
    frozen = head.freeze(net, counts)
    after = trained(frozen.message, tmp_path, [weights])
    assert after.pop("scores_new_2")[0].shape == (5, 324)
    np.testing.assert_equal(after, {name: before[name] for name in ("conv", "norm", "side")})
    thawed = trained(head.freeze(frozen, counts, frozen=False).message, tmp_path, [weights])
    assert not any(np.array_equal(thawed[name][0], before[name][0]) for name in after)


def test_every_side_classifier_gets_the_new_classes():
    net = NetDocument(TRAINING + dense("side", "aux", 3) + layer("SoftmaxWithLoss", "aux label", "aux_loss"))
    net = head.replace_head(net, 7)
    assert [(net.layer(x).name, head.outputs_of(net.layer(x))) for x in head.find_heads(net)] == [
        ("scores_new", 7),
        ("aux_new", 7),
    ]


def test_bad_files_are_named_and_leave_no_project(tmp_path):
    good = saved(CHAIN, tmp_path / "good.caffemodel")
    (tmp_path / "cut.caffemodel").write_bytes(good.read_bytes()[:-30])
    (tmp_path / "text.caffemodel").write_text(CHAIN)
    saved(CHAIN, tmp_path / "bare.h5", hdf5=True)
    saved(inputs(x=(1, 4)), tmp_path / "none.caffemodel")
    causes = {"cut.caffemodel": "cut short", "text.caffemodel": "it is text", "bare.h5": "Give its prototxt"}
    for name, cause in (causes | {"none.caffemodel": "no weights", "gone.caffemodel": "no such file"}).items():
        with pytest.raises(BlobwireError, match=f"{name}.*{cause}"):
            open_pretrained(tmp_path / name)
    (model := tmp_path / "net.txt").write_text(inputs(x=(1, 4)) + dense("x", "z"))
    with pytest.raises(BlobwireError, match="none of the layers"):
        open_pretrained(good, model)
    pretrained, before = open_pretrained(good), set(tmp_path.iterdir())
    good.unlink()
    with pytest.raises(BlobwireError):
        create_project(pretrained, tmp_path / "p")
    assert set(tmp_path.iterdir()) == before - {good}


def test_a_damaged_caffemodel_opens_or_is_refused(tmp_path):
    database(tmp_path / "db", pixels(6, 3, 2, 2))
    data, random = saved(TRAINING, tmp_path / "w.caffemodel").read_bytes(), np.random.default_rng(0)
    opened = 0
    for _ in range(60):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(len(data), size=2)] = random.integers(128, size=2)
        damaged.tofile(path := tmp_path / "damaged.caffemodel")
        try:
            opened += bool(open_pretrained(path).matches())
        except BlobwireError as error:
            assert path.name in str(error)
    assert 0 < opened < 60
