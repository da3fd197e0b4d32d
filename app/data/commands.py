"""The Data menu: importing, downloading, choosing, augmenting and deleting data, and learning from the pad."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QMenu

from ...engine.data.augmentation import Augmentation
from ...engine.data.sets import drawings
from ...engine.data.sets.building import build_data_set
from ...engine.data.sets.data_set import DataSet, data_set_of
from ...engine.data.sets.published import PUBLISHED, get_published
from ...engine.data.sets.wiring import data_layers, offers, use_data_set
from ...engine.layers import layer_types
from ...engine.layers.image_layer import ImageLayer
from ...engine.problems import counted
from ...engine.progress import Progress
from ...proto.errors import BlobwireError
from ...proto.messages import TRAIN, LayerParameter
from ..training.threads import Job
from ..widgets.dialogs import ask
from ..widgets.parts import action, add_actions, pop_up_below
from .augment_dialog import ROWS, AugmentDialog
from .dialogs import NotesDialog, UseDialog
from .import_dialog import ImportDialog
from .panel import DataPanel

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

TOPIC = "Data"


class DataCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace, self.model = window, window.workspace, window.model
        self.panel = DataPanel(window.workspace, window.background)
        self.panel.use_asked.connect(self.offer)
        self.panel.details_asked.connect(self._show_notes)
        window.training.started.connect(partial(window.notices.dismiss, TOPIC))
        window.add_panel("Data", self.panel, "Ctrl+Alt+0")
        importing = action(
            window, "&Import a Data Set…", self.import_data, "Ctrl+Shift+D", icon="database-import-outline"
        )
        augment = action(
            window, "&Augment the Training Images…", self._augment, "Ctrl+Alt+A", icon="rotate-left-variant"
        )
        importing.setIconText("Import…")
        augment.setIconText("Augment…")
        downloads = [
            action(
                window, f"Get {PUBLISHED[name].title} ({PUBLISHED[name].megabytes} MB)", partial(self._get, name), key
            )
            for name, key in (("fashion_mnist", "Ctrl+Alt+Shift+F"), ("cifar10", "Ctrl+Alt+Shift+C"))
        ]
        self.correct = action(
            window, "Save the Drawing with Its &True Digit…", self._ask_digit, "Ctrl+T", icon="school-outline"
        )
        learn = action(window, "Add Saved &Drawings to Training", self._add_drawings, "Ctrl+Shift+T")
        delete = action(window, "De&lete the Data Set…", self._delete, "Ctrl+Alt+Shift+Del")
        actions = [*downloads, None, importing, augment, delete, None, self.correct, learn]
        add_actions(window.menus["Data"], actions)
        window.needs_project += [each for each in actions if each]
        self.panel.add_buttons([importing, augment], [*downloads, None, learn, delete])
        self.pad_button = window.pad.add_button(self.correct)

    @property
    def _in_use(self) -> DataSet | None:
        sources = (layer.message.data_param.source for layer in data_layers(self.model.net, TRAIN))
        return data_set_of(next(sources, ""), self.workspace.folder)

    def _fail(self, message: str) -> None:
        self.window.notices.error(TOPIC, message)

    def _make(self, title: str, work: Callable[[Progress], DataSet], **remedies: Callable[[], object]) -> None:
        self.window.tasks.start(title, work, self._made, remedies=remedies)

    def _made(self, data_set: DataSet) -> None:
        self.panel.select(data_set.name)
        self.window.show_panel(self.panel)
        if data_set.skipped:
            text = f"Left out {counted(len(data_set.skipped), 'sample')}. {data_set.skipped[0]}"
            self.window.notices.tell(TOPIC, text, {"Show all": partial(self._show_notes, data_set)}, "warning")
        self.offer(data_set)

    def _show_notes(self, data_set: DataSet) -> None:
        NotesDialog(self.window, data_set).open()

    def offer(self, data_set: DataSet) -> None:
        try:
            self.model.net.raise_errors()
            dialog = UseDialog(self.window, data_set, offers(*self.workspace.contents, data_set))
        except BlobwireError as error:
            self._fail(f"Correct the net's text before you connect {data_set.name}. {error}")
            return
        dialog.accepted.connect(lambda: self._use(data_set, dialog.declined))
        dialog.open()

    def _use(self, data_set: DataSet, declined: list[str]) -> None:
        self.model.commit(f"Train on {data_set.name}", *use_data_set(*self.workspace.contents, data_set, declined))
        self.model.refresh_facts()
        self.window.say(f"The net now trains on {data_set.name}.")

    def import_data(self, path: Path | None = None) -> None:
        dialog = ImportDialog(self.window, self.workspace.folder, self._in_use)

        def start() -> None:
            assert dialog.source
            name = dialog.name.text().strip()
            build = partial(build_data_set, dialog.source, dialog.folder, name, dialog.choices, processes=True)
            self._make(f"Importing {name}", build)

        dialog.accepted.connect(start)
        dialog.path.setText(str(path or ""))
        dialog.open()

    def _get(self, name: str, source: Path | None = None) -> None:
        def from_folder() -> None:
            if folder := QFileDialog.getExistingDirectory(self.window, "Choose the folder with the published files"):
                self._get(name, Path(folder))

        work = partial(get_published, name, self.workspace.folder, source=source)
        self._make(f"Getting {PUBLISHED[name].title}", work, **{"Import from a folder…": from_folder})

    def _delete(self) -> None:
        data_set = self.panel.current
        if data_set is None or not self.panel.isVisible():
            self.window.show_panel(self.panel)
            self.window.say("Choose the data set to delete in the Data panel.")
            return
        detail = (
            "This cannot be undone. The files that it was made from stay, but nets that learned from it need its mean."
        )
        if ask(self.window, f"Delete {data_set.name}?", detail, "Delete", cancels_by_default=True):
            self.window.background.submit(Job(data_set.delete, self._deleted, self._fail))

    def _deleted(self, _: object) -> None:
        self.panel.invalidate()
        self.model.refresh_facts()

    def _augment(self) -> None:
        for found in data_layers(self.model.net, TRAIN):
            spec = LayerParameter.FromString(found.message.SerializePartialToString())
            if isinstance(layer := layer_types()[spec.type](spec, TRAIN), ImageLayer):
                spec.ClearField("python_param")  # a wrong one is what the user may want to correct
                job = Job(
                    partial(layer.preview, self.workspace.folder, ROWS), partial(self._preview, found.id), self._fail
                )
                self.window.background.submit(job)
                return
        self._fail("Augmentation needs a Data or ImageData layer for training. Choose a data set in the Data panel.")

    def _preview(self, layer_id: int, samples: list[np.ndarray]) -> None:
        if layer_id not in self.model.net.index:
            return
        now = Augmentation()
        with suppress(BlobwireError):
            now = Augmentation.of(self.model.net.layer(layer_id))
        dialog = AugmentDialog(self.window, samples, now, mirrors=self.model.net.layer(layer_id).transform_param.mirror)
        dialog.accepted.connect(lambda: self._apply_augmentation(layer_id, dialog))
        dialog.open()

    def _apply_augmentation(self, layer_id: int, dialog: AugmentDialog) -> None:
        net, mirrors = dialog.augmentation.set_in(self.model.net, layer_id), dialog.mirror.isChecked()
        if mirrors != net.layer(layer_id).transform_param.mirror:
            net = net.set_in_layer(layer_id, "transform_param.mirror", mirrors or None)
        self.model.commit("Augment", net)

    def _ask_digit(self) -> None:
        if not self.window.pad.area.strokes:
            self.window.say("Draw a digit on the pad first.")
            return
        menu = QMenu(self.window)
        menu.aboutToHide.connect(menu.deleteLater)
        add_actions(menu, [action(menu, f"It is &{digit}", partial(self._save, digit)) for digit in range(10)])
        pop_up_below(self.pad_button, menu)

    def _save(self, digit: int) -> None:
        area = self.window.pad.area

        def saved(count: int) -> None:
            area.clear()
            text = f"Saved as {digit}. The project has {counted(count, 'drawing')} to learn from."
            self.window.notices.tell(TOPIC, text, {"Add to training": self._add_drawings})

        save = partial(drawings.save_drawing, self.workspace.folder, [list(stroke) for stroke in area.strokes], digit)
        self.window.background.submit(Job(save, saved, self._fail))

    def _add_drawings(self) -> None:
        if not drawings.drawings_path(self.workspace.folder).exists():
            self._fail(f"No drawings are saved yet. Draw a digit, and press {self.correct.shortcut().toString()}.")
        elif digits := self._in_use:
            self._make("Adding the drawings", partial(drawings.add_drawings, digits, None))
        else:
            self._fail("Drawings are added to the digits that the net trains on. Choose those in the Data panel.")
