"""Proved bounds on the 2-norm of a matrix: quick ones in floats, and close ones in exact arithmetic."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rounding import PRODUCT_ERROR
from sdn_solvers.stopping import poll

_SQUARINGS = 5
_ROOT_BITS = 80


def norm_above(matrices: Array) -> float:
    """Bound the 2-norm of a float matrix, or of each in a stack, by a high power of its Gram matrix."""
    bound = abs(matrices).max(initial=0.0)
    if not bound:
        return 0.0
    power = (matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.swapaxes(-1, -2)) / bound
    for squarings in range(1, _SQUARINGS + 2):
        power = power @ power.swapaxes(-1, -2)
        size = math.sqrt(np.einsum("...ij,...ij->...", power, power).max())  # the greatest Frobenius norm
        power, bound = power / size, bound * size ** (0.5**squarings)
    return float(bound) * (1 + PRODUCT_ERROR)


def spectral_norm(matrix: Matrix) -> tuple[Fraction, Fraction, Vector]:
    """Return exact bounds on the 2-norm, and a direction that the matrix stretches by at least the lower one."""
    largest = max(map(abs, matrix.numerators.flat))
    if not largest:
        return Fraction(), Fraction(), ()
    left = np.linalg.svd(Matrix(matrix.numerators, largest).floats, full_matrices=False)[0][:, 0]
    guesses = [matrix.T @ Matrix.from_floats(np.round(left / abs(left).max() * 2.0**bits)) for bits in (4, 52)]
    square, direction = max(
        ((_squared(matrix @ v) / _squared(v), v) for v in guesses if v.numerators.any()), key=lambda g: g[0]
    )
    gram, above = matrix @ matrix.T if len(matrix) <= matrix.shape[1] else matrix.T @ matrix, square
    while not _is_semidefinite(np.eye(len(gram), dtype=object) * above - gram.fractions()):
        above += max(15 * (above - square), square / 2**_ROOT_BITS)
    return (
        _root(square)[0],
        _root(above)[1],
        tuple(Matrix(direction.numerators, max(map(abs, direction.numerators))).fractions()),
    )


def _squared(vector: Matrix) -> Fraction:
    return Fraction(int(vector.numerators @ vector.numerators), vector.denominator**2)


def _is_semidefinite(matrix: Array) -> bool:
    while len(matrix):
        poll()
        pivot, row = matrix[0, 0], matrix[0, 1:]
        if pivot < 0 or (pivot == 0 and row.any()):
            return False
        matrix = matrix[1:, 1:] - np.outer(row, row) / (pivot or Fraction(1))
    return True


def _root(square: Fraction) -> tuple[Fraction, Fraction]:
    """Return close bounds on a square root, which are equal if it is rational."""
    numerator, denominator = square.as_integer_ratio()
    top, bottom = math.isqrt(numerator), math.isqrt(denominator)
    if (top * top, bottom * bottom) == (numerator, denominator):
        return Fraction(top, bottom), Fraction(top, bottom)
    unit = Fraction(2) ** ((numerator.bit_length() - denominator.bit_length()) // 2 - _ROOT_BITS)
    below = math.isqrt(math.floor(square / unit**2))
    return below * unit, (below + 1) * unit
