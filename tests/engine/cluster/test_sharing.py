"""Each kind of data layer, in one process that plays every rank."""

import h5py
import numpy as np
import pytest
from PIL import Image

from blobwire.engine import BlobwireError, Net
from blobwire.engine.cluster.sharing import take_share
from blobwire.engine.data.share import Share
from blobwire.engine.random_stream import RandomStream
from tests.engine.layers.nets import layer, parse_net
from tests.engine.training import write_database

JITTER = "transform_param { crop_size: 4 mirror: true }"
AUGMENT = 'python_param { layer: "Augment" param_str: "shift: 1" }'
SOURCES = {
    "Data": 'data_param { source: "lmdb" batch_size: %d } ' + JITTER + AUGMENT,
    "ImageData": 'image_data_param { source: "images.txt" batch_size: %d shuffle: true } ' + JITTER,
    "HDF5Data": 'hdf5_data_param { source: "files.txt" batch_size: %d shuffle: true }',
    "WindowData": 'window_data_param { source: "windows.txt" batch_size: %d fg_fraction: 1 } ' + JITTER,
}


@pytest.fixture
def build(tmp_path):
    write_database(tmp_path / "lmdb", 11, seed=0)
    images = np.random.default_rng(0).integers(256, size=(11, 6, 6, 3), dtype=np.uint8)
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    (tmp_path / "images.txt").write_text("".join(f"{n}.png {n}\n" for n in range(11)))
    (tmp_path / "windows.txt").write_text("".join(f"# {n}\n{n}.png\n3 6 6\n1\n{n + 1} 1 0 0 5 5\n" for n in range(11)))
    with h5py.File(tmp_path / "arrays.h5", "w") as file:
        file["data"], file["label"] = images, np.arange(11)
    (tmp_path / "files.txt").write_text("arrays.h5\n")

    def build(kind, batch, share=None, more=""):
        text = layer(kind, "", "data label", SOURCES[kind] % batch) + more
        nets.append(net := Net(parse_net(text), "TRAIN", folder=tmp_path, random=RandomStream(1)))
        if share:
            take_share(net, share)
        return net

    nets = []
    yield build
    for net in nets:
        net.close()


@pytest.mark.parametrize("kind", SOURCES)
def test_the_ranks_together_read_one_large_batch(build, kind):
    whole, ranks = build(kind, 6), [build(kind, 2, Share(rank, 3)) for rank in range(3)]
    for _ in range(5):  # past the end of the data, twice
        parts = [net.forward() for net in ranks]
        for name, values in whole.forward().items():
            np.testing.assert_array_equal(np.concatenate([part[name] for part in parts]), values)
        assert all(net.state() == whole.state() for net in ranks)


def test_a_file_that_every_rank_would_write_is_refused(build):
    with pytest.raises(BlobwireError, match="Every rank would write"):
        build("Data", 2, Share(0, 2), layer("HDF5Output", "data label", "", 'hdf5_output_param { file_name: "o.h5" }'))
