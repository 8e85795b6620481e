"""The exact centre of gravity and limiting radius of a union of convex cells, from their vertices."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.checker.polytope import Polytope, box_rows, clipped, moments, primitive, simplex_around, total
from sdn_exact.obligations.grammar import sign_of
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, coordinates
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

MAX_VERTICES = 400


class Measure(NamedTuple):
    """The volume, centre of gravity and bounding box of a set, in cube coordinates."""

    volume: Fraction
    center: Vector
    lower: Vector
    upper: Vector

    def radius(self, scales: Vector) -> Fraction:
        axes = zip(self.lower, self.center, self.upper, scales)
        return max(max(high - middle, middle - low) * scale for low, middle, high, scale in axes)


def measure(cells: Sequence[tuple[ClauseSystem, Sequence[Fraction]]]) -> Measure:
    """Measure disjoint cells, as in `ExactRadius`. A cell with too many vertices is rejected."""
    polytopes = [_polytope(system, bounds) for system, bounds in cells]
    sums = map(total, zip(*map(moments, polytopes)))
    *integrals, volume = (Fraction(int(one.numerator), int(one.denominator)) for one in sums)
    axes = list(zip(*(coordinates(vertex.point) for polytope in polytopes for vertex in polytope)))
    return Measure(volume, tuple(one / volume for one in integrals), tuple(map(min, axes)), tuple(map(max, axes)))


def _polytope(system: ClauseSystem, bounds: Sequence[Fraction]) -> Polytope:
    polytope = simplex_around([-bound for bound in bounds[1::2]], bounds[::2])
    rows = [primitive(system.forms[code >> 1][0], sign_of(code)) for code in sorted(system.rows)]
    for row in polling([*box_rows([-1] * system.dimension, [1] * system.dimension), *rows]):
        polytope = clipped(polytope, [row])
        need(len(polytope) <= MAX_VERTICES, "a cell has too many vertices for an exact centre")
    return polytope
