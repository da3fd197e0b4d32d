"""What rank 0 and the others each do. Only rank 0 reads the solver, tests, logs and writes."""

from __future__ import annotations

import os
from pathlib import Path

from ...proto.errors import BlobwireError
from ...proto.messages import SolverParameter
from ..backends.devices import CPU, NoGpuError, find_gpu, gpus, listed_gpus
from ..data.share import Share
from ..iteration import DivergedError
from ..log import log
from ..pycaffe import runtime
from ..solver import Solver
from .sharing import take_share
from .stepping import END, Bundle, RankError, SharedIteration, meet
from .world import World

_LEADERS_OWN = (
    "test_net",
    "test_net_param",
    "test_state",
    "test_iter",
    "test_interval",
    "snapshot",
    "display",
    "weights",
)


def enter(world: World) -> None:
    """Before any net is made."""
    world.share_cores()
    runtime.set_solver_count(world.size)
    runtime.set_solver_rank(world.rank)


def rank_device(world: World, listed: str, settings: SolverParameter) -> str | None:
    """The ranks of each machine take the `listed` GPUs in turn, or else those from the solver's device_id on."""
    if listed:
        if world.local_rank >= len(chosen := listed_gpus(listed)):
            raise NoGpuError(f"-gpu {listed} names fewer GPUs than this machine has ranks. Each needs one.")
        return chosen[world.local_rank].device
    if settings.HasField("solver_mode") and settings.solver_mode == settings.GPU and gpus():
        return find_gpu(settings.device_id + world.local_rank).device
    return CPU if world.rank else None  # rank 0 says so if the solver wanted a GPU


def lead(world: World, solver: Solver, folder: Path) -> None:
    """Once rank 0's solver has its weights. From then on, the others take part in each of its steps."""
    take_share(solver.net, Share(0, world.size))
    settings = SolverParameter()
    settings.CopyFrom(solver.settings)
    for name in _LEADERS_OWN:
        settings.ClearField(name)
    world.announce()
    world.tell((settings.SerializeToString(), Path.cwd(), folder, solver.iteration, solver.net.state()))
    meet(world)
    _join(world, solver)
    log.info("Training on %d ranks, so the batch is %d times the net's.", world.size, world.size)


def dismiss(world: World) -> None:
    """Rank 0's last call, whether or not it got as far as to `lead`."""
    world.announce(END)


def follow(world: World, listed: str) -> None:
    """Returns when dismissed. Rank 0 reports what goes wrong."""
    if world.announce() == END:
        return
    try:
        with _helping_solver(world, listed) as solver:
            stepper = _join(world, solver)
            while (seed := world.announce()) != END:
                stepper.seed = seed
                solver.updater.set_rate(solver.rate, solver.iteration)
                stepper.run("outputs")
                solver.iteration += 1
    except (RankError, DivergedError):
        world.announce()


def _helping_solver(world: World, listed: str) -> Solver:
    packed, working_folder, folder, iteration, positions = world.tell()
    settings = SolverParameter.FromString(packed)
    try:
        _enter_folder(working_folder)
        solver = Solver(settings, folder=folder, device=rank_device(world, listed, settings), inspectable=False)
        take_share(solver.net, Share(world.rank, world.size))
        solver.iteration = iteration
        solver.net.restore(positions)
    except BlobwireError as error:
        meet(world, error)
    meet(world)
    return solver


def _enter_folder(folder: Path) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise BlobwireError(f"Cannot enter {folder}. Every machine needs the files at the same paths.") from error


def _join(world: World, solver: Solver) -> SharedIteration:
    for buffer in (*(each.blob.data_buffer for each in solver.net.learnables), *solver.updater.history):
        world.spread((bundle := Bundle([buffer])).collect())
        bundle.hand_back()
    solver.stepper = stepper = SharedIteration(solver, world)
    return stepper
