"""Training."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from ..proto import files, prototxt
from ..proto.errors import BlobwireError
from ..proto.messages import SolverParameter
from ..proto.upgrade import upgrade_solver
from .averaging import Average
from .backends.devices import solver_device
from .buffer import Floats
from .checks.solver import check_solver
from .iteration import DivergedError, Iteration
from .learning_rate import POLICIES, learning_rate
from .log import log
from .observer import Observer
from .passes import Keep
from .paths import find_input, weight_names
from .problems import raise_errors
from .random_stream import RandomStream
from .snapshots import Snapshot, read_snapshot, snapshot_prefix, write_snapshot
from .solver_log import SolverLog, log_outputs
from .training_nets import TrainingNets
from .update_rules import Updater
from .weights import LoadReport


class Solver:
    """Trains a net as a solver prototxt, or message, describes.

    With `inspectable`, every blob and diff can be read after `step`. Without, only outputs and blobs whose arrays
    were taken beforehand can, which needs less memory. The weights come out the same.
    `device` is "cpu", "cuda" or "cuda:N", and overrides the solver's solver_mode and device_id.
    With `share_late`, the test nets keep their own first weights until the solver first trains, tests or loads.
    """

    def __init__(
        self,
        settings: str | Path | SolverParameter,
        *,
        folder: Path | None = None,
        observer: Observer | None = None,
        random: RandomStream | None = None,
        device: str | None = None,
        inspectable: bool = True,
        fuse: bool = True,
        share_late: bool = False,
    ) -> None:
        path = None
        if not isinstance(settings, SolverParameter):
            path = Path(settings)
            folder, settings = folder or path.parent, prototxt.read_solver(path)
        self.settings = settings = upgrade_solver(settings)
        raise_errors(check_solver(settings))
        self.device = device = device or solver_device(settings)
        self.observer = observer or Observer()
        self.random = random or RandomStream()
        if settings.random_seed >= 0:
            self.random.seed(settings.random_seed)
        self.iteration = 0
        self.snapshot_prefix = snapshot_prefix(settings, path, folder)
        self.stop_requested = False  # set from any thread, or a signal handler, to end `step` or `solve` early
        self._last_keep: Keep = "blobs" if inspectable else "outputs"
        self._losses: deque[float] = deque(maxlen=settings.average_loss)
        self._has_started = False
        self._before_tests: dict[str, Any] | None = None
        self._log = SolverLog(settings)
        self.nets = TrainingNets(settings, folder, random=self.random, device=device, fuse=fuse)
        self.net, *self.test_nets = self.nets.all
        for net in self.nets.all:
            net.passes.breathe = lambda: self.observer.breathe()
        try:
            if not share_late:
                self.nets.share_weights()
            self.load_weights(find_input(name, folder) for name in weight_names(settings))
        except BaseException:
            self.close()
            raise
        self.updater = Updater(settings, self.net.learnables)
        self.stepper = Iteration(self.net, self.updater)

    def load_weights(self, paths: Iterable[str | Path]) -> list[LoadReport]:
        """Start from trained weights. Later files win."""
        return [self.nets.fine_tune(path) for path in paths]

    @property
    def rate(self) -> float:
        if self.settings.lr_policy not in POLICIES:  # a script may have changed it
            raise_errors(check_solver(self.settings))
        return learning_rate(self.settings, self.iteration)

    @property
    def smoothed_loss(self) -> float:
        """The mean over the last `average_loss` iterations."""
        return sum(self._losses) / max(len(self._losses), 1)

    def step(self, iterations: int = 1) -> None:
        """Train, with the tests, log lines and snapshots that fall due."""
        if not self._has_started:  # left until now, because weights may be loaded or written after it is made
            self.nets.check_can_learn()
            self.nets.share_weights()
            self.nets.warn_of_untrained()
            self._log.start_clock(self.iteration)
            self._has_started = True
        settings, end = self.settings, self.iteration + iterations
        self._losses.clear()
        while self.iteration < end:
            self.observer.between_batches()
            if self._is_due(settings.test_interval) and (self.iteration or settings.test_initialization):
                self._run_due_tests()
            if self.stop_requested:
                return
            self.observer.starting(self.iteration)
            rate = self.rate
            self.updater.set_rate(rate, self.iteration)
            try:
                loss = self.stepper.run(self._last_keep if self.iteration == end - 1 else "outputs")
            except DivergedError as error:
                raise self._explained(error) from None
            self._losses.append(loss)
            self._log.trained(self.net, self.iteration, self.smoothed_loss, rate)
            self.iteration += 1
            self.observer.trained(self.iteration - 1, loss, rate)
            if self._is_due(settings.snapshot):
                self.snapshot()

    def solve(self) -> None:
        """Train up to max_iter, or until a stop is requested, and write the last snapshot."""
        settings = self.settings
        if settings.max_iter <= self.iteration and not self._has_started:
            raise BlobwireError(
                f"There is nothing to train: the run is at {self.iteration} of {settings.max_iter} (max_iter)."
            )
        if settings.snapshot or settings.snapshot_after_train:
            files.make_folder(self.snapshot_prefix.parent)
        log.info("Solving %s", self.net.name)
        log.info("Learning Rate Policy: %s", settings.lr_policy)
        first = self.iteration
        self.step(settings.max_iter - first)
        if settings.snapshot_after_train and (self.iteration == first or not self._is_due(settings.snapshot)):
            self.snapshot()
        if self.stop_requested:
            log.info("Optimization stopped early.")
            return
        if self._is_due(settings.display):
            self.net.passes.forward(self.net.span(), self._last_keep)
            self._losses.append(self.net.loss)
            log.info("Iteration %d, loss = %g", self.iteration, self.smoothed_loss)
        if self._is_due(settings.test_interval):
            self._run_due_tests()
        log.info("Optimization Done.")

    def _run_due_tests(self) -> None:
        """A run that goes on from this iteration repeats them, so snapshots and stops must not show their effects."""
        self._before_tests = before = self.positions()
        try:
            self.test_all()
        finally:
            self._before_tests = None
        if self.stop_requested:
            self.return_to(before)

    def test_all(self) -> None:
        for index in range(len(self.test_nets)):
            self.test(index)

    def test(self, index: int = 0) -> dict[str, Floats] | None:
        """The mean of each output over test_iter batches, or None if a stop was requested meanwhile."""
        net, batches = self.test_nets[index], self.settings.test_iter[index]
        if self.stop_requested:
            return None
        self.nets.share_weights()
        if not batches:
            return {}
        log.info("Iteration %d, Testing net (#%d)", self.iteration, index)
        average = Average()
        for batch in range(batches):
            self.observer.between_batches()
            if self.stop_requested:
                return None
            keeps_blobs = batch == batches - 1 and self._last_keep == "blobs"
            average.add(net.forward() if keeps_blobs else net.evaluate(), net.loss)
        means, loss = average.outputs, average.loss
        if self.settings.test_compute_loss:
            log.info("Test loss: %g", loss)
        log_outputs("Test", net, means)
        self.observer.tested(self.iteration, index, means, loss)
        return means

    def snapshot(self) -> Snapshot:
        snapshot = write_snapshot(self)
        self.observer.snapshotted(snapshot)
        return snapshot

    def restore(self, state: str | Path) -> None:
        """Go on from a .solverstate, ours or Caffe's."""
        read_snapshot(self, Path(state))
        self.nets.share_weights()
        self._log.start_clock(self.iteration)

    def positions(self) -> dict[str, Any]:
        """Where the run is in its data and its random numbers, fit for JSON."""
        return self._before_tests or {"random": self.random.state(), "nets": [net.state() for net in self.nets.all]}

    def return_to(self, positions: dict[str, Any]) -> None:
        self.random.restore(positions["random"])
        for net, state in zip(self.nets.all, positions["nets"], strict=False):
            net.restore(state)

    def update(self) -> None:
        """End an iteration whose gradients the caller has put in the parameters' diffs."""
        self.nets.share_weights()
        self.updater.set_rate(self.rate, self.iteration)
        self.stepper.update()
        self.iteration += 1

    def _is_due(self, interval: int) -> bool:
        return interval > 0 and self.iteration % interval == 0

    def _explained(self, error: DivergedError) -> DivergedError:
        part, node = self.net.passes.first_non_finite() or ("", None)
        found = f' The first values that are not finite are in the {part} of layer "{node.name}".' if node else ""
        advice = "Try a lower base_lr." if self.iteration else "Check the data and the initial weights."
        explained = DivergedError(f"{error} at iteration {self.iteration}.{found} {advice}")
        explained.layer = node.name if node else None
        return explained

    def close(self) -> None:
        self.nets.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
