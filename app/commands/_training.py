"""What the commands that train have in common."""

import contextlib
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ...engine.iteration import DivergedError
from ...engine.progress import Progress
from ...engine.runs.metrics import Point
from ...engine.runs.planning import TakenError, queued_runs, rollback_point
from ...engine.runs.rules import Rules
from ...engine.runs.run import Run
from ...engine.runs.summary import Summary, table_rows
from ...engine.runs.trainer import Trainer
from ...engine.runs.watcher import Status, Watcher
from ...proto.errors import BlobwireError
from ..flags import FlagParser, chosen_device
from ..terminal import progress_bar
from ._tables import print_table


class Bar(Watcher):
    def __init__(self, progress: Progress, stage: str = "Training") -> None:
        self.progress, self.stage = progress, stage

    def progressed(self, status: Status, points: list[Point]) -> None:
        self.progress(self.stage, status.iteration, status.max_iter)


@contextlib.contextmanager
def signals(trainer: Trainer, effects: dict[str, str]) -> Iterator[None]:
    actions = {"stop": trainer.stop, "snapshot": trainer.request_snapshot, "none": lambda: None}
    chosen = {getattr(signal, name): actions[effect] for name, effect in effects.items() if hasattr(signal, name)}
    before = {number: signal.signal(number, lambda number, frame: chosen[number]()) for number in chosen}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def add_rule_flags(parser: FlagParser) -> None:
    parser.add_argument("--patience", type=int, metavar="N", help="stop after N tests without a gain (0: never)")
    parser.add_switch("keep_best", "keep the snapshot of the best test, or with --nokeep_best do not", None)


def chosen_rules(options: Namespace, folder: Path, is_recorded: bool = True) -> Rules | None:
    """The project's, with the flags' changes. None if there are no such flags."""
    changes = {name: value for name in Rules._fields if (value := getattr(options, name)) is not None}
    if changes.get("patience", 0) < 0:
        raise BlobwireError("--patience is a number of tests, so it cannot be negative.")
    if any(changes.values()) and not is_recorded:
        raise BlobwireError("--patience and --keep_best need a project, with its snapshot_prefix inside runs/.")
    return Rules.of(folder)._replace(**changes) if changes else None


@contextlib.contextmanager
def report_rollback(trainer: Trainer) -> Iterator[None]:
    try:
        yield
    except DivergedError as error:
        if not ((run := trainer.run) and (point := rollback_point(run))):
            raise
        command = shlex.join(["blobwire", "runs", str(run.project_folder), "rollback", run.name])
        raise DivergedError(f"{error}\nTo go back to {point}, run: {command}") from error


def add_queue_flags(parser: FlagParser) -> None:
    parser.add_switch("queue", "only add to the queue, which `blobwire runs PROJECT start` trains")
    parser.add_argument("--gpu", default="", metavar="ID", help="the GPU to use")
    add_rule_flags(parser)


def train_queued(folder: Path, options: Namespace, only: list[Run] | None = None) -> int:
    """A run that fails does not hold up the others. Ctrl+C stops one, and leaves the rest queued."""
    rules, device, status = chosen_rules(options, folder), chosen_device(options.gpu), 0
    while run := next((each for each in queued_runs(folder) if only is None or each in only), None):
        try:
            with (
                contextlib.chdir(folder),
                progress_bar("iterations") as progress,
                Trainer.of(run, Bar(progress, f"Run {run.name}"), device=device, rules=rules) as trainer,
                signals(trainer, {"SIGINT": "stop", "SIGHUP": "snapshot"}),
                report_rollback(trainer),
            ):
                trainer.train()
        except TakenError:
            continue
        except BlobwireError as error:
            if run in queued_runs(folder):
                raise
            print(f"Run {run.name}: {error}", file=sys.stderr)
            status = 1
        if run.info()["status"] == "stopped":
            break
    return status


def print_runs(summaries: list[Summary]) -> None:
    titles, *rows = table_rows(summaries)
    kept = [n for n, title in enumerate(titles) if title not in ("seed", "started") and any(row[n] for row in rows)]
    print_table([[row[n] for n in kept] for row in (titles, *rows)])
