"""What the log says about nets before they run."""

import math
from collections.abc import Iterable

from ..backends.devices import CPU, find_gpu
from ..checks.solver import check_solver
from ..layer import SourceLayer
from ..log import log
from ..net import Net
from ..problems import Problem, Severity
from ..solver import Solver


def log_net(net: Net) -> None:
    """Shapes and memory, in the lines that people search Caffe's log for."""
    memory = 0
    for node in net.nodes:
        log.info("Setting up %s", node.name)
        for shape in (link.data.shape for link in node.tops):
            log.info("Top shape: %s(%d)", "".join(f"{size} " for size in shape), math.prod(shape))
            memory += 4 * math.prod(shape)
    log.info("Memory required for data: %d", memory)
    # The solver judges all-zero weights by itself, once any trained ones are loaded.
    _log_warnings(problem for problem in net.analysis.problems if "filler" not in str(problem.field))


def log_solver(solver: Solver) -> None:
    settings = solver.settings
    for net in (solver.net, *solver.test_nets):
        log_net(net)
    _log_warnings(check_solver(settings))
    if solver.device != CPU:
        log.info("Using %s", find_gpu(solver.device.partition(":")[2] or 0))
    for net, batches in zip(solver.test_nets, settings.test_iter, strict=True):
        for node in net.nodes:
            count = node.layer.facts.count if isinstance(node.layer, SourceLayer) else 0
            if count and batches and (tested := batches * node.tops[0].data.shape[0]) != count:
                log.warning('A test reads %d samples, but layer "%s" has %d.', tested, node.name, count)


def _log_warnings(problems: Iterable[Problem]) -> None:
    for problem in problems:
        if problem.severity is Severity.WARNING:
            log.warning("%s", problem)
