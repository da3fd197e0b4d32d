"""Seeded random operations at odd sizes and in both layouts, against their definitions."""

import numpy as np
import pytest

from blobwire.engine import formula
from blobwire.engine import operations as op
from blobwire.engine.program import Program, constant
from blobwire.engine.tensor import Tensor

from . import reference
from .reference import assert_close, run, tensor


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, *choices):
        return choices[self.random.integers(len(choices))]

    def values(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def tensor(self, values):
        return tensor(values, self(True, True, False))

    def blank(self, *shape):
        return self.tensor(np.full(shape, np.nan))


def check_convolution(draw, images, channels, outputs, groups, size, window):
    geometry = zip(size, window.pad, window.reach, window.stride, strict=True)
    positions = [(length + 2 * pad - reach) // stride + 1 for length, pad, reach, stride in geometry]
    x, filters = draw.values(images, channels * groups, *size), draw.values(outputs * groups, channels, *window.kernel)
    gradient, bias = draw.values(images, outputs * groups, *positions), draw.values(outputs * groups)
    adds = draw(True, False)
    y, dx, dw = draw.blank(*gradient.shape), draw.blank(*x.shape), tensor(filters)
    image, weights, dy = draw.tensor(x), tensor(filters), draw.tensor(gradient)
    operations = [
        op.Convolve((y,), (image, weights, tensor(bias)), window, groups),
        op.ConvolveFilters((dw,), (image, dy), window, groups, accumulate=adds),
        op.ConvolveBack((dx,), (dy, weights), window, groups),
    ]
    responses, image_gradient, filter_gradient = reference.convolution(x, filters, gradient, window, groups)
    expected = responses + bias.reshape(-1, *[1] * len(size)), image_gradient, filter_gradient + filters * adds
    for actual, wanted in zip(run(operations, y, dx, dw, fuse=draw(True, True, False)), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("seed", range(150))
def test_convolution_and_its_gradients(seed):
    draw = Draw(seed)
    axes = draw(0, 1, 2, 2, 2, 2, 2, 3)

    def each_axis(*choices):
        return tuple(draw(*choices) for _ in range(axes))

    window = op.Window(each_axis(1, 2, 3, 3, 5), each_axis(1, 1, 2, 3), each_axis(0, 0, 1, 3), each_axis(1, 1, 1, 2))
    size = [reach + draw(0, 1, 4, 11 if axes < 3 else 2) for reach in window.reach]
    channels, outputs, groups = draw(
        (draw(1, 3, 20, 33), draw(1, 5, 17, 50, 70), draw(1, 1, 2, 3)), (1, 1, draw(3, 37))
    )
    check_convolution(draw, draw(1, 2, 5, 13), channels, outputs, groups, size, window)


@pytest.mark.parametrize("seed", range(40))
def test_wide_convolution_with_small_square_filters(seed):
    draw = Draw(seed)
    kernel = draw(1, 3, 3, 5)
    window = op.Window((kernel, kernel), (1, 1), (draw(0, kernel // 2), draw(0, kernel // 2, 4)), (1, 1))
    size = (draw(7, 12, 13, 21), draw(8, 12, 19))
    check_convolution(draw, draw(1, 7, 24), draw(20, 47, 64, 130), draw(32, 50, 97), draw(1, 1, 2), size, window)


@pytest.mark.parametrize("seed", range(50))
def test_wide_convolution_with_strides_and_large_images(seed):
    draw = Draw(seed)
    kernel, stride = draw((2, 1), (3, 1), (3, 1), (4, 1), (5, 1), (4, 2), (5, 2), (7, 2), (11, 4))
    window = op.Window((kernel, kernel), (stride, stride), (draw(0, 1, 3), draw(0, 2)), (1, 1))
    size = (draw(23, 32, 45), draw(29, 40))
    check_convolution(draw, draw(1, 2, 5), draw(12, 32, 37), draw(32, 70), draw(1, 1, 2), size, window)


@pytest.mark.parametrize("seed", range(40))
def test_depthwise_convolution(seed):
    draw = Draw(seed)
    window = op.Window((draw(3, 5), draw(1, 3)), (draw(1, 2), draw(1, 2, 3)), (draw(0, 1, 4), 1), (draw(1, 2), 1))
    check_convolution(draw, draw(1, 3, 8), 1, 1, draw(2, 17, 40, 64, 150), (draw(9, 30), draw(3, 14, 70)), window)


@pytest.mark.parametrize("seed", range(40))
def test_pooling_and_its_gradients(seed):
    draw = Draw(seed)
    kernel = (draw(2, 3, 5), draw(2, 3))
    window = op.Window(kernel, (draw(1, 2), draw(1, 2)), (draw(0, 1), draw(0, 1)), (1, 1))
    x = draw.values(draw(1, 3, 16), draw(1, 7, 20, 40), draw(5, 8, 21), draw(4, 9, 22)).round(
        1
    )  # so that there are ties
    geometry = zip(x.shape[2:], window.pad, kernel, window.stride, strict=True)
    pooled = [(size + 2 * pad - reach) // stride + 1 for size, pad, reach, stride in geometry]
    gradient, factors = draw.values(*x.shape[:2], *pooled), draw.values(*pooled)
    maxima, positions, sums = (draw.blank(*gradient.shape) for _ in range(3))
    image, dy, from_maxima, from_sums = (
        draw.tensor(x),
        draw.tensor(gradient),
        draw.blank(*x.shape),
        draw.blank(*x.shape),
    )
    operations = [
        op.MaxPool((maxima, positions), (image,), window),
        op.MaxUnpool((from_maxima,), (dy, positions), window),
        op.SumPool((sums,), (image, constant(factors)), window),
        op.SumUnpool((from_sums,), (dy, constant(factors)), window),
    ]
    results = run(operations, maxima, positions, from_maxima, sums, from_sums)
    for actual, expected in zip(results, reference.pooling(x, gradient, factors, window), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("seed", range(100))
def test_matrix_product_with_any_operand_transposed(seed):
    draw = Draw(seed)
    rows, depth, columns = draw(1, 2, 10, 37, 130), draw(1, 7, 64, 512, 1100), draw(1, 10, 65, 512, 700)
    a, b, old, bias = (
        draw.values(rows, depth),
        draw.values(depth, columns),
        draw.values(rows, columns),
        draw.values(columns),
    )
    flips, adds, has_bias = [draw(True, False) for _ in range(3)], draw(True, False), draw(True, False)
    c, *factors = (
        tensor(each.T).transpose() if flip else tensor(each) for each, flip in zip((old, a, b), flips, strict=True)
    )
    ops = Program()
    ops.matmul(c, *factors, tensor(bias) if has_bias else None, accumulate=adds)
    [result] = run(ops.operations, c)
    expected = a.astype(np.float64) @ b + old * adds + bias * has_bias
    # Against the typical size of such a sum: the largest of a few may be near zero by chance.
    np.testing.assert_allclose(result.T if flips[0] else result, expected, rtol=0, atol=2e-5 * depth**0.5)


def sum_and_product(x, y, scale):
    return x + y * scale, x * y


@pytest.mark.parametrize("seed", range(80))
def test_formulas_broadcast_and_reduce(seed):
    draw = Draw(seed)
    shape = [draw(1, 2, 5, 19, 33) for _ in range(draw(0, 1, 2, 3, 4, 4))]
    x, y = draw.values(*shape), draw.values(*[draw(1, size, size) for size in shape])
    old, adds = draw.values(*[draw(1, size) for size in shape]), draw(True, False)
    axes = tuple(axis for axis, size in enumerate(old.shape) if size == 1)
    sums, products, total, peak = draw.tensor(x), draw.tensor(x), draw.tensor(old), draw.blank(*old.shape)
    ops = Program()
    ops.map((sums, products), sum_and_product, draw.tensor(x), draw.tensor(y), 3, accumulate=adds)
    ops.reduce(total, formula.multiply, products, draw.tensor(y), accumulate=adds)
    ops.reduce(peak, formula.identity, sums, combine="max")
    first, second = x + y * 3 + x * adds, x.astype(np.float64) * y + x * adds
    expected = first, second, (second * y).sum(axes, keepdims=True) + old * adds, first.max(axes, keepdims=True)
    for actual, wanted in zip(run(ops.operations, sums, products, total, peak), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("seed", range(40))
def test_copying_between_views(seed):
    draw = Draw(seed)
    source = draw.values(*[draw(3, 8, 21) for _ in range(4)])
    cut = tuple(draw(slice(None), slice(None), slice(1, None, 2), slice(None, None, -1)) for _ in range(4))
    order = draw.random.permutation(4).tolist()
    wanted = source[cut].transpose(order)
    expected = np.zeros([size + 1 for size in wanted.shape])
    inside = tuple(slice(1, None) for _ in range(4))
    target, ops = tensor(expected), Program()
    ops.copy(target[inside], tensor(source)[cut].transpose(*order))
    expected[inside] = wanted
    np.testing.assert_array_equal(run(ops.operations, target)[0], expected)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sqrt"])
def test_functions_over_their_whole_range(name):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 4000), np.linspace(0, 100, 4001), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    y, ops = tensor(x), Program()
    ops.map(y, getattr(formula, name), tensor(x))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(run(ops.operations, y)[0], expected, rtol=1e-6, atol=1.2e-38)


def test_indices_are_clipped_to_the_table():
    draw = Draw(0)
    table, indices = draw.values(3, 5, 4), np.array([0, 4.9, 7, -3, np.nan, 2, 2], np.float32).reshape(1, 7, 1)
    taken, sums, ops = draw.blank(3, 7, 4), tensor(table), Program()
    ops.take(taken, tensor(table), tensor(indices))
    ops.scatter(sums, taken, tensor(indices))
    rows = [0, 4, 4, 0, 0, 2, 2]
    results = run(ops.operations, taken, sums)
    assert_close(results[0], table[:, rows])
    assert_close(results[1], table * (1 + np.bincount(rows))[:, None])


@pytest.mark.parametrize("seed", range(20))
def test_scaling_adding_and_rectifying_after_a_convolution(seed):
    draw = Draw(seed)
    window, shape = op.Window((3, 3), (1, 1), (1, 1), (1, 1)), (draw(1, 6), draw(5, 48), 12, 12)
    groups = draw(1, shape[1])
    x, skip, filters = draw.values(*shape), draw.values(*shape), draw.values(shape[1], shape[1] // groups, 3, 3)
    scale, shift = draw.values(shape[1], 1, 1), draw.values(shape[1], 1, 1)
    responses, scaled, added, y, ops = (
        Tensor.new(shape),
        Tensor.new(shape),
        Tensor.new(shape),
        draw.blank(*shape),
        Program(),
    )
    ops.add(op.Convolve((responses,), (draw.tensor(x), constant(filters)), window, groups))
    ops.map(scaled, formula.affine, responses, constant(scale), constant(shift))
    ops.map(added, formula.add, draw.tensor(skip), scaled)
    ops.map(y, formula.rectify, added)
    expected = reference.convolution(x, filters, x, window, groups)[0] * scale + shift + skip
    assert_close(run(ops.operations, y)[0], np.maximum(expected, 0))
