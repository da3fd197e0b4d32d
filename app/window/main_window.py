"""The window's frame: its panels, and the services that commands and further panels use."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QTabWidget, QWidget

from ...canvas.editor import NetEditor
from ...engine.backends.devices import solver_device
from ..forms.inspector import Inspector
from ..forms.solver_form import SolverForm
from ..panels.log import LogPanel
from ..panels.pad import PadPanel, is_picture
from ..panels.palette import Palette
from ..panels.plots import PlotsPanel
from ..panels.problems import ProblemsPanel
from ..text.panes import NetText, SolverText
from ..training.control import Training
from ..training.kernels import KernelCache
from ..training.recognizer import Recognizer
from ..training.threads import Worker
from ..widgets.appearance import appearance
from ..widgets.dialogs import Dialog
from ..widgets.notices import Notices
from ..widgets.parts import action, add_actions, column, dropped_paths, finish_typing
from .consent import Consent
from .device_menu import DeviceMenu
from .docks import Docks
from .features import FEATURES
from .file_commands import FileCommands
from .panel_links import PanelLinks
from .readiness import Readiness
from .start_page import StartPage
from .status_bar import StatusBar
from .tasks import Tasks
from .toolbar import Toolbar
from .train_commands import TrainCommands
from .view_commands import ViewCommands
from .workspace import Workspace

_MENUS = ("&File", "&Edit", "&Layer", "&View", "&Data", "&Train", "&Results", "&Help")
_MESSAGE_MS = 6000


class MainWindow(QMainWindow):
    page_changed = Signal()  # between the start page and the editor
    interrupted = Signal()  # it is about to close without asking
    closed = Signal()  # jobs that are submitted now still run

    def __init__(self) -> None:
        super().__init__()
        appearance()  # the style is set before there are widgets to restyle
        self.workspace = Workspace(self)
        self.model = self.workspace.model
        self.engine = Worker(self, "engine")  # for everything that runs a net
        self.background = Worker(self, "background")  # for brief work with files
        self.kernels = KernelCache(self.engine)
        self.recognizer = Recognizer(self.engine)
        self.training = Training(self.engine, self.recognizer)
        self.consent = Consent(self)
        self.notices = Notices()
        self.tasks = Tasks(self.notices)
        self.menus = {title.replace("&", ""): self.menuBar().addMenu(title) for title in _MENUS}
        self.panels_menu = QMenu("&Go to Panel", self)
        self.needs_project: list[QAction] = []  # disabled on the start page
        self.toolbar = Toolbar()
        self.addToolBar(self.toolbar)
        self.status = StatusBar(self.model, self.training, self.kernels)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.is_closed = False
        self._build_panels()
        self.workspace.opened.connect(self._start_project)
        self.workspace.changed.connect(self._show_title)

        self.links = PanelLinks(self)
        self.readiness = Readiness(self)
        self.files = FileCommands(self)
        self.toolbar.add(self.files.new, self.files.open, self.files.save, None)
        self.view_commands = ViewCommands(self)
        self.train_commands = TrainCommands(self)
        self.devices = DeviceMenu(self)
        add_actions(self.menus["Data"], [self.pad.open_action, self.pad.clear_action, None])
        self.needs_project += [self.pad.open_action, self.pad.clear_action, self.panels_menu.menuAction()]
        self.features = {feature: feature(self) for feature in FEATURES}
        add_actions(self.menus["File"], [None, self.files.quit])
        self.bottom.tabBar().moveTab(self.bottom.indexOf(self.log), self.bottom.count() - 1)
        self.start_page.left.connect(self.show_editor)
        self.start_page.template_chosen.connect(self.files.create)
        self.start_page.path_chosen.connect(self.files.open_path)
        self.start_page.browse_chosen.connect(self.files.open.trigger)
        self._show_title()

    def _build_panels(self) -> None:
        model = self.model
        self.editor, self.layer_palette, self.start_page = NetEditor(model), Palette(model), StartPage()
        self.inspector, self.solver_form = Inspector(model), SolverForm(model)
        self.net_text, self.solver_text = NetText(model), SolverText(model)
        self.pad = PadPanel(self.recognizer, self.training, self.background)
        self.plots, self.problems, self.log = PlotsPanel(), ProblemsPanel(model), LogPanel()
        self.docks = Docks(self.layer_palette, self.editor, self.pad)
        self.forms, self.bottom = self.docks.forms, self.docks.bottom
        self._add_shortcut("Canvas", self.editor, "Ctrl+1")
        self._add_shortcut("Palette", self.layer_palette, "Ctrl+P")
        self.add_panel("Layer", self.inspector, "Ctrl+2", self.forms)
        self.add_panel("Solver", self.solver_form, "Ctrl+3", self.forms)
        self.add_panel("Net text", self.net_text, "Ctrl+4", self.forms)
        self.add_panel("Solver text", self.solver_text, "Ctrl+5", self.forms)
        self.add_panel("Training", self.plots, "Ctrl+6")
        self.add_panel("Problems", self.problems, "Ctrl+7")
        self.add_panel("Log", self.log, "Ctrl+8")
        self._pages, centre = QStackedWidget(), QWidget()
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(self.docks)
        centre.setLayout(layout := column(self.notices, self._pages, spacing=0))
        layout.setStretchFactor(self._pages, 1)
        self.setCentralWidget(centre)

    def start(self, path: Path | None) -> None:
        self.files.open_first(path and path.absolute())
        if self.workspace.project is None:
            self.show_start_page()
        self.show()

    # For commands and panels

    @property
    def is_editing(self) -> bool:
        return self._pages.currentWidget() is self.docks

    @property
    def device(self) -> str:
        return solver_device(self.model.solver.message)

    def add_panel(self, title: str, panel: QWidget, key: str, tabs: QTabWidget | None = None) -> None:
        """A tab at the bottom, unless other `tabs` are given, and its entry in the View menu."""
        (self.bottom if tabs is None else tabs).addTab(panel, title)
        self._add_shortcut(title, panel, key)

    def show_panel(self, panel: QWidget) -> None:
        if panel is self.pad and self.pad.isHidden():
            self.forms.setCurrentWidget(self.inspector)
        self.docks.reveal(panel)

    def say(self, text: str) -> None:
        """Something that needs no answer, and may be missed. Anything else goes to `notices`."""
        self.status.showMessage(text, _MESSAGE_MS)

    def show_start_page(self) -> None:
        finish_typing()
        self.start_page.fill(self.workspace.project.name if self.workspace.project else None)
        self._turn_to(self.start_page)
        self.start_page.setFocus()

    def show_editor(self) -> None:
        if self.workspace.project:
            self._turn_to(self.docks)
            self.editor.setFocus()

    # The rest

    def _add_shortcut(self, title: str, panel: QWidget, key: str) -> None:
        def go() -> None:
            self.show_panel(panel)
            panel.setFocus(Qt.FocusReason.ShortcutFocusReason)

        self.panels_menu.addAction(action(self, title, go, key))

    def _turn_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        menus = [self.menus[title].menuAction() for title in ("Edit", "Layer")]
        for each in (*self.needs_project, *menus):
            each.setEnabled(self.is_editing)
        for part in (self.toolbar, self.status.costs):
            part.setVisible(self.is_editing)
        self.page_changed.emit()

    def _start_project(self) -> None:
        for dialog in filter(Dialog.isModal, self.findChildren(Dialog)):
            dialog.reject()  # from work that ended meanwhile, and meant for the project before
        self.notices.clear()
        self.consent.forget()
        self.show_editor()

    def _show_title(self) -> None:
        project = self.workspace.project
        self.setWindowTitle(f"{project.name.replace('[*]', '[*][*]')}[*] – Blobwire" if project else "Blobwire")
        self.setWindowModified(self.workspace.is_modified)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """A question inside a drop would freeze the program that it came from, so the drop ends first."""
        if paths := dropped_paths(event.mimeData()):
            event.acceptProposedAction()
            self.background.courier.post(self._take, paths[0])

    def _take(self, path: Path) -> None:
        if is_picture(path) and self.is_editing:
            self.pad.open_picture(path)
        else:
            self.files.open_path(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.is_closed or self.files.may_leave():
            self.shut_down()
        else:
            event.ignore()

    def interrupt(self) -> None:
        """Ctrl+C in the terminal, or a request to end: a run gets its snapshot, and edits are offered back later."""
        self.interrupted.emit()
        self.shut_down()

    def shut_down(self) -> None:
        """End every thread and process, without a question."""
        if not self.is_closed:
            self.is_closed = True
            self.training.finish()
            self.tasks.cancel_all()
            self.closed.emit()
            self.hide()
            self.kernels.close()
            self.engine.close()
            self.background.close()
