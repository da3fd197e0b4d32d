"""What a project asks of its runs beyond the solver, whose file has to stay fit for Caffe."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...proto.errors import BlobwireError
from ...proto.files import make_folder
from ..own_files import read_json, write_json
from ..project import RUNS_FOLDER

RULES_FORMAT = 1


def _path(project_folder: Path) -> Path:
    return project_folder / RUNS_FOLDER / "rules.json"


class Rules(NamedTuple):
    keep_best: bool = True  # a snapshot of the best test
    patience: int = 0  # stop after so many tests without a gain; 0 never does

    @classmethod
    def of(cls, project_folder: Path) -> Rules:
        if not (path := _path(project_folder)).exists():
            return cls()
        content = read_json(path, RULES_FORMAT, "rules file")
        rules = cls(**{name: content[name] for name in cls._fields if name in content})
        if not (isinstance(rules.keep_best, bool) and isinstance(rules.patience, int) and rules.patience >= 0):
            raise BlobwireError(f"In {path}, keep_best must be true or false, and patience a whole number from 0.")
        return rules

    def write(self, project_folder: Path) -> None:
        make_folder(project_folder / RUNS_FOLDER)
        write_json(_path(project_folder), RULES_FORMAT, self._asdict())
