"""What an export tells its user."""

from pathlib import Path
from typing import NamedTuple


class Report(NamedTuple):
    path: Path
    inputs: list[str]  # each with its type and shape
    outputs: list[str]
    tried_in: str
    difference: float  # the largest from the engine's outputs, as a share of their largest value
    notes: list[str]

    @property
    def verdict(self) -> str:
        return f"Run in {self.tried_in}, it gives the trained net's outputs to within {max(self.difference, 1e-7):.0e}."

    def __str__(self) -> str:
        ports = [f"Input  {port}" for port in self.inputs] + [f"Output {port}" for port in self.outputs]
        return "\n".join([f"Exported {self.path}", *ports, self.verdict, *self.notes])
