"""What someone does in the Runs tab."""

from PySide6.QtCore import QPoint, Qt

from blobwire.app.runs.commands import RunCommands
from tests.app.window.user import PLAIN, wait_until


class RunsTab:
    def __init__(self, user):
        self.user, self.commands = user, user.window.features[RunCommands]
        self.panel, self.table, tabs = self.commands.panel, self.commands.panel.table, user.window.bottom
        user.click(tabs.tabBar(), tabs.tabBar().tabRect(tabs.indexOf(self.panel)).center())

    def _place(self, title):
        return [self.table.headerItem().text(place) for place in range(self.table.columnCount())].index(title)

    def column(self, title):
        """From top to bottom."""
        return [self.table.topLevelItem(n).text(self._place(title)) for n in range(self.table.topLevelItemCount())]

    def wait_for(self, title, *texts):
        wait_until(lambda: self.column(title) == list(texts))

    def sort_by(self, title):
        header = self.table.header()
        self.user.click(header.viewport(), QPoint(header.sectionViewportPosition(self._place(title)) + 20, 8))

    def point_of(self, name):
        row = wait_until(lambda: next((row for run, row in self.table.rows.items() if run.name == name), None))
        return QPoint(30, self.table.visualItemRect(row).center().y())

    def select(self, *names):
        for name in names:
            held = PLAIN if name == names[0] else Qt.KeyboardModifier.ControlModifier
            self.user.click(self.table.viewport(), self.point_of(name), modifiers=held)

    def plotted(self):
        """The points of each line in the chart, by the name of its run."""
        chart = self.panel.curves and self.panel.curves.chart
        if not (chart and chart.isVisible()):
            return {}
        return {chart._caption(name): items[1].getData() for name, items in chart._items.items()}

    def wait_for_statuses(self, *statuses):
        """Oldest first."""
        wait_until(lambda: tuple(each.status for each in self.panel.summaries) == statuses)
        if "running" not in statuses:
            self.user.wait_for_training()
