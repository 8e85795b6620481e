"""Volumes and centres of gravity of polytopes: enclosed in floats, or exact."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import combinations
from numbers import Rational
from typing import Any, NamedTuple, cast

import numpy as np

from sdn_solvers.arrays import slices
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.polytopes import Polytopes
from sdn_solvers.rounding import BOUND_GROWTH, ROUNDING, TINY, sum_error
from sdn_solvers.stopping import polling

_VERTICES_AT_ONCE, _EXACT_TERMS_AT_ONCE = 100_000, 2000
_SHARP = 1e-7  # A volume with a larger relative error is worth a second look.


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
    radius, owners = polytopes.radii[corners].max(0) + (size + 2) * ROUNDING, polytopes.owners[corners[0]]
    volumes, errors = abs(_determinants(edges)), _determinant_errors(edges, radius)
    thin = np.flatnonzero((np.bincount(owners, errors) > _SHARP * np.bincount(owners, volumes))[owners])
    errors[thin] = np.minimum(errors[thin], _errors_by_cofactors(edges[..., thin], radius[thin]))
    volumes, errors = volumes / math.factorial(size), errors / math.factorial(size) + TINY
    return Moments(volumes, (volumes * points.mean(0)).T, errors, np.ones(len(volumes))).summed(owners, polytopes.count)


def _determinant_errors(edges: Array, radius: Array) -> Array:
    """Each entry is within twice `radius`. A determinant moves by at most the growth of its rows' product of norms."""
    product, growth = _product_of_norms(edges, radius)
    return product * growth


def _errors_by_cofactors(edges: Array, radius: Array) -> Array:
    """A far better bound for a flat simplex: the first-order term itself, and the norms only for the rest."""
    size, (product, growth) = len(edges), _product_of_norms(edges, radius)
    cofactors = sum(abs(minor) for i in range(size) for minor in _minors(np.delete(edges, i, 0)).values())
    return 2 * radius * cofactors + product * (growth**2 + sum_error(size**2) * (1 + growth))


def _product_of_norms(edges: Array, radius: Array) -> tuple[Array, Array]:
    """Return a bound on the product of the rows' L1 norms, and the sum of their relative errors."""
    lengths = abs(edges).sum(1) + 2 * len(edges) * radius
    return lengths.prod(0), (2 * len(edges) * radius / lengths).sum(0)


def enclosed_volumes(polytopes: Polytopes, tolerances: Array) -> tuple[Array, Array]:
    """Return volumes and bounds on their errors. Only those that miss their tolerance need a triangulation."""
    if not polytopes.count:
        return np.zeros(0), np.zeros(0)
    size, owners = polytopes.planes.dimension, polytopes.owners[: polytopes.size]
    upwards = np.log(np.arange(size) + np.pi) * (-1) ** np.arange(size)
    upwards /= BOUND_GROWTH * abs(upwards).sum()  # so that a height is off by less than its point
    heights, counts = polytopes.points[: polytopes.size] @ upwards, np.bincount(owners)
    heights -= (np.bincount(owners, heights) / counts).take(owners)  # Any level will do, and a near one cancels least.
    terms, largest = np.empty((2, polytopes.size))
    for rows in slices(polytopes.size, size**2):
        terms[rows], largest[rows] = _vertex_terms(polytopes, slice(*rows.indices(polytopes.size)), heights, upwards)
    with np.errstate(all="ignore"):
        # A product of positive factors can grow by more than it can shrink.
        errors = np.bincount(owners, largest - abs(terms) + (counts.take(owners) + 8 * size) * ROUNDING * largest)
    volumes, errors = np.bincount(owners, terms), BOUND_GROWTH * errors + TINY
    if len(blunt := np.flatnonzero(~(errors < tolerances))):
        volumes[blunt], _, errors[blunt], _ = enclosed_moments(polytopes.take(blunt))
    return np.maximum(volumes, 0), errors


@np.errstate(all="ignore")
def _vertex_terms(polytopes: Polytopes, vertices: slice, heights: Array, upwards: Array) -> tuple[Array, Array]:
    """Return the terms of Lawrence's formula for the volume of a simple polytope, and bounds on their magnitudes.

    Take a height that is constant on no edge. A vertex at height h whose edges fall by f₁, f₂, ... has the term
    hᵈ |det edges| / (d! f₁ f₂ ...). Where the sign of a fall is in doubt, the bound is infinite.
    """
    size, points, ends = polytopes.planes.dimension, polytopes.points, polytopes.neighbours[vertices].T
    edges = (points[vertices] - points.take(ends, 0)).transpose(0, 2, 1).copy()
    radius = np.maximum(polytopes.radii.take(ends).max(0), polytopes.radii[vertices]) + (size + 2) * ROUNDING
    determinants, falls = abs(_determinants(edges)), np.einsum("j,ijn->in", upwards, edges)
    terms = determinants * (heights[vertices] / falls).prod(0)
    ratios = (abs(heights[vertices]) + 2 * radius) / np.maximum(abs(falls) - 2 * radius, 0)
    largest = (determinants + _determinant_errors(edges, radius)) * ratios.prod(0)
    return terms / math.factorial(size), largest / math.factorial(size)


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
    return _minors(matrices).popitem()[1]


def _minors(rows: Array) -> dict[tuple[int, ...], Any]:
    """Return the determinant of each choice of as many columns as there are rows."""
    minors: dict[tuple[int, ...], Any] = {(): 1}
    for count, row in enumerate(rows, 1):
        minors = {
            columns: sum((-1) ** i * row[j] * minors[columns[:i] + columns[i + 1 :]] for i, j in enumerate(columns))
            for columns in combinations(range(rows.shape[1]), count)
        }
    return minors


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
