"""The files that let Blobwire stand in for an installed Caffe: a module `caffe`, and the programs under build/."""

from __future__ import annotations

import os
import shlex
import site
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path

from ...proto import files
from ...proto.errors import BlobwireError

STARTUP = Path(__file__).with_name("startup")
_MARK = "# Written by `blobwire alias_caffe`, which also removes it."
_TOOLS = (  # noqa: SIM905
    "tools/caffe tools/compute_image_mean tools/convert_imageset tools/extract_features tools/upgrade_net_proto_binary "
    "tools/upgrade_net_proto_text tools/upgrade_solver_proto_text examples/mnist/convert_mnist_data "
    "examples/cifar10/convert_cifar_data"
).split()


def blobwire_command() -> list[str]:
    checkout = STARTUP.parents[2] / "main.py"
    start = ["-P", "-c", "import sys, blobwire.app.cli as cli; sys.exit(cli.main())"]
    return [sys.executable, *([str(checkout)] if checkout.exists() else start)]


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.encode() in file.read(200)


def real_caffe() -> Path | None:
    """What `import caffe` would find, if that is not ours."""
    spec = PathFinder.find_spec("caffe", [entry for entry in sys.path if Path(entry) != STARTUP])
    return Path(spec.origin) if spec and spec.origin and not _is_ours(Path(spec.origin)) else None


def module_file() -> dict[Path, str]:
    """Among this Python's packages, or else among the user's own."""
    folder = Path(sysconfig.get_path("purelib"))
    if not os.access(folder, os.W_OK) and site.ENABLE_USER_SITE:
        folder = Path(site.getusersitepackages())
    return {folder / "caffe.py": f"{_MARK}\nimport runpy\n\nrunpy.run_path({str(STARTUP / 'caffe.py')!r})\n"}


def launcher_files(root: Path) -> dict[Path, str]:
    """Where they are in a Caffe checkout."""
    drawing = f"sys.exit(subprocess.call([*{blobwire_command()!r}, 'draw_net', *sys.argv[1:]]))"
    texts = {root / "python/draw_net.py": f"#!/usr/bin/env python3\n{_MARK}\nimport subprocess, sys\n{drawing}\n"}
    for tool in map(Path, _TOOLS):
        command = shlex.join([*blobwire_command(), *([] if tool.name == "caffe" else [tool.name])])
        for suffix in ("", ".bin"):
            texts[root / "build" / tool.with_suffix(suffix)] = f'#!/bin/sh\n{_MARK}\nexec {command} "$@"\n'
    return texts


def write_files(texts: dict[Path, str]) -> None:
    """Writes none unless it may write all."""
    for path in texts:
        if os.path.lexists(path) and not _is_ours(path):
            raise BlobwireError(f"{path} is there already, and may be a real Caffe's. Nothing was written.")
    for path, text in texts.items():
        files.make_folder(path.parent)
        files.write_bytes(path, text.encode())
        if text.startswith("#!"):
            path.chmod(path.stat().st_mode | 0o111)


def remove_files(texts: dict[Path, str]) -> list[Path]:
    ours = [path for path in texts if _is_ours(path)]
    for path in ours:
        files.delete(path)
    return ours
