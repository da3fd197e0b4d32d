"""Pictures on the pad."""

import shutil

import pytest
from PIL import Image, ImageDraw, ImageOps
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QImage

from blobwire.engine import Net
from blobwire.engine.project import create_project, open_project
from blobwire.engine.runs.trainer import Trainer
from tests.app.data.steps import import_and_connect
from tests.engine.layers.nets import convolution, inputs, parse_net

from .user import DIGITS, wait_until


@pytest.fixture(scope="module")
def trained(_lenet_once, tmp_path_factory):
    project = open_project(shutil.copytree(_lenet_once, tmp_path_factory.mktemp("trained") / "LeNet"))
    solver = project.read_solver().set("max_iter", 200).set("random_seed", 1)
    with Trainer(project.read_net(), solver, project.folder) as trainer:
        trainer.train()
    return project.folder


@pytest.fixture
def user(open_window, trained):
    user = open_window(trained)
    wait_until(lambda: user.window.recognizer.source)
    return user


def picture(path, digit, light_on_dark=False):
    image = Image.new("RGB", (500, 400), (235, 228, 210))
    for stroke in DIGITS[digit]:
        ImageDraw.Draw(image).line([(120 + 3 * x, 40 + 3 * y) for x, y in stroke], (20, 30, 90), 14, "curve")
    (ImageOps.invert(image) if light_on_dark else image).save(path)
    return path


@pytest.mark.parametrize("light_on_dark", [False, True])
def test_a_picture_is_opened_or_dropped(user, tmp_path, light_on_dark):
    with user.answering(picture(tmp_path / "three.JPG", 3, light_on_dark)):
        user.press("Ctrl+I")
    assert user.answer_on_pad() == "3"
    user.drop_file(picture(tmp_path / "zero.png", 0, light_on_dark), user.window.pad.area)
    assert user.answer_on_pad() == "0"
    user.drop_file(tmp_path / "three.JPG", user.view.viewport())
    assert user.answer_on_pad() == "3"


def test_an_image_dragged_from_another_program_is_read(user, tmp_path):
    data = QMimeData()
    data.setImageData(QImage(str(picture(tmp_path / "zero.png", 0))))
    user.drop(data, user.window.pad.area)
    assert user.answer_on_pad() == "0"


def test_classes_are_shown_by_their_names(open_window, project, tmp_path):
    for name, digit in (("<b>ring", 0), ("three humps", 3)):
        (folder := tmp_path / "shapes" / name).mkdir(parents=True)
        for number in range(8):
            Image.open(picture(folder / "a.png", digit)).resize((28, 28)).rotate(number).save(folder / f"{number}.png")
        (folder / "a.png").unlink()
    user = open_window(project)
    import_and_connect(user, tmp_path / "shapes")
    wait_until(lambda: user.window.pad.answer.bars.rows == [("<b>ring", None), ("three humps", None)])
    user.set_solver(max_iter=1)
    user.train()
    assert user.window.plots.isVisible()
    user.drop_file(folder / "0.png", user.window.pad.area)
    user.answer_on_pad()
    assert [name for name, _ in user.window.pad.answer.bars.rows] == ["<b>ring", "three humps"]


def test_an_autoencoder_answers_with_a_picture(open_window, tmp_path):
    user = open_window(create_project(tmp_path / "Auto", "autoencoder").folder)
    user.set_solver(max_iter=1, test_iter=1)
    user.train()
    user.draw(3)
    answer = user.window.pad.answer
    assert user.answer_on_pad() == "" and not answer.bars.isVisible()
    assert answer.redrawn.isVisible() and answer.redrawn.image.size().toTuple() == (28, 28)


def test_a_broken_picture_is_named_and_the_pad_goes_on(user, tmp_path):
    (path := tmp_path / "<b>notes.png").write_text("not a picture")
    user.drop_file(path, user.window.pad.area)
    wait_until(lambda: "<b>notes.png" in user.window.pad.answer.trouble.text())
    user.draw(3)
    assert user.answer_on_pad() == "3"
    user.click(user.window.pad.area, button=Qt.MouseButton.RightButton)
    assert user.window.pad.prediction is None and user.window.pad.answer.name.text() == ""


def test_a_map_is_not_shown_as_classes(user):
    definition = parse_net(inputs(x=(1, 1, 28, 28)) + convolution("x", "y"))
    user.window.recognizer.use(definition, Net(definition), None, "a segmentation net")
    user.draw(3)
    wait_until(lambda: "gives a map of" in user.window.pad.answer.trouble.text())
    assert user.window.pad.prediction is None
