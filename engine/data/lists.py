"""Text files that list images, other files or class names."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ...proto.errors import BlobwireError
from ...proto.files import read_bytes, write_bytes
from ..paths import find_input
from ..problems import counted

MOST_BYTES = 1 << 30
_MOST_SHOWN = 10
_ENTRY = re.compile(r'(.*[^\s,;])[\s,;]+"?([+-]?[0-9]{1,9})(?:\.0*)?"?[\s,;]*')
_LIKE_A_FILE = re.compile(r"\.[A-Za-z]\w{1,3}\b|/")


def read_lines(path: Path, what: str, strip: str | None = None) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without the blanks (or else `strip`) around it."""
    if b"\0" in (data := read_bytes(path, what, MOST_BYTES)):
        raise BlobwireError(f"Cannot read the {what} {path}: it is a binary or UTF-16 file, not UTF-8 text.")
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape"), 1):
        if line := line.removesuffix("\n").strip(strip):
            yield number, line


def read_class_names(path: Path) -> list[str]:
    lines = list(read_lines(path, "file of class names"))
    require_utf8(path, lines)
    return [name for _, name in lines]


def write_class_names(path: Path, names: Iterable[str]) -> None:
    write_bytes(path, "".join(" ".join(name.split()) + "\n" for name in names).encode(errors="replace"))


def require_utf8(path: Path, names: Iterable[tuple[int, str]]) -> None:
    """A file's name may be any bytes, but a class's name is shown. `names` come with their line numbers."""
    for line, name in names:
        if re.search("[\udc80-\udcff]", name):
            refuse_lines(path, [(line, "The class's name is not UTF-8 text. Save the file as UTF-8.")])


def refuse_lines(path: Path, faults: Sequence[tuple[int, str]]) -> None:
    """Raise, if there are faults: line numbers and what is wrong there."""
    if faults:
        lines = [f"{path}:{number}: {fault}" for number, fault in faults[:_MOST_SHOWN]]
        if more := [str(number) for number, _ in faults[_MOST_SHOWN:]]:
            lines.append(f"Also {counted(len(more), 'line')}: {', '.join(more[:100])}{', ...' * (len(more) > 100)}")
        raise BlobwireError("\n".join(lines))


def require_files(path: Path, listed: Iterable[tuple[int, str]]) -> None:
    """`listed` are the line numbers and files of the list at `path`."""
    refuse_lines(path, [(line, f"There is no file {file}.") for line, file in listed if not os.path.isfile(file)])  # noqa: PTH113


class ListedImage(NamedTuple):
    line: int
    name: str
    label: int


class ImageList(NamedTuple):
    path: Path
    prefix: str  # goes before each name
    images: list[ListedImage]

    def file(self, image: ListedImage) -> str:
        return self.prefix + image.name

    def require_files(self) -> None:
        require_files(self.path, ((image.line, self.file(image)) for image in self.images))


def read_image_list(path: Path, root: str, folder: Path | None = None) -> ImageList:
    """Lines of a name and, after the last blank, comma or semicolon, a label.

    Titles may come first. `folder` is that of the file that gives `root`.
    """
    images: list[ListedImage] = []
    faults, has_begun = [], False
    for number, line in read_lines(path, "image list"):
        has_begun = has_begun or bool(_LIKE_A_FILE.search(line)) or len(images) > 1
        if entry := _ENTRY.fullmatch(line):
            images.append(ListedImage(number, entry[1].strip('"').replace("\\", os.sep), int(entry[2])))
        elif line.strip(",; \t") and has_begun and not line.startswith("#"):
            faults.append((number, f'"{line[:80]}" should be a file name, a space and a label that is a whole number.'))
    refuse_lines(path, faults)
    if not images:
        raise BlobwireError(f"The image list {path} has no line with a file name and a label.")
    prefix = find_prefix(root, [image.name for image in images[:100]], [folder, path.parent])
    if _LIKE_A_FILE.search(images[-1].name):
        images = list(dropwhile(lambda image: _is_title(image.name, prefix), images))
    return ImageList(path, prefix, images)


def _is_title(name: str, prefix: str) -> bool:
    """One that ends in a number reads as a file with a label."""
    return not (_LIKE_A_FILE.search(name) or os.path.isfile(prefix + name))  # noqa: PTH113


def find_prefix(root: str, names: Sequence[str], folders: Sequence[Path | None]) -> str:
    """What to put before listed names. Caffe puts `root` there as it is, and so finds nothing if it lacks its slash."""
    for name in names:
        for prefix in (root, f"{root}/") if root else ("",):
            for folder in folders:
                if os.path.isfile(found := find_input(prefix + name, folder).absolute()):  # noqa: PTH113
                    base = found.parts[: len(found.parts) - len(Path(prefix + name).parts)]
                    return os.path.join(*base, prefix)  # noqa: PTH118  (a Path would drop the slash)
    return root
