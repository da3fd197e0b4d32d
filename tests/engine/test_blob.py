import numpy as np
import pytest

from blobwire.engine import Blob, BlobwireError


def counting(*shape):
    blob = Blob(*shape)
    blob.data.flat = range(blob.count)
    return blob


def test_a_new_blob_is_zero_and_float32():
    blob = Blob(1, 2, 3, 4)
    assert (blob.num, blob.channels, blob.height, blob.width, blob.count) == (1, 2, 3, 4, 24)
    assert blob.data.dtype == blob.diff.dtype == np.float32
    assert not blob.data.any() and not blob.diff.any()


def test_shrinking_and_regrowing_keeps_the_contents():
    blob = counting(1, 3, 2, 4)
    blob.reshape(1, 1, 1, 1)
    blob.reshape(*Blob(1, 2, 3, 4).shape)
    assert blob.data[0, 1, 2, 3] == blob.offset(0, 1, 2, 3) == 23
    assert blob.offset(0, 1) == 12
    assert (blob.asum_data(), blob.sumsq_data()) == (276, 4324)


def test_update_subtracts_the_diff():
    blob = counting(1, 2, 3, 4)
    blob.diff[...] = 23 - blob.data
    view = blob.data
    blob.update()
    assert view.ravel().tolist() == list(range(-23, 24, 2))
    assert (blob.asum_data(), blob.sumsq_data(), blob.asum_diff(), blob.sumsq_diff()) == (288, 4600, 276, 4324)


@pytest.mark.parametrize("shape", [(), (5,), (1, 2, 3, 4), (2, 1, 2, 1, 3)])
@pytest.mark.parametrize("diff", [False, True])
def test_a_saved_blob_loads_again(tmp_path, shape, diff):
    blob = counting(*shape)
    blob.diff[...] = 7
    blob.save(tmp_path / "a.blob", diff=diff)
    loaded = Blob.load(tmp_path / "a.blob")
    assert loaded.shape == shape
    assert np.array_equal(loaded.data, blob.data)
    assert np.all(loaded.diff == 7 * diff)


def test_missing_axes_count_as_one():
    assert (Blob(5, 2).height, Blob(5, 2).width, Blob().num) == (1, 1, 1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Blob(2, -1), "cannot have the shape 2 × -1"),
        (lambda: Blob(2.5), "whole numbers"),
        (lambda: Blob((2, 3)), "whole numbers"),
        (lambda: Blob(2**20, 2**20), "limit"),
        (lambda: Blob(1, 1, 1, 1, 1).num, "has no num"),
        (lambda: Blob(2, 3).offset(2, 0), r"no element \[2, 0\]"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(BlobwireError, match=message):
        action()


def test_data_cannot_be_replaced():
    with pytest.raises(AttributeError):
        Blob(2).data = np.ones(2)
