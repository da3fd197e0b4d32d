"""Each script here runs unchanged in real pycaffe and in ours, and must give the same result."""

import inspect
import sys

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import pycaffe
from blobwire.engine.log import log
from blobwire.engine.pycaffe.alias import install
from blobwire.proto.messages import NetParameter
from blobwire.proto.prototxt import parse
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer
from tests.engine.training import BODY, LOSS, write_net, write_solver

caffe = pycaffe  # in real Caffe, the scripts are given its module under this name

DEPLOY = (
    "force_backward: true "
    + inputs(data=(4, 3, 6, 6))
    + convolution("data", "conv")
    + layer("ReLU", "conv", "conv", name="relu")
    + dense("conv", "ip", 5)
    + dense("conv", "side", 2)
    + layer("Softmax", "ip", "prob")
)
LAYERS = """
import caffe
import numpy as np

calls = []

class Batches(caffe.Layer):
    def setup(self, bottom, top):
        self.sizes, self.random = eval(self.param_str), np.random.RandomState(self.phase)
        calls.append(("setup", self.phase))
    def reshape(self, bottom, top):
        self.sizes.append(self.sizes.pop(0))
        top[0].reshape(self.sizes[0], 1, 6, 6)
        top[1].reshape(self.sizes[0])
        calls.append(("reshape", top[0].num))
    def forward(self, bottom, top):
        top[0].data[...] = self.random.rand(*top[0].shape)
        top[1].data[...] = self.random.randint(3, size=top[1].count)
        calls.append(("forward", self.phase))
    def backward(self, top, propagate_down, bottom):
        calls.append(("backward", self.phase))

class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[0] = 1.5
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].data.shape)
    def forward(self, bottom, top):
        top[0].data[...] = self.blobs[0].data * bottom[0].data
    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[0] += (top[0].diff * bottom[0].data).sum()
        bottom[0].diff[...] = self.blobs[0].data * top[0].diff

class Halve(caffe.Layer):
    def setup(self, bottom, top): pass
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top): bottom[0].data[...] /= 2
    def backward(self, top, propagate_down, bottom): top[0].diff[...] /= 2

class Loss(caffe.Layer):
    def setup(self, bottom, top): pass
    def reshape(self, bottom, top): top[0].reshape()
    def forward(self, bottom, top):
        self.error = bottom[0].data - np.eye(3)[bottom[1].data.astype(int)]
        top[0].data[...] = (self.error ** 2).mean()
    def backward(self, top, propagate_down, bottom):
        calls.append(list(propagate_down))
        bottom[0].diff[...] = top[0].diff * 2 * self.error / self.error.size

class Positive(caffe.Layer):
    def setup(self, bottom, top): top[0].reshape(1, 4)
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top):
        rows = bottom[0].data[bottom[0].data[:, 0] > 0]
        top[0].reshape(*rows.shape)
        top[0].data[...] = rows

class Slots(caffe.Layer):
    def setup(self, bottom, top): top[0].reshape(2, 4)
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top): pass
"""


def python(name, bottoms, tops, more="", text=""):
    settings = f'python_param {{ module: "my_layers" layer: "{name}" param_str: "{text}" }} {more}'
    return layer("Python", bottoms, tops, settings, name.lower())


def assert_same(ours, theirs, where="result"):
    if isinstance(theirs, dict):
        assert sorted(ours) == sorted(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for position, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(theirs, np.ndarray | float | np.floating):
        assert_close(ours, theirs, where)
        assert not isinstance(theirs, np.ndarray) or ours.dtype == theirs.dtype, where
    else:
        assert ours == theirs, where


@pytest.fixture
def both(oracle, tmp_path, monkeypatch):
    install()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])  # pycaffe sets up the log for the whole process
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "deploy.prototxt").write_text(DEPLOY)
    (tmp_path / "my_layers.py").write_text(LAYERS)

    def run(script, *arguments, compare=assert_same):
        theirs = oracle.call(script, *arguments, folder=tmp_path)
        compare(ours := script(*arguments), theirs)
        return ours

    yield run
    sys.modules.pop("my_layers", None)


def test_the_whole_surface_is_there(both):
    def names():
        import caffe.coord_map

        solver, things = caffe.SGDSolver, (caffe, caffe.io, caffe.io.Transformer, caffe.Detector, caffe.Timer)
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        return [dir(thing) for thing in (*things, caffe.coord_map, net, net.blobs["ip"], net.layers[1], solver)]

    def has_all(ours, theirs):
        borrowed = {"np", "skimage", "zoom", "division", "L", "net", "test_nets"}
        for mine, wanted in zip(ours, theirs, strict=True):
            assert {name for name in wanted if not name.startswith("_")} - set(mine) - borrowed <= set(instance)

    instance = dir(caffe.Net("deploy.prototxt", caffe.TEST))
    both(names, compare=has_all)


def test_a_nets_structure(both, tmp_path):
    def structure(path, phase):
        net = caffe.Net(path, phase, stages=["a"], level=1)
        return (
            [(name, list(b.shape), b.num, b.channels, b.height, b.width, b.count) for name, b in net.blobs.items()],
            [(name, [each.data.shape for each in blobs]) for name, blobs in net.params.items()],
            [(name, each.type, len(each.blobs)) for name, each in net.layer_dict.items()],
            [list(each.items()) for each in (net.top_names, net.bottom_names, net.blob_loss_weights)],
            [list(each) for each in (net._layer_names, net._blob_names, net._inputs, net._outputs, net._top_ids(1))],
            (net.inputs, net.outputs, list(net._bottom_ids(2)), caffe.__version__),
        )

    both(structure, "deploy.prototxt", caffe.TEST)
    both(structure, str(write_net(tmp_path)), caffe.TEST)
    both(structure, str(write_net(tmp_path, BODY + layer("SoftmaxWithLoss", "scores label", ""))), caffe.TRAIN)


def test_passes_spans_and_live_views(both):
    def script():
        def copies(arrays):
            return {name: array.copy() for name, array in arrays.items()}

        caffe.set_random_seed(3)
        net, random = caffe.Net("deploy.prototxt", caffe.TEST), np.random.RandomState(0)
        live = net.forward(blobs=["conv"], data=random.randn(4, 3, 6, 6))
        seen = [copies(live), copies(net.backward(diffs=["conv"], prob=random.randn(4, 5), side=np.ones((4, 2))))]
        seen.append([blob.diff.copy() for blob in net.params["conv"]])
        net.clear_param_diffs()
        net.params["conv"][0].data.flat[::2] = 0
        net.blobs["data"].data[...] = random.randn(6, 6)
        seen += [copies(net.forward(end="conv")), copies(net.forward(start="relu")), copies(live)]
        net.blobs["data"].reshape(1, 3, 6, 6)
        net.reshape()
        seen += [tuple(net.blobs["prob"].shape), copies(net.forward(end="ip"))]
        net.blobs["ip"].diff[...] = net.blobs["ip"].data
        net.blobs["side"].diff[...] = 0
        return [*seen, copies(net.backward(start="side")), copies(net.backward(start="ip", end="ip"))]

    both(script)


def test_any_number_of_items(both):
    def script():
        caffe.set_random_seed(3)
        net, random = caffe.Net("deploy.prototxt", caffe.TEST), np.random.RandomState(0)
        data, prob, side = random.randn(10, 3, 6, 6), random.randn(10, 5), random.randn(10, 2)
        both_ways = net.forward_backward_all(data=data, prob=prob, side=side)
        # Caffe trims only as many outputs as there are inputs.
        trimmed = [{name: np.array(rows)[:10] for name, rows in each.items()} for each in both_ways]
        return net.forward_all(blobs=["ip"], data=data), trimmed

    both(script)


def test_any_blob_can_be_reshaped_and_fed(both, tmp_path):
    def script():
        caffe.set_random_seed(3)
        net, seen = caffe.Net("net.prototxt", caffe.TEST), []
        for name, start, shape in (("data", "conv", (3, 1, 6, 6)), ("hidden", "scores", (50, 8))):
            net.blobs[name].reshape(*shape)
            net.blobs[name].data[...] = np.random.RandomState(0).rand(*shape)
            seen.append(net.forward(start=start, end="scores")["scores"].copy())
            net.blobs["scores"].diff[...] = 1
            net.backward(start="scores", end=start)
            seen.append(net.params["scores"][0].diff.copy())
        net.blobs["scores"].reshape(1)
        return seen, net.forward()["loss"].copy(), net.blobs["scores"].data.copy()

    write_net(tmp_path, BODY + LOSS)
    both(script)


def test_layer_callbacks(both):
    def script():
        net, seen = caffe.Net("deploy.prototxt", caffe.TEST), []
        for name in ("before_forward", "after_forward", "before_backward", "after_backward"):
            getattr(net, name)(lambda layer, name=name: seen.append((name, layer)))
        net.forward()
        net.backward()
        return seen

    both(script)


def test_weights_move_between_nets(both):
    def script():
        caffe.set_random_seed(3)
        first = caffe.Net("deploy.prototxt", caffe.TEST)
        first.save("a.caffemodel")
        first.save_hdf5("a.h5")
        nets = [
            caffe.Net("deploy.prototxt", "a.caffemodel", caffe.TEST),
            caffe.Net("deploy.prototxt", 1, weights="a.h5"),
        ]
        nets += [caffe.Net("deploy.prototxt", caffe.TRAIN) for _ in range(3)]
        nets[2].copy_from("a.caffemodel")
        nets[3].load_hdf5("a.h5")
        nets[4].share_with(first)
        first.params["ip"][1].data[...] = 7
        stored = caffe.proto.caffe_pb2.NetParameter.FromString(open("a.caffemodel", "rb").read())  # noqa: PTH123, SIM115
        return [net.forward()["prob"].copy() for net in nets], caffe.io.blobproto_to_array(stored.layer[1].blobs[0])

    both(script)


@pytest.mark.parametrize("name", ["get_solver", "SGDSolver", "NesterovSolver"])
def test_solvers(both, tmp_path, name):
    def script(name):
        import weakref

        solver, events = getattr(caffe, name)("run.prototxt"), []
        solver.add_callback(
            lambda solver=weakref.proxy(solver): events.append(("start", solver.iter)),
            lambda: events.append("gradients"),
        )
        solver.step(3)
        seen = [{key: blob.data.copy() for key, blob in solver.net.blobs.items()}, solver.net.blobs["pool"].diff.copy()]
        solver.test_nets[0].forward()
        seen.append(solver.test_nets[0].blobs["scores"].data.copy())
        solver.solve()
        net = solver.net
        seen.append((solver.iter, solver.param.max_iter))
        del solver
        return seen, events, net.params["scores"][0].data.copy()

    write_net(tmp_path)
    write_solver(tmp_path, "test_iter: 1 test_interval: 5", "Adam", max_iter=6)
    both(script, name)


def test_the_training_loop_of_the_lenet_notebook(both, tmp_path):
    def script():
        solver = caffe.SGDSolver("run.prototxt")
        train, test = solver.net, solver.test_nets[0]
        seen = [train.forward()["loss"].copy(), test.forward()["loss"].copy()]
        for _ in range(4):
            solver.step(1)
            test.forward(start="conv")
            seen += [train.blobs["loss"].data.copy(), train.params["conv"][0].diff.copy()]
            seen.append(test.blobs["scores"].data.copy())
        solver.solve()
        return seen, solver.iter

    write_net(tmp_path)
    write_solver(tmp_path, "test_iter: 2 test_interval: 3", max_iter=4)
    both(script)


def test_a_script_can_stand_in_for_the_loss(both, tmp_path):
    def script():
        solver = caffe.get_solver("run.prototxt")
        for _ in range(3):
            solver.net.blobs["x"].data[...] = np.arange(6).reshape(2, 3)
            solver.net.blobs["y"].diff[...] = solver.net.forward()["y"] - 1
            solver.step(1)
        return solver.net.params["y"][0].data.copy()

    write_net(tmp_path, dense("x", "y"), sources="force_backward: true " + inputs(x=(2, 3)))
    write_solver(tmp_path)
    both(script)


def test_gradient_ascent_on_an_image_of_changing_size(both, tmp_path):
    """As DeepDream and style transfer do it."""

    def script():
        from google.protobuf import text_format

        model = caffe.io.caffe_pb2.NetParameter()
        text_format.Merge(open("dream.prototxt").read(), model)  # noqa: PTH123, SIM115
        model.force_backward = True
        with open("forced.prototxt", "w") as file:  # noqa: PTH123
            file.write(str(model))
        caffe.set_random_seed(2)
        net, seen = caffe.Net("forced.prototxt", caffe.TEST), []
        image = net.blobs["data"]
        for size, end in ((9, "joined"), (14, "a"), (11, "first"), (14, "norm")):
            image.reshape(1, 3, size, size + 1)
            image.data[0] = np.random.RandomState(size).randn(3, size, size + 1)
            net.forward(end=end)
            for blob in net.blobs.values():
                blob.diff[...] = 0
            net.blobs[end].diff[:] = net.blobs[end].data
            net.backward(start=end)
            seen.append(image.diff[0].copy())
        net.forward()
        net.blobs["joined"].diff[...] = 1
        net.backward(start="joined", end="norm")
        net.blobs["first"].diff[...] += net.blobs["first"].data
        return seen, net.backward(start="relu")["data"].copy()

    (tmp_path / "dream.prototxt").write_text(
        'input: "data" input_dim: 2 input_dim: 3 input_dim: 8 input_dim: 8\n'
        + convolution("data", "first")
        + layer("ReLU", "first", "first", name="relu")
        + layer("LRN", "first", "norm", "lrn_param { local_size: 3 }")
        + convolution("norm", "a")
        + layer("ReLU", "a", "a", name="relu_a")
        + layer("Pooling", "norm", "b", "pooling_param { kernel_size: 3 pad: 1 }")
        + layer("Concat", "a b", "joined")
        + layer("Pooling", "joined", "pooled", "pooling_param { pool: AVE global_pooling: true }")
        + dense("pooled", "scores")
    )
    both(script)


def test_net_surgery(both, tmp_path):
    def script():
        caffe.set_random_seed(2)
        net, wide = caffe.Net("deploy.prototxt", caffe.TEST), caffe.Net("convolutional.prototxt", caffe.TEST)
        wide.blobs["data"].data[...] = np.random.RandomState(0).rand(1, 3, 7, 8)
        seen = [wide.forward()["ip-conv"].copy()]
        for old, new in (("conv", "conv"), ("ip", "ip-conv")):
            wide.params[new][0].data.flat = net.params[old][0].data.flat
            wide.params[new][1].data[...] = net.params[old][1].data
        seen.append(wide.forward()["ip-conv"].copy())
        filters = wide.params["conv"][0].data.reshape(-1)
        filters[np.abs(filters) < 0.2] = 0
        wide.save("pruned.caffemodel")
        return seen, wide.forward()["ip-conv"].copy(), filters.copy()

    text = inputs(data=(1, 3, 7, 8)) + convolution("data", "conv")
    text += convolution("conv", "ip-conv", "num_output: 5 kernel_size: 6")
    (tmp_path / "convolutional.prototxt").write_text(text)
    both(script)


def test_memory_data(both, tmp_path):
    def script():
        solver, random = caffe.get_solver("run.prototxt"), np.random.RandomState(0)
        data, labels = random.rand(8, 1, 6, 6).astype("f"), random.randint(3, size=(8, 1, 1, 1)).astype("f")
        solver.net.set_input_arrays(data, labels)
        solver.step(3)
        return solver.net.blobs["label"].data.copy(), solver.net.blobs["loss"].data.copy()

    sizes = "memory_data_param { batch_size: 4 channels: 1 height: 6 width: 6 }"
    write_net(tmp_path, BODY + LOSS, sources=layer("MemoryData", "", "data label", sizes))
    write_solver(tmp_path)
    both(script)


@pytest.mark.parametrize("own_layers", [False, True])
def test_training_with_python_layers(both, tmp_path, own_layers):
    def script():
        import my_layers

        solver, losses = caffe.get_solver("run.prototxt"), []
        for _ in range(6):
            solver.step(1)
            losses.append(float(solver.net.blobs["loss"].data))
        weights = {name: blobs[0].data.copy() for name, blobs in solver.net.params.items()}
        return losses, weights, my_layers.calls, solver.net.layers[0].sizes, solver.net.layers[0].type

    ending = python("Gain", "scores", "gained", "param { lr_mult: 3 }") + python("Halve", "gained", "gained")
    ending += python("Loss", "gained label", "loss", "loss_weight: 2")
    write_net(
        tmp_path, BODY + (ending if own_layers else LOSS), sources=python("Batches", "", "data label", "", "[4, 4, 2]")
    )
    write_solver(tmp_path, "iter_size: 2 test_iter: 1 test_interval: 4")
    both(script)


def test_python_layers_that_reshape_late_or_are_filled_by_the_script(both, tmp_path):
    def script():
        caffe.set_random_seed(1)
        net, seen = caffe.Net("late.prototxt", caffe.TEST), []
        for rows in (5, 9, 2):
            net.blobs["x"].reshape(rows, 4)
            net.blobs["x"].data[...] = np.random.RandomState(rows).randn(rows, 4) + 0.5
            seen.append(net.forward()["y"].copy())
        return seen

    text = python("Slots", "", "x") + python("Positive", "x", "kept") + layer("TanH", "kept", "y")
    (tmp_path / "late.prototxt").write_text(text)
    both(script)


def test_a_python_layers_parameters_are_saved_and_shared(both, tmp_path):
    def script():
        first, loaded, sharing = (caffe.Net("gain.prototxt", caffe.TRAIN) for _ in range(3))
        first.layers[1].blobs[0].data[0] = 4
        first.save("gain.caffemodel")
        loaded.copy_from("gain.caffemodel")
        sharing.share_with(first)
        first.params["gain"][0].data[0] = 5
        x = np.arange(6).reshape(2, 3)
        seen = [net.forward(x=x)["y"].copy() for net in (first, loaded, sharing)]
        return seen, sharing.backward(y=x)["x"].copy(), sharing.layers[1].blobs[0].data.copy()

    (tmp_path / "gain.prototxt").write_text("force_backward: true " + inputs(x=(2, 3)) + python("Gain", "x", "y"))
    both(script)


def test_net_spec(both):
    def script():
        from caffe import layers as L
        from caffe import params as P

        n = caffe.NetSpec()
        n.data, n.label = L.Data(
            source="db", backend=P.Data.LMDB, batch_size=4, ntop=2, include={"phase": caffe.TRAIN},
            transform_param={"scale": 1 / 255, "mean_value": [1, 2, 3]},
        )  # fmt: skip
        n.conv = L.Convolution(n.data, kernel_size=3, num_output=2, param=[{"lr_mult": 1}, {"lr_mult": 2}], name="c")
        n["conv/relu"] = L.ReLU(n.conv, in_place=True)
        pool = L.Pooling(L.BatchNorm(n["conv/relu"], in_place=True), pool=P.Pooling.AVE, kernel_size=2)
        n.up = L.Deconvolution(pool, convolution_param={"kernel_size": [2, 3], "weight_filler": {"type": "bilinear"}})
        parts = L.Slice(L.Eltwise(n.up, L.TanH(n.up), operation=P.Eltwise.MAX), ntop=2, slice_point=1)
        n.silence = L.Silence(parts[0], ntop=0)
        n.shaped = L.Reshape(parts[1], shape={"dim": [0, -1]})
        n.py = L.Python(n.shaped, module="m", layer="K", param_str=str({"a": "b"}), loss_weight=0.5)
        n.extra = L.Scale(bottom="data", bias_term=1, filler={"value": np.float32(0.5)}, axis=np.int64(1))
        n.x = L.Input(shape=[{"dim": [1, 2]}])
        n.loss = L.SoftmaxWithLoss(n.shaped, n.label, loss_param={"ignore_label": 255}, propagate_down=[True, False])
        return [str(net) for net in (n.to_proto(), pool.to_proto(), caffe.to_proto(n.loss, n.x))], list(n.tops)

    def same_nets(ours, theirs):
        assert [parse(text, NetParameter) for text in ours[0]] == [parse(text, NetParameter) for text in theirs[0]]
        assert ours[1] == theirs[1]

    both(script, compare=same_nets)


def test_coord_map(both):
    def script():
        from caffe import layers as L
        from caffe.coord_map import coord_map_from_to, crop

        n = caffe.NetSpec()
        n.data = L.Input(shape={"dim": [1, 1, 100, 100]})
        n.conv = L.Convolution(n.data, kernel_size=[3, 5], pad=100, dilation=2)
        n.pool = L.Pooling(L.ReLU(n.conv, in_place=True), kernel_size=2, stride=2)
        n.deep = L.Pooling(n.pool, kernel_size=2, stride=2)
        n.up = L.Deconvolution(n.deep, convolution_param={"kernel_size": 4, "stride": 2})
        n.cut = crop(n.up, n.pool)
        n.full = L.Deconvolution(L.Eltwise(n.cut, n.pool), convolution_param={"kernel_size": 4, "stride": 2})
        maps = [coord_map_from_to(a, b) for a, b in ((n.deep, n.data), (n.data, n.full), (n.cut, n.conv))]
        offsets = [list(map(int, top.fn.params["crop_param"]["offset"])) for top in (n.cut, crop(n.full, n.data))]
        refusals = []
        for a, b in ((n.pool, n.data), (n.data, n.full), (L.InnerProduct(n.data), n.data)):
            try:
                crop(a, b)
            except Exception as error:
                refusals.append(type(error).__name__)
        return (
            [(axis, np.float64(a) * np.ones(2), np.float64(b) * np.ones(2)) for axis, a, b in maps],
            offsets,
            refusals,
        )

    both(script)


def test_arrays_and_messages(both):
    def script():
        io, values = caffe.io, np.arange(24).reshape(2, 3, 4)
        datums = [io.array_to_datum(values.astype(np.uint8), 3), io.array_to_datum(values / 7)]
        old = caffe.proto.caffe_pb2.BlobProto(num=1, channels=2, height=3, width=4, data=values.ravel().tolist())
        blob, vector = io.array_to_blobproto(values, -values), io.arraylist_to_blobprotovector_str([values, values[0]])
        return (
            [message.SerializeToString() for message in (*datums, blob)],
            [io.datum_to_array(datum) for datum in datums],
            [io.blobproto_to_array(old), io.blobproto_to_array(blob, True), vector],
            io.blobprotovector_str_to_arraylist(vector),
        )

    both(script)


@pytest.fixture
def pictures(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(13, 18, 4), dtype=np.uint8)
    colour = Image.fromarray(pixels[..., :3])
    made = {
        "colour.png": colour,
        "alpha.png": Image.fromarray(pixels),
        "grey.png": colour.convert("L"),
        "palette.png": colour.convert("P"),
        "deep.png": Image.fromarray(pixels[..., 0].astype(np.uint16) * 250),
    }
    for name, picture in made.items():
        picture.save(tmp_path / name)
    return list(made)


def use_constant_edges():
    """Caffe asks for them since 1.0."""
    if "blobwire" not in caffe.__name__:
        resize = caffe.io.resize
        caffe.io.resize = lambda *arguments, **options: resize(*arguments, mode="constant", **options)


def with_constant_edges(source, name, *arguments):
    namespace = {"caffe": caffe, "np": np}
    exec(source, namespace)
    namespace["use_constant_edges"]()
    return namespace[name](*arguments)


@pytest.fixture
def both_resizing(both):
    def run(script, *arguments):
        source = inspect.getsource(use_constant_edges) + "if True:\n" + inspect.getsource(script)
        return both(with_constant_edges, source, script.__name__, *arguments)

    return run


def test_loading_and_cropping_images(both, pictures):
    def script(names):
        images = [caffe.io.load_image(name) for name in names]
        greys = [caffe.io.load_image(name, color=False) for name in names if name != "alpha.png"]
        return images, greys, caffe.io.oversample(images[:2], (6, 7))

    both(script, pictures)


def test_resizing(both_resizing):
    def script():
        random = np.random.RandomState(0)
        sizes = ((20, 31), (7, 9), (3, 40), (45, 50), (20, 5))
        images = [random.rand(20, 31, channels).astype("f") * 9 - 2 for channels in (1, 3, 4)] + [np.ones((5, 5, 3))]
        return [caffe.io.resize_image(image, size) for image in images for size in sizes]

    both_resizing(script)


def test_scikit_images_resize(both):
    def script():
        pixels = np.random.RandomState(0).randint(256, size=(20, 31, 3)).astype(np.uint8)
        grey = pixels[..., 0] / 255
        cases = ((pixels, (33, 40)), (pixels / 255, (45, 12, 3)), (grey, (7, 9)), (grey, (5, 40, 1)))
        return [caffe.io.resize(image, size) for image, size in cases]

    both(script)


def test_the_transformer(both_resizing, pictures):
    def script():
        results = []
        for mean in (np.array([104, 117, 123]), np.arange(108.0).reshape(3, 6, 6)):
            transformer = caffe.io.Transformer({"data": (1, 3, 6, 6)})
            transformer.set_transpose("data", (2, 0, 1))
            transformer.set_channel_swap("data", (1, 2, 0))
            transformer.set_raw_scale("data", 255)
            transformer.set_mean("data", mean)
            transformer.set_input_scale("data", 0.017)
            ready = transformer.preprocess("data", caffe.io.load_image("colour.png"))
            results += [ready, transformer.deprocess("data", ready[None]), transformer.mean["data"]]
        return results

    both_resizing(script)


def test_the_classifier_and_the_detector(both_resizing, pictures):
    def script():
        caffe.set_random_seed(3)
        caffe.Net("deploy.prototxt", caffe.TEST).save("a.caffemodel")
        steps = {"mean": np.array([0.4, 0.5, 0.6]), "raw_scale": 2, "channel_swap": (2, 1, 0), "input_scale": 0.5}
        images = [caffe.io.load_image(name) for name in ("colour.png", "grey.png")]
        classifier = caffe.Classifier("deploy.prototxt", "a.caffemodel", image_dims=(9, 8), **steps)
        centres = classifier.predict(images, oversample=False)
        if "blobwire" in caffe.__name__:
            oversampled = classifier.predict(images)
        else:  # its own division fails under Python 3
            crops = caffe.io.oversample([caffe.io.resize_image(image, (9, 8)) for image in images], (6, 6))
            classifier.image_dims = (6, 6)
            oversampled = classifier.predict(crops, oversample=False).reshape(2, 10, -1).mean(1)
        detector = caffe.Detector("deploy.prototxt", "a.caffemodel", **steps)
        windows = np.array([[0, 0, 8, 8], [2, 5, 13, 11]])
        return centres, oversampled, detector.detect_windows([("colour.png", windows), ("grey.png", windows[:1])])

    both_resizing(script)
