"""A usual use of each layer type, at any size. Nothing is made until it is asked for."""

import numpy as np

from tests.engine.data import sources
from tests.engine.layers.cases import case, labels, normal, positive
from tests.engine.layers.nets import FILLERS, layer

SIZES = {"small": (8, 16, 14, 14), "large": (16, 64, 40, 40)}


def computing(n, c, h, w):
    images, items, classes = (n, c, h, w), n * 4, c * h // 2
    rows, flags = (items, classes), np.arange(h)[:, None] > np.zeros(n)
    units = f"num_output: {c * 4} {FILLERS}"

    def of_images(kind, settings="", count=1, **options):
        return lambda: case(kind, settings, *[images] * count, **options)

    def of_scores(kind, settings=""):
        return lambda: case(kind, settings, rows, labels(classes, items))

    plain = "AbsVal BatchNorm Bias BNLL Dropout ELU Exp Flatten MVN PReLU ReLU Sigmoid TanH Threshold"
    cases = {kind: of_images(kind) for kind in plain.split()}
    cases |= {kind: of_scores(kind) for kind in ("Accuracy", "HingeLoss", "SoftmaxWithLoss")}
    cases |= {
        "ArgMax of pixels": of_images("ArgMax", "axis: 1"),
        "ArgMax top 5": lambda: case("ArgMax", "top_k: 5", rows),
        "BatchReindex": lambda: case("BatchReindex", "", images, labels(n, n)),
        "Concat": of_images("Concat", count=2),
        "ContrastiveLoss": lambda: case("ContrastiveLoss", "", rows, rows, labels(2, items)),
        "Convolution": of_images("Convolution", f"num_output: {c} kernel_size: 3 pad: 1 {FILLERS}"),
        "Convolution dilated": of_images(
            "Convolution", f"num_output: {c} kernel_size: 3 dilation: 2 group: 2 {FILLERS}"
        ),
        "Convolution 3-d": lambda: case("Convolution", f"num_output: 8 kernel_size: 3 {FILLERS}", (2, c // 4, n, h, w)),
        "Crop": lambda: case("Crop", "offset: 1", images, (1, 1, h - 2, w - 2)),
        "Deconvolution": of_images("Deconvolution", f"num_output: {c // 4} kernel_size: 4 stride: 2 pad: 1 {FILLERS}"),
        "Eltwise sum": of_images("Eltwise", count=2),
        "Eltwise product": of_images("Eltwise", "operation: PROD", 2),
        "Eltwise maximum": of_images("Eltwise", "operation: MAX", 2),
        "Embed": lambda: case("Embed", f"input_dim: {classes} {units}", labels(classes, h, n)),
        "EuclideanLoss": of_images("EuclideanLoss", count=2),
        "Filter": lambda: case("Filter", "", images, np.arange(n) % 2),
        "Im2col": of_images("Im2col", "kernel_size: 3 pad: 1"),
        "InfogainLoss": lambda: case("InfogainLoss", "", rows, labels(classes, items), positive(classes, classes)),
        "InnerProduct": lambda: case("InnerProduct", units, rows),
        "Log": lambda: case("Log", "", positive(*images)),
        "LRN across": of_images("LRN"),
        "LRN within": of_images("LRN", "local_size: 3 norm_region: WITHIN_CHANNEL"),
        "LSTM": lambda: case("LSTM", units, (h, n, c), flags),
        "LSTMUnit": lambda: case("LSTMUnit", "", (1, n, c * 4), (1, n, c * 16), flags[1:2], tops="c h"),
        "MultinomialLogisticLoss": lambda: case("MultinomialLogisticLoss", "", positive(*rows), labels(classes, items)),
        "Parameter": lambda: case("Parameter", f"shape {{ dim: {list(rows)} }}"),
        "Pooling maximum": of_images("Pooling", "kernel_size: 3 stride: 2"),
        "Pooling average": of_images("Pooling", "pool: AVE kernel_size: 3 stride: 2"),
        "Pooling global": of_images("Pooling", "pool: AVE global_pooling: true"),
        "Power": lambda: case("Power", "power: 1.5 scale: 2", positive(*images)),
        "Reduction": of_images("Reduction", "axis: 1"),
        "Reshape": of_images("Reshape", "shape { dim: [0, 0, -1] }"),
        "RNN": lambda: case("RNN", units, (h, n, c), flags),
        "Scale": of_images("Scale", "bias_term: true"),
        "SigmoidCrossEntropyLoss": lambda: case("SigmoidCrossEntropyLoss", "", images, normal(*images) > 0),
        "Slice": of_images("Slice", tops="a b"),
        "Softmax of rows": lambda: case("Softmax", "", rows),
        "Softmax of pixels": of_images("Softmax"),
        "SoftmaxWithLoss of pixels": lambda: case("SoftmaxWithLoss", "", images, labels(c, n, h, w)),
        "Split": of_images("Split", tops="a b"),
        "SPP": of_images("SPP", "pyramid_height: 3"),
        "Tile": of_images("Tile", "tiles: 2"),
    }
    return dict(sorted(cases.items()))


def reading(n, c, h, w):
    """Each writes its files into a folder, and gives its text."""
    side, count = c * 2, 12_000 // c

    def database(folder):
        sources.database(folder / f"db{n}", sources.pixels(count, 3, side, side))
        return sources.data(f"db{n}", f"crop_size: {side - 4} mirror: true mean_value: 100", n)

    def pictures(folder):
        names = [sources.picture(folder / f"varied/{n}-{seed}.jpg", side, side, seed).name for seed in range(n * 4)]
        (folder / "list.txt").write_text("".join(f"varied/{name} 1\n" for name in names))
        return names

    def listed(folder):
        pictures(folder)
        return sources.image_data("list.txt", batch=n)

    def windows(folder):
        boxes = f"3\n{side}\n{side}\n2\n1 0.9 2 2 {side - 5} {side - 3}\n1 0.1 0 0 9 9\n"
        text = "".join(f"# {number}\n{name}\n{boxes}" for number, name in enumerate(pictures(folder)))
        (folder / "windows.txt").write_text(text)
        return sources.window_data(transform=f"crop_size: {side // 2}")

    def tables(folder):
        sources.hdf5(folder / "rows.h5", data=np.float32(normal(count, 3, side, side)), label=np.zeros(count))
        (folder / "h5.txt").write_text("rows.h5\n")
        return sources.hdf5_data().replace("batch_size: 4", f"batch_size: {n}")

    dummy = f'dummy_data_param {{ shape {{ dim: {[n, c, h, w]} }} data_filler {{ type: "gaussian" }} }}'
    return {
        "Data": database,
        "DummyData": lambda folder: layer("DummyData", "", "data", dummy),
        "HDF5Data": tables,
        "ImageData": listed,
        "WindowData": windows,
    }
