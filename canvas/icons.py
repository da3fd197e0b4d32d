"""Material Design icons, from the font in qtawesome. Importing that package would add a quarter to the start-up."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QIconEngine, QPainter, QPainterPath, QPixmap, QRawFont, QTransform

_EM = 240


@cache
def _font() -> tuple[QRawFont, dict[str, str]]:
    package = find_spec("qtawesome")
    assert package and package.origin
    folder = Path(package.origin).with_name("fonts")
    font, codes = (next(folder.glob(f"materialdesignicons6-*.{suffix}")) for suffix in ("ttf", "json"))
    return QRawFont(str(font), _EM, QFont.HintingPreference.PreferNoHinting), json.loads(codes.read_bytes())


@cache
def outline(name: str) -> QPainterPath:
    """In a square of side 1 at the origin."""
    font, codes = _font()
    (glyph,) = font.glyphIndexesForString(chr(int(codes[name.removeprefix("mdi6.")], 16)))
    return QTransform.fromScale(1 / _EM, 1 / _EM).translate(0, font.ascent()).map(font.pathForGlyph(glyph))


@cache
def colored_icon(name: str, color: str, disabled: str = "") -> QIcon:
    return QIcon(_Engine(outline(name), color, disabled or color))


class _Engine(QIconEngine):
    def __init__(self, path: QPainterPath, *colors: str) -> None:
        super().__init__()
        self._path, self._colors = path, colors
        self._pixmaps: dict[tuple[QSize, bool], QPixmap] = {}

    def clone(self) -> QIconEngine:
        return _Engine(self._path, *self._colors)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        is_disabled, side = mode == QIcon.Mode.Disabled, min(rect.width(), rect.height())
        color = QColor(self._colors[is_disabled])
        color.setAlpha(150 if is_disabled else 255)
        place = QTransform(
            side, 0, 0, side, rect.x() + (rect.width() - side) / 2, rect.y() + (rect.height() - side) / 2
        )
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillPath(place.map(self._path), color)
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        if (key := (QSize(size), mode == QIcon.Mode.Disabled)) not in self._pixmaps:
            made = self._pixmaps[key] = QPixmap(size)
            made.fill(Qt.GlobalColor.transparent)
            if not made.isNull():
                with QPainter(made) as painter:
                    self.paint(painter, QRect(QPoint(), size), mode, state)
        return self._pixmaps[key]
