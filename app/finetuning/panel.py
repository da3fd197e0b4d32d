"""Which layers get stored weights, and which are frozen."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from ...canvas.model import EditorModel
from ...engine.finetuning import table
from ...engine.finetuning.head import is_frozen
from ...engine.finetuning.matching import Match, Status
from ..widgets.appearance import theme
from ..widgets.panel import Caption, Panel, hint, show_either
from ..widgets.parts import action_button, column, row
from ..widgets.tables import FlatTable
from .source import StartingWeights

FROZEN = 1  # the column
_EMPTY = (
    "Training starts from random weights. To go on from trained ones, choose a caffemodel under Weights.\n"
    "To fine-tune a model in a project of its own, open its caffemodel with File > Open."
)


class FineTunePanel(Panel):
    wants_room = True
    gives_way_to_plots = True
    freeze_asked = Signal(object, bool)  # a match, and whether to freeze it

    def __init__(self, source: StartingWeights, model: EditorModel, commands: Sequence[QAction]) -> None:
        super().__init__(source.changed)
        self._source, self._model = source, model
        self.matches: list[Match] = []
        self.summary, self.hint = Caption(), hint(_EMPTY)
        self.table = FlatTable("Layers with weights")
        self.table.setHeaderLabels([table.TITLES[0], "Frozen", *table.TITLES[1:]])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        heading = row(4, self.summary, *(action_button(each, with_text=True) for each in commands), margin=4, spacing=4)
        self.setLayout(layout := column(heading, self.hint, self.table, spacing=0))
        for part in (self.hint, self.table):
            layout.setStretchFactor(part, 1)
        self.table.itemChanged.connect(self._tick)
        self.table.currentItemChanged.connect(self._select)

    def refresh(self) -> None:
        source = self._source
        self.matches = source.matches() if source.entries else []
        self.hint.setText(source.error or (f"Reading {source.path.name}…" if source.path else _EMPTY))
        summary = f"{table.summary(self.matches)}, from {source.path.name}" if source.path and self.matches else ""
        self.summary.say(summary, str(source.path or ""))
        show_either(self.table, self.hint, bool(self.matches))
        self.table.blockSignals(True)
        while self.table.topLevelItemCount() > len(self.matches):  # rows are kept, as one may be being clicked
            self.table.takeTopLevelItem(len(self.matches))
        for position, match in enumerate(self.matches):
            self._fill(self.table.topLevelItem(position) or QTreeWidgetItem(self.table), match)
        self.table.blockSignals(False)

    def _fill(self, item: QTreeWidgetItem, match: Match) -> None:
        name, *texts = table.match_row(match)
        for position, text in enumerate([name, "", *texts]):
            item.setText(position, text)
        colors = theme()
        tones = {Status.LOADED: colors.success, Status.MISFIT: colors.warning, Status.FRESH: colors.accent}
        item.setForeground(FROZEN + 1, QColor(tones.get(match.status, colors.muted)))
        state = None
        if match.layer_id is not None:
            frozen = is_frozen(self._model.net.layer(match.layer_id), match.parameters)
            state = Qt.CheckState.Checked if frozen else Qt.CheckState.Unchecked
        item.setData(FROZEN, Qt.ItemDataRole.CheckStateRole, state)

    def _tick(self, item: QTreeWidgetItem) -> None:
        is_ticked = item.checkState(FROZEN) is Qt.CheckState.Checked
        self.freeze_asked.emit(self.matches[self.table.indexOfTopLevelItem(item)], is_ticked)

    def _select(self, item: QTreeWidgetItem | None) -> None:
        if item and (layer := self.matches[self.table.indexOfTopLevelItem(item)].layer_id) is not None:
            self._model.select([layer])
