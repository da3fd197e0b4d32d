"""The lines that Caffe logs as it trains."""

import time

from ..proto.messages import SolverParameter
from .buffer import Floats
from .learning_rate import step_number
from .log import log, output_lines
from .net import Net


class SolverLog:
    def __init__(self, settings: SolverParameter) -> None:
        self.settings = settings
        self.start_clock(0)

    def start_clock(self, iteration: int) -> None:
        self._since = time.perf_counter(), iteration

    def trained(self, net: Net, iteration: int, loss: float, rate: float) -> None:
        settings = self.settings
        if settings.lr_policy == "multistep" and iteration in settings.stepvalue:
            log.info("MultiStep Status: Iteration %d, step = %d", iteration, step_number(settings, iteration))
        if settings.display < 1 or iteration % settings.display:
            return
        then, last = self._since
        self.start_clock(iteration)
        seconds = self._since[0] - then
        speed = f"{(iteration - last) / seconds:g} iter/s, {seconds:g}s/{settings.display} iters"
        log.info("Iteration %d (%s), loss = %g", iteration, speed, loss)
        log_outputs("Train", net, {name: net.blobs[name].data_buffer.read() for name in net.outputs})
        log.info("Iteration %d, lr = %g", iteration, rate)


def log_outputs(phase: str, net: Net, outputs: dict[str, Floats]) -> None:
    weights = {link.name: link.loss_weight for link in net.passes.weighted}
    for number, line in enumerate(output_lines(outputs, weights)):
        log.info("    %s net output #%d: %s", phase, number, line)
