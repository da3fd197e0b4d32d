"""How a program follows a solver's work."""

from .buffer import Floats
from .snapshots import Snapshot


class Observer:
    """Override what you need. Every method is called on the thread that trains."""

    def starting(self, iteration: int) -> None:
        """Before each iteration's forward pass, and after its tests."""

    def trained(self, iteration: int, loss: float, rate: float) -> None:
        """After each iteration, counted from 0."""

    def tested(self, iteration: int, net: int, outputs: dict[str, Floats], loss: float) -> None:
        """With the means over a test net's batches."""

    def snapshotted(self, snapshot: Snapshot) -> None:
        """After the files are written."""

    def between_batches(self) -> None:
        """The place to pause, and to call `Solver.snapshot`."""

    def breathe(self) -> None:
        """Inside a slow pass. Other nets may run here, but the solver's own are in mid-step."""
