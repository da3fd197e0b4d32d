"""Opening the net that a command's flags describe."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...engine.net import Net
from ...engine.runs.net_log import log_net
from ...engine.weights import require_weights
from ..flags import chosen_device
from ..terminal import placing_problems


@contextmanager
def open_net(options: Namespace, phase: str, weights: Path | None = None) -> Iterator[Net]:
    """From `model`, `gpu`, `level` and `stage`. Weights must cover every layer that has any."""
    device = chosen_device(options.gpu) or "cpu"
    with placing_problems(options.model):
        net = Net(options.model, phase, level=options.level or 0, stages=options.stage, device=device, fill=not weights)
    with net:
        if weights:
            require_weights(net.load_weights(weights).missing)
        log_net(net)
        yield net
