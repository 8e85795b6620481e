"""A table of hyperplanes, each known in floats with an error bound, and exactly on demand."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np

from sdn_solvers.arrays import with_room
from sdn_solvers.elimination import solve
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import MOST_CONTRACTION, RESIDUAL_GROWTH, ROUNDING, form_errors

_LARGEST_RADIUS = 1e-6  # A vertex that floats place less well is solved for exactly.


class Planes:
    """`forms[p]` is within `errors[p]` of plane p on the whole cube, the rounding of evaluating it included.

    A half-space is named by its `row_code`. The first 2·d planes are the cube's sides.
    """

    def __init__(self, dimension: int) -> None:
        self.dimension, self.count = dimension, 0
        self.forms, self.errors = np.empty((0, dimension + 1)), np.empty(0)
        self._firsts: list[int] = []
        self._sources: list[Callable[[int], Array]] = []
        self._exact: dict[int, Array] = {}
        self._points: dict[tuple[int, ...], Matrix] = {}
        axes = np.repeat(np.eye(dimension), 2, axis=0) * np.tile([1, -1], dimension)[:, None]
        self.add_floats(np.column_stack([axes, np.ones(2 * dimension)]))
        self.sides = self.count

    def add(self, forms: Array, errors: Array, exact: Callable[[int], Array]) -> int:
        """Add an array of planes and return the first's number. `exact(i)` is a positive multiple of the i-th form."""
        first, self.count = self.count, self.count + errors.size
        self.forms, self.errors = with_room(self.forms, self.count), with_room(self.errors, self.count)
        self.errors[first : self.count], stored = errors.ravel(), self.forms[first : self.count].reshape(forms.shape)
        for coefficient in range(self.dimension + 1):  # numpy is slow to copy along a short last axis
            stored[..., coefficient] = forms[..., coefficient]
        self._firsts.append(first)
        self._sources.append(exact)
        return first

    def add_floats(self, forms: Array) -> int:
        """Add planes whose float coefficients are exact."""
        return self.add(forms, form_errors(forms), lambda i: Matrix.from_floats(forms[i]).numerators)

    def add_exact(self, forms: Matrix) -> int:
        return self.add(forms.floats, form_errors(forms.floats), forms.numerators.__getitem__)

    def exact(self, plane: int) -> Array:
        if plane not in self._exact:
            block = bisect_right(self._firsts, plane) - 1
            form = self._sources[block](plane - self._firsts[block])
            self._exact[plane] = form // (math.gcd(*form) or 1)
        return self._exact[plane]

    def meeting(self, halves: Sequence[int]) -> Matrix:
        """Return the exact point where d independent planes meet, with a last coordinate of 1."""
        planes = tuple(sorted(half >> 1 for half in halves))
        if planes not in self._points:
            rows = np.array([self.exact(plane) for plane in planes])
            point = solve(rows[:, :-1], -rows[:, -1])
            self._points[planes] = Matrix(np.array([*point.numerators, point.denominator], object), point.denominator)
        return self._points[planes]

    def locate(self, halves: Array, guesses: Array) -> tuple[Array, Array]:
        """Refine guesses at where each row's planes meet, inside the cube; bound their errors in the L∞ norm.

        With R near the inverse of the slopes A, the error is at most |R|·|residual| / (1 - |I - RA|).
        """
        size = self.dimension
        rows = self.forms.take(halves.T >> 1, 0).transpose(0, 2, 1).copy()  # (plane, coefficient, point)
        slopes, errors = rows[:, :-1], self.errors.take(halves.T >> 1)
        with np.errstate(all="ignore"):
            inverse = _inverse(slopes)
            residuals = (slopes * guesses.T).sum(1) + rows[:, -1]
            points = np.clip(guesses.T - (inverse * residuals).sum(1), -1, 1)
            residuals = abs((slopes * points).sum(1) + rows[:, -1]) + 2 * errors
            defect = np.einsum("ijn,jkn->ikn", inverse, slopes) - np.eye(size)[:, :, None]
            magnitudes = abs(inverse)
            # Each error is at least the rounding of one sum over its form, so this covers computing the defect.
            contraction = (abs(defect).sum(1) + (magnitudes * errors).sum(1)).max(0)
            radii = np.where(
                contraction < MOST_CONTRACTION, RESIDUAL_GROWTH * (magnitudes * residuals).sum(1).max(0), np.inf
            )
        points = points.T
        for i in np.flatnonzero(~(radii < _LARGEST_RADIUS)).tolist():
            points[i], radii[i] = self.meeting(halves[i].tolist()).floats[:-1], ROUNDING
        return points, radii


def _inverse(matrices: Array) -> Array:
    """Invert (d, d, n) matrices by orthogonalising their rows, which needs no pivots. Singular ones give NaN."""
    size = len(matrices)
    rows = np.empty((size, 2 * size, matrices.shape[2]))
    rows[:, :size], rows[:, size:] = matrices, np.eye(size)[:, :, None]
    for i in range(size):
        rows[i] /= np.sqrt(np.einsum("jn,jn->n", rows[i, :size], rows[i, :size]))
        if i + 1 < size:
            rows[i + 1 :] -= np.einsum("kjn,jn->kn", rows[i + 1 :, :size], rows[i, :size])[:, None] * rows[i]
    return np.einsum("ijn,ikn->jkn", rows[:, :size], rows[:, size:])
