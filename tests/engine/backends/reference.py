"""Each operation by its definition, in float64 numpy, and a way to run operations on a backend."""

import itertools

import numpy as np

from blobwire.engine.backends import load_backend
from blobwire.engine.buffer import Buffer
from blobwire.engine.tensor import Tensor

GUARD = np.float32(-12345)


def tensor(values, channels_last=False):
    """Its memory lies between guard zones, so that a stray write is seen and a stray read spoils the result."""
    buffer = Buffer(np.shape(values))
    buffer.block = np.full(buffer.count + 256, GUARD)
    buffer._memory = buffer.block[128:-128]
    buffer.channels_last = channels_last and len(buffer.shape) > 2 and buffer.count > 0
    buffer.write(values)
    return Tensor.of(buffer)


def run(operations, *results, fuse=True):
    """Twice over unless it accumulates, since a plan must not depend on what its scratch memory held."""
    plan = load_backend("cpu").plan(operations, {each.buffer for each in results}, fuse=fuse)
    for _ in range(1 if any(operation.accumulate for operation in operations) else 2):
        plan.run()
    for each in results:
        assert (each.buffer.block[:128] == GUARD).all() and (each.buffer.block[-128:] == GUARD).all()
    return [each.buffer.read() for each in results]


def assert_close(actual, expected, tolerance=2e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(initial=0), 1e-30))


def _taps(window, positions):
    for tap in itertools.product(*map(range, window.kernel)):
        starts = [each * gap for each, gap in zip(tap, window.dilation, strict=True)]
        geometry = zip(starts, positions, window.stride, strict=True)
        yield (..., *tap), (..., *(slice(start, start + count * step, step) for start, count, step in geometry))


def convolution(x, filters, gradient, window, groups):
    """The responses to x; and, given their gradient, the gradients of x and of the filters."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *[(pad, pad) for pad in window.pad]])
    y, dx, dw = np.zeros(gradient.shape), np.zeros(padded.shape), np.zeros(filters.shape)
    images, outputs = gradient.shape[:2]
    dy = gradient.astype(np.float64).reshape(images, groups, outputs // groups, -1)
    for tap, region in _taps(window, gradient.shape[2:]):
        seen = padded[region].reshape(images, groups, filters.shape[1], -1)
        weights = filters[tap].astype(np.float64).reshape(groups, outputs // groups, -1)
        y += (weights @ seen).reshape(y.shape)
        dx[region] += (weights.swapaxes(1, 2) @ dy).reshape(dx[region].shape)
        dw[tap] = (dy @ seen.swapaxes(2, 3)).sum(axis=0).reshape(dw[tap].shape)
    inside = (..., *(slice(pad, pad + size) for pad, size in zip(window.pad, x.shape[2:], strict=True)))
    return y, dx[inside], dw


def pooling(x, gradient, factors, window):
    """Maxima, their positions and their gradient; then scaled sums and their gradient."""
    maxima, positions, sums = (np.zeros(gradient.shape) for _ in range(3))
    from_maxima, from_sums = np.zeros(x.shape), np.zeros(x.shape)
    numbers = np.arange(x[0, 0].size).reshape(x.shape[2:])
    for pixel in np.ndindex(*gradient.shape[2:]):
        geometry = zip(pixel, window.stride, window.pad, window.kernel, strict=True)
        region = (..., *(slice(max(at * step - pad, 0), at * step - pad + size) for at, step, pad, size in geometry))
        here, seen = (..., *pixel), x[region].reshape(*x.shape[:2], -1)
        maxima[here], positions[here] = seen.max(axis=2), numbers[region].ravel()[seen.argmax(axis=2)]
        sums[here] = seen.sum(axis=2) * factors[pixel]
        from_maxima[region] += gradient[here][..., None, None] * (numbers[region] == positions[here][..., None, None])
        from_sums[region] += gradient[here][..., None, None] * factors[pixel]
    return maxima, positions, from_maxima, sums, from_sums
