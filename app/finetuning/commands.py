"""Opening a caffemodel, choosing the weights to start from, replacing the head, and freezing layers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QInputDialog

from ...engine.data.sets.data_set import data_set_of
from ...engine.finetuning import head, opening
from ...engine.finetuning.matching import Match
from ...engine.finetuning.opening import Pretrained
from ...engine.problems import counted
from ...engine.project import Project
from ...engine.runs.run import latest_weights
from ...proto.errors import BlobwireError
from ..widgets.parts import action, add_actions, finish_typing
from ..window.folder_dialog import ask_for_new_folder
from .panel import FineTunePanel
from .source import StartingWeights

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

OPENING, TOPIC = "Opening the weights", "fine-tuning"
_WEIGHTS = "Weights (*.caffemodel *.caffemodel.h5);;All files (*)"
_MOST_CLASSES = 1_000_000


class FineTuneCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.model, self.source = window, window.model, StartingWeights(window)
        start = action(window, "Start from &Weights…", self._choose, "Ctrl+Shift+F1", icon="file-import-outline")
        replace = action(window, "Replace the &Head…", self._replace_head, "Ctrl+Shift+F2", icon="swap-horizontal")
        below = action(window, "Freeze the &Loaded Layers", self._freeze_loaded, "Ctrl+Shift+F3", icon="snowflake")
        toggle = action(window, "&Freeze or Thaw the Selection", self._toggle_selection, "Ctrl+Shift+F4")
        scratch = action(
            window, "Start from S&cratch", partial(self.source.choose, None), "Ctrl+Shift+F5", icon="close"
        )
        buttons = {start: "Weights…", replace: "Replace head…", below: "Freeze loaded", scratch: "From scratch"}
        for each, text in buttons.items():
            each.setIconText(text)
        self._need_weights = below, scratch
        self.panel = FineTunePanel(self.source, self.model, list(buttons))
        window.add_panel("Fine-tune", self.panel, "Ctrl+Alt+3")
        menu = window.menus["Train"].addMenu("Fine-t&une")
        add_actions(menu, [start, scratch, None, replace, below, toggle])
        window.needs_project += [start, replace, toggle]
        window.files.openers |= dict.fromkeys((".caffemodel", ".h5"), self.open_weights)
        window.training.started.connect(partial(window.notices.dismiss, TOPIC))
        self.panel.freeze_asked.connect(lambda match, frozen: self._freeze([match], frozen))
        for signal in (self.source.changed, window.page_changed):
            signal.connect(self._enable)

    def _enable(self) -> None:
        for each in self._need_weights:
            each.setEnabled(self.window.is_editing and self.source.path is not None)

    def open_weights(self, weights: Path, model: Path | None = None) -> None:
        def choose_model() -> None:
            title = f"Choose the prototxt of {weights.name}"
            if name := QFileDialog.getOpenFileName(self.window, title, str(weights.parent))[0]:
                self.open_weights(weights, Path(name))

        read = partial(opening.open_pretrained, weights, model)
        self.window.tasks.start(
            OPENING, read, self._place, remedies={"Choose its prototxt…": choose_model}, only_reads=True
        )

    def _place(self, pretrained: Pretrained) -> None:
        """The files that were opened stay as they are."""
        name = pretrained.weights.name
        if folder := ask_for_new_folder(self.window, f"New project from {name}", name.partition(".")[0], "Create"):
            done = partial(self._open, pretrained.notes)
            self.window.tasks.start(OPENING, lambda progress: opening.create_project(pretrained, folder), done)

    def _open(self, notes: list[str], project: Project) -> None:
        self.window.files.open_path(project.folder)
        if self.window.workspace.project == project:
            self.window.show_panel(self.panel)
            advice = "To teach it other classes, import a data set and replace the head."
            self.window.notices.tell(TOPIC, " ".join([*notes, advice]))

    def _choose(self) -> None:
        folder = self.window.workspace.folder
        first = latest_weights(folder) or folder
        if name := QFileDialog.getOpenFileName(self.window, "Start training from", str(first), _WEIGHTS)[0]:
            self.source.choose(Path(name))
            self.window.show_panel(self.panel)

    def _replace_head(self) -> None:
        finish_typing()
        net, folder = self.model.net, self.model.facts.folder
        try:
            net.raise_errors()
            last = net.layer(head.find_heads(net)[-1])
        except BlobwireError as error:
            self.window.notices.error(TOPIC, str(error))
            return
        sets = (data_set_of(layer.data_param.source, folder) for layer in net.message.layer if layer.type == "Data")
        usual = next((len(each.classes) for each in sets if each), head.outputs_of(last))
        question = "The last layer starts afresh, with an output for each class.\nNumber of classes:"
        classes, is_accepted = QInputDialog.getInt(self.window, "Replace the head", question, usual, 1, _MOST_CLASSES)
        if is_accepted:
            stored = [entry.name for entry in self.source.entries or ()]
            self.model.commit("Replace the head", head.replace_head(self.model.net, classes, stored))
            self.model.select(head.find_heads(self.model.net))

    def _freeze_loaded(self) -> None:
        """A head must go on learning, or there would be nothing to train."""
        try:
            heads = head.find_heads(self.model.net)
        except BlobwireError:
            heads = []
        self._freeze([each for each in self.source.matches() if each.is_kept and each.layer_id not in heads], True)

    def _toggle_selection(self) -> None:
        chosen = {each.layer_id: each for each in self.source.matches() if each.layer_id is not None}
        chosen = {layer: chosen[layer] for layer in self.model.selection if layer in chosen}
        frozen = [head.is_frozen(self.model.net.layer(layer), each.parameters) for layer, each in chosen.items()]
        self._freeze(chosen.values(), not all(frozen))

    def _freeze(self, matches: Iterable[Match], frozen: bool) -> None:
        layers = {each.layer_id: each.parameters for each in matches if each.layer_id is not None}
        try:
            self.model.commit("Freeze" if frozen else "Thaw", head.freeze(self.model.net, layers, frozen=frozen))
        except BlobwireError as error:
            self.window.notices.error(TOPIC, str(error))
        else:
            count = counted(len(layers), "layer")
            self.window.say(f"{'Froze' if frozen else 'Thawed'} {count}." if layers else "Choose layers with weights.")
