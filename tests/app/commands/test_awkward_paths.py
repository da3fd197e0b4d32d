"""Paths and names that cannot be used get a message, and nothing is harmed."""

import os

import pytest

from blobwire.engine.data.sets.data_set import DataSet
from tests.app.commands.running import blobwire, replace_in, set_solver

TOO_LONG = "a" * 300


def test_a_name_that_the_system_refuses_is_reported(run, project):
    assert "too long" in run("check", TOO_LONG, status=1).err
    replace_in(project / "net.prototxt", "data/starter_train_lmdb", TOO_LONG)
    (line,) = (line for line in run("check", project, status=1).out.splitlines() if "too long" in line)
    assert "net.prototxt:" in line


def test_a_pipe_is_not_replaced_by_a_file(run, project, tmp_path):
    os.mkfifo("pipe")
    assert "not an ordinary file" in run("compute_image_mean", project / "data/starter_test_lmdb", "pipe", status=1).err
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("as_address", [False, True])
def test_a_mirror_that_is_a_folder_is_reported(run, project, tmp_path, as_address):
    (tmp_path / "train-images-idx3-ubyte.gz").touch()
    said = run("get_data", "mnist", project, "--mirror", tmp_path.as_uri() if as_address else tmp_path, status=1).err
    assert "import them from their folder" in said


def test_deleting_a_data_set_removes_a_link_and_not_its_target(project, tmp_path):
    link = project / "data/starter_train_lmdb"
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    DataSet.open(project, "starter").delete()
    assert not any((project / "data").iterdir()) and (tmp_path / "elsewhere/data.mdb").is_file()


@pytest.mark.parametrize("form", ["BINARYPROTO", "HDF5"])
def test_a_project_works_in_a_folder_whose_name_is_not_utf8(tmp_path, form):
    """As an archive made on a Chinese Windows unpacks."""
    folder = tmp_path / os.fsdecode("手写".encode("gbk"))
    blobwire("new", folder, "--template", "logistic")
    set_solver(folder, max_iter=2, snapshot_format=form)
    blobwire("train", folder)
    assert "finished" in blobwire("runs", folder, "resume", "last", "--max_iter", 4).stdout


def test_a_list_of_trusted_folders_that_is_one_string_trusts_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOBWIRE_DATA_DIR", str(tmp_path))
    (tmp_path / "trusted.json").write_text('{"format": 1, "folders": "/one/project"}')
    assert "must be a list" in run("trust", status=1).err


@pytest.mark.parametrize(("flag", "cause"), [("--stage=\udcff", "not UTF-8"), (f"--level={2**31}", "32 bits")])
def test_a_state_that_caffes_files_cannot_hold_is_refused(run, project, flag, cause):
    assert cause in run("check", project, flag, status=1).err
