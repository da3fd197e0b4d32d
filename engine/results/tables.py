"""An evaluation as rows, for a terminal or a spreadsheet."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ...proto import files
from ..spreadsheet import write_csv
from .evaluation import Evaluation

Rows = Iterator[list[object]]
MOST_MATRIX_CLASSES = 2000
_READ_AT_ONCE = 256


def confusion_rows(evaluation: Evaluation) -> Rows:
    """A row for each true class, and a column for each answer."""
    classes, cells = evaluation.classes, evaluation.confusion
    yield ["class \\ answer", *classes]
    for label, name in enumerate(classes):
        yield [name, *(cells.get((label, answer), 0) for answer in range(len(classes)))]


def class_rows(evaluation: Evaluation) -> Rows:
    yield ["class", "samples", "precision", "recall"]
    yield from map(list, evaluation.scores)


def mistake_rows(evaluation: Evaluation, most: int | None = None) -> Rows:
    """The most confident first."""
    yield ["sample", "file", "class", "answer", "probability"]
    numbers, classes = evaluation.mistakes()[:most], evaluation.classes
    parts = (numbers[start : start + _READ_AT_ONCE] for start in range(0, len(numbers), _READ_AT_ONCE))
    for number, name, _, _ in chain.from_iterable(map(evaluation.samples.read, parts)):
        label, answer = classes[evaluation.labels[number]], classes[evaluation.answers[number]]
        yield [number, name, label, answer, round(float(evaluation.confidences[number]), 6)]


def save_tables(evaluation: Evaluation, folder: Path) -> list[str]:
    """Write CSV files, and give their names."""
    tables = {"classes.csv": class_rows(evaluation), "mistakes.csv": mistake_rows(evaluation)}
    if len(evaluation.classes) <= MOST_MATRIX_CLASSES:
        tables["confusion.csv"] = confusion_rows(evaluation)
    files.make_folder(folder)
    for name, rows in tables.items():
        write_csv(folder / name, rows)
    return list(tables)
