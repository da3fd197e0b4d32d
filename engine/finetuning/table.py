"""Matches in words."""

from collections import Counter
from collections.abc import Sequence

from ..buffer import Shape
from ..problems import counted, format_shape
from .matching import Match, Status

TITLES = ("Layer", "Weights", "In the net", "In the file")


def match_row(match: Match) -> list[str]:
    stored = match.entry.shapes if match.entry else []
    if match.status is Status.LOADED:
        stored = match.shapes
    origin = f", from {match.former_name}" if match.former_name else ""
    return [match.name, f"{match.status}{origin}", _shapes(match.shapes), _shapes(stored)]


def summary(matches: Sequence[Match]) -> str:
    counts = Counter(match.status for match in matches)
    kept, layers = sum(match.is_kept for match in matches), len(matches) - counts[Status.UNUSED]
    misfits = f"; {counts[Status.MISFIT]:,} in the file with another shape" * bool(counts[Status.MISFIT])
    return f"Weights for {kept:,} of {counted(layers, 'layer')}{misfits}"


def _shapes(shapes: Sequence[Shape]) -> str:
    return ", ".join(map(format_shape, shapes))
