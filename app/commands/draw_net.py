"""Draw a net's diagram as an SVG, PNG, PDF or JPEG file. No display is needed."""

import os
from argparse import Namespace
from pathlib import Path

from ...engine.analysis import probe_now
from ...engine.custom.finding import find_layers_for
from ...engine.log import log
from ...engine.state import net_state
from ...proto.net_document import NetDocument
from ..flags import FlagParser, add_state


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("net", type=Path, help="the net's prototxt")
    parser.add_argument("image", type=Path, help="the file to write; its suffix chooses the format")
    parser.add_argument(
        "--rankdir", type=str.upper, choices=("LR", "TB", "RL", "BT"), default="LR",
        help="LR for left to right, TB for top to bottom; RL and BT are drawn as those",
    )  # fmt: skip
    parser.add_argument("--phase", type=str.upper, choices=("TRAIN", "TEST", "ALL"), default="ALL")
    add_state(parser)


def run(options: Namespace) -> int:
    from PySide6.QtWidgets import QApplication

    from ...canvas.export import draw_net
    from ...canvas.geometry import Direction

    net = NetDocument.read(options.net)
    for diagnostic in net.diagnostics:
        if diagnostic.kind == "syntax":  # the picture could lack layers or wires; a fork's fields do no harm
            raise net.error(diagnostic, options.net)
    find_layers_for(net.message.layer, options.net.parent)
    state = None
    if options.phase != "ALL":
        state = net_state(net.message, options.phase, options.level or 0, options.stage)
    if not QApplication.instance():
        QApplication(["blobwire", *(["-platform", "offscreen"] if os.name == "posix" else [])])
    direction = Direction.RIGHT if options.rankdir in ("LR", "RL") else Direction.DOWN
    draw_net(net, options.image, probe_now(options.net.parent), direction, state)
    log.info("Drew the net in %s", options.image)
    return 0
