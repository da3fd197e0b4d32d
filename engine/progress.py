"""How long work reports to whoever waits for it."""

from collections.abc import Callable

from ..proto.errors import BlobwireError

Progress = Callable[[str, int, int], None]
"""Called with the stage, the amount done and the total (0 if unknown). Raising in it abandons the work cleanly."""


class Cancelled(BlobwireError):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


def no_progress(stage: str, done: int, total: int) -> None:
    pass
