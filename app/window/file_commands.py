"""The File menu: new, open and save, and the questions that keep work from being lost."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QMenu

from ...canvas.waiting import off_thread
from ...engine.project import Project, create_project, default_project
from ...engine.templates import TEMPLATES
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ..training.threads import Job
from ..widgets.dialogs import ask
from ..widgets.parts import action, add_actions, finish_typing
from . import disk_watch
from .folder_dialog import ask_for_new_folder
from .recent import recent_paths, remember
from .workspace import read_ahead

if TYPE_CHECKING:
    from .main_window import MainWindow

TOPIC = "file"
_FILTERS = "Nets, solvers and weights (*.prototxt *.pt *.pbtxt *.txt *.caffemodel *.caffemodel.h5);;All files (*)"


class FileCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self.openers: dict[str, Callable[[Path], object]] = {}  # for files that are not prototxt, by suffix
        self.disk_watch = disk_watch.DiskWatch(window)
        self.new = action(window, "&New Project…", window.show_start_page, "Ctrl+N", icon="file-plus-outline")
        self.open = action(window, "&Open…", self._choose_file, "Ctrl+O", icon="folder-open-outline")
        self.save = action(window, "&Save", self.save_now, "Ctrl+S", icon="content-save-outline")
        self.save_as = action(window, "Save &As Project…", self._save_as, "Ctrl+Shift+S")
        self.show_folder = action(window, "Show Project &Folder", self._show_folder, "Ctrl+Shift+O")
        self.quit = action(window, "&Quit", window.close, "Ctrl+Q")
        self._recent = QMenu("Open &Recent", window)
        self._recent.aboutToShow.connect(self._list_recent)
        first = [self.new, self.open, self._recent.menuAction(), None, self.save, self.save_as, self.show_folder, None]
        add_actions(window.menus["File"], [*first, window.editor.commands.export])
        window.needs_project += [self.save, self.save_as, self.show_folder]
        self.workspace.warned.connect(lambda text: window.notices.tell("layout", text, severity="warning"))
        self.workspace.opened.connect(self._welcome)

    def open_first(self, path: Path | None) -> None:
        """What was asked for, or else what was open last, or else LeNet."""
        last = recent_paths()[:1]
        path = path or (last[0] if last else None)
        self.open_path(path) if path else self._open(lambda: (default_project(), None))

    def open_path(self, path: Path) -> None:
        if opener := self.openers.get(path.suffix.lower()):
            opener(path.absolute())
        else:
            self._open(partial(self._read, path.absolute()))

    def create(self, template: str) -> None:
        title = TEMPLATES[template].title
        if folder := ask_for_new_folder(self.window, f"New project: {title}", title, "Create"):
            make = partial(create_project, folder, template)
            self._open(lambda: (self._wait("Making the project and its data…", make), None), asks_first=True)
            if self.window.is_editing:  # the other tabs have nothing to show yet, and some take the canvas's room
                self.window.bottom.setCurrentWidget(self.window.plots)

    def _open(self, find: Callable[[], tuple[Project, NetDocument | None]], asks_first: bool = False) -> None:
        """A file that cannot be opened costs no question and no running training."""
        try:
            found = None if asks_first else find()
            if not self.window.is_closed and self.may_leave():  # it may have been told to end meanwhile
                self.workspace.open(*(found or find()))
        except BlobwireError as error:
            self.window.notices.error(TOPIC, str(error))

    def may_leave(self) -> bool:
        """Settle unsaved edits and work in progress, or return False if the user would rather stay."""
        finish_typing()
        if not self._may_stop():
            return False
        if (project := self.workspace.project) and self.workspace.is_modified:
            question = f"Save the changes to {project.name}?"
            answer = ask(self.window, question, "If you do not save them, they are lost.", "Save", "Don't save")
            if answer is None or (answer == "Save" and not self.save_now()):
                return False
        self.window.training.finish()
        self.window.tasks.cancel_all()
        return True

    def _may_stop(self) -> bool:
        detail = "It stops with a snapshot, from which it can be continued."
        question = "Stop the training that is in progress?"
        if self.window.training.is_active and ask(self.window, question, detail, "Stop training") is None:
            return False
        titles = self.window.tasks.writing
        detail = "\n".join(f"“{title}” has not finished, and would have to be started again." for title in titles)
        return not titles or ask(self.window, "Stop the work that is in progress?", detail, "Stop it") is not None

    def save_now(self) -> bool:
        finish_typing()
        self.workspace.settling.emit(False)
        project, notices = self.workspace.project, self.window.notices
        assert project
        if clashes := self.disk_watch.check():
            question = f"{' and '.join(clashes)} changed on disk. Save over those changes?"
            answer = ask(self.window, question, "Save As keeps both versions.", "Save As…", "Overwrite")
        elif self.workspace.on_disk.net.is_legacy and not self.workspace.model.net.is_legacy:
            question = f"Replace {project.net_path.name} with the upgraded net?"
            detail = "The file is in an old format of Caffe's. Save As leaves it as it is."
            answer = ask(self.window, question, detail, "Save As…", "Overwrite")
        else:
            answer = "Overwrite"
        if answer != "Overwrite":
            return answer is not None and self._save_as()
        try:
            self.workspace.save()
        except BlobwireError as error:
            notices.error(TOPIC, str(error), {"Save As…": self._save_as})
            return False
        for topic in (TOPIC, disk_watch.TOPIC, "legacy", "layout"):
            notices.dismiss(topic)
        self.window.say(f"Saved {project.name}.")
        return True

    def _save_as(self) -> bool:
        finish_typing()
        self.workspace.settling.emit(False)
        workspace, project = self.workspace, self.workspace.project
        assert project
        name = project.net_path.stem if project.is_bare else project.name
        folder = ask_for_new_folder(self.window, "Save as a new project", name, "Save")
        if folder is None or not self._may_stop():
            return False
        self.window.training.finish()
        self.window.tasks.cancel_all()
        copy = partial(project.save_as, folder, *workspace.contents, workspace.layout)
        try:
            workspace.move_to(self._wait("Saving the project and its data…", copy))
        except BlobwireError as error:
            self.window.notices.error(TOPIC, str(error), {"Save As…": self._save_as})
            return False
        self.window.say(f"Saved in {folder}.")
        return True

    def _wait(self, doing: str, work: Callable[[], Project]) -> Project:
        with self._saying(doing):
            return self.window.background.call(work)

    def _read(self, path: Path) -> tuple[Project, NetDocument]:
        with self._saying(f"Opening {path.name}…"):
            return off_thread(partial(read_ahead, path))

    @contextmanager
    def _saying(self, doing: str) -> Iterator[None]:
        self.window.say(doing)
        try:
            yield
        finally:
            self.window.say("")

    def _welcome(self) -> None:
        project = self.workspace.project
        assert project
        remember(project)
        self.window.background.submit(Job(project.tidy_up))
        if self.workspace.on_disk.net.is_legacy and not self.workspace.model.net.is_legacy:
            text = f"{project.net_path.name} is in an old format of Caffe's, and is shown upgraded."
            self.window.notices.tell("legacy", f"{text} The file stays as it is until you save over it.")

    def _choose_file(self) -> None:
        folder = self.workspace.project.folder if self.workspace.project else ""
        title = "Open a project's net.prototxt, another net, a solver or weights"
        if name := QFileDialog.getOpenFileName(self.window, title, str(folder), _FILTERS)[0]:
            self.open_path(Path(name))

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in recent_paths():
            self._recent.addAction(str(path).replace("&", "&&"), partial(self.open_path, path))
        if self._recent.isEmpty():
            self._recent.addAction("Nothing yet").setEnabled(False)

    def _show_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.workspace.folder))
