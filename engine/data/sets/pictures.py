"""Picture files as sources: in class folders, or with the class in each name."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ....proto.errors import BlobwireError
from ...problems import counted
from ...progress import Progress
from .source import Files, Source

_PICTURE = re.compile(r"(?i)\.(jpe?g|jpe|jfif|png|bmp|gif|tiff?|webp|p[bgpn]m|jp2|avif)$")
# Any other file is tried, so that a picture in an unknown format is reported.
_STRAY = re.compile(r"(?i)\.(db|ini|txt|md|json|xml|csv|tsv|html?|mat|py|sh|lnk|url|log)$|^(readme|licen[cs]e)$")


def is_picture(name: str) -> bool:
    return _PICTURE.search(name) is not None


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def picture_folder(folder: Path, pattern: str, progress: Progress) -> Source:
    """`pattern` is a regular expression whose group finds the class in a file's name."""
    names, strays = pictures_in(folder, progress)
    folders = {name.partition("/")[0] for name in names if "/" in name and is_picture(name)}
    labels: Sequence[str | None]
    if len(folders) > 1 and not pattern:
        description, lack = "class folders", "is in no class folder"
        labels = [first if (first := name.partition("/")[0]) in folders else None for name in names]
    else:
        description, lack = "classes in file names", "has no class in its name"
        labels = _matched(names, pattern) if pattern else _named_classes(names, folder)
    kept = [(name, label) for name, label in zip(names, labels, strict=True) if label]
    if not kept:
        raise BlobwireError(f'No file name in {folder} fits the pattern "{pattern}".')
    source = Source(description, Files([label for _, label in kept], f"{folder}{os.sep}", [name for name, _ in kept]))
    source.skipped += [f"{folder / name} {lack}." for name, label in zip(names, labels, strict=True) if not label]
    if strays:
        source.notes.append(f"Passed over {counted(strays, 'other file')} in {folder.name}.")
    return source


def pictures_in(folder: Path, progress: Progress) -> tuple[list[str], int]:
    """The relative names of the files below a folder that may be pictures, and the number of others."""
    found = _files(folder, progress)
    names = [name for name in found if not _STRAY.search(name.rpartition("/")[2])]
    if not any(map(is_picture, names)):
        raise BlobwireError(f"There are no pictures in {folder}.")
    return names, len(found) - len(names)


def _files(folder: Path, progress: Progress) -> list[str]:
    """Relative names, with forward slashes. Links to folders are followed, except back up the tree."""
    found: list[str] = []

    def visit(path: str, prefix: str, above: frozenset[str]) -> None:
        if (real := os.path.realpath(path)) in above:
            return
        progress("Looking for pictures", len(found), 0)
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                visit(entry.path, f"{prefix}{entry.name}/", above | {real})
            else:
                found.append(prefix + entry.name)

    visit(str(folder), "", frozenset())
    return found


def _stem(name: str) -> str:
    return re.sub(r"\.\w+$", "", name.rpartition("/")[2])


def _matched(names: list[str], pattern: str) -> list[str | None]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise BlobwireError(f'The pattern "{pattern}" is not a regular expression: {error}.') from error
    return [match[min(compiled.groups, 1)] if (match := compiled.search(_stem(name))) else None for name in names]


def _named_classes(names: list[str], folder: Path) -> list[str | None]:
    """The words of a name, as in cat.12.jpg; or else its one number that many files share, as in 3_0012.png."""
    stems = [_stem(name) if is_picture(name) else "" for name in names]
    words = ["_".join(re.findall(r"[^\W\d_]+", stem)).lower() for stem in stems]
    numbers = [re.findall(r"\d+", stem) or [""] for stem in stems]
    ends = [[each[end] and str(int(each[end])) for each in numbers] for end in (0, -1)]
    for candidates in ([words], ends):
        fitting = {tuple(each) for each in candidates if 1 < len(set(each) - {""}) <= len(names) / 2}
        by_classes = sorted(fitting, key=lambda each: len(set(each)))
        if len(fitting) == 1 or (fitting and 2 * len(set(by_classes[0])) <= len(set(by_classes[1]))):
            return [label or None for label in by_classes[0]]
    raise BlobwireError(
        f'The class cannot be told from names such as "{names[0]}" in {folder}. Put each class in a folder of its own, '
        r'or give a pattern whose group is the class: "^(\d)" takes the first digit.'
    )
