"""A step that all ranks take together: each finds a gradient, and each applies the mean."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...proto.errors import BlobwireError
from ..buffer import Buffer, Floats
from ..iteration import DivergedError, Iteration
from ..passes import Keep
from ..solver import Solver
from .sharing import batch_checksum
from .world import World

END = -1  # announced in place of a step's seed


class RankError(BlobwireError):
    """Every rank raises it at the same point, so they can all end in good order."""


def meet(world: World, failure: BlobwireError | None = None, loss: float = 0.0) -> float:
    """Gives the mean loss, once all ranks have come. If any brings a failure, all raise it."""
    failures, total = world.totals(failure is not None, loss)
    if failures:
        rank, message = next(each for each in enumerate(world.gather(failure and str(failure))) if each[1] is not None)
        raise RankError(f"Rank {rank}: {message}") from failure
    return total / world.size


class Bundle:
    """Several buffers as one message, in Caffe's order, since another machine may store them in another."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self._buffers = buffers
        ends = np.cumsum([0, *(buffer.count for buffer in buffers)])
        self._whole = np.empty(ends[-1], np.float32)
        self._parts = [
            self._whole[end - b.count : end].reshape(b.shape) for b, end in zip(buffers, ends[1:], strict=True)
        ]

    def collect(self, factor: float = 1) -> Floats:
        for buffer, part in zip(self._buffers, self._parts, strict=True):
            np.multiply(buffer.read(), np.float32(factor), out=part)
        return self._whole

    def hand_back(self) -> None:
        for buffer, part in zip(self._buffers, self._parts, strict=True):
            buffer.write(part)


class SharedIteration(Iteration):
    """Clipping and weight decay come after the mean, as they would with one large batch."""

    def __init__(self, solver: Solver, world: World) -> None:
        super().__init__(solver.net, solver.updater)
        self.world, self.random = world, solver.random
        self.seed = 0  # of the coming step
        self._gradient = Bundle([each.blob.diff_buffer for each in self.net.learnables if each.lr_mult])
        self._is_first = True
        self.gradients_ready.append(self._average)

    def run(self, keep: Keep) -> float:
        """Seeds come from rank 0's random numbers, so its snapshots determine every rank's dropout."""
        if self.world.rank == 0:
            self.seed = self.world.announce(self.random.word())
        self._has_met = False
        self.random.seed(self.seed + self.world.rank)
        try:
            return super().run(keep)
        except BlobwireError as error:
            if not self._has_met:
                meet(self.world, error)
            raise

    def _add_loss(self, *tops: Floats) -> None:
        with suppress(DivergedError):  # the mean will show it to every rank
            super()._add_loss(*tops)

    def _average(self) -> None:
        """What can fail comes before the meeting, since after it the others count on this rank."""
        gradient = self._gradient.collect(1 / self.world.size)
        checksum = batch_checksum(self.net) if self._is_first else None
        self._has_met = True
        self._loss = meet(self.world, loss=self._loss)
        self._check_loss()
        if self._is_first:
            self._is_first = False
            self._refuse_equal_batches(checksum)
        self.world.add_up(gradient)
        self._gradient.hand_back()

    def _refuse_equal_batches(self, checksum: int | None) -> None:
        first, *others = self.world.gather(checksum)
        if first is not None and first in others:
            raise RankError(
                "Several ranks got the same batch, so they would repeat each other's work. A data layer in Python "
                "must choose its samples by caffe.solver_rank() and caffe.solver_count()."
            )
