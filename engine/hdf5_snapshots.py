"""Weights and solver states in Caffe's HDF5 layout: /data/LAYER/0 and so on; /iter, /learned_net and /history/0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..proto import binary, files
from ..proto.errors import BlobwireError
from ..proto.messages import BlobProto, SolverState
from .buffer import Buffer
from .graph import Node
from .memory_limit import require_memory

_KINDS = {"data": "weights file", "history": "solver state"}  # by the group that each always has

Stored = BlobProto | np.ndarray


class StoredLayer(NamedTuple):
    """A shared parameter is stored only for its first user, and is an empty BlobProto for the others."""

    name: str
    blobs: list[Stored]


def is_hdf5(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"\x89HDF"
    except OSError:
        return False  # reading it as a binary file says why


@contextmanager
def _reading(path: Path, group: str) -> Iterator[Any]:
    import h5py  # slow to import, and seldom needed

    refusal = f"Cannot read the {_KINDS[group]} {path}"
    try:
        with h5py.File(path, "r") as file:
            if not isinstance(file.get(group), h5py.Group):
                kinds = (f"a {what}" for name, what in _KINDS.items() if isinstance(file.get(name), h5py.Group))
                raise BlobwireError(f"{refusal}: it is {next(kinds, 'an HDF5 file that Caffe did not write')}.")
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise BlobwireError(f"{refusal}: it is cut short or damaged.") from error


@contextmanager
def _writing(path: Path) -> Iterator[Any]:
    import h5py

    # Through a file of Python's, a full disk is an ordinary OSError.
    with files.atomic_write(path) as temporary, temporary.open("w+b") as raw, h5py.File(raw, "w") as file:
        yield file


def read_weights(path: Path) -> list[StoredLayer]:
    layers = []

    def add(name: str, group: Any) -> None:
        members = group.items() if hasattr(group, "items") else ()
        stored = {int(key): member for key, member in members if key.isdecimal() and hasattr(member, "shape")}
        if stored:
            positions = range(min(max(stored), 255) + 1)
            blobs = [_values(path, stored[position]) if position in stored else BlobProto() for position in positions]
            layers.append(StoredLayer(group.attrs.get("name", name), blobs))

    with _reading(path, "data") as file:
        file["data"].visititems(add)  # a name such as conv1/7x7 is a group in a group
    return layers


def _values(path: Path, dataset: Any) -> np.ndarray:
    """A large array is mapped where possible, so that it is copied only once."""
    require_memory(4 * dataset.size, f"Cannot read {dataset.name} in {path}")
    if dataset.nbytes > 1 << 20 and dataset.dtype == np.float32 and (offset := dataset.id.get_offset()):
        return np.memmap(path, np.float32, "r", offset, dataset.shape)
    return np.asarray(dataset[()], np.float32)


def write_weights(path: Path, nodes: Sequence[Node], *, diff: bool) -> None:
    with _writing(path) as file:
        data, written = file.create_group("data"), set()
        for index, node in enumerate(nodes):
            if not node.learnables:
                continue
            is_usable = node.name.strip("/.") == node.name and node.name and node.name not in data
            key = node.name if is_usable else f"{node.name.strip('/.')}#{index:06}"
            group = data.create_group(key)
            if not is_usable:
                group.attrs["name"] = node.name
            for position, (parameter, each) in enumerate(zip(node.parameters, node.learnables, strict=True)):
                if each not in written:
                    written.add(each)
                    group[str(position)] = each.blob.data_buffer.read().reshape(parameter.shape)
                if diff:
                    file[f"diff/{key}/{position}"] = each.blob.diff_buffer.read().reshape(parameter.shape)


def read_state(path: Path) -> SolverState:
    with _reading(path, "history") as file:
        state = SolverState(iter=file["iter"][...].item(), current_step=file["current_step"][...].item())
        if "learned_net" in file:
            state.learned_net = file["learned_net"][...].item()
        for position in range(len(file["history"])):
            binary.store_array(state.history.add(), _values(path, file[f"history/{position}"]))
    return state


def write_state(path: Path, state: SolverState, history: Sequence[Buffer]) -> None:
    with _writing(path) as file:
        file["iter"], file["current_step"] = np.array([[state.iter], [state.current_step]], np.int32)
        name = state.learned_net.encode()
        file["learned_net"] = np.array(name, f"S{len(name) + 1}")  # Caffe reads up to a zero byte
        group = file.create_group("history")
        for position, buffer in enumerate(history):
            group[str(position)] = buffer.read()
