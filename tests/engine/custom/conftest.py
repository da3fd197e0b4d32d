import sys

import pytest

from blobwire.engine.custom import finding, forget_layers
from blobwire.engine.layers import layer_types
from blobwire.proto.custom_blocks import withdraw_blocks


@pytest.fixture(autouse=True)
def _own_layer_types(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(finding, "_from_program", set())
    forget_layers()
    known = set(layer_types())
    yield
    forget_layers()
    finding._installed.cache_clear()
    for name in set(layer_types()) - known:
        withdraw_blocks(layer_types().pop(name).blocks)
