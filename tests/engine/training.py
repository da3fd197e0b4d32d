"""A small net on a real database, and solvers for it."""

import lmdb
import numpy as np

from blobwire.proto.binary import array_to_datum
from tests.engine.layers.nets import convolution, dense, layer

SOLVERS = {
    "SGD": "base_lr: 0.02 momentum: 0.9",
    "Nesterov": "base_lr: 0.02 momentum: 0.9",
    "AdaGrad": "base_lr: 0.05",
    "RMSProp": "base_lr: 0.005 rms_decay: 0.9",
    "AdaDelta": "base_lr: 1 momentum: 0.95 delta: 1e-5",
    "Adam": "base_lr: 0.01 momentum: 0.9 momentum2: 0.99",
}
LOSS = layer("SoftmaxWithLoss", "scores label", "loss")
ACCURACY = layer("Accuracy", "scores label", "accuracy", "include { phase: TEST }")
BODY = (
    convolution("data", "conv", settings="param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }")
    + layer("Pooling", "conv", "pool", "pooling_param { kernel_size: 2 stride: 2 }")
    + dense("pool", "hidden", 8)
    + layer("ReLU", "hidden", "hidden", name="relu")
    + dense("hidden", "scores", 3)
)


def write_database(path, count, seed):
    """Noise, in which the row that the label names is brighter."""
    random = np.random.default_rng(seed)
    with lmdb.open(str(path), lib_version=0) as database, database.begin(write=True) as writing:
        for number, label in enumerate(random.integers(3, size=count)):
            image = random.integers(128, size=(1, 6, 6), dtype=np.uint8)
            image[0, 2 * label] += 120
            writing.put(b"%08d" % number, array_to_datum(image, label).SerializeToString())


def data(source, rule, transform="", batch=8):
    settings = f'data_param {{ source: "{source}" backend: LMDB batch_size: {batch} }}'
    return layer(
        "Data", "", "data label", f"include {{ {rule} }} transform_param {{ scale: 0.004 {transform} }} {settings}"
    )


def write_net(folder, body=BODY + ACCURACY + LOSS, transform="", sources=None):
    for seed, (name, count) in enumerate((("train", 50), ("test", 24))):
        if not (folder / name).exists():
            write_database(folder / name, count, seed)
    sources = sources or data("train", "phase: TRAIN", transform) + data("test", "phase: TEST")
    (folder / "net.prototxt").write_text(f'name: "small"\n{sources}{body}')
    return folder / "net.prototxt"


def write_solver(folder, more="", kind="SGD", policy='lr_policy: "fixed"', prefix="run", max_iter=20):
    path = folder / f"{prefix}.prototxt"
    path.write_text(
        f'net: "net.prototxt" type: "{kind}" {SOLVERS[kind]} {policy} max_iter: {max_iter} random_seed: 7 '
        f'snapshot_prefix: "{prefix}" {more}'
    )
    return path


def weights_of(net):
    return {name: [blob.data_buffer.read().copy() for blob in blobs] for name, blobs in net.params.items()}


def assert_same_weights(one, other):
    np.testing.assert_equal(weights_of(one), weights_of(other))
