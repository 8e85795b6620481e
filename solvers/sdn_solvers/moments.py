"""Volumes and centres of gravity of polytopes: enclosed in floats, or exact."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import combinations
from numbers import Rational
from typing import Any, NamedTuple, cast

import numpy as np

from sdn_solvers.matrix import Array, Vector
from sdn_solvers.polytopes import Polytopes
from sdn_solvers.rounding import BOUND_GROWTH, ROUNDING, TINY
from sdn_solvers.stopping import polling

_VERTICES_AT_ONCE, _EXACT_TERMS_AT_ONCE = 100_000, 2000


class Moments(NamedTuple):
    """For each polytope: its volume and its integral of each coordinate, summed over `terms` simplices.

    `errors` bounds the sum of the errors in those simplices' volumes.
    """

    volumes: Array
    integrals: Array
    errors: Array
    terms: Array

    def summed(self, labels: Array, count: int) -> Moments:
        volumes, errors = np.bincount(labels, self.volumes, count), np.bincount(labels, self.errors, count)
        integrals = np.column_stack([np.bincount(labels, axis, count) for axis in self.integrals.T])
        errors = BOUND_GROWTH * errors + np.bincount(labels, minlength=count) * ROUNDING * volumes
        return Moments(volumes, integrals, errors, np.bincount(labels, self.terms, count))


class Solid(NamedTuple):
    """The exact volume, centre of gravity and bounding box of a union of polytopes."""

    volume: Fraction
    center: Vector
    lower: Vector
    upper: Vector


def enclosed_moments(polytopes: Polytopes) -> Moments:
    if polytopes.size > _VERTICES_AT_ONCE and polytopes.count > 1:  # A triangulation takes many times their room.
        batches = np.array_split(
            np.arange(polytopes.count), min(polytopes.count, polytopes.size // _VERTICES_AT_ONCE + 1)
        )
        moments = [_enclosed_moments(polytopes.take(batch)) for batch in polling(batches)]
        return Moments(*map(np.concatenate, zip(*moments)))
    return _enclosed_moments(polytopes)


def _enclosed_moments(polytopes: Polytopes) -> Moments:
    size, corners = polytopes.planes.dimension, simplices(polytopes)
    points = np.ascontiguousarray(polytopes.points[: polytopes.size].T)[:, corners].transpose(1, 0, 2)
    edges = points[1:] - points[0]
    volumes = abs(_determinants(edges)) / math.factorial(size)
    # A determinant moves by at most the growth of the product of its rows' L1 norms.
    radius = polytopes.radii[corners].max(0) + (size + 2) * ROUNDING
    lengths = abs(edges).sum(1) + 2 * size * radius
    growth = lengths.prod(0) * (2 * size * radius / lengths).sum(0) / math.factorial(size)
    each = Moments(volumes, (volumes * points.mean(0)).T, growth + TINY, np.ones(len(volumes)))
    return each.summed(polytopes.owners[corners[0]], polytopes.count)


def exact_solid(polytopes: Polytopes) -> Solid:
    """Measure the union of one or more polytopes with disjoint interiors."""
    from flint import fmpq

    size, vertices = polytopes.planes.dimension, map(polytopes.exact_point, polling(range(polytopes.size)))
    exact = np.array([[fmpq(n, point.denominator) for n in point.numerators[:-1]] for point in vertices], dtype=object)
    points = exact.T[:, simplices(polytopes)].transpose(1, 0, 2)
    weights, integrals = [], []
    for batch in polling(np.array_split(points, points.shape[2] // _EXACT_TERMS_AT_ONCE + 1, axis=2)):
        weights.append(abs(_determinants(batch[1:] - batch[0])))
        integrals.append(weights[-1] * batch.sum(0))
    total = _balanced_sum(np.concatenate(weights))
    center = [_balanced_sum(axis) / (total * (size + 1)) for axis in np.hstack(integrals)]
    return Solid(
        _fraction(total / math.factorial(size)),
        *(tuple(map(_fraction, v)) for v in (center, exact.min(0), exact.max(0))),
    )


def simplices(polytopes: Polytopes) -> Array:
    """Triangulate: join each face's lowest vertex to the facets that miss it. Returns (d + 1, n) vertices."""
    halves = polytopes.halves[: polytopes.size]
    vertex, face, faces = np.arange(polytopes.size), polytopes.owners[: polytopes.size], polytopes.count
    chain = np.empty((0, faces), np.int64)
    for dimension in range(polytopes.planes.dimension, -1, -1):
        apex = np.full(faces, polytopes.size)
        np.minimum.at(apex, face, vertex)
        chain = np.vstack([chain, apex])
        if dimension:
            mine = halves.take(vertex, 0)
            misses = np.ones(mine.shape, bool)
            for column in halves.take(apex[face], 0).T:
                misses &= mine != column[:, None]
            member, position = misses.nonzero()
            codes, face = np.unique(
                face[member] * (2 * polytopes.planes.count) + mine[member, position], return_inverse=True
            )
            vertex, faces, chain = vertex[member], len(codes), chain[:, codes // (2 * polytopes.planes.count)]
    return chain


def _determinants(matrices: Array) -> Array:
    """Expand (d, d, n) determinants by minors, which needs no division and so serves floats and rationals alike."""
    minors: dict[tuple[int, ...], Any] = {(): 1}
    for count, row in enumerate(matrices, 1):
        minors = {
            columns: sum((-1) ** i * row[j] * minors[columns[:i] + columns[i + 1 :]] for i, j in enumerate(columns))
            for columns in combinations(range(len(matrices)), count)
        }
    return minors.popitem()[1]


def _balanced_sum(terms: Array | list[Any]) -> Any:
    """Add in pairs, so that few of the additions see a long common denominator."""
    while len(terms) > 1:
        terms = [*(a + b for a, b in polling(zip(terms[::2], terms[1::2]))), *terms[len(terms) & ~1 :]]
    return terms[0]


@Rational.register
class _LowestTerms(NamedTuple):
    """`Fraction` believes a `Rational` to be reduced, which spares a gcd that is quadratic in the digits."""

    numerator: int
    denominator: int


def _fraction(value: Any) -> Fraction:
    return Fraction(cast(Rational, _LowestTerms(int(value.p), int(value.q))))
