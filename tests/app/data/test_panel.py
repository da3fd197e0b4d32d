"""Importing, browsing, choosing, augmenting and deleting data, with the mouse and the keys."""

import threading

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QCheckBox

from blobwire.app.data.augment_dialog import AugmentDialog
from blobwire.app.data.dialogs import NotesDialog, UseDialog
from blobwire.engine.data.augmentation import Augmentation
from blobwire.engine.data.sets import source
from blobwire.engine.data.sets.data_set import DataSet
from tests.app.window.user import wait_until
from tests.engine.data import originals
from tests.engine.data.serving import serving

from .steps import choose_source, connect, data_panel, dialog_of, import_and_connect


def retype(user, field, text):
    user.click(field, QPoint(12, field.height() // 2))
    user.press("Ctrl+A")
    user.type(text)


def message_of(user, name):
    return user.model.net.layer(user.layer(name))


def class_rows(panel):
    items = map(panel.classes.topLevelItem, range(panel.classes.topLevelItemCount()))
    return [(item.text(0), item.text(1)) for item in items]


def test_folders_are_imported_as_chosen_and_the_net_follows(user, project, tmp_path):
    before = user.model.net.text
    dialog = choose_source(user, originals.class_folders(tmp_path / "colours"))
    assert "class folders: 30 samples" in dialog.found.text() and "blue, green, red" in dialog.found.text()
    for field, text in ((dialog.name, "mine"), (dialog.across, "24"), (dialog.share, "30")):
        retype(user, field, text)
    user.push("Import", dialog)
    offer = dialog_of(UseDialog, user)
    outputs, mean, testing = offer.findChildren(QCheckBox)
    assert '"ip2" 3 outputs' in outputs.text() and "test_iter 1 with batches of 9" in testing.text()
    user.click(mean, QPoint(8, mean.height() // 2))
    connect(user)

    assert DataSet.open(project, "mine").shape == (3, 32, 24)
    assert message_of(user, "test_data").data_param.source == "data/mine_test_lmdb"
    assert message_of(user, "ip2").inner_product_param.num_output == 3
    assert "mean_file" not in user.model.net.text and user.model.problems == []
    user.press("Ctrl+Z")
    assert user.model.net.text == before and not user.window.isWindowModified()


@pytest.mark.parametrize(
    "make", [originals.named_files, originals.image_list, originals.idx_files, originals.cifar_batches, originals.lmdb]
)
def test_other_sources_are_imported(user, tmp_path, make):
    import_and_connect(user, make(tmp_path / "source"))
    assert [count for _, count in class_rows(data_panel(user))] == ["24", "8", "8", "8"]
    assert user.model.problems == []


def test_a_table_shows_its_numbers(user, tmp_path):
    import_and_connect(user, originals.number_table(tmp_path / "source"))
    grid = data_panel(user).grid
    wait_until(lambda: len(grid.numbers) == 24 and grid.loaded)
    assert "250" in grid.describe(grid.square(0).center())


def test_samples_are_browsed_by_class_and_part(user, project):
    panel, starter = data_panel(user), DataSet.open(project, "starter")
    assert class_rows(panel)[:2] == [("All classes", "10,000"), ("0", f"{starter.counts['train'][0]:,}")]
    user.click(panel.classes.viewport(), panel.classes.visualItemRect(panel.classes.topLevelItem(2)).center())
    user.push("Test", panel)
    wait_until(lambda: len(panel.grid.numbers) == starter.counts["test"][1] and panel.grid.loaded)
    bar = panel.grid.verticalScrollBar()
    user.drag(bar, QPoint(bar.width() // 2, 20), QPoint(bar.width() // 2, bar.height()))
    wait_until(lambda: all(position in panel.grid.loaded for position in panel.grid.in_view()))
    assert 0 not in panel.grid.loaded
    assert {sample.label for sample, _ in panel.grid.loaded.values()} == {1}


def test_a_broken_picture_is_named_and_counted(user, tmp_path):
    folder = originals.class_folders(tmp_path / "colours")
    (folder / "red").rename(folder / "<i>red")
    (folder / "blue/<b>cut.png").write_bytes((folder / "blue/0.png").read_bytes()[:60])
    import_and_connect(user, folder)
    assert "<b>cut.png" in user.notices
    panel = data_panel(user)
    assert class_rows(panel)[1][0] == "<i>red" and "&lt;i&gt;red" in panel.classes.topLevelItem(1).toolTip(0)
    user.push("1 sample left out")
    assert "<b>cut.png: it is cut short" in dialog_of(NotesDialog, user).text.toPlainText()
    user.press("Esc")


def test_what_cannot_be_imported_is_explained_in_the_dialog(user, tmp_path):
    (tmp_path / "empty").mkdir()
    dialog = choose_source(user, tmp_path / "empty")
    assert "no pictures" in dialog.found.text() and not dialog.ok.isEnabled()
    retype(user, dialog.path, str(originals.class_folders(tmp_path / "colours")))
    wait_until(lambda: dialog.source)
    retype(user, dialog.name, "starter\n")
    assert "already exists" in dialog.found.text() and dialog.isVisible()
    user.push("Cancel", dialog)


def test_a_cancelled_import_leaves_nothing(user, project, tmp_path, monkeypatch):
    before, gate, read = sorted(project.rglob("*")), threading.Event(), source.read_image_file
    dialog = choose_source(user, originals.class_folders(tmp_path / "colours"))
    monkeypatch.setattr(source, "read_image_file", lambda *arguments: gate.wait(60) and read(*arguments))  # a slow disk
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    user.push("Import", dialog)
    wait_until(lambda: list(project.glob("data/.*.importing/data/*")))
    assert "Importing colours" in user.notices
    user.push("Cancel")
    gate.set()
    wait_until(lambda: not any(thread.name == "Importing colours" for thread in threading.enumerate()))
    assert sorted(project.rglob("*")) == before and QApplication.activeModalWidget() is None


@pytest.mark.parametrize(("keys", "name"), [("Ctrl+Alt+Shift+F", "fashion_mnist"), ("Ctrl+Alt+Shift+C", "cifar10")])
def test_a_published_set_is_downloaded_then_deleted(user, project, tmp_path, monkeypatch, keys, name):
    before = sorted(project.rglob("*"))
    with serving(tmp_path / "site") as address:
        originals.publish(tmp_path / "site", monkeypatch, address)
        user.press(keys)
        connect(user)
    panel = data_panel(user)
    wait_until(lambda: panel.current.name == name)
    assert panel.use.text() == "In use" and user.model.problems == []
    with user.answering("Delete"):
        user.press("Ctrl+Alt+Shift+Del")
    wait_until(lambda: panel.current.name == "starter" and user.model.problems)
    assert sorted(project.rglob("*")) == before
    user.push("Train on this")
    connect(user)
    assert user.model.problems == []


def test_augmentation_is_previewed_then_written_into_the_net(user):
    before = user.model.net.text
    data_panel(user)
    user.push("Augment…")
    dialog = dialog_of(AugmentDialog, user)
    user.push("Turn off", dialog)
    assert all(image == row[0] for row in dialog.preview.rows for image in row)
    retype(user, dialog.rotate, "25")
    assert all(image != row[0] for row in dialog.preview.rows for image in row[1:])
    user.push("Apply", dialog)
    user.activate()
    user.wait_for_data()
    assert Augmentation.of(message_of(user, "train_data")) == (0, 25, 0) and user.model.problems == []
    user.push("Augment…")
    user.push("Turn off", dialog := dialog_of(AugmentDialog, user))
    user.push("Apply", dialog)
    assert user.model.net.text == before


def test_mirroring_is_written_into_the_training_layer_alone(user):
    before = user.model.net.text
    data_panel(user)
    user.push("Augment…")
    user.push("Turn off", dialog := dialog_of(AugmentDialog, user))
    user.push("Mirror", dialog)
    assert all(row[1] != row[0] == row[2] for row in dialog.preview.rows)
    user.push("Apply", dialog)
    user.activate()
    user.wait_for_data()
    assert [message_of(user, name).transform_param.mirror for name in ("train_data", "test_data")] == [True, False]
    assert user.model.problems == []
    user.push("Augment…")
    dialog = dialog_of(AugmentDialog, user)
    assert dialog.mirror.isChecked() and not any(dialog.augmentation)
    user.push("Turn off", dialog)
    user.push("Apply", dialog)
    assert user.model.net.text == before
