import numpy as np
import pytest

from blobwire.engine import pycaffe as caffe
from tests.engine.layers.nets import convolution, dense, inputs, layer
from tests.engine.training import BODY, LOSS, write_net, write_solver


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


def test_a_reshaped_blob_is_its_bottoms_own_memory(both, tmp_path):
    body = convolution("data", "conv") + layer("Reshape", "conv", "rows", "reshape_param { shape { dim: [0, 0, -1] } }")
    body += layer("TanH", "rows", "bent") + layer("Flatten", "bent", "flat") + dense("flat", "ip")
    (tmp_path / "flat.prototxt").write_text("force_backward: true " + inputs(data=(4, 3, 6, 6)) + body)

    def script():
        def blobs():
            return [(blob.data.copy(), blob.diff.copy()) for blob in net.blobs.values()]

        caffe.set_random_seed(3)
        net, random, seen = caffe.Net("flat.prototxt", caffe.TEST), np.random.RandomState(0), []
        for batch in (4, 7, 2):
            net.blobs["data"].reshape(batch, 3, 6, 6)
            net.forward(data=random.randn(batch, 3, 6, 6))
            net.backward(ip=random.randn(batch, 4))
            seen.append(blobs())
            net.blobs["rows"].data[0] = 0.5
            net.blobs["bent"].data[1] = 2
            net.forward(start="ip")
            seen.append(blobs())
        net.blobs["flat"].reshape(9, 144)
        net.blobs["flat"].data[...] = random.randn(9, 144)
        return seen, net.forward(start="ip")["ip"].copy(), net.forward()["ip"].copy()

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
        same = weakref.proxy(solver)
        solver.add_callback(lambda: events.append(("start", same.iter)), lambda: events.append("gradients"))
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
