"""What commands show while they work: the log, progress bars, and problems with their lines."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..engine.log import log
from ..engine.problems import Problem, ProblemsError, Severity
from ..engine.progress import Progress, no_progress
from ..engine.runs.caffe_log import CaffeFormatter, glog_level
from ..proto.document import SolverDocument
from ..proto.errors import BlobwireError
from ..proto.files import make_folder
from ..proto.net_document import NetDocument


class _Terminal(logging.StreamHandler):
    """Writes lines above the progress bar, if there is one."""

    bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # training outlives a terminal that hangs up
            if self.bar is None:
                print(self.format(record), file=sys.stderr)
            else:
                self.bar.write(self.format(record), file=sys.stderr)


_terminal = _Terminal()


def start_logging(command: str, least_level: int, folder: Path | None) -> None:
    handlers: list[logging.Handler] = [_terminal]
    if folder is not None:
        make_folder(folder)
        name = f"blobwire.{command}.{time.strftime('%Y%m%d-%H%M%S')}.{os.getpid()}.log"
        handlers.append(logging.FileHandler(folder / name, encoding="utf-8", errors="backslashreplace", delay=True))
    for handler in handlers:
        handler.setFormatter(CaffeFormatter())
        handler.setLevel(glog_level(least_level))
    log.handlers = handlers
    log.setLevel(logging.INFO)


@contextmanager
def progress_bar(unit: str) -> Iterator[Progress]:
    """Only on a terminal, so that redirected logs stay as Caffe's parsers expect them."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from tqdm import tqdm

    def show(stage: str, done: int, total: int) -> None:
        if _terminal.bar is None or _terminal.bar.desc != stage:
            close()
            _terminal.bar = tqdm(desc=stage, total=total or None, initial=done, unit=f" {unit}", leave=False)
        _terminal.bar.update(done - _terminal.bar.n)

    def close() -> None:
        if _terminal.bar is not None:
            _terminal.bar.close()
            _terminal.bar = None

    try:
        yield show
    finally:
        close()


def format_problem(problem: Problem, path: Path | None) -> str:
    place = "".join(f"{part}:" for part in (path, problem.line) if part)
    kind = "" if problem.severity is Severity.ERROR else f"{problem.severity}: "
    return f"{place} {kind}{problem}".lstrip() + (f" (Fix: {problem.fix.label}.)" if problem.fix else "")


@contextmanager
def placing_problems(net_path: Path | None, solver_path: Path | None = None) -> Iterator[None]:
    """Say in which file and on which line each problem of a net or solver is."""
    try:
        yield
    except ProblemsError as error:
        net = NetDocument.read(net_path) if net_path else NetDocument()
        solver = SolverDocument.read(solver_path) if solver_path else SolverDocument()
        lines = []
        for problem in error.problems:
            path, span = None, None
            if problem.in_solver:
                path, span = solver_path, solver.locate(problem.field)
            elif problem.index is not None and problem.index < len(net.layers):
                layer = net.layers[problem.index]
                if layer.message.name == problem.layer:  # else it is in a separate test net
                    path, span = net_path, net.locate_in_layer(layer.id, problem.field)
            lines.append(format_problem(replace(problem, line=span and span.line), path))
        raise BlobwireError("\n".join(lines)) from error
