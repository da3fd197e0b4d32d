import numpy as np
import pytest

from blobwire.engine import Blob, BlobwireError, Net
from blobwire.engine.random_stream import RandomStream
from tests.engine.cuda.comparing import assert_alike, case_passes, passes
from tests.engine.layers.cases import BEYOND_CAFFE, CASES, FLAGS, RECURRENT, TIED, case, normal
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net
from tests.engine.training import data, write_database

FIRST_OF_KIND = {each.kind: each for each in reversed(CASES + BEYOND_CAFFE)}
EVERY_CASE = [
    pytest.param(each, id=str(each), marks=[] if FIRST_OF_KIND[each.kind] is each else [pytest.mark.slow])
    for each in CASES + BEYOND_CAFFE
]


@pytest.mark.parametrize("case", EVERY_CASE)
def test_layer(case, gpu):
    assert_alike(case_passes(case, "cuda"), case_passes(case, "cpu"))


def test_the_first_of_equal_maxima_wins():
    tied = case("Pooling", "kernel_size: 3 stride: 2", TIED[:1, :2], tops="y where")
    assert_alike(case_passes(tied, "cuda"), case_passes(tied, "cpu"))


@pytest.mark.parametrize(
    "transform", ["", "mean_value: 90 crop_size: 4 mirror: true", 'mean_file: "mean" crop_size: 5']
)
@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
def test_the_data_transform(tmp_path, transform, phase):
    write_database(tmp_path / "images", 7, seed=0)
    mean = Blob(1, 1, 6, 6)
    mean.data[...] = 50 * normal(1, 1, 6, 6)
    mean.save(tmp_path / "mean")
    text = data("images", f"phase: {phase}", transform, batch=5)
    assert_alike(*(passes(text, {}, device, phase, backward=False, folder=tmp_path) for device in ("cuda", "cpu")))


def both(text, **options):
    return [Net(parse_net(text), "TRAIN", random=RandomStream(1), device=each, **options) for each in ("cuda", "cpu")]


def test_fused_layers_give_the_outputs_of_separate_ones():
    text = inputs(x=(2, 3, 4, 3)) + convolution("x", "a", "num_output: 3 kernel_size: 3 pad: 1")
    text += layer("Scale", "a", "a", 'scale_param { bias_term: true filler { type: "gaussian" } }', "scale")
    text += layer("Eltwise", "a x", "sum") + layer("ReLU", "sum", "sum", name="relu")
    text += layer("TanH", "sum", "b") + layer("Exp", "b", "c") + layer("Sigmoid", "c", "y")
    feed, (gpu, cpu) = {"x": normal(2, 3, 4, 3)}, both(text)
    assert_close(gpu.evaluate(feed)["y"], cpu.evaluate(feed)["y"])
    operations, kept = gpu.passes.forward_operations(gpu.span()), gpu.passes.kept_data("outputs")
    fused, separate = (len(gpu.passes.backend.plan(operations, kept, fuse=fuse).steps) for fuse in (True, False))
    assert fused < separate - 2


def test_arrays_that_a_script_holds_stay_live():
    nets = both(inputs(x=(2, 3)) + dense("x", "h") + layer("TanH", "h", "y"))
    held = [(net.blobs["x"].data, net.params["h"][0].data, net.blobs["h"].data) for net in nets]
    for scale in (1, -2):
        for net, (x, weights, _) in zip(nets, held, strict=True):
            x[...] = np.arange(6).reshape(2, 3) / scale
            weights *= scale
            net.forward()
        assert_close(held[0][2], held[1][2])
        assert np.abs(held[0][2]).max() > 0.5


def test_inputs_may_grow_and_shrink():
    gpu, cpu = both(inputs(x=(2, 3)) + dense("x", "h") + layer("Softmax", "h", "y"))
    for rows in (2, 5, 1, 3):
        feed = {"x": normal(rows, 3)}
        assert_close(gpu.forward(feed)["y"], cpu.forward(feed)["y"])


def test_recurrent_state_carries_over():
    gpu, cpu = both(case("LSTM", RECURRENT, (2, 3, 2), FLAGS[:2]).text)
    for _ in range(2):
        feed = {"x0": normal(2, 3, 2), "x1": np.ones((2, 3))}
        assert_close(gpu.forward(feed)["y"], cpu.forward(feed)["y"])


def test_a_net_on_the_cpu_can_share_weights_that_live_on_the_gpu():
    gpu, cpu = both(inputs(x=(2, 3)) + dense("x", "y"))
    cpu.share_with(gpu)
    for _ in range(2):
        gpu.params["y"][0].data_buffer.write(normal(4, 3))
        feed = {"x": normal(2, 3)}
        assert_close(gpu.forward(feed)["y"], cpu.forward(feed)["y"])


def test_a_label_past_the_classes_is_refused():
    gpu, _ = both(inputs(x=(2, 3), label=(2,)) + layer("SoftmaxWithLoss", "x label", "loss"))
    with pytest.raises(BlobwireError, match="7"):
        gpu.forward({"label": [0, 7]})
