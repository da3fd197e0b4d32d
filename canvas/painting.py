"""Fonts, colours and glyphs for drawing the canvas, made once for each theme."""

from collections.abc import Callable
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QFontInfo,
    QFontMetricsF,
    QGuiApplication,
    QPainter,
    QPainterPath,
    QPen,
    QTransform,
)

from .icons import outline
from .theme import Theme

_LONGEST_TEXT = 200
_NARROWER = ("Inter", "Roboto", "Noto Sans", "Liberation Sans", "Nimbus Sans", "DejaVu Sans Condensed")


@cache
def color(name: str, alpha: int = 255) -> QColor:
    found = QColor(name)
    found.setAlpha(alpha)
    return found


@cache
def pen(name: str, width: float = 1, cosmetic: bool = False, dashed: bool = False) -> QPen:
    made = QPen(color(name), width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap)
    made.setCosmetic(cosmetic)
    return made


@cache
def mix(base: str, tint: str, amount: float) -> str:
    under, over = QColor(base), QColor(tint)
    channels = [(under.red(), over.red()), (under.green(), over.green()), (under.blue(), over.blue())]
    return QColor(*(round(low + (high - low) * amount) for low, high in channels)).name()


@cache
def glyph(icon: str, size: int) -> QPainterPath:
    """An icon as an outline about the origin, so that it stays sharp, and exported files need no icon font."""
    path = QTransform.fromScale(size, size).map(outline(icon))
    return path.translated(-path.boundingRect().center())


@cache
def font_family() -> str:
    """The desktop's own, unless that is the very wide fallback of a bare Linux system."""
    usual = QFontInfo(QGuiApplication.font()).family()
    narrower = (family for family in _NARROWER if QFontDatabase.hasFamily(family))
    return next(narrower, usual) if usual.startswith("DejaVu") else usual


def plain_font(font: QFont) -> QFont:
    """The font in our family, without the alternates that would show the name conv3x3 as conv3×3."""
    font.setFamily(font_family())
    font.setFeature(QFont.Tag("calt"), 0)
    return font


class Lettering:
    """One of the canvas's fonts. Its text is always plain."""

    def __init__(self, size: int, weight: QFont.Weight = QFont.Weight.Normal) -> None:
        self.font = plain_font(QFont())
        self.font.setPixelSize(size)
        self.font.setWeight(weight)
        self.font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # widths then scale with the zoom
        self._metrics = QFontMetricsF(self.font)
        self._rise = self._metrics.capHeight() / 2
        self.width: Callable[[str], float] = lru_cache(maxsize=1024)(self._metrics.horizontalAdvance)

    def fit(self, text: str, width: float, mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight) -> str:
        text = text[:_LONGEST_TEXT]
        if not text.isprintable():
            text = "".join(letter if letter.isprintable() else " " for letter in text)
        return self._metrics.elidedText(text, mode, max(width, 0))

    def draw(self, painter: QPainter, x: float, middle: float, text: str, ink: str) -> None:
        painter.setFont(self.font)
        painter.setPen(color(ink))
        painter.drawText(QPointF(x, middle + self._rise), text)


class Kit:
    """What items draw with. They share one, so a change of theme or detail reaches them all."""

    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self.title = Lettering(12, QFont.Weight.DemiBold)
        self.small = Lettering(10)
        self.link = Lettering(11)
        self.caption = Lettering(10, QFont.Weight.DemiBold)
        self.badge = Lettering(8, QFont.Weight.Bold)
        self.distant = Lettering(20, QFont.Weight.DemiBold)
        self.zoom = 1.0
        self.dimmed = False  # while some nodes are tinted, the others give up their colours from afar
