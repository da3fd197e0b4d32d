"""What a killed writer leaves is removed, and nothing else."""

import subprocess
import sys

from blobwire.proto import files

_KILLED = """
import os, pathlib, sys
from blobwire.proto import files
folder = pathlib.Path(sys.argv[1])
with files.new_folder(folder / "db") as inside, files.atomic_write(folder / "a.h5"):
    (inside / "data.mdb").touch()
    os._exit(0)
"""


def kill_a_writer(folder):
    subprocess.run([sys.executable, "-c", _KILLED, folder], check=True)
    left = list(folder.glob(".*.tmp*"))
    assert len(left) == 2
    return left


def test_the_next_write_removes_them(tmp_path):
    kill_a_writer(tmp_path)
    files.write_bytes(tmp_path / "b", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


def test_a_living_writer_and_the_users_files_are_spared(tmp_path):
    (tmp_path / ".0123abcd.tmp").touch()
    with files.new_folder(tmp_path / "db"), files.atomic_write(tmp_path / "a"):
        files.remove_leftovers(tmp_path)
        assert len(list(tmp_path.iterdir())) == 3
