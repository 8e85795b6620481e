"""The centre of gravity and limiting radius of a union of convex cells, from their vertices, in any dimension."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpz_mat

from sdn_exact.checker.polytope import Homogeneous, Polytope, box_rows, clipped, cone, moments, primitive, total
from sdn_exact.obligations.ball_bounds import PieceBounds, box_of
from sdn_exact.obligations.grammar import index, sign_of
from sdn_exact.obligations.questions import CellShape, RadiusBelow
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, coordinates
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

MAX_VERTICES = 5000
_BALL_BITS = 1024
_PRIME = 2**61 - 1


class Measure(NamedTuple):
    """A set's volume, centre of gravity and bounding box, in cube coordinates.

    The box is exact. Each coordinate of the centre is within `error`, and if that is 0 the volume is exact too.
    """

    volume: Fraction
    center: Vector
    lower: Vector
    upper: Vector
    error: Fraction

    def radius_bounds(self, scales: Vector) -> tuple[Fraction, Fraction]:
        axes = zip(self.lower, self.center, self.upper, scales)
        radius = max(max(high - middle, middle - low) * scale for low, middle, high, scale in axes)
        return radius - self.error * max(scales), radius + self.error * max(scales)


def is_radius_below(question: RadiusBelow) -> bool:
    polytopes = [polytope_of(system, first_rows) for system, first_rows in question.cells]
    _, high = decisive_measure(polytopes, question.scales, question.radius).radius_bounds(question.scales)
    return high < question.radius


def cell_shape(question: CellShape) -> PieceBounds:
    return piece_bounds(close_measure([polytope_of(question.system, question.first_rows)]))


def piece_bounds(measure: Measure) -> PieceBounds:
    box = box_of([measure.lower, measure.upper])
    return PieceBounds(box, box, tuple(bound + measure.error for bound in box_of([measure.center])))


def close_measure(polytopes: Sequence[Polytope]) -> Measure:
    return enclosed_measure(polytopes) or exact_measure(polytopes)


def decisive_measure(polytopes: Sequence[Polytope], scales: Vector, radius: Fraction) -> Measure:
    """Measure disjoint polytopes closely enough that both bounds on their radius are below `radius`, or neither."""
    if rough := enclosed_measure(polytopes):
        low, high = rough.radius_bounds(scales)
        if high < radius or low >= radius:
            return rough
    return exact_measure(polytopes)


def rows_of(system: ClauseSystem) -> list[Homogeneous]:
    """Return the cube's lower sides, its upper sides, and then the system's rows in the order of their codes."""
    sides = box_rows([-1] * system.dimension, [1] * system.dimension)
    return [*sides, *(primitive(system.forms[code >> 1][0], sign_of(code)) for code in sorted(system.rows))]


def polytope_of(system: ClauseSystem, first_rows: Sequence[int], most_vertices: int = MAX_VERTICES) -> Polytope:
    """Return the vertices of a cell with an interior, starting from some of `rows_of`, of which d + 1 make a cone.

    The order changes only the work. The cube's sides leave no ray whose last coordinate is not positive.
    """
    rows = rows_of(system)
    ordered = [*(rows[index(number, len(rows))] for number in first_rows), *rows]
    polytope = cone(ordered[: system.dimension + 1])
    for row in polling(dict.fromkeys(ordered)):
        polytope = clipped(polytope, [row])
        need(len(polytope) <= most_vertices, "a cell has too many vertices for its centre to be found")
    return polytope


def exact_measure(polytopes: Sequence[Polytope]) -> Measure:
    *integrals, volume = (Fraction(int(one.p), int(one.q)) for one in _moments(polytopes, fmpq, fmpq_mat))
    return Measure(volume, tuple(one / volume for one in integrals), *_box(polytopes), Fraction(0))


def enclosed_measure(polytopes: Sequence[Polytope]) -> Measure | None:
    """Measure in FLINT's ball arithmetic, which bounds its own errors. Exact sums can have millions of digits."""
    before, ctx.prec = ctx.prec, _BALL_BITS
    try:
        *integrals, volume = _moments(polytopes, arb, arb_mat)
        center = [one / volume for one in integrals]
    except ZeroDivisionError:
        return None
    finally:
        ctx.prec = before
    if not all(one.is_finite() for one in center):
        return None
    # A ball of radius 0 must not pass for an exact measure, since the volume may not be one.
    error = max(Fraction(1, 1 << _BALL_BITS), *(_dyadic(one.rad()) for one in center))
    return Measure(_dyadic(volume.mid()), tuple(_dyadic(one.mid()) for one in center), *_box(polytopes), error)


def _moments(polytopes: Sequence[Polytope], number: Any, matrix: Any) -> list[Any]:
    """Return the integral of each coordinate, and then the volume, in one of FLINT's types of number."""
    terms = []
    for polytope in polytopes:
        if all(len(vertex.tight) == len(vertex.point) - 1 for vertex in polytope):
            terms += _signed_simplices(polytope, number, matrix)
        else:
            terms.append([*map(number, moments(polytope))])
    return [total(column) for column in zip(*terms)]


def _signed_simplices(polytope: Polytope, number: Any, matrix: Any) -> list[list[Any]]:
    """Return terms that add up to the moments of a simple polytope, one for each vertex: Lawrence's formula.

    Take a height h that is constant on no edge. The edges e₁ … e_d at a vertex v, and the plane h = 0, bound a simplex
    whose other corners are v - h(v) eᵢ / h(eᵢ). Its signed volume is h(v)ᵈ |det e| / (d! Π -h(eᵢ)).
    """
    size, terms = len(polytope[0].point) - 1, []
    slopes = [pow(axis + 2, 1001, _PRIME) for axis in range(size)]  # Any will do, as a division by zero is no result.
    points = [[number(entry) / vertex.point[-1] for entry in vertex.point[:-1]] for vertex in polytope]
    for vertex, point in polling(zip(polytope, points)):
        normals = fmpz_mat([row[:-1] for row in vertex.tight])
        edges = matrix(normals).inv()  # One a column: each leaves one facet, and stays in the others.
        rises = (matrix([slopes]) * edges).entries()
        height = sum(slope * (u - origin) for slope, u, origin in zip(slopes, point, points[0]))
        steps = [-height / rise for rise in rises]
        volume = math.prod(steps) / (abs(normals.det()) * math.factorial(size))
        offsets = (edges * matrix(size, 1, steps)).entries()
        terms.append([*(volume * (u + offset / (size + 1)) for u, offset in zip(point, offsets)), volume])
    return terms


def _box(polytopes: Sequence[Polytope]) -> tuple[Vector, Vector]:
    axes = list(zip(*(coordinates(vertex.point) for polytope in polytopes for vertex in polytope)))
    return tuple(map(min, axes)), tuple(map(max, axes))


def _dyadic(exact: Any) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)
