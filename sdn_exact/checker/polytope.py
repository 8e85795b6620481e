"""One convex polytope by its exact vertices. This shares nothing with the vertex geometry that it checks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from flint import fmpq, fmpz_mat

from sdn_exact.obligations.systems import dot
from sdn_solvers.stopping import poll

Homogeneous = tuple[int, ...]
"""The coefficients of a half-space, or the coordinates of a point, up to a positive factor."""


class Vertex(NamedTuple):
    point: Homogeneous  # numerators, then their positive denominator
    tight: frozenset[Homogeneous]  # the polytope's rows that are zero here


Polytope = list[Vertex]


def primitive(row: Sequence[int], sign: int = 1) -> Homogeneous:
    divisor = sign * math.gcd(*row)
    return tuple(entry // divisor for entry in row)


def box_rows(lower: Sequence[Fraction | int], upper: Sequence[Fraction | int]) -> list[Homogeneous]:
    return [
        (*(sign * bound.denominator if i == j else 0 for i in range(len(lower))), -sign * bound.numerator)
        for sign, corner in ((1, lower), (-1, upper))
        for j, bound in enumerate(corner)
    ]


def cube(size: int) -> Polytope:
    rows = box_rows([-1] * size, [1] * size)
    corners = ((*corner, 1) for corner in product((-1, 1), repeat=size))
    return [Vertex(corner, frozenset(row for row in rows if not dot(row, corner))) for corner in corners]


def cone(rows: Sequence[Homogeneous]) -> Polytope:
    """Return the rays of the cone where d + 1 independent rows are >= 0. `clipped` takes them as it does vertices."""
    inverse, _ = fmpz_mat(rows).inv().transpose().numer_denom()
    rays = (primitive([*map(int, column)]) for column in inverse.tolist())
    return [Vertex(ray, frozenset(row for row in rows if not dot(row, ray))) for ray in rays]


def clipped(polytope: Polytope, rows: Iterable[Homogeneous]) -> Polytope:
    """Return the closure of the points where every row is strictly positive, which may be empty."""
    for row in rows:
        values = [dot(row, vertex.point) for vertex in polytope]
        if max(values) <= 0:
            return []
        if min(values) >= 0:
            continue
        kept = [v if value else Vertex(v.point, v.tight | {row}) for v, value in zip(polytope, values) if value >= 0]
        inside, outside = ([(v, value) for v, value in zip(polytope, values) if side * value > 0] for side in (1, -1))
        for (inner, above), (outer, below) in product(inside, outside):
            # Two vertices share an edge iff no third is tight on all the rows that both are. That takes d - 1 rows.
            common = inner.tight & outer.tight
            if len(common) >= len(row) - 2 and sum(common <= v.tight for v in polytope) == 2:
                kept.append(
                    Vertex(primitive([above * q - below * p for p, q in zip(inner.point, outer.point)]), common | {row})
                )
        polytope = kept
    return polytope


def facets(polytope: Polytope) -> dict[Homogeneous, Polytope]:
    """Return the (d-1)-dimensional faces of a polytope with interior, by their rows."""
    faces = {row: [v for v in polytope if row in v.tight] for row in frozenset().union(*(v.tight for v in polytope))}
    return {row: face for row, face in faces.items() if fmpz_mat([v.point for v in face]).rank() == len(row) - 1}


def simplices(polytope: Polytope) -> Iterator[tuple[Any, list[Homogeneous]]]:
    """Yield the volume and the corners of each simplex of a triangulation."""
    if not polytope:
        return
    size = len(polytope[0].point) - 1
    for corners in _simplices(polytope, size):
        yield fmpq(abs(fmpz_mat(corners).det()), math.factorial(size) * math.prod(one[-1] for one in corners)), corners


def moments(polytope: Polytope) -> list[Any]:
    """Return the integral of each coordinate, and then the volume."""
    weights: dict[Homogeneous, Any] = {vertex.point: 0 for vertex in polytope}
    for volume, corners in simplices(polytope):
        for corner in corners:
            weights[corner] += volume
    count = len(polytope[0].point)
    return [sum(weight * fmpq(point[j], point[-1] * count) for point, weight in weights.items()) for j in range(count)]


def _simplices(face: Polytope, dimension: int) -> Iterator[list[Homogeneous]]:
    """Join the first vertex to each facet that misses it. A face of too low a dimension yields nothing."""
    if dimension == 0:
        yield [face[0].point]
        return
    if len(face) <= dimension:
        return
    poll()
    rows = frozenset().union(*(v.tight for v in face)) - face[0].tight
    for members in {tuple(i for i, v in enumerate(face) if row in v.tight) for row in rows}:
        for corners in _simplices([face[i] for i in members], dimension - 1):
            yield [face[0].point, *corners]


def total(terms: Sequence[Any]) -> Any:
    """Add by halves, so that few of the additions see a long denominator."""
    return sum(terms, fmpq(0)) if len(terms) < 4 else total(terms[: len(terms) // 2]) + total(terms[len(terms) // 2 :])


def rational(value: Fraction | float) -> Any:
    return fmpq(*value.as_integer_ratio())
