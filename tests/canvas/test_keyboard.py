import json

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from blobwire.proto.errors import BlobwireError
from blobwire.proto.net_document import NetDocument
from tests.canvas.conftest import LENET
from tests.canvas.user import LEFT, PLAIN
from tests.proto.corpus import changed_lines


def find(user, name):
    user.press("Ctrl+F")
    user.enter(name)


def test_typing_builds_a_wired_net(user):
    for typed in ("data", "conv", "relu", "pool", "ip", "softmaxw"):
        user.enter(typed)
    user.wait()
    chain = {"data.0>conv1.0", "conv1.0>relu1.0", "relu1.0>pool1.0", "pool1.0>ip1.0", "ip1.0>loss.0"}
    assert user.wires == chain | {"data.1>loss.1"}
    assert user.model.problems == []
    assert user.view.visible.contains(user.scene.bounds)


def test_a_layer_is_appended_inside_a_chain(lenet):
    find(lenet, "relu1")
    lenet.press("Tab")
    lenet.enter("drop")
    (name,) = lenet.selected
    assert {f"relu1.0>{name}.0", f"{name}.0>ip2.0"} <= lenet.wires
    assert changed_lines(LENET, lenet.model.net.text)[0] == []


def test_a_branch_is_added_and_a_layer_put_into_one_of_its_wires(lenet):
    lenet.model.select([lenet.id("conv1")])
    lenet.press("Ctrl+B")
    lenet.enter("pool")
    assert {"conv1.0>pool1.0", "conv1.0>pool3.0"} <= lenet.wires
    lenet.model.select([lenet.id("conv1")])
    lenet.press("Ctrl+J")
    lenet.enter("pool3")
    lenet.enter("relu")
    assert {"conv1.0>pool1.0", "conv1.0>relu2.0", "relu2.0>pool3.0"} <= lenet.wires
    assert lenet.layer("relu2").top == ["relu2"]  # in place, it would change what pool1 reads


def test_arrows_walk_along_the_wires(lenet):
    find(lenet, "conv2")
    lenet.press("Down", "Down", "Shift+Down")
    assert lenet.selected == ["ip1", "relu1"]
    lenet.press("Down", "Down", "Right")
    assert lenet.selected == ["accuracy"]


def test_delete_leaves_a_gap_and_delete_and_rejoin_does_not(lenet):
    find(lenet, "pool1")
    lenet.press("Del")
    assert [problem.layer for problem in lenet.model.problems] == ["conv2"]
    lenet.press("Ctrl+Z")
    find(lenet, "pool1")
    lenet.press("Ctrl+Del")
    assert "conv1.0>conv2.0" in lenet.wires
    assert lenet.model.problems == []


def test_wiring_and_unwiring(lenet):
    find(lenet, "pool2")
    lenet.press("Ctrl+Shift+L")
    lenet.enter("ip1")
    assert "pool2.0>ip1.0" not in lenet.wires
    lenet.press("Ctrl+L")
    lenet.enter("")
    assert lenet.model.net.text == LENET


def test_renaming_a_layer_takes_its_blob_along(lenet):
    find(lenet, "ip1")
    lenet.press("F2")
    lenet.enter("hidden")
    assert lenet.model.net.text == LENET.replace('"ip1"', '"hidden"')
    lenet.press("F2")
    lenet.enter("conv1")
    assert lenet.told == 'There is already a layer called "conv1".'
    lenet.press("Shift+F2")
    lenet.enter("data")
    assert lenet.told == 'There is already a blob called "data".'


def test_duplicates_get_new_names_and_the_same_input(lenet):
    before = lenet.wires
    find(lenet, "ip1")
    lenet.press("Shift+Down", "Ctrl+D")
    assert lenet.selected == ["ip3", "relu2"]
    assert lenet.wires == before | {"pool2.0>ip3.0", "ip3.0>relu2.0"}


@pytest.mark.parametrize("name", ["train_data", "conv2", "relu1", "loss"])
def test_cut_gives_prototxt(lenet, name):
    layer = lenet.layer(name)
    find(lenet, name)
    lenet.press("Ctrl+X")
    assert list(NetDocument(QApplication.clipboard().text()).message.layer) == [layer]
    assert name not in lenet.shown


def test_cutting_and_pasting_everything_gives_the_same_net(lenet):
    lenet.press("Ctrl+A", "Ctrl+X", "Ctrl+V")
    assert lenet.model.net.message == NetDocument(LENET).message


def test_a_field_is_set_on_many_layers_in_one_step(lenet):
    lenet.model.set_field([lenet.id("conv1"), lenet.id("conv2")], "convolution_param.pad", 2)
    assert lenet.node("pool2").tops[0].shape == "64×50×7×7"
    lenet.press("Ctrl+Z")
    assert lenet.model.net.text == LENET


def test_views_show_one_phase_or_the_deploy_net(lenet):
    chain = ["conv1", "pool1", "conv2", "pool2", "ip1", "relu1", "ip2"]
    for keys, shown, batch in (
        ("Alt+2", ["train_data", *chain, "loss"], 64),
        ("Alt+3", ["test_data", *chain, "loss", "accuracy"], 100),
        ("Alt+4", ["data", *chain, "prob"], 1),
    ):
        lenet.press(keys)
        assert sorted(lenet.shown) == sorted(shown)
        assert lenet.node("ip2").tops[0].shape == f"{batch}×10"
    assert (lenet.editor.view_chooser.currentText(), lenet.model.net.text) == ("Deploy", LENET)
    find(lenet, "accuracy")
    assert len(lenet.shown) == 11


def test_stages_have_views_of_their_own(user, shared):
    user.model.load(NetDocument.read(shared / "corpus/nets/bvlc_mnist_autoencoder.prototxt"))
    user.editor.view_chooser.choose("TEST, test-on-test")
    assert [node.rule for node in user.scene.diagram.nodes.values() if node.rule] == ["TEST test-on-test"]


def test_a_group_folds_keeps_its_wires_and_is_saved(lenet, project):
    find(lenet, "conv1")
    lenet.press("Shift+Down", "Shift+Down", "Shift+Down", "Ctrl+G", "F2")
    lenet.enter("features")
    lenet.press("Ctrl+E")
    assert "features" in lenet.shown
    assert (len(lenet.shown), len(lenet.scene.wires)) == (8, len(lenet.wires) - 3)
    assert lenet.node("pool2").tops[0].shape == "64×50×4×4"
    lenet.press("Ctrl+Left")
    place = lenet.scene.positions[lenet.id("pool2")]
    lenet.model.load(NetDocument(LENET), None, project, json.loads(json.dumps(lenet.model.positions_json())))
    assert lenet.scene.positions[lenet.id("pool2")] == place
    lenet.double_click(lenet.body("pool2"))
    assert len(lenet.shown) == 11


@pytest.mark.parametrize("stored", [[1], {"version": 2}, {"version": 1, "positions": {"ip1": ["nan", 0]}}])
def test_unfit_positions_are_refused_and_nothing_changes(lenet, stored):
    with pytest.raises(BlobwireError, match="positions"):
        lenet.model.load(NetDocument(LENET + "#"), positions=stored)
    assert lenet.model.net.text == LENET


def test_a_large_net_folds_into_its_blocks_and_has_a_minimap(user, shared):
    user.model.load(NetDocument.read(shared / "corpus/nets/resnet50_deploy.prototxt"))
    minimap = user.editor.minimap
    QTest.mouseClick(minimap, LEFT, PLAIN, QPoint(minimap.width() // 2, minimap.height() - 4))
    assert user.sheet.rect().contains(user.body("prob"))
    user.press("Ctrl+Shift+E")
    blocks = [
        f"res{stage}{unit}"
        for stage, units in zip("2345", ("abc", "abcd", "abcdef", "abc"), strict=True)
        for unit in units
    ]
    assert sorted(name for name in user.shown if name.startswith("res")) == blocks


def test_half_typed_text_keeps_the_graph(lenet):
    places, wires = dict(lenet.scene.positions), lenet.wires
    cut = LENET.index("    num_output: 50")
    typed = '    bias_filler { type: "constant" }\n'
    for length in range(len(typed) + 1):
        lenet.model.set_net_text(LENET[:cut] + typed[:length] + LENET[cut:])
        assert (lenet.scene.positions, lenet.wires) == (places, wires)
        assert {problem.layer for problem in lenet.model.problems} <= {"conv2"}
    lenet.press("Ctrl+Z")
    assert lenet.model.net.text == LENET


def test_an_old_net_opens_upgraded(user, shared):
    user.model.load(NetDocument.read(shared / "corpus/nets/v1_lenet_train_test.prototxt"))
    assert user.node("conv1").kind == "Convolution"
    assert "layers {" not in user.model.net.text


def test_an_old_net_too_broken_to_upgrade_still_opens(user):
    text = 'layers { name: "r" type: RELU\nlayers { layer { type: "padding" } }\ntop: "stray"\n'
    user.model.load(NetDocument(text))
    assert (user.shown, user.model.net.text) == (["r"], text)
    assert any("no closing" in problem.message for problem in user.model.problems)


def test_a_forks_layer_is_drawn_edited_and_kept(user, shared):
    net = NetDocument.read(shared / "corpus/nets/fork_mobilenet_ssd_deploy.prototxt")
    user.model.load(net)
    assert user.node("conv11_mbox_loc_perm").summary == "order 0 2 3 1"
    user.model.set_field(user.id("detection_out"), "detection_output_param.nms_param.top_k", 50)
    assert changed_lines(net.text, user.model.net.text) == (["      top_k: 100\n"], ["      top_k: 50\n"])
