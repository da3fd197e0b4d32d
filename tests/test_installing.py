"""Installed as users install it, into a new environment far from the checkout, the program does its main job."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.conftest import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")]
FOLDERS = ("app", "canvas", "engine", "proto", "resources")


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it would be if everything were committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for words in ("init", "add .", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m All"):
        call("git", *words.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_every_file_under_one_name(repository, wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"blobwire/{name}" for name in call("git", "ls-files", *FOLDERS, cwd=repository).splitlines()}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_main_job(request, repository, tmp_path, way):
    package = request.getfixturevalue("wheel") if way == "wheel" else f"git+{repository.as_uri()}"
    venv.create(environment := tmp_path / "environment", symlinks=True)
    python, blobwire = environment / "bin/python", environment / "bin/blobwire"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", package, cwd=tmp_path)
    shutil.copytree(repository / "tests", tmp_path / "tests")

    answer, project = call(python, "-m", "tests.installed", cwd=tmp_path).split(maxsplit=1)
    assert answer == "3"
    (tmp_path / "seven.jsonl").write_text(json.dumps({"strokes": [[[60, 50], [200, 50], [110, 240]]]}))
    assert ": 7 (" in call(blobwire, "classify", "--model", project.strip(), "seven.jsonl", cwd=tmp_path)
    call(blobwire, "new", "custom", "--template", "custom_layer", cwd=tmp_path)
    call(blobwire, "check_gradient", "custom/layers/convolution_mix.py", cwd=tmp_path)  # needs no extras
    shutil.rmtree(environment)  # nearly a gigabyte, which pytest would keep
