"""Starting ranks on this machine, and having the last word if they are killed."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from ...proto.errors import BlobwireError
from ..pycaffe.launchers import blobwire_command
from .world import load_mpi


def find_mpiexec() -> str:
    """One that was installed among this Python's programs comes first, since mpi4py then uses its library."""
    load_mpi()
    if found := shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec"):
        return found
    raise BlobwireError(
        "Training on several GPUs needs mpiexec, which is not on the PATH. To add it: pip install mpich"
    )


def relaunch(ranks: int, arguments: Sequence[str]) -> NoReturn:
    """This process becomes mpiexec, so signals and the exit status need no passing on."""
    program = find_mpiexec()
    os.execv(program, [program, "-n", str(ranks), *blobwire_command(), *arguments])


class LastWords:
    """When one rank dies, mpiexec kills the rest outright. A small process outlives them, and prints the message
    that it was last given.
    """

    _PROGRAM = "import sys; sys.stderr.buffer.write(sys.stdin.buffer.read().rpartition(bytes(1))[2])"

    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", "-c", self._PROGRAM]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def leave(self, message: str) -> None:
        assert self._process.stdin
        with suppress(OSError):  # training matters more than they do
            self._process.stdin.write(os.fsencode(f"\0{message}"))

    def close(self) -> None:
        self._process.communicate(b"\0")
