"""One training iteration, in as few plans as the settings allow."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ..proto.errors import BlobwireError
from .buffer import Buffer, Floats
from .net import Net
from .operations import Operation
from .passes import Keep
from .program import Program
from .tensor import Tensor
from .update_rules import Updater


class DivergedError(BlobwireError):
    """The loss is not finite. The weights are still those from before the iteration."""

    layer: str | None = None  # the first whose weights or output are not finite


class Iteration:
    def __init__(self, net: Net, updater: Updater) -> None:
        self.net, self.updater = net, updater
        self.gradients_ready: list[Callable[[], object]] = []  # called before each update
        self.watched: set[Buffer] = set()  # readable in those calls, like the parameters' diffs
        self._loss = 0.0

    def run(self, keep: Keep) -> float:
        """Returns the loss. Raises a bare DivergedError, to which the solver adds the explanation."""
        passes, batches = self.net.passes, self.updater.settings.iter_size
        self._loss = 0.0
        if batches == 1 and not self.gradients_ready and not passes.is_dynamic:
            passes.prepare()
            passes.run((self, "whole", keep), lambda: self._whole(keep))
            return self._loss
        passes.run((self, "clear"), lambda: (self.updater.clearing(), self._parameter_diffs()), stop=0)
        span, kept = self.net.span(), functools.partial(self._read_before_update, keep)
        for _ in range(batches):
            if passes.is_dynamic:
                passes.run_forward((self, keep), span, lambda: kept() | passes.kept_for_backward())
                self._add_loss(*(link.data.read() for link in passes.weighted))
                passes.run_backward((self, keep), span, kept)
            else:
                passes.prepare()
                passes.run((self, keep), lambda: (self._gradients(), kept()))
        for callback in self.gradients_ready:
            callback()
        self.update()
        return self._loss / batches

    def update(self) -> None:
        self.net.passes.run((self, "update"), lambda: (self.updater.updating(), self._parameter_diffs()), stop=0)

    def _whole(self, keep: Keep) -> tuple[list[Operation], set[Buffer]]:
        return self.updater.clearing() + self._gradients() + self.updater.updating(), self._kept(keep)

    def _gradients(self) -> list[Operation]:
        passes, span, guard = self.net.passes, self.net.span(), Program()
        guard.check(self._add_loss, [Tensor.of(link.data) for link in passes.weighted])
        return passes.forward_operations(span) + guard.operations + passes.backward_operations(span)

    def _add_loss(self, *tops: Floats) -> None:
        for link, top in zip(self.net.passes.weighted, tops, strict=True):
            self._loss += link.loss_weight * float(top.sum() if top.ndim else top)
        self._check_loss()

    def _check_loss(self) -> None:
        if not math.isfinite(self._loss):
            raise DivergedError(f"The loss is {'NaN' if math.isnan(self._loss) else 'infinite'}")

    def _kept(self, keep: Keep) -> set[Buffer]:
        kept = self.net.passes.kept_data(keep)
        if keep == "blobs":
            return kept | self.net.passes.kept_diffs()
        return kept | self._parameter_diffs() if self.updater.settings.snapshot_diff else kept

    def _read_before_update(self, keep: Keep) -> set[Buffer]:
        return self._kept(keep) | self._parameter_diffs() | self.watched

    def _parameter_diffs(self) -> set[Buffer]:
        return {each.blob.diff_buffer for each in self.net.learnables}
