"""The program that answers `databases.Reader`, until its input ends."""

import contextlib
import importlib
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_BYTES_AT_ONCE = 1 << 20


def _some(values: Iterator[bytes]) -> list[bytes]:
    taken, size = [], 0
    for value in values:
        taken.append(value)
        if (size := size + len(value)) >= _BYTES_AT_ONCE:
            break
    return taken


def _answer(answer: object) -> None:
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def serve(store: Any, path: Path) -> None:
    request, cursors = pickle.load(sys.stdin.buffer), {}
    try:
        with store.reading(path) as reader:
            while True:
                match request:
                    case "values", cursor, skip, backwards:
                        if cursor not in cursors:
                            cursors[cursor] = reader.values(skip, backwards=backwards)
                        _answer(values := _some(cursors[cursor]))
                        if not values:
                            del cursors[cursor]
                    case method, *arguments:
                        _answer(getattr(reader, method)(*arguments))
                request = pickle.load(sys.stdin.buffer)
    except store.BlobwireError as error:
        _answer(error)


if __name__ == "__main__":
    # Empty stand-ins for the packages, because importing the whole engine would take ten times as long.
    for name, folder in {"blobwire": Path(__file__).parents[2], "blobwire.engine": Path(__file__).parents[1]}.items():
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    with contextlib.suppress(EOFError, BrokenPipeError):
        serve(importlib.import_module("blobwire.engine.data.lmdb_store"), Path(sys.argv[1]))
