"""The open project: its documents in the editing model, and how they stand to the files on disk."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from ...canvas.arrangement import Arrangement
from ...canvas.graph import graph_of
from ...canvas.model import EditorModel
from ...engine.check import check_document
from ...engine.custom import find_layers, forget_layers
from ...engine.project import Project, open_with_net
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.files import stamp
from ...proto.legacy_text import as_opened
from ...proto.net_document import NetDocument


class Contents(NamedTuple):
    net: NetDocument
    solver: SolverDocument

    def differences(self, other: "Contents") -> list[bool]:
        """Whether the nets' texts differ, and whether the solvers' do."""
        return [self.net.text != other.net.text, self.solver.text != other.solver.text]


class Workspace(QObject):
    opened = Signal()  # another project, also after Save As
    changed = Signal()  # `is_modified` may have changed
    saved = Signal()
    warned = Signal(str)
    settling = Signal(bool)  # the last moment for edits before the documents are run (True) or saved

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.model = EditorModel(self)
        self.project: Project | None = None
        self.on_disk = Contents(NetDocument(), SolverDocument())  # as last read or written
        self._saved = self.on_disk  # the same, but upgraded as the model holds it
        self._saved_layout: Mapping[str, Any] = {}
        self._layout_stamp: object = None  # of the file that holds `_saved_layout`
        self._first_folder = os.path.realpath(os.curdir)
        self.model.changed.connect(self.changed)

    @property
    def folder(self) -> Path:
        """For commands that are enabled only while a project is open."""
        assert self.project
        return self.project.folder

    @property
    def contents(self) -> Contents:
        return Contents(self.model.net, self.model.solver)

    @property
    def layout(self) -> dict[str, Any]:
        """Empty while opening the net would lay it out afresh anyway, so that no file is needed."""
        now, usual = self.model.arrangement, Arrangement()
        is_usual = now.automatic and not now.groups and now.direction is usual.direction
        return {} if is_usual else self.model.positions_json()

    @property
    def edited(self) -> list[bool]:
        """Whether the net, and whether the solver, has unsaved changes."""
        return self.contents.differences(self._saved)

    @property
    def is_modified(self) -> bool:
        return self.project is not None and (any(self.edited) or self.layout != self._saved_layout)

    def open(self, project: Project, known: NetDocument | None = None) -> None:
        """If a file cannot be read, BlobwireError is raised and nothing changes. See `read_ahead` for `known`."""
        on_disk, warning = read_contents(project, known), ""
        upgraded = Contents(as_opened(on_disk.net), on_disk.solver)
        self.project = None
        self._enter(project)
        try:
            self.model.load(*upgraded, project.folder, project.read_layout())
        except BlobwireError as error:
            self.model.load(*upgraded, project.folder)
            warning = f"{error} The net was laid out afresh."
        self._mark_saved(project, on_disk, self.contents)
        self.opened.emit()
        if warning:
            self.warned.emit(warning)

    def save(self) -> None:
        assert self.project
        project, contents = self.project, self.contents
        _set_aside_unreadable_layout(project)
        has_changed_elsewhere = stamp(project.layout_path) not in (None, self._layout_stamp)
        if has_changed_elsewhere and self.layout == self._saved_layout:
            project = project.save(*contents, project.read_layout())
        else:
            project = project.save(*contents, self.layout)
            self._layout_stamp = stamp(project.layout_path)
        self._mark_saved(project, Contents(contents.net.as_saved(), contents.solver.as_saved()), contents)
        self.saved.emit()

    def move_to(self, project: Project) -> None:
        """Go on in a copy that Save As wrote, with the same undo history."""
        on_disk = read_contents(project)
        self._enter(project)
        self.model.refresh_facts(project.folder)
        self.replace("Save as", on_disk)
        self._mark_saved(project, on_disk, self.contents)
        self.opened.emit()

    def replace(self, label: str, contents: Contents, arrangement: Arrangement | None = None) -> None:
        """One undoable step, in which the layers that stay keep their places."""
        net, solver = self.model.net.with_text(contents.net.text), self.model.solver.with_text(contents.solver.text)
        self.model.commit(label, as_opened(net), solver, arrangement)

    def note_disk(self, on_disk: Contents) -> None:
        """The files have changed, and the user has been given the choice of taking them."""
        self.on_disk, self._saved = on_disk, Contents(as_opened(on_disk.net), on_disk.solver)
        self.changed.emit()

    def _mark_saved(self, project: Project, on_disk: Contents, saved: Contents) -> None:
        self.project, self.on_disk, self._saved, self._saved_layout = project, on_disk, saved, self.layout
        self.changed.emit()

    def _enter(self, project: Project) -> None:
        """Relative paths try the working directory first, where another project's data must not be found."""
        with suppress(OSError):
            os.chdir(self._first_folder if project.is_bare else project.folder)
        self._layout_stamp = stamp(project.layout_path)
        forget_layers()
        find_layers(project.folder)


def read_contents(project: Project, known: NetDocument | None = None) -> Contents:
    return Contents(project.read_net(known), project.read_solver())


def read_ahead(path: Path) -> tuple[Project, NetDocument]:
    """The slow part of opening, for any thread. The net's wires and its layers' shapes are remembered for the model."""
    project, known = open_with_net(path)
    net = project.read_net(known)
    graph_of(net)
    check_document(net, lambda layer: None)
    return project, net


def _set_aside_unreadable_layout(project: Project) -> None:
    try:
        project.read_layout()
    except BlobwireError:
        with suppress(OSError):
            project.layout_path.replace(Path(f"{project.layout_path}.unreadable"))
