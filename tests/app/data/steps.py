"""What someone does in the Data panel."""

from PySide6.QtWidgets import QApplication

from blobwire.app.data.commands import DataCommands
from blobwire.app.data.dialogs import UseDialog
from blobwire.app.data.import_dialog import ImportDialog
from tests.app.window.user import wait_until


def data_panel(user):
    """Once it shows samples."""
    panel = user.window.features[DataCommands].panel
    tabs = user.window.bottom
    user.click(tabs.tabBar(), tabs.tabBar().tabRect(tabs.indexOf(panel)).center())
    wait_until(lambda: panel.grid.loaded)
    return panel


def dialog_of(kind, user):
    def is_open():
        assert not user.window.notices.texts or user.window.tasks.running or QApplication.activeModalWidget(), (
            user.notices
        )
        return isinstance(found := QApplication.activeModalWidget(), kind) and found

    dialog = wait_until(is_open)
    dialog.activateWindow()
    wait_until(dialog.isActiveWindow)
    return dialog


def choose_source(user, path):
    """Gives the import dialog, once it has looked at `path`."""
    user.press("Ctrl+Shift+D")
    dialog = dialog_of(ImportDialog, user)
    user.click(dialog.path)
    QApplication.clipboard().setText(str(path))
    user.press("Ctrl+V")
    wait_until(lambda: dialog.source or dialog.found.property("role") == "error")
    return dialog


def connect(user):
    """Take every offer for the data set that was just made or chosen."""
    user.push("Connect", dialog_of(UseDialog, user))
    user.activate()
    user.wait_for_data()


def import_and_connect(user, path):
    user.push("Import", choose_source(user, path))
    connect(user)
