"""List, annotate, compare, resume and delete a project's runs, and train those in its queue."""

import inspect
from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path

from ...engine.doctor.checkup import Checkup
from ...engine.project import open_project
from ...engine.runs.comparison import compare_runs
from ...engine.runs.curves import export_curves
from ...engine.runs.log_import import import_log
from ...engine.runs.planning import delete_runs, queue_resume, queue_rollback, queue_run, queued_runs
from ...engine.runs.run import Run, find_run
from ...engine.runs.summary import RunList, summarise, table_rows
from ...engine.spreadsheet import write_csv
from ...proto.errors import BlobwireError
from ..flags import FlagParser, positive
from ._tables import print_table
from ._training import add_queue_flags, print_runs, train_queued


class _Actions:
    """Each public method is an action. Its docstring is the words that follow it, a colon and its help."""

    def __init__(self, options: Namespace) -> None:
        self._options, self._project = options, open_project(options.project)
        self._folder = self._project.folder

    def _run(self, name: str) -> Run:
        return find_run(self._folder, name)

    def _train(self, run: Run) -> int:
        status = 0 if self._options.queue else train_queued(self._folder, self._options, [run])
        print_runs([summarise(run)])
        return status

    def list(self, csv: str = "") -> None:
        """[FILE.csv]: the table of runs"""
        summaries = RunList(self._folder).read()
        if csv:
            write_csv(_csv_file(csv), table_rows(summaries))
        elif summaries:
            print_runs(summaries)
        else:
            print("There are no runs yet.")

    def show(self, name: str) -> None:
        """RUN: its scores, its snapshots and the doctor's last checkup"""
        summary = summarise(run := self._run(name))
        rows: list[tuple[object, object]] = list(zip(*table_rows([summary]), strict=True))
        rows += [("resumed from", summary.resumed_from), ("error", summary.error)]
        for snapshot in run.all_snapshots():
            rows.append(
                ("best snapshot" if snapshot.iteration == summary.best_iteration else "snapshot", snapshot.weights)
            )
        if summary.status != "damaged" and (stored := run.info().get("checkup")):
            checkup = Checkup.from_json(stored)
            rows.append(("checkup", f"at iteration {checkup.iteration}. {checkup.alarm}"))
            rows += [(f"  {layer}", f"{health.facts} {health.finding}") for layer, health in checkup.layers.items()]
        print_table([row for row in rows if row[1] not in (None, "")])

    def name(self, name: str, *words: str) -> None:
        """RUN TITLE: give it a title"""
        self._run(name).annotate(title=" ".join(words))

    def note(self, name: str, *words: str) -> None:
        """RUN TEXT: give it a note"""
        self._run(name).annotate(note=" ".join(words))

    def delete(self, name: str, *more: str) -> None:
        """RUN...: delete runs, with their snapshots"""
        delete_runs([*dict.fromkeys(map(self._run, (name, *more)))])

    def curves(self, csv: str, name: str, *more: str) -> None:
        """FILE.csv RUN...: export every point of their curves"""
        export_curves(_csv_file(csv), {summarise(run).label: run.metrics() for run in map(self._run, (name, *more))})

    def compare(self, first: str, second: str) -> None:
        """RUN RUN: how their nets and solvers differ"""
        one, other = self._run(first), self._run(second)
        print_table([("where", "field", one.name, other.name), *(each[:4] for each in compare_runs(one, other))])

    def resume(self, name: str, snapshot: str = "last") -> int:
        """RUN [N, best or start]: go on from a snapshot, in a new run; see --max_iter and --base_lr"""
        options = self._options
        return self._train(queue_resume(self._run(name), snapshot, max_iter=options.max_iter, base_lr=options.base_lr))

    def rollback(self, name: str) -> int:
        """RUN: go back to before it went wrong, in a new run with a lower rate"""
        return self._train(queue_rollback(self._run(name)))

    def add(self) -> None:
        """: queue the project's net and solver as they are now"""
        print_runs([summarise(queue_run(self._folder, self._project.read_net(), self._project.read_solver()))])

    def start(self) -> int:
        """: train the queued runs in turn"""
        if not (runs := queued_runs(self._folder)):
            raise BlobwireError("The queue is empty.")
        status = train_queued(self._folder, self._options)
        print_runs([summarise(run) for run in runs])
        return status

    def log(self, file: str) -> None:
        """FILE: keep the curves in a Caffe log as a run"""
        print_runs([summarise(import_log(self._folder, Path(file)))])


def _csv_file(name: str) -> str:
    """So that a word in the wrong place does not overwrite some other file."""
    if not name.lower().endswith(".csv"):
        raise BlobwireError(f'The file to write comes first and ends in .csv, which "{name}" does not.')
    return name


_HELP = {name: str(method.__doc__).partition(": ") for name, method in vars(_Actions).items() if name[0] != "_"}


def add_flags(parser: FlagParser) -> None:
    parser.formatter_class = RawDescriptionHelpFormatter
    actions = "\n".join(f"  {f'{name} {words}':32}{text}" for name, (words, _, text) in _HELP.items())
    parser.epilog = f'actions, where RUN is a number, a title or "last":\n{actions}'
    parser.add_argument("project", type=Path, help="a project's folder, or a net's file")
    parser.add_argument("action", nargs="?", default="list", choices=_HELP, metavar="ACTION", help="(default: list)")
    parser.add_argument("words", nargs="*", metavar="...", help="see below")
    parser.add_argument("--max_iter", type=positive, help="for resume: the iteration to train up to")
    parser.add_argument("--base_lr", type=float, help="for resume: another base learning rate")
    add_queue_flags(parser)


def run(options: Namespace) -> int | None:
    act = getattr(_Actions(options), options.action)
    try:
        inspect.signature(act).bind(*options.words)
    except TypeError:
        raise BlobwireError(f"usage: blobwire runs PROJECT {options.action} {_HELP[options.action][0]}") from None
    return act(*options.words)
