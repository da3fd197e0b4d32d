"""The editor's menu actions, with their shortcuts. The window puts the three lists into its menus."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QFileDialog

from ..proto.errors import BlobwireError
from .export import FORMATS, export_diagram, laid_out
from .geometry import Direction
from .grouping import find_blocks, grouped, ungrouped
from .places import corner_for
from .waiting import off_thread

if TYPE_CHECKING:
    from .editor import NetEditor


class Commands(QObject):
    """Keys that text fields also use, such as Delete and Ctrl+C, act only while the canvas has the focus."""

    def __init__(self, editor: NetEditor) -> None:
        super().__init__(editor)
        self.editor, self.model, self.view = editor, editor.model, editor.view
        model, view, prompts, stack = self.model, self.view, editor.prompts, editor.model.undo_stack
        local, anywhere = self._on_canvas, self._action

        self.undo = stack.createUndoAction(self, "&Undo")
        self.undo.setShortcut("Ctrl+Z")
        self.redo = stack.createRedoAction(self, "&Redo")
        self.redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        editor.addActions([self.undo, self.redo])
        self.cut = local("Cu&t", self._cut, "Ctrl+X")
        self.copy = local("&Copy as Prototxt", self._copy, "Ctrl+C")
        self.paste = local("&Paste", self._paste, "Ctrl+V")
        self.duplicate = local("&Duplicate", self._duplicate, "Ctrl+D")
        self.delete = local("De&lete", self._delete, "Del", "Backspace")
        self.rejoin = local("Delete and Re&join", lambda: model.delete(model.selection, rejoin=True), "Ctrl+Del")
        self.select_all = local("Select &All", lambda: model.select(self._shown), "Ctrl+A")
        self.invert = local("&Invert Selection", self._invert, "Ctrl+Shift+I")
        self.find = anywhere("&Find Layer…", prompts.find, "Ctrl+F")

        self.add = local("&Add Layer…", prompts.add, "Tab")
        self.branch = anywhere("Add Bra&nch…", prompts.branch, "Ctrl+B")
        self.insert = anywhere("&Insert into Wire…", prompts.insert, "Ctrl+J")
        self.wire = anywhere("&Wire To…", prompts.wire, "Ctrl+L")
        self.unwire = anywhere("&Unwire…", prompts.unwire, "Ctrl+Shift+L")
        self.rename = local("&Rename…", prompts.rename, "F2")
        self.rename_blob = local("Rename &Blob…", prompts.rename_blob, "Shift+F2")
        self.group = anywhere("&Group", self._group, "Ctrl+G")
        self.ungroup = anywhere("Ungrou&p", self._ungroup, "Ctrl+Shift+G")
        self.fold = anywhere("&Fold or Unfold Group", self.toggle_fold, "Ctrl+E")
        self.fold_all = anywhere("Fold or Unfold All Bloc&ks", self._fold_all, "Ctrl+Shift+E")

        self.arrange = anywhere("&Arrange", lambda: self._arrange(None), "Ctrl+R")
        self.sideways = anywhere("&Left to Right", self._turn, "Ctrl+Shift+R")
        self.fit = anywhere("&Fit to Window", self._fit, "Ctrl+9")
        self.actual_size = anywhere("Actual &Size", lambda: view.look_at(view.visible.center(), 1), "Ctrl+0")
        self.zoom_in = anywhere("Zoom &In", lambda: view.zoom_by(1), "Ctrl++", "Ctrl+=")
        self.zoom_out = anywhere("Zoom &Out", lambda: view.zoom_by(-1), "Ctrl+-")
        self.minimap = anywhere("&Minimap", lambda: None, "Ctrl+Shift+M")
        self.wheel_scrolls = anywhere("&Wheel Scrolls Instead of Zooming", lambda: None, "Ctrl+Alt+W")
        self.export = anywhere("E&xport Diagram…", self._export, "Ctrl+Shift+X")
        self.views = [
            anywhere(f"Show {name}", lambda name=name: editor.view_chooser.choose(name), f"Alt+{number}")  # type: ignore[misc]
            for number, name in enumerate(editor.view_chooser.USUAL, 1)
        ]
        for action in (self.sideways, self.minimap, self.wheel_scrolls):
            action.setCheckable(True)
        self.minimap.setChecked(True)
        self.minimap.toggled.connect(self._apply_settings)
        self.wheel_scrolls.toggled.connect(self._apply_settings)

        self.edit_menu = [self.undo, self.redo, None, self.cut, self.copy, self.paste, self.duplicate, self.delete]
        self.edit_menu += [self.rejoin, None, self.select_all, self.invert, self.find]
        self.layer_menu = [
            self.add,
            self.branch,
            self.insert,
            self.wire,
            self.unwire,
            None,
            self.rename,
            self.rename_blob,
            None,
        ]
        self.layer_menu += [self.group, self.ungroup, self.fold, self.fold_all]
        self.view_menu = [self.arrange, self.sideways, None, self.fit, self.actual_size, self.zoom_in, self.zoom_out]
        self.view_menu += [None, *self.views, None, self.minimap, self.wheel_scrolls]

        for signal in (model.changed, model.selection_changed, view.marked):
            signal.connect(self._enable)
        self._enable()

    def _action(self, text: str, run: Callable[[], object], *keys: str) -> QAction:
        action = QAction(text, self)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(lambda: run())
        self.view.addAction(action)
        return action

    def _on_canvas(self, text: str, run: Callable[[], object], *keys: str) -> QAction:
        action = self._action(text, run, *keys)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        return action

    def _enable(self) -> None:
        model = self.model
        selection, marked = model.selection, self.view.diagram_scene.marked
        wiring = self.branch, self.insert, self.wire, self.unwire
        for action in (self.cut, self.copy, self.duplicate, self.rejoin, self.rename, *wiring):
            action.setEnabled(bool(selection))
        for action in (self.select_all, self.invert, self.find, self.arrange, self.fit, self.export, self.fold_all):
            action.setEnabled(bool(model.net.layers))
        for action in (self.ungroup, self.fold):
            action.setEnabled(any(not group.layers.isdisjoint(selection) for group in model.arrangement.groups))
        self.delete.setEnabled(bool(selection or marked))
        self.rename_blob.setEnabled(bool(selection or marked))
        self.group.setEnabled(len(selection) > 1)
        self.sideways.setChecked(model.arrangement.direction is Direction.RIGHT)

    def _apply_settings(self) -> None:
        self.view.wheel_scrolls = self.wheel_scrolls.isChecked()
        self.editor.minimap.wanted = self.minimap.isChecked()
        self.editor.minimap.follow()

    @property
    def _shown(self) -> list[int]:
        return list(self.view.diagram_scene.diagram.node_of)

    def _invert(self) -> None:
        selected = set(self.model.selection)
        self.model.select(layer for layer in self._shown if layer not in selected)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.model.copy(self.model.selection))

    def _cut(self) -> None:
        self._copy()
        self._delete()

    def _paste(self) -> None:
        was_empty = not self.model.net.layers
        self.model.paste(
            QGuiApplication.clipboard().text(), corner_for(self.view.mouse_point() or self.view.visible.center())
        )
        if was_empty:
            self.view.show_start()

    def _duplicate(self) -> None:
        model = self.model
        extent = self.view.diagram_scene.extent(model.selection)
        beside = (extent.right() + 36, extent.top())
        below = (extent.left(), extent.bottom() + 36)
        corner = beside if model.arrangement.direction is Direction.DOWN else below
        model.paste(model.copy(model.selection), corner, "Duplicate")

    def _delete(self) -> None:
        if self.model.selection:
            self.model.delete(self.model.selection)
        elif link := self.view.diagram_scene.marked:
            self.model.unwire([link])

    def _group(self) -> None:
        model = self.model
        model.set_groups("Group", grouped(model.graph, model.arrangement.groups, set(model.selection)))

    def _ungroup(self) -> None:
        self.model.set_groups("Ungroup", ungrouped(self.model.arrangement.groups, self.model.selection))

    def toggle_fold(self) -> None:
        """Fold the groups that the selection touches, or unfold them if they are all folded."""
        groups, selection = self.model.arrangement.groups, self.model.selection
        touched = [group for group in groups if not group.layers.isdisjoint(selection)]
        fold = not all(group.folded for group in touched)
        changed = [replace(group, folded=fold) if group in touched else group for group in groups]
        self.model.set_groups("Fold" if fold else "Unfold", changed)
        self.view.bring_into_view(self.view.diagram_scene.extent(selection))

    def _fold_all(self) -> None:
        model = self.model
        groups = model.arrangement.groups
        if any(group.folded for group in groups):
            model.set_groups("Unfold all", [replace(group, folded=False) for group in groups])
        elif blocks := [replace(group, folded=True) for group in groups] or find_blocks(model.graph):
            model.set_groups("Fold all", blocks)
        else:
            model.refused.emit("This net has no blocks to fold. Select some layers and group them.")
        self.view.show_start()

    def _arrange(self, direction: Direction | None) -> None:
        self.model.arrange(direction)
        self.view.show_start()

    def _turn(self) -> None:
        self._arrange(Direction.RIGHT if self.sideways.isChecked() else Direction.DOWN)

    def _fit(self) -> None:
        """Fit a selection of several layers, or else the whole net."""
        scene, selection = self.view.diagram_scene, self.model.selection
        self.view.fit(
            scene.extent(selection).adjusted(-20, -20, 20, 20) if selection[1:] else scene.bounds_with_labels()
        )

    def _export(self) -> None:
        filters = {f"{what} (*{suffix})": suffix for suffix, what in FORMATS.items()}
        start = str((self.model.facts.folder or Path()) / "diagram")
        name, chosen = QFileDialog.getSaveFileName(self.editor, "Export Diagram", start, ";;".join(filters))
        if not name:
            return
        path = Path(name if Path(name).suffix.lower() in FORMATS else name + filters.get(chosen, ".svg"))
        if str(path) != str(Path(name)) and path.exists():  # the dialog asked about another name
            self.model.refused.emit(f"{path.name} already exists. Choose that file itself to replace it.")
            return
        try:
            model = self.model
            model.noticed.emit(f"Drawing {path.name}…")
            export_diagram(off_thread(partial(laid_out, *model.shown, model.arrangement, bool(model.view))), path)
            self.model.noticed.emit(f"Saved {path.name}.")
        except BlobwireError as error:
            self.model.refused.emit(str(error))
