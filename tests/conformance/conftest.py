import pytest

from tests.conformance.oracle import Oracle


@pytest.fixture(scope="session")
def oracle(caffe_bin):
    oracle = Oracle(caffe_bin)
    yield oracle
    oracle.close()
