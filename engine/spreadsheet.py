"""CSV files that spreadsheets open as they were meant."""

import csv
from collections.abc import Iterable

from ..proto.files import PathLike, atomic_write

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. None is an empty cell."""
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    with (
        atomic_write(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows([_plain(cell) for cell in row] for row in rows)


def _plain(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_STARTS_A_FORMULA) else cell
