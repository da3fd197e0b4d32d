"""What someone does in the Results and Fine-tune panels."""

from blobwire.app.finetuning.commands import FineTuneCommands
from blobwire.app.results.commands import ResultsCommands
from tests.app.window.user import wait_until


def open_tab(user, feature):
    panel, tabs = user.window.features[feature].panel, user.window.bottom
    user.click(tabs.tabBar(), tabs.tabBar().tabRect(tabs.indexOf(panel)).center())
    return panel


def finish_tasks(user):
    wait_until(lambda: not user.window.tasks.running, 600)


def scores(user):
    """The Results panel, once the net has been tested."""
    panel = open_tab(user, ResultsCommands)
    finish_tasks(user)
    assert panel.evaluation, panel.hint.text()
    return panel


def click_cell(user, view, row, column):
    view.scrollTo(index := view.model().index(row, column))
    user.click(view.viewport(), view.visualRect(index).center())


def shown_samples(grid):
    wait_until(lambda: len(grid.loaded) >= len(grid.in_view()))
    return [sample for sample, _ in grid.loaded.values()]


def cells(view):
    model = view.model()
    return [[model.index(row, n).data() for n in range(model.columnCount())] for row in range(model.rowCount())]


def export(user, path):
    """Gives what the window then says."""
    with user.answering(path):
        user.press("Ctrl+Shift+F8" if path.suffix == ".onnx" else "Ctrl+Shift+F7")
    finish_tasks(user)
    return user.notices


def matches(user):
    """What the Fine-tune panel says of each layer."""
    panel = open_tab(user, FineTuneCommands)
    wait_until(lambda: user.window.features[FineTuneCommands].source.entries is not None)
    user.wait_for_data()
    return {row[0]: row[2] for row in cells(panel.table)}
