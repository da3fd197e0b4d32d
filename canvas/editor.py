"""The node editor as one widget: the canvas, what floats over it, and its actions."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QPoint, QPointF, QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget

from .commands import Commands
from .highlight import Highlight
from .icons import colored_icon
from .minimap import Minimap
from .model import EditorModel
from .node_item import FULL_DETAIL
from .overlays import Picker, Toast
from .painting import mix
from .prompts import Prompts
from .theme import LIGHT, Theme
from .view import NetView
from .view_chooser import ViewChooser

_STYLE = """
#toast {{ background: {t.panel}; color: {t.text}; border: 1px solid {t.border}; border-radius: 6px;
    padding: 7px 12px; }}
#toast[warning="true"] {{ background: {alert}; border-color: {t.error}; }}
#picker, #zoom {{ background: {t.panel}; border: 1px solid {t.border}; border-radius: 7px; }}
#picker QLabel {{ color: {t.muted}; background: transparent; }}
#picker QLineEdit {{ background: {t.field}; color: {t.text}; border: 1px solid {t.accent}; border-radius: 5px;
    padding: 4px 6px; selection-background-color: {t.selection}; selection-color: {t.text}; }}
#picker QListWidget {{ background: transparent; color: {t.text}; border: none; outline: none; }}
#picker QListWidget::item {{ padding: 3px 4px; border-radius: 4px; }}
#picker QListWidget::item:hover {{ background: {t.hover}; }}
#picker QListWidget::item:selected {{ background: {t.selection}; color: {t.text}; }}
#picker QScrollBar {{ background: transparent; width: 6px; margin: 0; }}
#picker QScrollBar::handle {{ background: {t.border}; border-radius: 3px; min-height: 24px; margin: 0; }}
#picker QScrollBar::add-line, #picker QScrollBar::sub-line {{ height: 0; }}
#picker QScrollBar::add-page, #picker QScrollBar::sub-page {{ background: none; }}
#zoom QToolButton {{ background: transparent; color: {t.muted}; border: none; border-radius: 4px; padding: 3px; }}
#zoom QToolButton:hover {{ background: {t.hover}; }}
"""


class NetEditor(QWidget):
    layer_activated = Signal(int)  # by a double click

    def __init__(self, model: EditorModel, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.model = model
        self.view = NetView(model, self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.view)
        self.setFocusProxy(self.view)
        self.minimap = Minimap(self.view, self)
        self.toast = Toast(self)
        self.picker = Picker(self, self.view)
        self.prompts = Prompts(self.view, self.picker, self.reveal)
        self.view_chooser = ViewChooser(model)
        self.commands = Commands(self)
        self._zoom_bar, self._zoom_buttons = self._make_zoom_bar()

        model.refused.connect(self.toast.say)
        model.noticed.connect(lambda message: self.toast.say(message, warning=False))
        model.loaded.connect(self._start)
        model.changed.connect(self._follow_edit)
        model.net_changed.connect(self.picker.hide)  # its choices are of the net as it was
        model.selection_changed.connect(self._follow_selection)
        self.view.warned.connect(self.toast.say)
        self.view.typed.connect(self.prompts.add)
        self.view.wire_dropped.connect(self.prompts.add_to_wire)
        self.view.double_clicked.connect(self._double_click)
        self.view.moved.connect(self._place_overlays)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._context_menu)
        self.set_theme(LIGHT)
        self._start()

    def set_theme(self, theme: Theme) -> None:
        self.view.set_theme(theme)
        self.setStyleSheet(_STYLE.format(t=theme, alert=mix(theme.panel, theme.error, 0.12)))
        for icon, button in self._zoom_buttons.items():
            if icon:
                button.setIcon(colored_icon(icon, theme.muted))
        self.minimap.redraw()

    def set_notes(self, notes: Mapping[int, str]) -> None:
        """Show a few characters on some layers, such as their measured times."""
        self.view.notes = notes
        self.view.refresh()

    def set_highlights(self, highlights: Mapping[str, Highlight]) -> None:
        """Give the layers of these names a badge, a tint and a tooltip, in place of any earlier ones."""
        self.view.highlights = highlights
        self.view.refresh()
        self.minimap.redraw()

    def reveal(self, layer: int) -> None:
        """Bring a layer into view, near enough to read, leaving a view that hides it."""
        if layer not in self.view.diagram_scene.diagram.node_of:
            self.model.set_view(None)
        extent = self.view.diagram_scene.extent([layer])
        if self.view.zoom < FULL_DETAIL:
            self.view.look_at(extent.center(), 1)
        self.view.bring_into_view(extent)

    def _start(self) -> None:
        self.picker.hide()
        self.toast.hide()
        if self.view.notes or self.view.highlights:
            self.view.notes = {}
            self.set_highlights({})
        self.minimap.redraw()
        self.view.show_start()

    def _follow_edit(self) -> None:
        if self.view.keeps_fitted and self.model.arrangement.automatic and not self.view.is_pressed:
            self.view.keep_fitted()
        self.minimap.redraw_soon()

    def _follow_selection(self) -> None:
        selection = self.model.selection
        if selection and not self.view.is_pressed:
            extent = self.view.diagram_scene.extent(selection)
            if not (extent.isNull() or (selection[1:] and extent.intersects(self.view.visible))):
                self.view.bring_into_view(self.view.diagram_scene.extent(selection[-1:]))

    def _double_click(self, point: QPointF) -> None:
        item, frame = self.view.node_at(point), self.view.frame_at(point)
        if item and not item.node.is_group:
            self.layer_activated.emit(item.key)
        elif layers := item.node.layers if item else frame.layers if frame else ():
            self.model.select(layers)
            self.commands.toggle_fold()
        elif label := self.view.label_at(point):
            self.prompts.rename_blob(label.port)
        elif self.view.diagram_scene.marked:
            self.prompts.add()
        else:
            self.prompts.add_at(point)

    def _context_menu(self, pixel: QPoint) -> None:
        point, commands, model = self.view.mapToScene(pixel), self.commands, self.model
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if item := self.view.node_at(point):
            if not set(item.node.layers) <= set(model.selection):
                model.select(item.node.layers)
            for problem in [p for p in model.problems if p.fix and model.layer_of(p) in item.node.layers][:4]:
                label = problem.fix.label.replace("&", "&&") if problem.fix else ""
                menu.addAction(f"Fix: {label}", partial(model.apply_fix, problem))
            actions = [None, *commands.layer_menu[:-1], *commands.edit_menu[2:9]]
        elif wire := self.view.wire_at(point):
            model.select(())
            self.view.mark(wire)
            actions = [commands.add, commands.rename_blob, commands.delete]
        else:
            menu.addAction("Add Layer Here…", lambda: self.prompts.add_at(point))
            actions = [commands.paste, commands.select_all, None, commands.arrange, commands.fit, commands.export]
        for action in actions:
            if action is None:
                menu.addSeparator()
            elif action.isEnabled():
                menu.addAction(action)
        menu.popup(self.view.viewport().mapToGlobal(pixel))

    def _make_zoom_bar(self) -> tuple[QFrame, dict[str, QToolButton]]:
        bar = QFrame(self)
        bar.setObjectName("zoom")
        layout = QHBoxLayout(bar)
        layout.setContentsMargins(3, 3, 3, 3)
        layout.setSpacing(0)
        commands, buttons = self.commands, {}
        for icon, action in {
            "mdi6.minus": commands.zoom_out,
            "": commands.actual_size,
            "mdi6.plus": commands.zoom_in,
            "mdi6.fit-to-screen-outline": commands.fit,
        }.items():
            button = buttons[icon] = QToolButton()
            button.setIconSize(QSize(16, 16))
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setToolTip(f"{action.iconText()} ({action.shortcut().toString()})")
            button.setAccessibleName(action.iconText())
            button.clicked.connect(action.trigger)
            layout.addWidget(button)
        buttons[""].setMinimumWidth(48)
        return bar, buttons

    def _place_overlays(self) -> None:
        self._zoom_buttons[""].setText(f"{self.view.zoom:.0%}")
        self._zoom_bar.adjustSize()
        self._zoom_bar.move(12, self.view.height() - self._zoom_bar.height() - 12)
        self.minimap.follow()
