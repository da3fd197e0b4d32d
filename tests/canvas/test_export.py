import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image
from PySide6.QtWidgets import QFileDialog

from blobwire.canvas.theme import PAPER
from tests.canvas.conftest import LENET
from tests.conftest import ROOT


def draw_net(*arguments):
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "QT_QPA_PLATFORM")}
    command = [sys.executable, ROOT / "main.py", "draw_net", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def words(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.fixture
def export(lenet, monkeypatch, tmp_path):
    def save(name):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / name), ""))
        lenet.press("Ctrl+Shift+X")
        return tmp_path / name

    return save


def test_an_svg_holds_names_and_shapes_as_text(lenet, export):
    lenet.model.rename_layer(lenet.id("ip1"), '<a href="x">&amp;')
    lenet.press("Alt+2")
    found = words(export("net.svg"))
    assert {'<a href="x">&amp;', "conv1", "64×20×24×24", "TRAIN"} <= set(found)
    assert "accuracy" not in found


def test_an_svg_names_other_fonts_but_leaves_names_alone(lenet, export):
    lenet.model.rename_layer(lenet.id("ip1"), name := 'a font-family="b"')
    texts = list(ElementTree.parse(export("net.svg")).iter("{http://www.w3.org/2000/svg}text"))
    assert name in [each.text for each in texts]
    assert all(each.get("font-family").endswith(", sans-serif") for each in texts)


def test_wires_are_drawn_below_the_nodes(export):
    drawing = export("net.svg").read_text()
    assert 0 < drawing.rindex(f'stroke="{PAPER.wire}"') < drawing.index("<text")


def test_a_png_is_the_net_on_white_at_double_density(lenet, export):
    with Image.open(export("net.png")) as image:
        assert image.getpixel((0, 0)) == (255, 255, 255)
        assert image.height > 2 * lenet.scene.bounds.height()
        assert (0x2F, 0x6F, 0xE0) in {color for _, color in image.getcolors(1 << 20)}


def test_a_pdf_is_one_page_of_vectors(export):
    content = export("net.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert (content.count(b"/Type /Page\n"), b"/Image\n" in content, b"/FontFile" in content) == (1, False, True)


def test_a_file_that_cannot_be_written_is_reported(lenet, export):
    export("nowhere/net.svg")
    assert "nowhere does not exist" in lenet.told


def test_draw_net_needs_no_display(project, tmp_path):
    (project / "net.prototxt").write_text(LENET)
    done = draw_net(project / "net.prototxt", tmp_path / "net.svg", "--rankdir", "TB", "--phase=TEST")
    assert done.returncode == 0, done.stderr
    assert {"accuracy", "100×50×8×8"} <= set(words(tmp_path / "net.svg"))
    assert "train_data" not in words(tmp_path / "net.svg")


def test_draw_net_names_a_syntax_error(tmp_path):
    (tmp_path / "net").write_text('layer {\n  name "a"\n}')
    done = draw_net(tmp_path / "net", tmp_path / "net.png")
    assert (done.returncode, done.stderr) == (1, f'{tmp_path / "net"}:2:3: Expected ":" or "{{" after "name".\n')
