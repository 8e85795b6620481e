"""Linear programs with exact answers: HiGHS proposes, rationals check, and exact pivoting settles the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from sdn_solvers.evidence import Farkas, Optimum, Point
from sdn_solvers.highs import HotModel, Proposal
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.pivoting import maximize_exactly
from sdn_solvers.stopping import polling

_SHORT_BITS, _FULL_BITS = 16, 60


def _scale_bits(form: Array) -> int:
    return max(map(int.bit_length, form))


def _rounded(form: Array) -> Array:
    """Return a float form with entries of at most 1, scaled by a power of two."""
    scale = 1 << _scale_bits(form)
    return np.array([entry / scale for entry in form])


def onto_plane(point: Sequence[Fraction], plane: Array) -> Vector:
    """Move a point onto an integer form's hyperplane, along the first axis of greatest slope."""
    axis = int(np.argmax(abs(plane[:-1])))
    [value] = Matrix(plane[None]).at(point)
    return (*point[:axis], point[axis] - value / plane[axis], *point[axis + 1 :])


class ExactLP:
    """LPs over signed rows of one matrix of forms, on the cube, and on hyperplane number `plane` if that is given.

    With `interior`, points must lie strictly inside the cube. `aspect` gives the positive half-widths of the box
    whose multiples measure depth; the default measures it in the L∞ norm of the cube.
    """

    def __init__(
        self, forms: Matrix, plane: int | None = None, interior: bool = True, aspect: Vector | None = None
    ) -> None:
        self.forms, self.plane, self.interior = forms, plane, interior
        self.size = forms.shape[1] - 1
        self._aspect = Matrix.of([side / max(aspect) for side in aspect] if aspect else [1] * self.size)
        self._equality = [] if plane is None else [Literal(plane, 1, False), Literal(plane, -1, False)]
        # The cube's sides are numbered after the forms.
        self._sides = [Literal(len(forms) + j, sign) for j in range(self.size) for sign in (1, -1)] if interior else []
        self._depth = np.array([0] * self.size + [1, 0], dtype=object)

    def point(self, rows: Sequence[Literal]) -> Point | Farkas:
        """Find a point where every row holds with its own strictness, well inside if there is room, or refute them.

        The refutation's maximum is below zero; or it is zero, and a strict row or the open cube accounts for it.
        """
        named = [*rows, *self._equality, *self._sides]
        proposal = self._propose_deepest(named)
        if proposal is not None:
            found = None if proposal.point is None else self._checked_point(rows, proposal.point)
            answer = found or self._checked_farkas(named, proposal.multipliers)
            if answer:
                return answer
        exact = self._deepest_exactly(named)
        return exact if isinstance(exact, Farkas) else Point(exact.point)

    def deepest(self, rows: Sequence[Literal]) -> Optimum | Farkas:
        """Return the centre and radius of the Chebyshev ball, the largest inside the strict rows, or refute them."""
        named = [*rows, *self._equality, *self._sides]
        self._propose_deepest(named)  # for its basis
        return self._deepest_exactly(named)

    def maximum(self, rows: Sequence[Literal], objective: Matrix) -> Optimum | Farkas:
        """Maximise one form on the closed rows and the closed cube. Multipliers follow `rows`, then the plane's two."""
        named = [*rows, *self._equality]
        integers = np.array([self._signed(row) for row in polling(named)], dtype=object).reshape(-1, self.size + 1)
        self._closed_model.maximize(_rounded(objective.numerators[:-1]), named, lambda i: _rounded(integers[i]))
        best = maximize_exactly(integers, objective.numerators, self._closed_model.basis())
        if isinstance(best, Farkas):
            return self._farkas([named[row.hyperplane] for row in best.rows], best.weights)
        scale = Fraction(self.forms.denominator, objective.denominator)
        return Optimum(best.value / objective.denominator, best.point, tuple(y * scale for y in best.multipliers))

    @cached_property
    def _depth_model(self) -> HotModel:
        return HotModel(self.size + 1)

    @cached_property
    def _closed_model(self) -> HotModel:
        return HotModel(self.size)

    def _propose_deepest(self, named: Sequence[Literal]) -> Proposal | None:
        cost = self._depth[:-1].astype(float)
        return self._depth_model.maximize(cost, named, lambda i: _rounded(self._with_depth(named[i])))

    def _signed(self, row: Literal) -> Array:
        if row.hyperplane < len(self.forms):
            return self.forms.numerators[row.hyperplane] if row.sign > 0 else -self.forms.numerators[row.hyperplane]
        side = np.zeros(self.size + 1, dtype=object)
        side[row.hyperplane - len(self.forms)], side[-1] = row.sign, 1
        return side

    def _with_depth(self, row: Literal) -> Array:
        """Return the row with one more variable: the radius of a ball that must fit on its strict side."""
        *slopes, constant = self._signed(row).tolist()
        reach = sum(map(int.__mul__, map(abs, slopes), self._aspect.numerators)) if row.strict else 0
        scale = self._aspect.denominator
        if row.strict and not reach and constant <= 0:
            reach = 1
        return np.array([*(slope * scale for slope in slopes), -reach, constant * scale], dtype=object)

    def _checked_point(self, rows: Sequence[Literal], proposed: Array) -> Point | None:
        if not proposed[-1] > 0:
            return None
        bits = min(_FULL_BITS, _SHORT_BITS - math.frexp(proposed[-1])[1])
        point = tuple(Fraction(round(math.ldexp(u, bits)), 1 << bits) for u in proposed[:-1].tolist())
        if self.plane is not None:
            point = onto_plane(point, self.forms.numerators[self.plane])
        exact = Matrix.of([*point, 1])
        values = self.forms.numerators[[row.hyperplane for row in rows]] @ exact.numerators
        furthest = max(map(abs, exact.numerators[:-1]))
        inside = furthest < exact.denominator if self.interior else furthest <= exact.denominator
        return Point(point) if inside and all(map(Literal.holds, rows, values)) else None

    def _checked_farkas(self, named: Sequence[Literal], multipliers: Array) -> Farkas | None:
        used = np.flatnonzero(multipliers > 0).tolist()
        if not used or not np.isfinite(multipliers).all():
            return None
        bits = [_scale_bits(self._with_depth(named[i])) for i in polling(used)]
        scaled = np.ldexp(multipliers[used] / multipliers.max(), _FULL_BITS).tolist()
        farkas = self._farkas([named[i] for i in used], [int(y) << (max(bits) - b) for y, b in zip(scaled, bits)])
        if not farkas.rows:
            return None
        maximum = farkas.maximum(self.forms)
        return farkas if maximum < 0 or (maximum == 0 and any(row.strict for row in farkas.rows)) else None

    def _deepest_exactly(self, named: Sequence[Literal]) -> Optimum | Farkas:
        integers = np.array([self._with_depth(row) for row in polling(named)], dtype=object).reshape(-1, self.size + 2)
        best = maximize_exactly(integers, self._depth, self._depth_model.basis())
        if isinstance(best, Farkas):
            return self._farkas([named[row.hyperplane] for row in best.rows], best.weights)
        if best.value > 0:
            return Optimum(best.value, best.point[:-1], best.multipliers)
        return self._farkas(named, Matrix.of(best.multipliers).numerators.tolist())

    def _farkas(self, rows: Sequence[Literal], weights: Sequence[int]) -> Farkas:
        """Leave out the cube's sides: they are never negative on it, so the sum can only fall."""
        kept = [(row, weight) for row, weight in zip(rows, weights) if weight and row.hyperplane < len(self.forms)]
        divisor = math.gcd(*(weight for _, weight in kept))
        return Farkas(tuple(row for row, _ in kept), tuple(weight // divisor for _, weight in kept))
