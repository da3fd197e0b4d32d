import pytest

from blobwire.engine.gradient_check import check_gradients
from tests.engine.layers.cases import BEYOND_CAFFE, CASES
from tests.engine.layers.nets import parse_net


@pytest.mark.parametrize("case", [case for case in CASES + BEYOND_CAFFE if case.has_gradient], ids=str)
def test_backward_agrees_with_measured_slopes(case):
    results = check_gradients(parse_net(case.text), case.feed, phase=case.phase)
    assert results
    assert [str(result) for result in results if not result.passed] == []
