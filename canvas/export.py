"""The diagram as an SVG, PNG, PDF or JPEG file."""

import math
import re
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF, QSizeF
from PySide6.QtGui import QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter, QTransform
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem

from ..engine.analysis import Facts
from ..engine.check import Report, check_document
from ..proto.errors import BlobwireError
from ..proto.files import PathLike, write_bytes
from ..proto.messages import NetState
from ..proto.net_document import NetDocument
from .arrangement import Arrangement, arranged
from .diagram import Diagram, draw_up
from .geometry import Direction
from .graph import Graph, graph_of
from .painting import color
from .scene import DiagramScene
from .theme import PAPER, Theme
from .waiting import off_thread, with_pauses

FORMATS = {".svg": "SVG drawing", ".png": "PNG image", ".pdf": "PDF document", ".jpg": "JPEG image"}

_MARGIN = 20
_PNG_SCALE = 2
_PNG_LONGEST_SIDE = 32000
_PNG_MOST_PIXELS = 40e6
_PDF_LONGEST_SIDE = 14400  # points; PDF readers stop at 200 inches


def draw_net(
    net: NetDocument, path: PathLike, facts: Facts, direction: Direction = Direction.DOWN, state: NetState | None = None
) -> None:
    """Lay a net out and export it: the layers of one state, or all of them. Needs a QApplication."""
    graph = graph_of(net)
    report = check_document(net, facts, [state] if state else None)
    export_diagram(laid_out(graph, report, Arrangement(direction=direction), bool(state)), path)


def laid_out(graph: Graph, report: Report, arrangement: Arrangement, checked_only: bool) -> Diagram:
    """The diagram for a picture. Unless nodes were placed by hand, the layers of other states leave no holes."""
    if arrangement.automatic:
        shown = {key for key, index in graph.net.index.items() if report.layer(index)} if checked_only else None
        arrangement = arranged(graph, arrangement, shown)
    return draw_up(graph, report, arrangement, checked_only, {})


def export_diagram(diagram: Diagram, path: PathLike, theme: Theme = PAPER) -> None:
    """The suffix chooses the format. The picture shows the net alone, without the selection or problem marks."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise BlobwireError(f"Cannot draw {path}: the name must end in {', '.join(FORMATS)}.")
    if not diagram.nodes:
        raise BlobwireError("There are no layers to draw.")
    scene = DiagramScene(theme)
    scene.show_diagram(diagram.without_marks())
    area = scene.bounds_with_labels().adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
    longest = max(area.width(), area.height())
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    if suffix in (".png", ".jpg"):
        scale = min(_PNG_SCALE, _PNG_LONGEST_SIDE / longest, math.sqrt(_PNG_MOST_PIXELS / area.width() / area.height()))
        image = QImage((area.size() * scale).toSize(), QImage.Format.Format_RGB32)
        _paint(scene, area, image, QSizeF(image.size()))
        off_thread(partial(image.save, buffer, suffix[1:], 92 if suffix != ".png" else -1))
    elif suffix == ".svg":
        drawing = QSvgGenerator()
        drawing.setOutputDevice(buffer)
        drawing.setResolution(96)
        drawing.setSize(area.size().toSize())
        drawing.setViewBox(QRectF(0, 0, area.width(), area.height()))
        drawing.setTitle(Path(path).stem)
        drawing.setDescription("")
        _paint(scene, area, drawing, area.size())
    else:
        document = QPdfWriter(buffer)
        document.setResolution(96)
        document.setTitle(Path(path).stem)
        size = area.size() * min(0.75, _PDF_LONGEST_SIDE / longest)
        document.setPageSize(QPageSize(size, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
        document.setPageMargins(QMarginsF())
        _paint(scene, area, document, QSizeF(document.width(), document.height()))
    content = bytes(buffer.data().data())
    off_thread(lambda: write_bytes(path, _for_any_reader(content) if suffix == ".svg" else content))


def _for_any_reader(svg: bytes) -> bytes:
    """With other fonts for those who lack ours. Qt escapes the quotes in a name, so only attributes match."""
    svg = re.sub(rb' font-family="[^"]*', lambda found: found[0] + b", Helvetica, Arial, sans-serif", svg)
    return svg.replace(b"<svg ", b'<svg style="font-variant-ligatures: none" ', 1)


def _paint(scene: DiagramScene, area: QRectF, device: QPaintDevice, size: QSizeF) -> None:
    """Item by item, since the scene's own `render` would hold up the window until it had finished."""
    scale, option = min(size.width() / area.width(), size.height() / area.height()), QStyleOptionGraphicsItem()
    onto_device = QTransform.fromScale(scale, scale).translate(-area.left(), -area.top())
    with QPainter(device) as painter:
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        painter.fillRect(QRectF(0, 0, size.width(), size.height()), color(scene.kit.theme.canvas))
        for item in with_pauses(sorted(scene.items(), key=QGraphicsItem.zValue)):
            painter.setTransform(item.sceneTransform() * onto_device)
            item.paint(painter, option, None)
