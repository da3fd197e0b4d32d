"""Layer types belong to the process, so whatever adds some takes them away again."""

import contextlib
from unittest import mock

from blobwire.engine.custom import finding, forget_layers
from blobwire.engine.layers import layer_types
from blobwire.proto.custom_blocks import withdraw_blocks


@contextlib.contextmanager
def own_layer_types():
    forget_layers()
    known = set(layer_types())
    with mock.patch.object(finding, "_from_program", set(finding._from_program)):
        try:
            yield
        finally:
            forget_layers()
            for name in set(layer_types()) - known:
                withdraw_blocks(layer_types().pop(name).blocks)
