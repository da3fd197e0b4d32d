"""Seeded random products and reductions, on devices of several sizes, so that every way of dividing work is met."""

import itertools

import numpy as np
import pytest

from blobwire.engine import formula
from blobwire.engine import operations as op
from blobwire.engine.backends import load_backend
from blobwire.engine.backends.cuda.kernels import product
from blobwire.engine.program import Program, constant
from tests.engine.backends import reference
from tests.engine.backends.reference import assert_close


@pytest.fixture
def random(seed):
    return np.random.default_rng(seed)


@pytest.fixture
def run(monkeypatch, random):
    backend = load_backend("cuda")
    monkeypatch.setattr(
        backend.device, "limits", backend.device.limits._replace(processors=random.choice([1, 3]).item())
    )

    def run(operations, *results):
        backend.plan(operations, ()).run()
        return [each.buffer.read() for each in results]

    return run


TILINGS = list(itertools.product(product.SHARES, product.SHARES))


@pytest.mark.parametrize("seed", range(len(TILINGS)))
def test_matrix_product_in_each_tiling(run, random, seed, gpu, monkeypatch):
    monkeypatch.setattr(product, "choose_tiling", lambda *_: product.Tiling(*TILINGS[seed], pieces=1 + seed % 2))
    rows, depth, columns = (17, 5, 9) if gpu.is_simulated else (131, 77, 150)
    a, b, old, bias = (random.normal(size=s) for s in ((rows, depth), (depth, columns), (rows, columns), columns))
    flips = random.integers(2, size=3)
    c, *factors = (constant(x.T).transpose() if f else constant(x) for x, f in zip((old, a, b), flips, strict=True))
    ops = Program()
    ops.matmul(c, *factors, constant(bias), accumulate=True)
    [result] = run(ops.operations, c)
    assert_close(result.T if flips[0] else result, a @ b + old + bias)


@pytest.mark.parametrize("seed", range(12))
def test_convolution_and_its_gradients(run, random):
    axes, groups = random.choice([1, 2, 2]), random.choice([1, 1, 2]).item()
    window = op.Window(
        *(tuple(random.choice(each, axes).tolist()) for each in ([1, 2, 3], [1, 2, 3], [0, 1], [1, 1, 2]))
    )
    size = window.reach + random.integers(3, size=axes)
    positions = (size + 2 * np.array(window.pad) - window.reach) // window.stride + 1
    shapes = (2, 2 * groups, *size), (2 * groups, 2, *window.kernel), (2, 2 * groups, *positions)
    values = [random.normal(size=shape) for shape in shapes]
    (x, w, dy), (dx, dw, y) = map(constant, values), (constant(np.full(shape, np.nan)) for shape in shapes)
    operations = [
        op.Convolve((y,), (x, w), window, groups),
        op.ConvolveBack((dx,), (dy, w), window, groups),
        op.ConvolveFilters((dw,), (x, dy), window, groups),
    ]
    for actual, wanted in zip(run(operations, y, dx, dw), reference.convolution(*values, window, groups), strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("seed", range(10))
def test_sums_and_maxima(run, random, seed):
    x = random.normal(size=random.permutation([1, 3, 300 if seed % 2 else 5]))
    axes = tuple(axis for axis in range(3) if x.shape[axis] > 5 or random.integers(2))
    old = random.normal(size=x.sum(axes, keepdims=True).shape)
    total, peak, ops = constant(old), constant(old), Program()
    ops.reduce(total, formula.multiply, constant(x), 2.0, accumulate=True)
    ops.reduce(peak, formula.identity, constant(x), combine="max")
    sums, peaks = run(ops.operations, total, peak)
    assert_close(sums, old + 2 * x.sum(axes, keepdims=True))
    assert_close(peaks, x.max(axes, keepdims=True))


@pytest.mark.parametrize("seed", [0])
def test_indices_are_clipped_to_the_table(run, random):
    table, indices = random.normal(size=(2, 5, 3)), constant(np.reshape([0, 4.9, 1e20, -3, np.nan, 2, 2], (1, 7, 1)))
    taken, sums, ops = constant(np.zeros((2, 7, 3))), constant(table), Program()
    ops.take(taken, constant(table), indices)
    ops.scatter(sums, taken, indices)
    rows = [0, 4, 4, 0, 0, 2, 2]
    results = run(ops.operations, taken, sums)
    assert_close(results[0], table[:, rows])
    assert_close(results[1], table * (1 + np.bincount(rows))[:, None])
