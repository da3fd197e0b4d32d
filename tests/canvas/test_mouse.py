from itertools import pairwise

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from blobwire.canvas.highlight import Highlight
from blobwire.canvas.hints import tooltip
from blobwire.proto.net_document import NetDocument
from tests.canvas.conftest import LENET

EMPTY = QPoint(90, 450)


def test_the_mouse_moves_on_from_a_node_whose_net_has_gone(lenet):
    viewport = lenet.editor.view.viewport()
    QTest.mouseMove(viewport, lenet.body("conv1"))
    lenet.model.load(NetDocument(LENET))
    lenet.wait()
    QTest.mouseMove(viewport, lenet.body("conv2"))
    assert [item.node.title for item in lenet.editor.view.diagram_scene.nodes.values() if item.hovered] == ["conv2"]


def test_lenet_from_an_empty_canvas(user):
    model = user.model
    user.drop("Data", QPoint(350, 50))
    user.drop("Data", QPoint(650, 50))
    kinds = ["Convolution", "Pooling", "Convolution", "Pooling", "InnerProduct", "ReLU", "InnerProduct"]
    for row, kind in enumerate(kinds):
        user.drop(kind, QPoint(500, 150 + 85 * row))
    user.drop("SoftmaxWithLoss", QPoint(350, 800))
    user.drop("Accuracy", QPoint(650, 800))
    first, second, *chain, loss, accuracy = user.shown
    for maker, reader in [*pairwise([first, *chain, loss]), (chain[-1], accuracy)]:
        user.drag(user.top(maker), user.bottom(reader))
    user.drag(user.top(first, 1), user.bottom(loss, 1))
    user.drag(user.top(second, 1), user.body(accuracy))
    for name, outputs in (("conv1", 20), ("conv2", 50)):
        model.set_field(user.id(name), "convolution_param", {"num_output": outputs, "kernel_size": 5})
        model.set_field(user.id(name), "convolution_param.weight_filler.type", "xavier")
    model.set_field(user.id("ip1"), "inner_product_param.num_output", 500)
    model.set_field(user.id("ip2"), "inner_product_param.num_output", 10)
    user.wait()
    assert model.problems == []
    assert (user.node(first).rule, user.node(second).rule) == ("TRAIN", "TEST")
    assert {f"{second}.0>conv1.0", f"{second}.1>{loss}.1"} <= user.wires
    shapes = [user.node(name).tops[0].shape.partition("×")[2] for name in chain]
    assert shapes == ["20×24×24", "20×12×12", "50×8×8", "50×4×4", "500", "500", "10"]
    assert user.layer(first).top == user.layer(second).top == ["data", "label"]
    assert user.layer(second).data_param.source == "data/starter_test_lmdb"
    assert user.layer("relu1").top == user.layer("relu1").bottom == ["ip1"]


def test_a_cycle_is_refused_with_the_reason(lenet):
    lenet.hold(lenet.top("conv2"), lenet.bottom("conv1"))
    reason = "That would make a cycle: conv1 → pool1 → conv2 → conv1."
    assert lenet.told == reason
    lenet.release(lenet.bottom("conv1"))
    assert (lenet.told, lenet.model.net.text, lenet.model.undo_stack.count()) == (reason, LENET, 0)


def test_layers_of_different_phases_cannot_be_wired(lenet):
    lenet.drag(lenet.top("train_data", 1), lenet.bottom("accuracy", 1))
    assert "never run in the same phase" in lenet.told


def test_a_new_wire_replaces_the_old_and_shapes_follow(lenet):
    lenet.drag(lenet.top("pool1"), lenet.bottom("ip1"))
    assert lenet.layer("ip1").bottom == ["pool1"]
    lenet.drag(lenet.top("conv1"), lenet.body("pool2"))
    assert lenet.node("pool2").tops[0].shape == "64×20×12×12"


def test_a_wire_is_carried_off_or_to_another_bottom(lenet):
    before = lenet.wires
    lenet.drag(lenet.bottom("pool1"), lenet.bottom("pool2"))
    assert lenet.wires == before - {"conv1.0>pool1.0", "conv2.0>pool2.0"} | {"conv1.0>pool2.0"}
    lenet.drag(lenet.bottom("pool2"), EMPTY)
    assert "conv1.0>pool2.0" not in lenet.wires
    assert lenet.node("pool2").severity == "error"


def test_a_selected_wire_is_deleted(lenet):
    before = lenet.wires
    lenet.click(lenet.between("conv1", "pool1"))
    lenet.press("Del")
    assert before - lenet.wires == {"conv1.0>pool1.0"}


def test_a_layer_dropped_on_a_wire_goes_into_it(lenet):
    lenet.drop("ReLU", lenet.between("conv1", "pool1"))
    assert {"conv1.0>relu2.0", "relu2.0>pool1.0"} <= lenet.wires
    assert lenet.top("conv1").y() < lenet.top("relu2").y() < lenet.bottom("pool1").y()


def test_a_loose_layer_moved_onto_a_wire_goes_into_it(lenet):
    lenet.drop("LRN", EMPTY + QPoint(60, 0))
    (name,) = lenet.selected
    lenet.drag(lenet.body(name), lenet.between("pool1", "conv2"))
    assert {f"pool1.0>{name}.0", f"{name}.0>conv2.0"} <= lenet.wires
    bodies = [item.scene_body for item in lenet.scene.nodes.values()]
    assert not any(one.intersects(other) for n, one in enumerate(bodies) for other in bodies[:n])


def test_a_wire_dropped_on_nothing_offers_a_layer(lenet):
    lenet.drag(lenet.top("ip2"), EMPTY)
    lenet.enter("softmax")
    assert lenet.model.net.layer(lenet.model.selection[0]).type == "Softmax"
    assert {f"ip2.0>{lenet.selected[0]}.0", "ip2.0>loss.0"} <= lenet.wires


def test_a_move_is_one_step_and_leaves_the_text_alone(lenet):
    start = lenet.body("conv1")
    lenet.drag(start, start + QPoint(-300, 33))
    assert (lenet.body("conv1") - start - QPoint(-300, 33)).manhattanLength() <= 2
    assert (lenet.model.net.text, lenet.model.undo_stack.count()) == (LENET, 1)
    lenet.press("Ctrl+Z")
    assert lenet.body("conv1") == start
    lenet.press("Ctrl+Y", "Ctrl+R")
    assert lenet.body("conv1") == start


def test_escape_cancels_a_drag_but_news_does_not(lenet):
    start = lenet.body("conv1")
    lenet.hold(start, EMPTY)
    lenet.editor.set_highlights({"conv1": Highlight("1 ms")})
    assert lenet.body("conv1") != start
    lenet.press("Esc")
    lenet.release(EMPTY)
    assert (lenet.body("conv1"), lenet.model.undo_stack.count()) == (start, 0)
    assert lenet.node("conv1").highlight.badge == "1 ms"


def test_box_and_control_click_select(lenet):
    lenet.drag(QPoint(100, lenet.body("pool1").y()), lenet.body("pool2"))
    assert lenet.selected == ["pool1", "conv2", "pool2"]
    lenet.click(lenet.body("conv2"), Qt.KeyboardModifier.ControlModifier)
    lenet.click(lenet.body("relu1"), Qt.KeyboardModifier.ShiftModifier)
    assert lenet.selected == ["pool1", "pool2", "relu1"]
    lenet.click(EMPTY)
    assert lenet.selected == []


def test_the_wheel_zooms_about_the_mouse_and_the_middle_button_pans(lenet):
    point, zoom = lenet.body("ip1"), lenet.view.zoom
    lenet.wheel(point, 3)
    assert lenet.view.zoom == pytest.approx(zoom * 1.2**3)
    assert (lenet.body("ip1") - point).manhattanLength() <= 40 * (lenet.view.zoom - zoom) + 3
    point = lenet.body("ip1")
    lenet.drag(EMPTY, EMPTY + QPoint(120, -70), Qt.MouseButton.MiddleButton)
    assert (lenet.body("ip1") - point - QPoint(120, -70)).manhattanLength() <= 2


def test_a_double_click_renames_a_blob_or_opens_a_layer(lenet, qtbot):
    with qtbot.waitSignal(lenet.editor.layer_activated, check_params_cb=lambda key: key == lenet.id("ip1")):
        lenet.double_click(lenet.body("ip1"))
    lenet.double_click(lenet.top("ip2") + QPoint(-18, 11))
    lenet.enter("scores")
    assert lenet.model.net.text == LENET.replace('top: "ip2"', 'top: "scores"').replace('m: "ip2"', 'm: "scores"')


def test_the_context_menu_offers_a_problems_fix(lenet):
    lenet.model.set_field(lenet.id("pool1"), "type", "Poolng")
    lenet.view.customContextMenuRequested.emit(lenet.body("pool1"))
    menu = lenet.editor.findChild(QMenu)
    menu.actions()[0].trigger()
    menu.close()
    assert lenet.model.net.text == LENET


def test_highlights_reach_the_node_and_its_tooltip_as_plain_text(lenet):
    before = lenet.sheet.grab().toImage().pixelColor(lenet.body("ip1"))
    lenet.editor.set_highlights(
        {"ip1": Highlight("80% dead", "error", "<b>Most</b> units give 0"), "gone": Highlight()}
    )
    after = lenet.sheet.grab().toImage().pixelColor(lenet.body("ip1"))
    assert after.red() - after.blue() > before.red() - before.blue() + 20
    said = tooltip(lenet.view, lenet.view.mapToScene(lenet.body("ip1")))
    assert "&lt;b&gt;Most&lt;/b&gt; units give 0" in said
    assert "400,500 parameters" in said
