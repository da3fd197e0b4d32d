"""`caffe.get_solver` and the solver classes."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import ClassVar

from ...proto import prototxt
from ...proto.messages import SolverParameter
from .. import solver as library
from ..log import log
from ..observer import Observer
from ..runs.net_log import log_solver
from ..snapshots import snapshot_prefix
from .net import FileName, Net, path_of
from .runtime import CaffeError, as_caffe_errors, settings, start_log


class _Callbacks(Observer):
    def __init__(self) -> None:
        self.on_start: list[Callable[[], object]] = []

    def starting(self, iteration: int) -> None:
        for callback in self.on_start:
            callback()


class Solver:
    """Follows the file's `type`, which its subclasses replace with their own. All ignore `solver_mode`."""

    _type: ClassVar[str] = ""

    def __init__(self, filename: FileName) -> None:
        start_log()
        path, self._callbacks = path_of(filename), _Callbacks()
        with as_caffe_errors():
            given = deepcopy(prototxt.read_solver(path))
            if self._type not in ("", given.type) and given.HasField("type"):
                log.warning(
                    "%s ignores the type %s in %s; get_solver follows it.", type(self).__name__, given.type, path
                )
            given.type = self._type or given.type
            given.ClearField("solver_mode")
            policy, given.lr_policy = given.lr_policy, given.lr_policy or "fixed"
            self._solver = solver = library.Solver(
                given, folder=path.parent, observer=self._callbacks, random=settings.random, device=settings.device,
                share_late=True,
            )  # fmt: skip
        solver.settings.lr_policy = policy  # a script that updates the weights itself needs none
        solver.snapshot_prefix = snapshot_prefix(given, path, path.parent)
        self.net, self.test_nets = Net.over(solver.net), [Net.over(net) for net in solver.test_nets]
        self.net._before_loading = solver.nets.share_weights
        log_solver(solver)

    @property
    def iter(self) -> int:
        return self._solver.iteration

    @property
    def lr(self) -> float:
        with as_caffe_errors():
            return self._solver.rate

    @property
    def param(self) -> SolverParameter:
        """Changes to the learning rate, `max_iter` and `display` take effect."""
        return self._solver.settings

    def step(self, iterations: int) -> None:
        with as_caffe_errors():
            self._solver.step(iterations)

    def solve(self, resume_file: FileName | None = None) -> None:
        if resume_file:
            self.restore(resume_file)
        with as_caffe_errors():
            self._solver.solve()

    def apply_update(self) -> None:
        with as_caffe_errors():
            self._solver.update()

    def restore(self, resume_file: FileName) -> None:
        with as_caffe_errors():
            self._solver.restore(path_of(resume_file))

    def snapshot(self) -> None:
        with as_caffe_errors():
            self._solver.snapshot()

    def share_weights(self, net: Net) -> None:
        net.share_with(self.net)

    def add_callback(self, on_start: Callable[[], object], on_gradients_ready: Callable[[], object]) -> None:
        self._callbacks.on_start.append(on_start)
        self._solver.stepper.gradients_ready.append(on_gradients_ready)


class SGDSolver(Solver):
    _type = "SGD"


class NesterovSolver(Solver):
    _type = "Nesterov"


class AdaGradSolver(Solver):
    _type = "AdaGrad"


class RMSPropSolver(Solver):
    _type = "RMSProp"


class AdaDeltaSolver(Solver):
    _type = "AdaDelta"


class AdamSolver(Solver):
    _type = "Adam"


def get_solver(filename: FileName) -> Solver:
    return Solver(filename)


class NCCL:
    def __init__(self, *arguments: object) -> None:
        raise CaffeError("There is no NCCL here. To train on several GPUs, use blobwire train -gpu 0,1.")

    @classmethod
    def new_uid(cls) -> NCCL:
        return cls()
