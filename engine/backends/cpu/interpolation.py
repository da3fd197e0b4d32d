"""The matrices of Winograd's convolution, as formulas.

A short convolution is a product of polynomials: evaluate both at n points, multiply the values, and interpolate.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...formula import Formula, Term, record

Matrix = NDArray[np.floating]

# Besides infinity. Pairs of opposite points share work, and these keep rounding errors small.
_POINTS = {
    4: (0, 1, -1),
    5: (0.4375, -0.4375, 1.1875, -1.1875),
    6: (0, 0.6875, -0.6875, 1.4375, -1.4375),
    7: (0.3125, -0.3125, 0.875, -0.875, 1.625, -1.625),
    8: (0, 1, -1, 0.5, -0.5, 2, -2),
}


def _powers(points: int, coefficients: int) -> Matrix:
    return np.vstack([np.vander(_POINTS[points], coefficients, increasing=True), np.eye(coefficients)[-1]])


@functools.cache
def evaluation(points: int, coefficients: int, transposed: bool = False) -> Formula:
    """Takes filters, and the gradients of responses, to the points. Transposed, it takes results back."""
    return _formula(_powers(points, coefficients).T if transposed else _powers(points, coefficients))


@functools.cache
def interpolation(points: int, transposed: bool = False) -> Formula:
    """Takes the gradients of images back from the points. Transposed, it takes images there."""
    inverse = np.linalg.inv(_powers(points, points)).round(14)
    return _formula(inverse.T if transposed else inverse)


def _formula(matrix: Matrix) -> Formula:
    return record(lambda *values: tuple(_times(matrix, values)), matrix.shape[1])


def _opposites(matrix: Matrix) -> dict[int, int]:
    """Rows that differ from the next only in the sign of every other entry."""
    signs = (-1) ** np.arange(matrix.shape[1])
    return {
        row: row + 1
        for row in range(len(matrix) - 1)
        if any(np.allclose(matrix[row] * signs * sign, matrix[row + 1]) for sign in (1, -1))
    }


def _times(matrix: Matrix, values: Sequence[Term]) -> list[Term]:
    matrix, values = matrix.copy(), list(values)
    if not (pairs := _opposites(matrix)):
        for first, second in _opposites(matrix.T).items():
            values[first], values[second] = values[first] + values[second], values[first] - values[second]
            matrix[:, [first, second]] = matrix[:, [first, second]] @ [[0.5, 0.5], [0.5, -0.5]]
    results = [_weighted_sum(row, values) for row in matrix]
    for first, second in pairs.items():
        shared, opposed = (_weighted_sum((matrix[first] + sign * matrix[second]) / 2, values) for sign in (1, -1))
        results[first], results[second] = shared + opposed, shared - opposed
    return results


def _weighted_sum(weights: Iterable[float], values: Sequence[Term]) -> Term:
    """A weight of 1 goes first, so that each of the others takes one fused multiply-add."""
    terms = sorted(((float(w), v) for w, v in zip(weights, values, strict=True) if w), key=lambda term: term[0] != 1)
    first, *others = (value if weight == 1 else value * weight for weight, value in terms)
    return sum(others, first)
