import re

import pytest

from blobwire.proto.net_document import NetDocument
from blobwire.proto.prototxt import read_net
from tests.canvas.conftest import LENET


@pytest.fixture
def tutorial(shared):
    def part(number, start, end=None):
        text = (shared / f"caffe/tutorials/00{number}.txt").read_text(encoding="utf-8")
        first = text.index(start)
        return text[first : text.index(end, first) if end else None]

    return part


def said(user):
    return [(problem.layer, problem.message) for problem in user.model.problems]


def assert_problems(user, *expected):
    assert len(said(user)) == len(expected), said(user)
    for (layer, message), (name, words) in zip(said(user), expected, strict=True):
        assert layer == name
        assert words in message


def assert_is_lenet(user, shared):
    """The tutorial's loss has no top, and its first source lacks the folder."""
    real = {layer.name: layer for layer in read_net(shared / "corpus/nets/bvlc_lenet_train_test.prototxt").layer}
    for name in ("conv1", "pool1", "conv2", "pool2", "ip1", "relu1", "ip2", "accuracy"):
        assert user.layer(name) == real[name]
    assert user.layer("loss").bottom == ["ip2", "label"]
    assert user.model.net.diagnostics == []
    assert_problems(user, ("mnist", "database mnist_train_lmdb"), ("mnist", "examples/mnist/mnist_test_lmdb"))


def test_a_page_of_prose_and_layers_gives_lenet(user, tutorial, shared):
    user.paste(tutorial(0, "1.6.0", "1.6.12"))
    assert_is_lenet(user, shared)
    assert user.model.net.message.name == "LeNet"
    assert "#该层名字conv1" in user.model.net.text
    assert re.fullmatch("Quotes.* Repaired 1 slip of syntax. The text between the layers was left out.", user.told)


@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
def test_its_snippets_one_by_one_give_lenet(user, tutorial, shared, order):
    snippets = [tutorial(0, f"1.6.{number} ", f"1.6.{number + 1} ") for number in range(1, 12)]
    for snippet in snippets[:2] + snippets[2:][::order]:
        user.paste(snippet)
    assert_is_lenet(user, shared)
    assert {"ip1.0>relu1.0", "relu1.0>ip2.0"} <= user.wires


def test_mistakes_that_need_a_decision_become_problems(user, tutorial):
    user.paste(tutorial(0, "name:”logistic-regression”", "1.5 LeNet"))
    assert user.wires == {"mnist.0>ip.0", "ip.0>loss.0", "mnist.1>loss.1"}
    assert_problems(user, ("mnist", '"Date". Did you mean "Data"?'), ("mnist", 'not "your-size"'))
    user.model.apply_fix(user.model.problems[0])
    user.model.set_field(user.id("mnist"), "data_param.batch_size", 8)
    user.wait()
    assert_problems(user, ("mnist", "your-source"))
    user.model.set_field(user.id("mnist"), "data_param.source", "data/starter_train_lmdb")
    user.wait()
    (too_few,) = [problem for problem in user.model.problems if "run from 0 to 9" in problem.message]
    assert too_few.fix.label == 'Give "ip" 10 outputs'


def test_the_rule_example_lacks_only_its_type(user, tutorial):
    user.paste(tutorial(0, "1.6.13", "1.7 "))
    assert_problems(user, ("", "no type"))


def test_slash_comments_are_kept_as_comments(user, tutorial):
    user.paste(tutorial(1, 'layer {\nname: "mnist"', "一个完整网络例子"))
    assert user.wires == {"mnist.0>conv1.0", "conv1.0>pool1.0"}
    assert 'name: "mnist" #表示层名' in user.model.net.text
    assert_problems(user, ("mnist", "mnist_train_lmdb"), ("relu1", 'makes the blob "ip1"'))


def test_a_fragment_with_a_layer_of_its_own(lenet, tutorial):
    lenet.paste(tutorial(4, "使用方式", "/caffe/examples/mnist/solver.prototxt"))
    pool, *_ = lenet.selected
    assert {f"conv1.0>{pool}.0", f"{pool}.0>conv2_1.0", "conv2_1.0>convmix.0", "deconv.0>convmix.1"} <= lenet.wires
    assert lenet.node("deconv").tops[0].shape == lenet.node("conv2_1").tops[0].shape == "64×20×8×8"
    assert "key_scale:0.5" in lenet.model.net.text
    assert [layer for layer, _ in said(lenet) if layer == "convmix"] == ["convmix"]


def test_a_solver_among_prose(lenet, tutorial):
    lenet.paste(tutorial(0, "1.7 ", "1.8 "))
    solver = lenet.model.solver.message
    assert (solver.max_iter, solver.lr_policy, solver.type, solver.net) == (10000, "inv", "SGD", "net.prototxt")
    assert "They name another net file" in lenet.told
    assert (lenet.model.net.text, lenet.model.solver.diagnostics) == (LENET, [])


def test_a_solver_that_breaks_off(user, tutorial):
    user.paste(tutorial(1, "# The train/test net"))
    assert user.model.solver.message.weight_decay == pytest.approx(0.0005)
    assert "<span" not in user.model.solver.text
    assert {("lr_policy",), ("max_iter",)} <= {problem.field for problem in user.model.problems}


@pytest.mark.parametrize(("number", "layers"), [(0, 15), (1, 7), (2, 0), (3, 0), (4, 5)])
def test_a_whole_page_gives_every_layer_on_it(user, tutorial, number, layers):
    user.paste(tutorial(number, ""))
    assert len(user.shown) == layers
    assert ("solver settings were left out" if layers else "holds no layers") in user.told
    assert not [found for found in user.model.net.diagnostics if found.kind == "syntax"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "".join(f"{number} {line}\n" for number, line in enumerate(text.splitlines(), 1)),
        lambda text: f"Here's the net, as follows:\n```protobuf\n{text}```\nThat's all {{",
        lambda text: text.replace("\n", "\r\n").replace("  ", "\u00a0 "),
        lambda text: text.rstrip().removesuffix("}"),
        lambda text: text.replace("}\nlayer", "\nlayer"),
    ],
    ids=["line numbers", "fenced", "windows", "cut short", "braces lost"],
)
def test_damage_from_a_web_page_is_repaired(user, damage):
    user.paste(damage(LENET))
    assert NetDocument(user.model.net.text).message == NetDocument(LENET).message
    assert said(user) == []


def test_old_layers_and_input_headers_are_upgraded(user):
    user.paste('input: "x"\ninput_shape { dim: 2 dim: 3 }\nlayers { name: "r" type: RELU bottom: "x" top: "r" }')
    assert (user.wires, user.node("r").tops[0].shape) == ({"input.0>r.0"}, "2×3")
