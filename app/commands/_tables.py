"""Columns of text on a terminal."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _text(cell: object) -> str:
    """Names and notes come from files, and must not move the terminal's cursor."""
    text = "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return "".join(character if character.isprintable() else " " for character in text)
