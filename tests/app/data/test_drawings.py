"""What the net makes of handwriting on the pad, and teaching it there."""

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication

from blobwire.app.data.commands import DataCommands
from blobwire.engine.data.sets.drawings import drawings_path
from blobwire.engine.recognition.strokes import read_drawings
from tests.app.window.user import wait_until

from .steps import connect


@pytest.mark.slow
def test_a_corrected_drawing_is_learned(user, project):
    """The 4 is called a 2, which no net learns from MNIST."""
    user.press("Ctrl+Shift+T")
    assert "No drawings are saved yet" in user.notices
    user.draw(4)
    user.click(user.window.features[DataCommands].pad_button)
    menu = wait_until(QApplication.activePopupWidget)
    user.click(menu, menu.actionGeometry(menu.actions()[2]).center())
    wait_until(lambda: "Saved as 2" in user.notices)
    [(_, strokes, label)] = read_drawings(drawings_path(project))
    assert (len(strokes), label, user.window.pad.area.strokes) == (2, 2, [])

    user.push("Add to training")
    connect(user)
    for name, value in (("max_iter", 600), ("random_seed", 1), ("test_initialization", False)):
        user.model.set_solver_field(name, value)
    user.train()
    user.draw(4)
    assert user.answer_on_pad() == "2"
    user.press("Ctrl+K")
    user.draw(3)
    assert user.answer_on_pad() == "3"


@pytest.mark.slow
def test_lenet_reads_digits_that_people_wrote(user, shared):
    """After training on all of MNIST. Each digit is traced with the mouse."""
    with user.answering(shared / "data/mnist"):
        user.press("Ctrl+Alt+I")
    wait_until(lambda: "mnist_train" in user.model.net.text)
    user.wait_for_data()
    user.model.set_solver_field("random_seed", 1)
    user.model.set_solver_field("test_interval", 3000)
    user.train()
    area, right = user.window.pad.area, []
    for _, strokes, label in read_drawings(shared / "data/pen-digits.jsonl"):
        area.clear()
        for stroke in strokes:
            points = [area.square.topLeft() + QPointF(x, y) * area.square.width() / 280 for x, y in stroke]
            user.drag(area, *(point.toPoint() for point in points), steps=1)
        right.append(user.answer_on_pad() == str(label))
    assert len(right) == 1000
    assert sum(right) >= 970
