"""Train a net, as `caffe train` does. In a project, the run is kept in its runs folder."""

import contextlib
import functools
from argparse import Namespace
from pathlib import Path

from ...engine.backends.devices import listed_gpus
from ...engine.cluster.launching import relaunch
from ...engine.cluster.ranks import rank_device
from ...engine.cluster.world import is_launched
from ...engine.paths import find_input
from ...engine.project import NET_FILE, RUNS_FOLDER, SOLVER_FILE, net_field
from ...engine.runs.trainer import Trainer
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ..flags import FlagParser, add_caffe_flags, chosen_device, comma_list, optional_path
from ..terminal import placing_problems, progress_bar
from ._ranks import Leader, train_as_rank
from ._training import Bar, add_rule_flags, chosen_rules, report_rollback, signals

_EFFECTS = ("stop", "snapshot", "none")


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("project", nargs="?", type=Path, help="a project's folder, in place of --solver")
    parser.add_argument("--solver", type=optional_path, help="the solver's prototxt")
    parser.add_argument("--snapshot", type=optional_path, help="a .solverstate to go on from")
    parser.add_argument("--weights", type=comma_list, default=[], help="caffemodels to start from, separated by commas")
    parser.add_argument("--sigint_effect", choices=_EFFECTS, default="stop", help="what Ctrl+C does (default: stop)")
    parser.add_argument("--sighup_effect", choices=_EFFECTS, default="snapshot", help="likewise (default: snapshot)")
    add_rule_flags(parser)
    add_caffe_flags(parser)


def run(options: Namespace) -> None:
    if is_launched():
        train_as_rank(functools.partial(_find_and_train, options), options.gpu)
    elif options.gpu and len(gpus := listed_gpus(options.gpu)) > 1:
        relaunch(len(gpus), ["train", *options.as_typed])
    else:
        _find_and_train(options, None)


def _find_and_train(options: Namespace, leader: Leader | None) -> None:
    if options.snapshot and options.weights:
        raise BlobwireError("Give --snapshot to go on with a run, or --weights to start a new one, but not both.")
    if bool(options.project) == bool(options.solver):
        raise BlobwireError("Say what to train: give either --solver FILE or a project's folder.")
    path = options.solver or options.project
    resume, weights = options.snapshot, [Path(name) for name in options.weights]
    if not path.is_dir():
        _train(path, resume, weights, options, leader)
        return
    if not (path / SOLVER_FILE).is_file():
        raise BlobwireError(f"The folder {path} is not a project: it has no {SOLVER_FILE}.")
    resume, weights = resume and find_input(resume, path).absolute(), [find_input(w, path).absolute() for w in weights]
    with contextlib.chdir(path):  # or the files of a project in the working directory would be found first
        _train(Path.cwd() / SOLVER_FILE, resume, weights, options, leader)


def _train(path: Path, resume: Path | None, weights: list[Path], options: Namespace, leader: Leader | None) -> None:
    solver, folder = SolverDocument.read(path), path.parent
    solver.raise_errors(path)
    if options.stage:
        solver = solver.set("train_state.stage", [*solver.message.train_state.stage, *options.stage])
    if options.level is not None:
        solver = solver.set("train_state.level", options.level)
    name = getattr(solver.message, net_field(solver.message))
    net_path = find_input(name, folder) if name else None
    net, record = None, _is_in_project(solver, folder)
    if record and net_path:
        net = NetDocument.read(net_path)
        net.raise_errors(net_path)
    device = rank_device(leader.world, options.gpu, solver.message) if leader else chosen_device(options.gpu)
    with (
        placing_problems(net_path, path),
        progress_bar("iterations") as progress,
        Trainer(
            net, solver, folder, leader or Bar(progress),
            resume=resume, weights=weights, device=device, record=record, solver_path=path,
            rules=chosen_rules(options, folder, record),
        ) as trainer,
        signals(trainer, {"SIGINT": options.sigint_effect, "SIGHUP": options.sighup_effect}),
        report_rollback(trainer),
    ):  # fmt: skip
        trainer.train()


def _is_in_project(solver: SolverDocument, folder: Path) -> bool:
    """A solver that sends its snapshots anywhere but to the project's runs is obeyed, as Caffe would obey it."""
    runs, prefix = (folder / RUNS_FOLDER).resolve(), solver.message.snapshot_prefix
    goes_to_runs = runs in (folder / prefix).resolve().parents
    return goes_to_runs and all((folder / name).is_file() for name in (NET_FILE, SOLVER_FILE))
