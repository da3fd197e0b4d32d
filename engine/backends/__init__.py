"""The interface between nets and devices. Backends load by name, so that reading a net never imports numba."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from ...proto.errors import BlobwireError
from ..buffer import Buffer
from ..operations import Operation

DEVICES = ("cpu", "cuda")


class Plan(Protocol):
    def run(self, breathe: Callable[[], object] | None = None) -> None:
        """A slow plan calls `breathe` every few hundredths of a second, and other plans may run there."""

    def is_current(self) -> bool:
        """False once one of its buffers has been pinned, resized or rearranged."""


class Backend(Protocol):
    def arrange(self, operations: Sequence[Operation]) -> None:
        """Choose how buffers are stored, given every operation of a net."""

    def plan(
        self, operations: Sequence[Operation], keep: Collection[Buffer], *, fuse: bool = True, keeps_ties: bool = False
    ) -> Plan:
        """After a run, only persistent, pinned and kept buffers need hold their results.

        With `keeps_ties`, equal patches of an image get exactly equal responses, which rules out some fast methods.
        """

    def wait(self) -> None:
        """A GPU works on after `run` returns. Reading a buffer waits by itself, so only a clock needs this."""


def load_backend(device: str) -> Backend:
    """Each net has a backend of its own, whose plans share scratch memory. The second GPU is "cuda:1"."""
    kind, *number = device.split(":", 1) if device.startswith("cuda:") else [device]
    if kind not in DEVICES:
        raise BlobwireError(f'There is no device "{device}". Use one of: {", ".join(DEVICES)}.')
    backend: Backend = importlib.import_module(f"{__name__}.{kind}.backend").create(*number)
    return backend
