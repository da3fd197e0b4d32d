import numpy as np
import pytest

from blobwire.engine import Blob
from tests.conformance.compare import compare
from tests.engine.layers.cases import CASES, FLAGS, IMAGES, RECURRENT, TIED, case, labels, normal, positive

pytestmark = pytest.mark.caffe


def compare_case(oracle, case, *more_feeds, **options):
    text = case.text_for_caffe
    return compare(oracle, text, case.feed, *more_feeds, phase=case.phase, backward=case.has_gradient, **options)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_layer(oracle, case):
    compare_case(oracle, case)


@pytest.mark.parametrize(
    "case",
    [
        case("Pooling", "kernel_size: 3 stride: 2", TIED, tops="y where"),
        case("Eltwise", "operation: MAX", TIED, TIED[::-1], TIED[:, ::-1]),
        case("Eltwise", "operation: PROD", TIED, TIED[::-1], TIED[:, ::-1]),
        *(case(kind, "", TIED) for kind in ("AbsVal", "PReLU", "ELU", "Threshold")),
        case("ReLU", "negative_slope: 0.2", TIED),
        case("Reduction", "operation: ASUM", TIED),
        case("SoftmaxWithLoss", "", normal(9, 4) * 200, labels(4, 9) + 0.7),
        case("MultinomialLogisticLoss", "", np.eye(3), np.array([0, 2, 2])),
        case("ContrastiveLoss", "", np.ones((2, 3)), np.ones((2, 3)), np.array([0, 1])),
        case("BatchNorm", "", (1, 4)),
        case("MVN", "eps: 0.5", IMAGES),
    ],
    ids=str,
)
def test_ties_zeros_and_extremes(oracle, case):
    compare_case(oracle, case)


def test_batch_norm_keeps_running_statistics_and_uses_them(oracle):
    training = case("BatchNorm", "moving_average_fraction: 0.9", IMAGES)
    net = compare_case(oracle, training, {"x0": normal(3, 6, 2, 2) + 4}, {"x0": normal(*IMAGES) * 3})
    kept = {"it": [blob.data for blob in net.params["it"]]}
    compare_case(oracle, case("BatchNorm", "", IMAGES, phase="TEST"), params=kept)
    compare_case(oracle, case("BatchNorm", "use_global_stats: true", IMAGES), params=kept)


@pytest.mark.parametrize("kind", ["LSTM", "RNN"])
def test_recurrent_state_carries_over(oracle, kind):
    later = [{"x0": normal(4, 3, 2), "x1": flags} for flags in (np.ones((4, 3)), FLAGS)]
    compare_case(oracle, case(kind, RECURRENT, (4, 3, 2), FLAGS), *later)


def test_filter_follows_its_selector(oracle):
    later = [{"x1": np.array(selector)} for selector in ([1, 1, 1, 1], [0, 0, 1, 0])]
    compare_case(oracle, case("Filter", "", (4, 3), np.array([0, 1, 1, 0])), *later)


def test_infogain_matrix_from_a_file(oracle, tmp_path):
    matrix = Blob(1, 1, 4, 4)
    matrix.data[...] = positive(4, 4)
    matrix.save(tmp_path / "h.binaryproto")
    compare_case(oracle, case("InfogainLoss", 'source: "h.binaryproto"', (5, 4), labels(4, 5)), folder=tmp_path)
