"""The inspector, the solver's form and the list of problems."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel

from blobwire.engine.layers import layer_types

from .user import PLAIN

STRIDE = ("convolution_param", "stride")


def test_a_field_shows_its_default_and_help_until_it_is_set_and_can_be_cleared(user):
    original, form = user.model.net.text, user.window.inspector
    user.select("conv1")
    assert (user.control(*STRIDE).text(), user.control(*STRIDE).edit.placeholderText()) == ("", "1")
    assert not form.rows[STRIDE].clear_button.isVisible()
    user.fill(*STRIDE, 2)
    assert form.help.text().startswith("stride: ") and "64 × 20 × 12 × 12" in form.costs.text()
    user.click(form.rows[STRIDE].clear_button)
    assert user.model.net.text == original


def test_a_value_that_does_not_fit_is_refused_with_the_reason(user):
    original = user.model.net.text
    user.select("conv1")
    user.fill(*STRIDE, "wide")
    assert user.model.net.text == original
    assert "wide" in user.window.inspector.rows[STRIDE].message.text()


def test_typing_goes_to_the_layer_that_it_was_meant_for(user):
    user.select("conv1")
    user.fill(*STRIDE, 3, then="")
    user.select("conv2")
    strides = [list(user.model.net.layer(user.layer(name)).convolution_param.stride) for name in ("conv1", "conv2")]
    assert strides == [[3], []] and user.control(*STRIDE).text() == ""


def test_one_change_applies_to_all_selected_layers_as_one_step(user):
    original = user.model.net.text
    user.select("conv1")
    user.select("conv2", Qt.KeyboardModifier.ControlModifier)
    assert user.control("convolution_param", "num_output").edit.placeholderText() == "mixed"
    user.fill("convolution_param", "num_output", 33)
    assert user.model.net.text.count("num_output: 33") == 2
    user.press("Ctrl+Z")
    assert user.model.net.text == original


def test_a_form_is_filled_from_the_keyboard(user):
    user.press("Ctrl+3")
    user.type("12\n")
    user.press("Tab", "Tab")
    user.type("0.5\n")
    assert (user.model.solver.message.max_iter, user.model.solver.message.momentum) == (12, 0.5)


def test_switches_lists_and_arrows(user):
    user.select("conv1")
    user.click(user.control("convolution_param", "bias_term"), QPoint(7, 11))
    user.control("convolution_param", "weight_filler", "type").setFocus()
    user.type("g")
    user.fill("convolution_param", "weight_filler", "std", 0.01)
    user.press("Up", "Up")
    settings = user.model.net.layer(user.layer("conv1")).convolution_param
    assert not settings.bias_term and settings.weight_filler.type == "gaussian"
    assert "std: 0.03" in user.model.net.text


def test_the_wheel_never_changes_a_field(user):
    user.press("Ctrl+3")
    for name in ("max_iter", "type"):
        user.control(name).setFocus()
        turn = QPoint(0, -120)
        event = QWheelEvent(
            QPointF(5, 5), QPointF(), turn, turn, Qt.MouseButton.NoButton, PLAIN, Qt.NoScrollPhase, False
        )
        QApplication.sendEvent(user.control(name), event)
    assert not user.window.isWindowModified()


def test_the_solver_shows_the_settings_that_its_choices_use(user):
    user.press("Ctrl+3")
    assert ("stepsize",) not in user.window.solver_form.rows
    user.control("lr_policy").setFocus()
    user.type("st")
    assert "stepsize" in user.window.solver_form.rows["stepsize",].message.text()


def test_every_type_of_layer_has_a_form_that_fits(user):
    form = user.window.inspector
    form.open_folds.update(name for kind in layer_types().values() for name in kind.blocks)
    for name in layer_types():
        user.model.add_layer(name)
        QApplication.processEvents()
        assert form.title.text() == name and all(row.entry.help for row in form.rows.values())
        assert form.scroller.widget().width() <= form.scroller.viewport().width(), name
        user.model.undo_stack.undo()


def test_a_forks_fields_are_edited_as_text(open_window, tmp_path):
    text = 'layer {\n  name: "roi"\n  type: "ROIPooling"\n  top: "y"\n  roi_pooling_param {\n    pooled_w: 7\n  }\n}\n'
    (path := tmp_path / "fork.prototxt").write_text(text)
    user = open_window(path)
    user.select("roi")
    user.fill("roi_pooling_param", 0, "pooled_w", 0, 6)
    assert user.model.net.text == text.replace("7", "6")


def test_a_problem_is_listed_leads_to_its_field_and_is_fixed_with_one_click(user):
    window, field = user.window, ("inner_product_param", "num_output")
    user.select("ip2")
    user.fill(*field, 4)
    user.select("conv1")
    user.press("Ctrl+7")
    (problem,) = window.problems.shown
    assert window.bottom.tabText(window.bottom.currentIndex()) == "Problems (1)"
    table = window.problems.table
    user.double_click(table.viewport(), table.visualItemRect(table.topLevelItem(0)).topLeft() + QPoint(200, 8))
    assert user.model.selection == (window.model.layer_of(problem),)
    user.push(problem.fix.label)
    assert user.model.problems == []
    user.press("Ctrl+Z")
    assert user.model.problems == [problem]


def test_a_fields_problem_has_its_fix_beside_it(user):
    field = ("convolution_param", "kernel_size")
    user.select("conv2")
    user.fill(*field, 40)
    note = user.window.inspector.rows[field].message
    user.window.inspector.scroller.ensureWidgetVisible(note)
    last_line = note.height() - note.fontMetrics().height() // 2 - 2
    for x in range(15, note.width(), 15):  # wherever the words have wrapped to
        if user.model.problems:
            user.click(note, QPoint(x, last_line))
    assert user.model.problems == [] and not note.isVisible()


def test_with_no_selection_a_table_gives_each_layers_costs(user):
    table = user.window.inspector.table
    header, rows = table.header(), table.model()
    user.click(header.viewport(), QPoint(header.sectionViewportPosition(2) + 20, 8))
    # 50 filters of 20 x 5 x 5, at 8 x 8 places in each of 64 images
    assert [rows.index(0, column).data() for column in range(4)] == ["conv2", "25,050", "102 M", "800 KB"]
    user.click(table.viewport(), table.visualRect(rows.index(0, 0)).center())
    assert user.model.selection == (user.layer("conv2"),) and not table.isVisible()


def test_a_phase_that_cannot_be_set_is_refused_in_words(open_window, tmp_path):
    path = tmp_path / "old.prototxt"
    path.write_text('layers { name: "b" type: RELU\nlayers { layer { type: "padding" } }\ntop: "stray"\n')
    user = open_window(path)
    assert user.model.net.is_legacy
    user.select("b")
    user.push("TRAIN", user.control("runs in"))
    assert "syntax error" in user.window.inspector.rows["runs in",].message.text()


def test_stepping_an_absurd_number_does_nothing(user):
    user.press("Ctrl+3")
    user.fill("base_lr", "1e9999999", then="")
    user.press("Up", "Escape")
    assert not user.window.isWindowModified()


def test_a_misspelt_field_is_called_so_and_not_taken_for_a_forks(user):
    user.model.set_net_text(user.model.net.text.replace("num_output", "num_ouput", 1))
    user.select("conv1")
    said = " ".join(each.text() for each in user.window.inspector.findChildren(QLabel) if each.isVisible())
    assert "misspelt in convolution_param" in said.lower() and "Did you mean" in said
    assert "fork" not in said.lower() and "`" not in said


def test_a_field_stays_in_place_when_its_value_spoils_the_shapes(user):
    def place():
        return user.control("convolution_param", "kernel_size").mapTo(user.window, QPoint())

    user.select("conv1")
    before = place()
    user.fill("convolution_param", "kernel_size", 40)
    assert place() == before and user.window.inspector.costs.text().strip() == "Output unknown"
