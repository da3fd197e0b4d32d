"""Where a net, its solver, its node positions, its data and its runs are kept."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from ..proto import files
from ..proto.document import Document, SolverDocument
from ..proto.errors import BlobwireError
from ..proto.messages import NetParameter, SolverParameter
from ..proto.net_document import NetDocument
from .data.sets.data_set import DATA_FOLDER
from .data.sets.staging import tidy_up
from .own_files import json_bytes, read_json
from .paths import find_input, user_folder
from .project_copy import copy_own_files, net_for_copy, solver_for_copy
from .templates import TEMPLATES, read_template

NET_FILE, SOLVER_FILE, LAYOUT_FILE = "net.prototxt", "solver.prototxt", "layout.json"
RUNS_FOLDER = "runs"
LAYOUT_FORMAT = 1
_MOST_NEIGHBOURS = 200  # files that are read in search of a net's solver


@dataclass(frozen=True)
class Project:
    """A project folder, or a bare prototxt with whatever partner it has."""

    net_path: Path
    solver_path: Path | None

    @property
    def folder(self) -> Path:
        return self.net_path.parent

    @property
    def is_bare(self) -> bool:
        return self.net_path.name != NET_FILE or self.solver_path != self.folder / SOLVER_FILE

    @property
    def name(self) -> str:
        return self.net_path.name if self.is_bare else self.folder.name

    @property
    def layout_path(self) -> Path:
        return self.folder / (LAYOUT_FILE if self.net_path.name == NET_FILE else f"{self.net_path.stem}.{LAYOUT_FILE}")

    def tidy_up(self) -> None:
        """Remove what killed programs left half written."""
        tidy_up(self.folder)
        for folder in (self.folder, *self.folder.glob(f"{RUNS_FOLDER}/*/")):
            files.remove_leftovers(folder)

    def read_net(self, known: NetDocument | None = None) -> NetDocument:
        """If the file still holds the `known` net, it is not parsed again."""
        return NetDocument.read(self.net_path) if known is None or _differs(known, self.net_path) else known

    def read_solver(self) -> SolverDocument:
        """A net without a solver gets a usable one, which is saved only once it is changed."""
        if self.solver_path is not None:
            return SolverDocument.read(self.solver_path)
        solver = read_template("empty")[1].set("net", self.net_path.name)
        return solver.set("snapshot_prefix", self.net_path.stem)

    def read_layout(self) -> dict[str, Any]:
        return read_json(self.layout_path, LAYOUT_FORMAT, "layout file") if self.layout_path.exists() else {}

    def save(self, net: NetDocument, solver: SolverDocument, layout: Mapping[str, Any]) -> Project:
        """Write the files that changed. The result has a solver file if this one had to make it."""
        saved = self
        if self.solver_path is None and solver.text != self.read_solver().text:
            saved = replace(self, solver_path=self._new_solver_path())
        documents = ((self.net_path, net), (saved.solver_path, solver))
        changed = {path: document.to_bytes() for path, document in documents if path and _differs(document, path)}
        if layout != self.read_layout():
            changed[self.layout_path] = json_bytes(LAYOUT_FORMAT, layout)
        _write_together(changed)
        return saved

    def save_as(self, folder: Path, net: NetDocument, solver: SolverDocument, layout: Mapping[str, Any]) -> Project:
        """Write a new project folder, with a copy of the data, starting weights and custom layers, but not the runs."""
        project = _start_project(folder)
        if self.is_bare:
            solver = solver.set("snapshot_prefix", f"{RUNS_FOLDER}/{self.net_path.stem}")
        else:
            copy_own_files(self.folder, project.folder)
        net = net_for_copy(net, self.folder, project.folder)
        solver = solver_for_copy(solver, (self.solver_path or self.net_path).parent, project.folder)
        files.make_folder(project.folder / RUNS_FOLDER)
        return project.save(net, solver.set(net_field(solver.message), NET_FILE), layout)

    def _new_solver_path(self) -> Path:
        stem = self.net_path.stem
        names = [SOLVER_FILE] if self.net_path.name == NET_FILE else []
        names += [f"{stem}_solver{number or ''}.prototxt" for number in range(100)]
        return next(self.folder / name for name in names if not (self.folder / name).exists())


def _write_together(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced before all are on the disk, which may turn out to be full only when they are flushed."""
    with ExitStack() as replacing:
        for path, data in contents.items():
            with replacing.enter_context(files.atomic_write(path)).open("r+b") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())


def _differs(document: Document, path: Path) -> bool:
    """The size comes first, so that a huge file in its place is not read."""
    data, stamp = document.to_bytes(), files.stamp(path)
    return stamp is None or stamp[-1] != len(data) or files.read_bytes(path, document.what) != data


def net_field(solver: SolverParameter) -> str:
    """The field in which a solver names the file of its training net."""
    return "train_net" if solver.HasField("train_net") else "net"


def _in_folder(folder: Path) -> Project:
    folder = folder.resolve()
    return Project(folder / NET_FILE, folder / SOLVER_FILE)


def _start_project(folder: Path) -> Project:
    if folder.is_file() or (folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise BlobwireError(f"{folder} already exists and is not an empty folder. Choose another name.")
    files.make_folder(folder)
    return _in_folder(folder)


def create_project(folder: Path, template: str = "lenet") -> Project:
    read_template(template)  # a wrong name should leave no folder behind
    return _fill(_start_project(folder), template)


def _fill(project: Project, template: str) -> Project:
    for name in (DATA_FOLDER, RUNS_FOLDER):
        files.make_folder(project.folder / name)
    TEMPLATES[template].add_data(project.folder)
    return project.save(*read_template(template), project.read_layout())


def default_project() -> Project:
    """The LeNet that the first start opens."""
    project = _in_folder(user_folder() / "LeNet")
    return open_project(project.folder) if project.net_path.exists() else _fill(project, "lenet")


def open_project(path: Path) -> Project:
    """From a project folder, a net's file or a solver's file."""
    return open_with_net(path)[0]


def open_with_net(path: Path) -> tuple[Project, NetDocument | None]:
    """Also gives the net, if it had to be read to tell it from a solver. `read_net` takes that as known."""
    if path.is_dir():
        if not (path / NET_FILE).is_file():
            raise BlobwireError(
                f"The folder {path} is not a project: it has no {NET_FILE}. Open a prototxt file in it."
            )
        path /= NET_FILE
    if not is_solver(document := NetDocument.read(path)):
        path = _absolute(path)
        return Project(path, _find_solver(path)), document
    net = _named_net(SolverDocument(document.text).message, path)
    if net is None:
        raise BlobwireError(f"The solver {path} names no net file. Open the net's own file.")
    if not net.is_file():
        raise BlobwireError(f"The solver {path} names the net {net}, and there is no such file.")
    return Project(_absolute(net), _absolute(path)), None


def _absolute(path: Path) -> Path:
    return path.parent.resolve() / path.name


def is_solver(document: Document) -> bool:
    """Judged by the names of its fields, so that a file with mistakes is still recognised."""
    names = {node.name for node in document.root.children or ()}
    solver, net = (len(names & set(kind.DESCRIPTOR.fields_by_name)) for kind in (SolverParameter, NetParameter))
    return solver > net and not names & {"layer", "layers"}


def _named_net(solver: SolverParameter, path: Path) -> Path | None:
    """A solver that was moved together with its net still finds it."""
    if not (name := getattr(solver, net_field(solver))):
        return None
    beside = path.parent / PureWindowsPath(name).name
    found = beside if beside.name == name else find_input(name, path.parent)
    return found if found.is_file() else beside if beside.is_file() else find_input(name, path.parent)


def _find_solver(net: Path) -> Path | None:
    """The solver beside a net that names it. Of several, the one with the plainest name."""
    if net.name == NET_FILE and net.with_name(SOLVER_FILE).is_file():
        return net.with_name(SOLVER_FILE)
    neighbours = sorted(net.parent.glob("*.p*t*"), key=lambda path: ("solver" not in path.name, len(path.name), path))
    for path in neighbours[:_MOST_NEIGHBOURS]:
        with suppress(BlobwireError, OSError):
            if net.name.encode() in files.read_bytes(path, "solver", 1 << 16):
                named = _named_net(SolverDocument.read(path).message, path)
                if named is not None and named.samefile(net):
                    return path
    return None
