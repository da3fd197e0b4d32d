"""Columns of text on a terminal."""

from collections.abc import Container, Sequence


def print_table(rows: Sequence[Sequence[object]], *, indent: str = "", right: Container[int] = ()) -> None:
    """The columns whose numbers are in `right` are aligned to the right."""
    columns = [[_text(cell) for cell in column] for column in zip(*rows, strict=True)]
    for number, column in enumerate(columns):
        align, width = str.rjust if number in right else str.ljust, max(map(len, column))
        column[:] = [align(cell, width) for cell in column]
    for row in zip(*columns, strict=True):
        print((indent + "  ".join(row)).rstrip())


def _text(cell: object) -> str:
    """Names and notes come from files, and must not move the terminal's cursor."""
    text = "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return "".join(character if character.isprintable() else " " for character in text)
