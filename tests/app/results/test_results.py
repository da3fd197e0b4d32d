import dataclasses
import re

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from blobwire.app.results.commands import ResultsCommands
from blobwire.engine.data.sets.data_set import list_data_sets
from blobwire.engine.recognition.classifier import Classifier
from tests.app.results.steps import cells, click_cell, export, finish_tasks, open_tab, scores, shown_samples
from tests.app.window.user import wait_until
from tests.engine.export.conftest import run_onnx


def digit(user, label):
    samples = list_data_sets(user.window.workspace.project.folder)[0].samples("test", range(100))
    return Image.fromarray(next(each.values[0] for each in samples if each.label == label))


def test_the_matrix_agrees_with_training_and_its_cells_open_their_samples(owner, trained, tmp_path):
    panel = scores(owner)
    page, evaluation = panel.scores, panel.evaluation
    matrix = np.array(cells(page.matrix))
    assert matrix.trace() / matrix.sum() == pytest.approx(float(re.findall(r"accuracy = (\S+)", trained[1])[-1]))
    assert page.heading.text() == f"{matrix.sum() - matrix.trace()} mistakes, the worst first"

    label, answer = np.unravel_index((matrix * (1 - np.eye(10))).argmax(), matrix.shape)
    click_cell(owner, page.matrix, label, answer)
    assert len(page.grid.numbers) == matrix[label, answer]
    assert {each.label for each in shown_samples(page.grid)} == {label}
    owner.click(page.grid.viewport(), page.grid.square(0).center())
    wait_until(lambda: panel.layers.picture.view.tiles)
    assert panel.layers.picture.caption.text().startswith(f"{answer} (")

    owner.push("Classes")
    precision, recall = matrix[4, 4] / matrix[:, 4].sum(), matrix[4, 4] / matrix[4].sum()
    assert cells(page.classes)[4] == ["4", str(matrix[4].sum()), f"{precision:.1%}", f"{recall:.1%}"]
    header = page.classes.header()
    owner.click(header.viewport(), QPoint(header.sectionViewportPosition(3) + 20, 8))
    click_cell(owner, page.classes, 0, 0)
    worst = min(evaluation.scores, key=lambda each: each.recall)
    assert page.heading.text().endswith(f"mistakes on {worst.name}")
    with owner.answering(tmp_path / "tables"):
        owner.push("CSV…")
    finish_tasks(owner)
    assert len(list(tmp_path.glob("tables/*.csv"))) == 3


def test_layers_follow_the_pad_and_the_canvas(owner):
    page = scores(owner).layers
    owner.push("Layers")
    wait_until(lambda: len(page.filters.view.tiles) == 20)
    assert "Draw on the pad" in page.activations.view.note
    owner.draw(3)
    wait_until(lambda: page.picture.caption.text().startswith("3 ("))
    assert (len(page.activations.view.tiles), page.histograms.histograms[1][0]) == (20, "Bias 20")
    saliency = page.picture.view.tiles[0]
    owner.push("Grad-CAM")
    wait_until(lambda: page.picture.view.tiles[0] != saliency)
    owner.window.editor.reveal(owner.layer("pool2"))
    owner.select("pool2")
    wait_until(lambda: page.activations.caption.text().startswith("50 × 4 × 4") and page.filters.isHidden())
    owner.press("Ctrl+K")
    assert not page.activations.view.tiles


def test_results_are_live_during_training_and_final_after_it(user, tmp_path):
    panel = open_tab(user, ResultsCommands)
    assert "no trained weights" in panel.hint.text()
    user.start_training()
    assert "when its training ends" in panel.hint.text()
    user.push("Test")
    wait_until(lambda: panel.evaluation)
    assert "near iteration" in panel.summary.text()
    user.push("Layers")
    first = wait_until(lambda: panel.layers.filters.view.tiles)
    wait_until(lambda: panel.layers.filters.view.tiles != first)
    assert "Exported" in export(user, tmp_path / "live.onnx")
    assert user.window.training.is_active
    user.push("Confusion")
    user.press("Shift+F5")
    wait_until(lambda: panel.evaluation and "near" not in panel.summary.text())


def test_a_folder_is_classified_and_a_file_is_watched(owner, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    digit(owner, 1).save(folder / "<b>one.png")
    digit(owner, 0).save(watched := folder / "zero.PNG")
    (folder / "broken.jpg").write_text("no picture")
    with owner.answering(folder):
        owner.press("Shift+F8")
    finish_tasks(owner)
    panel, pad = owner.window.features[ResultsCommands].panel, owner.window.pad
    one, broken, zero = cells(panel.files)
    assert (one[:2], zero[:2]) == (["<b>one.png", "1"], ["zero.PNG", "0"])
    assert "not a picture" in broken[1]
    assert panel.summary.text() == "3 files, of which 1 cannot be read"
    click_cell(owner, panel.files, 0, 0)
    wait_until(lambda: pad.answer.name.text() == "1")
    with owner.answering(tmp_path / "answers"):
        owner.push("CSV…")
    finish_tasks(owner)
    assert "zero.PNG,0," in (tmp_path / "answers.csv").read_text()

    with owner.answering(watched):
        owner.push("Watch…")
    wait_until(lambda: pad.answer.name.text() == "0")
    digit(owner, 1).save(watched)
    wait_until(lambda: pad.answer.name.text() == "1")


def test_class_names_stay_plain_text_among_many_classes(owner):
    panel = scores(owner)
    names = ["<b>a&b</b>", *map(str, range(1, 5000))]
    panel.show_scores(dataclasses.replace(panel.evaluation, classes=names))
    model = panel.scores.matrix.model()
    click_cell(owner, panel.scores.matrix, 0, 0)
    assert "of <b>a&b</b>, answered right" in panel.scores.heading.text()
    assert panel.scores.heading.textFormat() == Qt.TextFormat.PlainText
    for tip in (model.index(0, 1).data(Qt.ToolTipRole), model.headerData(0, Qt.Horizontal, Qt.ToolTipRole)):
        assert "&lt;b&gt;a&amp;b" in tip
    click_cell(owner, panel.scores.matrix, 4999, 4998)
    assert panel.scores.heading.text() == "0 samples of 4999, taken for 4998"


def test_both_exports_answer_as_the_pad_does_and_a_failure_is_told(owner, tmp_path):
    assert "Run in ONNX Runtime" in export(owner, tmp_path / "model.onnx")
    assert "classify.py" in export(owner, bundle := tmp_path / "bundle")
    assert run_onnx(tmp_path / "model.onnx", {"image": np.asarray(digit(owner, 0))[None]})["prob"].argmax() == 0
    assert (
        Classifier(bundle / "deploy.prototxt", bundle / "weights.caffemodel").classify_picture(digit(owner, 1))[0] == 1
    )
    owner.window.recognizer.trained.weights.write_text("spoilt")
    assert "Cannot read the weights file" in export(owner, tmp_path / "second")
    assert not (tmp_path / "second").exists()
