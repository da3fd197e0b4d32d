"""Holding an export to the engine's answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...proto.errors import BlobwireError
from ..buffer import Floats, Shape
from ..net import Net

TOLERANCE = 1e-3  # as a share of a blob's largest value
_STEPPED = ("ArgMax", "Threshold", "Pooling")  # a rounding error can flip one of their values, or positions
_MOST_FLIPPED = 1e-3


def probe_values(shape: Shape, seed: int) -> Floats:
    """From 0 to 1, which also suits a logarithm, and an index."""
    return np.random.default_rng(seed).uniform(0.01, 0.99, shape).astype(np.float32)


def probe_pictures(count: int, stored: Shape, seed: int) -> np.ndarray:
    """BGR bytes, taller and narrower than the stored ones. Each has its own tint, as plain noise is all one class."""
    channels, height, width = stored
    tints = probe_values((count, channels, 1, 1), seed + 1)
    return (256 * tints * probe_values((count, channels, height * 3 // 2 + 2, width * 4 // 5 + 1), seed)).astype(
        np.uint8
    )


def compare(net: Net, expected: Mapping[str, Floats], found: Mapping[str, np.ndarray], names: Sequence[str]) -> float:
    """The largest difference in the blobs `names`. If one is too large, the error names the layer that wrote it."""
    largest, may_flip = 0.0, False
    last_writers = {link.name: node for node in net.nodes for link in node.tops}
    for node in net.nodes:
        may_flip |= node.layer.type_name in _STEPPED and (node.layer.type_name != "Pooling" or len(node.tops) > 1)
        for name in (link.name for link in node.tops if link.name in names and last_writers[link.name] is node):
            if name in net.outputs and expected[name].size and not np.isfinite(expected[name]).any():
                raise BlobwireError(
                    f'Nothing was exported, because the net\'s output "{name}" is not finite. '
                    "If its training diverged, export another run."
                )
            difference = _difference(expected[name], found[name], _MOST_FLIPPED * may_flip)
            if not difference <= TOLERANCE:
                raise BlobwireError(
                    f'Nothing was exported, because the result disagrees with the engine at layer "{node.name}": '
                    f'"{name}" is off by {difference:.2g} of its largest value.'
                )
            largest = max(largest, difference)
    return largest


def _difference(expected: Floats, found: np.ndarray, ignored_share: float) -> float:
    if expected.shape != found.shape:
        return np.inf
    is_finite = np.isfinite(expected)
    if not is_finite.any():
        return 0.0 if np.array_equal(expected, found, equal_nan=True) else np.inf
    if not is_finite.all():
        expected, found = expected[is_finite], found[is_finite]
    differences = np.abs(found - expected)
    worst = np.quantile(differences, 1 - ignored_share, method="higher") if ignored_share else differences.max()
    return float(worst / max(np.abs(expected).max(), 0.01))
