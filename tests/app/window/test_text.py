"""The text panes, in step with the canvas and the forms."""

import random

import pytest
from PySide6.QtWidgets import QApplication

from blobwire.app.text.lines import edited_text, shown_lines


@pytest.fixture
def pane(user):
    user.press("Ctrl+4")
    return user.window.net_text


def click_after(user, pane, words):
    before = pane.edit.toPlainText().partition(words)[0] + words
    cursor = pane.edit.cursor_at(before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
    pane.edit.verticalScrollBar().setValue(cursor.blockNumber() - 2)
    user.click(pane.edit.viewport(), pane.edit.cursorRect(cursor).center())


def test_typing_reaches_the_canvas_and_shares_one_history(user, pane):
    original = user.model.net.text
    click_after(user, pane, "num_output: 500")
    assert user.model.selection == (user.layer("ip1"),)
    user.press("Backspace")
    user.type("12")
    assert user.model.report.analyses[0].blobs["ip1"] == (64, 5012)
    user.select("relu1")
    user.press("Del")
    assert "relu1" not in pane.edit.toPlainText()
    user.press("Ctrl+4", "Ctrl+Z", "Ctrl+Z")
    assert pane.edit.toPlainText() == user.model.net.text == original


def test_selecting_on_the_canvas_shows_the_layers_text(user, pane):
    user.select("ip2")
    block = pane.edit.textCursor().block()
    assert block.next().text() == '  name: "ip2"' and pane.edit.viewport().rect().contains(pane.edit.cursorRect())
    assert 'name: "ip2"' in pane.edit.extraSelections()[0].cursor.selectedText()


def test_half_typed_text_keeps_the_graph_and_ends_as_a_wired_layer(user, pane):
    others = set(user.model.net.index)
    click_after(user, pane, '  top: "ip1"\n}')
    for character in '\nlayer {\nname: "drop"\ntype: "Dropout"\nbottom: "ip1"\ntop: "ip1"\n}':
        user.type(character)
        assert others <= set(user.model.net.index)
    assert 'layer {\n  name: "drop"\n  type: "Dropout"\n  bottom: "ip1"\n  top: "ip1"\n}\nlayer' in user.model.net.text
    assert user.model.problems == [] and user.model.graph.links_from(user.layer("drop"))


def test_completion_offers_fields_and_values_from_the_schema(user, pane):
    click_after(user, pane, "pool: MAX")
    user.type("\nround\nF\n")
    assert "    pool: MAX\n    round_mode: FLOOR\n    kernel_size" in user.model.net.text


def test_an_error_is_marked_and_fixed_in_place(user, pane):
    original = user.model.net.text
    click_after(user, pane, "kernel_size")
    user.type("s")
    line = pane.edit.textCursor().blockNumber() + 1
    assert line in pane.edit.marks and pane.message.text().startswith(f"Line {line}, column 5:")
    user.click(pane.fix)
    assert pane.edit.toPlainText() == original and not pane.edit.marks


def test_the_solvers_text_and_form_agree(user):
    user.set_solver(base_lr=0.5)
    user.press("Ctrl+5")
    click_after(user, user.window.solver_text, "base_lr: 0.5")
    user.type("5")
    user.press("Ctrl+3")
    assert user.control("base_lr").text() == "0.55"


def test_typing_keeps_line_endings_and_undecodable_bytes(open_window, tmp_path):
    text = b'# \xb2\xe3 \xf0\x9f\x98\x80\r\nname: "A"\r\n'
    (path := tmp_path / "a.prototxt").write_bytes(text)
    user = open_window(path)
    user.press("Ctrl+4", "Ctrl+End")
    QApplication.clipboard().setText("# one\r\n# two\n")
    user.press("Ctrl+V", "Ctrl+S")
    assert path.read_bytes() == text + b"# one\r\n# two\r\n"


def test_any_edit_of_the_shown_lines_gives_text_that_shows_as_them():
    chance = random.Random(1)
    for _ in range(500):
        text = "".join(chance.choices(["a", "b", "\n", "\r\n", "\udcb2"], k=chance.randrange(12)))
        lines = shown_lines(text)
        assert edited_text(text, lines, "\r\n") == text
        start = chance.randrange(len(lines))
        lines[start : start + chance.randrange(3)] = ["x"] * chance.randint(1, 2)
        assert shown_lines(edited_text(text, lines, "\r\n")) == lines


def test_the_message_does_not_cover_the_line_being_typed(user, pane):
    user.press("Ctrl+End")
    user.type("layer { a_field_that_caffe_does_not_have: 1 ")
    assert pane.message.isVisible()
    assert pane.edit.cursorRect().bottom() <= pane.edit.viewport().height()
