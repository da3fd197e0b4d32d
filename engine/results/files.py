"""Classifying many picture files, or one again and again."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...proto.errors import BlobwireError
from ...proto.files import describe_error, stamp
from ..data.sets.pictures import pictures_in
from ..progress import Progress, no_progress
from ..recognition.classifier import Classifier
from ..spreadsheet import write_csv

POLL_SECONDS = 0.25


class Answer(NamedTuple):
    path: Path
    name: str  # of the class; empty if the file could not be classified
    probability: float | None
    error: str = ""


def with_folders_opened(paths: Iterable[Path], progress: Progress = no_progress) -> Iterator[Path]:
    for path in paths:
        try:
            yield from (path / name for name in pictures_in(path, progress)[0]) if path.is_dir() else [path]
        except OSError as error:
            raise BlobwireError(describe_error(error)) from error


def classify_files(classifier: Classifier, paths: Iterable[Path], progress: Progress = no_progress) -> list[Answer]:
    """A folder stands for all the pictures below it. A file that cannot be read gets an answer that says why."""
    classifier.require_classes()
    found, answers = list(with_folders_opened(paths, progress)), []
    for done, path in enumerate(found):
        progress(path.name, done, len(found))
        try:
            label, probabilities, _ = classifier.classify_picture(path)
            name = classifier.names[label] if classifier.names else str(label)
            answers.append(Answer(path, name, round(float(probabilities[label]), 6)))
        except BlobwireError as error:
            answers.append(Answer(path, "", None, str(error)))
    return answers


def short_rows(answers: Sequence[Answer]) -> list[tuple[str, str, float | None]]:
    """For a table: each file's name below the folder that all share, its answer or its error, and the probability."""
    folder = os.path.commonpath([*{each.path.parent for each in answers}]) if answers else ""
    return [(str(x.path)[len(folder) :].lstrip(os.sep), x.error or x.name, x.probability) for x in answers]


def save_answers(answers: Sequence[Answer], path: Path) -> None:
    rows = ([str(answer.path), *answer[1:]] for answer in answers)
    write_csv(path, [["file", "answer", "probability", "error"], *rows])


class FileWatch:
    """Ask it every `POLL_SECONDS`. Unlike the system's watchers, it keeps a file that is saved by renaming."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self._reported = stamp(self.path)

    def has_changed(self) -> bool:
        """True once for each change, when the file has been the same for two looks, and so is written out."""
        before, self._seen = self._seen, stamp(self.path)
        if self._seen is None or self._seen != before or self._seen == self._reported:
            return False
        self._reported = self._seen
        return True
