"""Giving each rank samples of its own."""

from __future__ import annotations

import zlib

import numpy as np
from numpy.typing import NDArray

from ...proto.errors import BlobwireError
from ..data.share import Share
from ..layers.hdf5 import HDF5Output
from ..layers.image_layer import ImageLayer
from ..layers.streaming import StreamingLayer
from ..net import Net
from ..random_stream import RandomStream


class _SharedStream(RandomStream):
    """Draws for the whole batch, so a sample is cropped and mirrored as it would be in one process."""

    def __init__(self, whole: RandomStream, share: Share) -> None:
        super().__init__(0)
        self.restore(whole.state())
        self._share = share

    def words(self, count: int) -> NDArray[np.uint32]:
        return self._share.of(super().words(count * self._share.ranks))


def take_share(net: Net, share: Share) -> None:
    for layer in (node.layer for node in net.nodes):
        if isinstance(layer, HDF5Output):
            raise BlobwireError(f'Layer "{layer.name}": Every rank would write the one file. Move it to the test net.')
        if isinstance(layer, StreamingLayer):
            layer.close()  # drops what it has read ahead
            layer.share = share
        if isinstance(layer, ImageLayer):
            layer.random = layer.random and _SharedStream(layer.random, share)
            layer.warping = layer.warping and _SharedStream(layer.warping, share)


def batch_checksum(net: Net) -> int | None:
    """Of the last batch, if users' code had a part in making it. Then nothing else shows that the ranks differ."""
    sources = [node for node in net.nodes if not node.bottoms]
    if not any(node.layer.runs_user_code for node in sources):
        return None
    return zlib.crc32(b"".join(link.data.read().tobytes() for node in sources for link in node.tops))
