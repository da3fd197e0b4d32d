"""Test a trained classifier: its confusion matrix, precision and recall for each class, and worst mistakes."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ...engine.results import Evaluation, Trained, evaluate
from ...engine.results.tables import MOST_MATRIX_CLASSES, class_rows, confusion_rows, mistake_rows, save_tables
from ..flags import FlagParser, positive
from ..terminal import placing_problems
from ._tables import print_table
from ._trained import add_model_flags, given_labels, model_and_weights

_MOST_PRINTED_CLASSES = 30  # in the matrix


def add_flags(parser: FlagParser) -> None:
    add_model_flags(parser)
    parser.add_argument("--worst", type=positive, default=10, help="how many mistakes to print (default: 10)")
    parser.add_argument("--csv", type=Path, metavar="FOLDER", help="also write the tables there, with every mistake")
    parser.add_switch("json", "print one JSON object")


def run(options: Namespace) -> None:
    model, weights = model_and_weights(options)
    with placing_problems(model):
        evaluation = evaluate(Trained.read(model, weights))
    if names := given_labels(options, len(evaluation.classes)):
        evaluation = replace(evaluation, classes=names)
    if options.csv and "confusion.csv" not in save_tables(evaluation, options.csv):
        print(f"There is no confusion.csv for over {MOST_MATRIX_CLASSES:,} classes. Use --json.", file=sys.stderr)
    (_print_json if options.json else _print_text)(evaluation, options.worst)


def _print_text(evaluation: Evaluation, worst: int) -> None:
    print(f"{evaluation.summary}.")
    matrix = [confusion_rows(evaluation)] if len(evaluation.classes) <= _MOST_PRINTED_CLASSES else []
    for rows in map(list, (*matrix, class_rows(evaluation), mistake_rows(evaluation, worst))):
        if rows[1:]:
            print()
            print_table(rows)


def _print_json(evaluation: Evaluation, worst: int) -> None:
    content: dict[str, object] = {"samples": evaluation.count, "accuracy": evaluation.accuracy}
    for key, rows in (("classes", class_rows(evaluation)), ("mistakes", mistake_rows(evaluation, worst))):
        titles = next(rows)
        content[key] = [dict(zip(titles, row, strict=True)) for row in rows]
    content["confusion"] = [[*cell, count] for cell, count in sorted(evaluation.confusion.items())]
    print(json.dumps(content))
