"""Undo. Documents are immutable and share their unchanged blocks, so a step is just the state before and after."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtGui import QUndoCommand

from ..proto.document import SolverDocument
from ..proto.net_document import NetDocument
from .arrangement import Arrangement


@dataclass(frozen=True)
class Snapshot:
    net: NetDocument
    solver: SolverDocument
    arrangement: Arrangement

    def same_as(self, other: "Snapshot") -> bool:
        return (self.net.text, self.solver.text, self.arrangement) == (
            other.net.text,
            other.solver.text,
            other.arrangement,
        )


class Step(QUndoCommand):
    """Neighbouring steps with the same `merge_key` become one, as for the ticks of a spin box."""

    def __init__(
        self, label: str, before: Snapshot, after: Snapshot, show: Callable[[Snapshot], None], merge_key: Hashable
    ) -> None:
        super().__init__(label.replace("&", "&&").replace("<", "‹"))  # a menu and a tooltip show it, names and all
        self.before, self.after, self.show, self.merge_key = before, after, show, merge_key

    def id(self) -> int:
        return -1 if self.merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, Step) or other.merge_key != self.merge_key:
            return False
        self.after = other.after
        return True

    def redo(self) -> None:
        self.show(self.after)

    def undo(self) -> None:
        self.show(self.before)
