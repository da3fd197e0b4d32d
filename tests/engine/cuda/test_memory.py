"""Values on the card stay right, and its memory is given back, whatever happens between and during passes."""

import weakref

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import BlobwireError, Net
from blobwire.engine.backends import load_backend
from blobwire.engine.backends.cuda import plan
from blobwire.engine.formula import add
from blobwire.engine.operations import LoadImages, StoredImages
from blobwire.engine.program import Program, constant
from blobwire.engine.tensor import Tensor
from tests.engine.cuda.comparing import assert_alike
from tests.engine.layers.nets import layer, parse_net


def planned(output, function, *inputs):
    ops = Program()
    ops.map(output, function, *inputs)
    return load_backend("cuda").plan(ops.operations, ())


def test_pictures_of_many_sizes_do_not_fill_the_card(tmp_path, monkeypatch):
    sizes, random = range(3, 9), np.random.default_rng(0)
    for size in sizes:
        Image.fromarray(random.integers(256, size=(size, 4, 3), dtype=np.uint8)).save(tmp_path / f"{size}.png")
    (tmp_path / "list").write_text("".join(f"{size}.png 0\n" for size in sizes))
    settings = 'transform_param { crop_size: 2 mean_value: 9 } image_data_param { source: "list" batch_size: 1 }'
    text = layer("ImageData", "", "data label", settings)
    device, alive, counts = load_backend("cuda").device, weakref.WeakSet(), []
    allocate = device.allocate
    monkeypatch.setattr(device, "allocate", lambda count: alive.add(memory := allocate(count)) or memory)
    with (
        Net(parse_net(text), "TEST", folder=tmp_path, device="cuda") as gpu,
        Net(parse_net(text), "TEST", folder=tmp_path) as cpu,
    ):
        for _ in sizes:
            assert_alike(gpu.evaluate({}), cpu.evaluate({}))
            counts.append(len(alive))
    assert counts[-1] == counts[0]


def test_another_net_may_read_held_weights_in_the_middle_of_a_step(monkeypatch):
    monkeypatch.setattr(plan, "_BREATH", -1)
    weights, seen = constant([1, 2]), constant([0, 0])
    held = weights.buffer.pin()
    update, reader = planned(weights, add, weights, 10.0), planned(seen, add, weights, 0.0)
    update.run(breathe=reader.run)
    assert held.tolist() == seen.buffer.read().tolist() == [11, 12]


def test_a_users_kernel_gets_a_scalar_as_an_array_of_one():
    shapes, ops = [], Program()
    ops.host(print, [constant(0)], on_gpu=lambda top: shapes.append(top.shape))
    load_backend("cuda").plan(ops.operations, ()).run()
    assert shapes == [(1,)]


def test_more_stored_bytes_than_a_kernel_can_index_are_refused():
    samples = np.broadcast_to(np.uint8(0), (2, 1, 2**15, 2**15 + 1))
    images = StoredImages(samples, np.zeros((2, 3), np.int32), np.zeros(1, np.float32), 1.0)
    load = LoadImages((Tensor.new((2, 1, 2, 2)),), (), lambda top, preprocess: preprocess(images))
    with pytest.raises(BlobwireError, match="needs 2,147,549,184 values at once"):
        load_backend("cuda").plan([load], ()).run()
