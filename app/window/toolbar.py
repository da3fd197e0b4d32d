"""The toolbar. Its buttons say their shortcuts, and leave the keyboard's focus where it is."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ..widgets.parts import name_keys


class Toolbar(QToolBar):
    def __init__(self) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(18, 18))
        self.setObjectName("toolbar")
        self.toggleViewAction().setVisible(False)
        self.buttons: dict[QAction, QToolButton] = {}
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._gap = self.addWidget(gap)

    def add(self, *parts: QAction | QWidget | None) -> None:
        """On the left, after what is there. None is a separator."""
        for part in parts:
            if part is None:
                self.insertSeparator(self._gap)
            else:
                self.insertWidget(self._gap, self._button(part) if isinstance(part, QAction) else part)

    def add_primary(self, action: QAction, longest_text: str) -> None:
        """It keeps its width as its text changes, so that its neighbours stay where the user is about to click."""
        self.insertWidget(self._gap, button := self._button(action, "primary"))
        button.setText(longest_text)
        button.setFixedWidth(button.sizeHint().width())
        button.setText(action.iconText())

        def centre() -> None:
            width = button.fontMetrics().horizontalAdvance
            spare = width(longest_text) - width(action.iconText())
            button.setStyleSheet(f"QToolButton {{ padding-left: {8 + spare // 2}px; padding-right: 0; }}")

        action.changed.connect(centre)
        centre()

    def add_menu(self, menu: QMenu, about: str) -> QToolButton:
        """A button that drops the menu down. Its text and icon are the caller's to set."""
        button = self._plain("menu")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setMenu(menu)
        button.setToolTip(about)
        self.add(button)
        return button

    def offer(self, action: QAction) -> QAction:
        """A link on the right. Hiding what is returned hides the link alone."""
        return self.addWidget(self._button(action, "link"))

    def _button(self, action: QAction, role: str = "") -> QToolButton:
        name_keys(action)
        button = self.buttons[action] = self._plain(role)
        button.setDefaultAction(action)
        return button

    def _plain(self, role: str) -> QToolButton:
        button = QToolButton()
        button.setIconSize(self.iconSize())
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setProperty("role", role)
        if role:
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        return button
