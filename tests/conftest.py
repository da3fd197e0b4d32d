"""What every test gets: private user folders, Qt without a screen, and the way to files that may be absent."""

import os
import tempfile
from pathlib import Path

import platformdirs
import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CAFFE_BIN = Path(os.environ.get("BLOBWIRE_CAFFE") or Path.home() / ".cache/blobwire-reference/caffe/bin")
NEEDS = {
    "shared": (SHARED / "corpus", "the public test files are not in ../shared"),
    "caffe": (CAFFE_BIN / "caffe", "real Caffe is not installed; set BLOBWIRE_CAFFE to its bin folder"),
}

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("BLOBWIRE_CACHE_DIR", platformdirs.user_cache_dir("blobwire"))  # compiled kernels are reused


def _require(marker):
    path, reason = NEEDS[marker]
    if not path.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that train for long or install packages")


def pytest_configure(config):
    # Qt reads these once, so they are set before any test imports it.
    home = tempfile.TemporaryDirectory(prefix="blobwire-tests-")
    config.add_cleanup(home.cleanup)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "BLOBWIRE_DATA_DIR", "GLOG_log_dir"):
        os.environ[name] = tempfile.mkdtemp(dir=home.name)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("it is slow; give --slow")
    for marker in NEEDS:
        if item.get_closest_marker(marker):
            _require(marker)


@pytest.fixture(scope="session")
def shared():
    _require("shared")
    return SHARED


@pytest.fixture(scope="session")
def caffe_bin():
    _require("caffe")
    return CAFFE_BIN


@pytest.fixture(autouse=True)
def _own_data_folder(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("BLOBWIRE_DATA_DIR", str(tmp_path_factory.mktemp("user-data")))
