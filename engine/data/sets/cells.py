"""What the cells of a table mean, as spreadsheets save them and people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .pictures import is_picture

MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "-")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_GROUPING_BLANK = re.compile(r"(?<=\d)[ \u00a0\u202f'](?=\d{3}(?!\d))")
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _plain(text: str) -> str:
    return _GROUPING_BLANK.sub("", text).replace("\u2212", "-")


def kind_of(cell: str) -> str:
    return "number" if _NUMBER.fullmatch(_plain(cell)) else "picture" if is_picture(cell) else "text"


def label_of(cell: str) -> str:
    return str(int(match[1])) if (match := re.fullmatch(r"([+-]?\d{1,18})([.,]0*)?", cell)) else " ".join(cell.split())


def is_fraction(label: str) -> bool:
    return _NUMBER.fullmatch(label) is not None and not label.lstrip("-").isdecimal()


class NumberReader:
    """Reads rows with either decimal mark, and notices where the marks leave the values in doubt."""

    def __init__(self, usual_mark: str) -> None:
        self._other_mark = "," if usual_mark == "." else "."
        self._first_lines: dict[str, int] = {}
        self._is_other_decimal = False

    def read(self, line: int, cells: list[str]) -> np.ndarray | None:
        text = "\n".join(cells)
        self._first_lines |= {mark: line for mark in ".," if mark not in self._first_lines and mark in text}
        if not self._is_other_decimal and self._other_mark in text:
            self._is_other_decimal = any(
                self._other_mark in each and not _LIKE_THOUSANDS.fullmatch(each) for each in cells
            )
        if "," in text or " " in text or "'" in text or not text.isascii():
            cells = _plain(text).replace(",", ".").split("\n")
        try:
            values = np.array(cells, np.float64)
        except ValueError:
            return None
        return values.astype(np.float32) if np.abs(values).max() < 1e38 else None

    @property
    def faults(self) -> list[tuple[int, str]]:
        lines, mark = self._first_lines, self._other_mark
        if len(lines) > 1:
            return [
                (lines[","], f"A number has a comma, and line {lines['.']} has a point. Use one decimal mark only.")
            ]
        if mark in lines and not self._is_other_decimal:
            advice = "Save the table without separators for thousands, or with another number of decimals."
            return [(lines[mark], f"A number like 1{mark}234 may be a fraction or a thousand. {advice}")]
        return []


def usual_spellings(labels: Sequence[str]) -> dict[str, str]:
    """For each rarer way in which a class was typed, such as "Cat." among "cat", the commonest."""
    usual: dict[str, str] = {}
    spellings = {label: usual.setdefault(_essence(label), label) for label, _ in Counter(labels).most_common()}
    return {label: spelling for label, spelling in spellings.items() if label != spelling}


def _essence(label: str) -> str:
    """Case tells letters and symbols apart, so only words lose it."""
    if len(label) < 3 or not label[0].isalpha():
        return unicodedata.normalize("NFC", label)
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
