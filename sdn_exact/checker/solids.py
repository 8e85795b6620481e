"""The exact centre of gravity and limiting radius of a union of convex cells, from their vertices."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.checker.polytope import Polytope, box_rows, clipped, moments, primitive, simplex_around, total
from sdn_exact.obligations.closure import rows_meeting
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, coordinates
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

MAX_VERTICES = 1000


class Measure(NamedTuple):
    """The volume, centre of gravity and bounding box of a set, in cube coordinates."""

    volume: Fraction
    center: Vector
    lower: Vector
    upper: Vector

    def radius(self, scales: Vector) -> Fraction:
        axes = zip(self.lower, self.center, self.upper, scales)
        return max(max(high - middle, middle - low) * scale for low, middle, high, scale in axes)


def measure(cells: Sequence[tuple[ClauseSystem, Vector]], most_vertices: int = MAX_VERTICES) -> Measure:
    """Measure disjoint cells, as in `ExactRadius`. A cell with too many vertices is rejected."""
    polytopes = [_polytope(system, bounds, most_vertices) for system, bounds in cells]
    sums = map(total, zip(*map(moments, polytopes)))
    *integrals, volume = (Fraction(int(one.numerator), int(one.denominator)) for one in sums)
    axes = list(zip(*(coordinates(vertex.point) for polytope in polytopes for vertex in polytope)))
    return Measure(volume, tuple(one / volume for one in integrals), tuple(map(min, axes)), tuple(map(max, axes)))


def _polytope(system: ClauseSystem, bounds: Vector, most_vertices: int) -> Polytope:
    """Cut a simplex down to the cell. A row or a side of the cube that misses the cell's box is redundant."""
    size, polytope = system.dimension, simplex_around([-bound for bound in bounds[1::2]], bounds[::2])
    cube = zip(box_rows([-1] * size, [1] * size), (*bounds[1::2], *bounds[::2]))
    rows = [primitive(system.forms[row.hyperplane][0], row.sign) for row in rows_meeting(system, bounds)]
    for row in polling([*(side for side, bound in cube if bound >= 1), *rows]):
        polytope = clipped(polytope, [row])
        need(len(polytope) <= most_vertices, "a cell has too many vertices for an exact centre")
    return polytope
