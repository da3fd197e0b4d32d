"""The projects that were open lately, newest first."""

from pathlib import Path

from PySide6.QtCore import QSettings

from ...engine.project import Project

_MOST = 8


def recent_paths() -> list[Path]:
    """What to open for each. Those that are gone are left out."""
    return [path for name in _names() if (path := Path(name)).exists()]


def remember(project: Project) -> None:
    name = str(project.net_path if project.is_bare else project.folder)
    QSettings().setValue("recent", list(dict.fromkeys([name, *_names()]))[:_MOST])


def _names() -> list[str]:
    names = QSettings().value("recent", [], list)
    return [str(name) for name in names] if isinstance(names, list) else []
