"""What a project takes along when it is saved in another folder, and how it still finds the rest."""

import shutil
import stat
from pathlib import Path

from ..proto import files
from ..proto.document import SolverDocument
from ..proto.net_document import NetDocument
from .custom.finding import layer_files
from .data.sets.data_set import DATA_FOLDER
from .paths import WEIGHTS_FOLDER, find_input, weight_names

_PATH_FIELDS = ("source", "mean_file", "root_folder")


def copy_own_files(old: Path, new: Path) -> None:
    """The data, the starting weights and the custom layers."""
    for name in (DATA_FOLDER, WEIGHTS_FOLDER):
        if (old / name).is_dir():
            _copy_folder(old / name, new / name)
    for file in layer_files(old):
        if file.parent.parent == old:
            files.make_folder(new / file.parent.name)
            files.write_bytes(new / file.parent.name / file.name, files.read_bytes(file, "layer file"))


def _copy_folder(old: Path, new: Path) -> None:
    with files.new_folder(new) as folder:
        shutil.copytree(old, folder, symlinks=True, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        for copy in (folder, *folder.rglob("*")):
            if not copy.is_symlink():
                copy.chmod(copy.stat().st_mode | stat.S_IWUSR)  # the original may be read-only
            elif not copy.exists() and (original := old / copy.relative_to(folder)).exists():
                copy.unlink()  # a relative link to a place outside the project
                copy.symlink_to(original.resolve())


def net_for_copy(net: NetDocument, old: Path, new: Path) -> NetDocument:
    changes = [
        (layer.id, (block.name, field.name), moved)
        for layer in net.layers
        for block, settings in layer.message.ListFields()
        if block.name.endswith("_param")
        for field, name in settings.ListFields()
        if field.name in _PATH_FIELDS and (moved := _name_in_copy(name, old, new)) != name
    ]
    return net.set_in_layers(changes)


def solver_for_copy(solver: SolverDocument, old: Path, new: Path) -> SolverDocument:
    for field, names in (("weights", weight_names(solver.message)), ("test_net", list(solver.message.test_net))):
        if (moved := [_name_in_copy(name, old, new) for name in names]) != names:
            solver = solver.set(field, moved)
    return solver


def _name_in_copy(name: str, old: Path, new: Path) -> str:
    """A file that was not copied is named in full. A last slash stays, since Caffe needs it in a root_folder."""
    found = find_input(name, old)
    if (new / name).exists() or not found.exists():
        return name
    return found.absolute().as_posix() + "/" * name.endswith("/")
