"""Code that comes with a project runs only once the user has said that they trust its folder."""

import shlex
from pathlib import Path

from ...proto import files
from ...proto.errors import BlobwireError
from ..own_files import read_json, write_json
from ..paths import user_folder
from ..problems import CodeError

_FORMAT = 1
_for_now: set[Path] = set()


class ConsentNeeded(CodeError):
    def __init__(self, file: Path, folder: Path) -> None:
        super().__init__(
            f"The net runs the Python code in {file}, which can do anything that you can. "
            f"If you trust it, run: blobwire trust {shlex.quote(str(folder))}"
        )
        self.file, self.folder = file, folder


def _list_file() -> Path:
    return user_folder() / "trusted.json"


def trusted_folders() -> list[Path]:
    """Those that are remembered."""
    content = read_json(_list_file(), _FORMAT, "list of trusted folders") if _list_file().exists() else {}
    names = content.get("folders", [])
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise BlobwireError(f'In {_list_file()}, "folders" must be a list of folders.')
    return list(map(Path, names))


def _remember(folders: list[Path]) -> None:
    files.make_folder(user_folder())
    write_json(_list_file(), _FORMAT, {"folders": sorted({str(folder) for folder in folders})})


def trust(folder: str | Path, *, remember: bool = True) -> None:
    """Let nets run the code in a folder and below it, from now on or only until this program ends."""
    if remember:
        _remember([*trusted_folders(), Path(folder).resolve()])
    else:
        _for_now.add(Path(folder).resolve())


def distrust(folder: str | Path) -> None:
    _for_now.discard(place := Path(folder).resolve())
    _remember([each for each in trusted_folders() if each != place])


def is_trusted(folder: Path) -> bool:
    return any(folder.resolve().is_relative_to(each) for each in (*_for_now, *trusted_folders()))


def require_trust(file: Path, folder: Path) -> None:
    if not is_trusted(folder):
        raise ConsentNeeded(file, folder)
