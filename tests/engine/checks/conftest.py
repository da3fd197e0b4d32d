import numpy as np
import pytest

from blobwire.engine.data.mean import write_mean
from tests.engine.data.sources import database, pixels


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    for name, count, size in (("train", 24, 12), ("test", 20, 12), ("larger", 20, 16)):
        database(folder / name, pixels(count, 1, size, size), np.arange(count) % 10)
    write_mean(folder / "mean.binaryproto", pixels(1, 12, 12))
    return folder
