import sys

import pytest

from blobwire.engine.custom import finding
from tests.engine.custom.isolation import own_layer_types


@pytest.fixture(autouse=True)
def _own_world(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with own_layer_types():
        yield
    finding._installed.cache_clear()
