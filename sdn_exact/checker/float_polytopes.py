"""Many simple polytopes in the cube, by their vertices in floats. docs/float-checks.md derives the error bounds.

In a *simple* polytope each vertex lies on just d facets, and an edge joins two vertices that share d - 1 of them.
"""

from __future__ import annotations

import math
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sdn_solvers.arrays import ranges
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import BOUND_GROWTH, TINY, sum_error

_FACET_BITS = 9
MOST_FACETS = 2**_FACET_BITS
"""Facets are numbered below this within a polytope, so that a polytope and d of them fit in one integer."""
_SHORT_SUM = sum_error(32)


class Moments(NamedTuple):
    """Volumes and integrals (sets, d), over so many `terms`. `errors` bounds the sum of the terms' errors in volume."""

    volumes: Array
    integrals: Array
    errors: Array
    terms: Array

    def summed(self, labels: Array, count: int) -> Moments:
        volumes, errors, terms = (np.bincount(labels, one, count) for one in (self.volumes, self.errors, self.terms))
        integrals = np.column_stack([np.bincount(labels, axis, count) for axis in self.integrals.T])
        return Moments(volumes, integrals, BOUND_GROWTH * errors + sum_error(1) * terms * volumes, terms)


class SimplePolytopes(NamedTuple):
    """Polytope n has the vertices from `starts[n]` to `starts[n + 1]`, and may have none."""

    starts: Array
    facets: Array  # (d, vertices), increasing along the first axis
    points: Array  # (d, vertices), each within its radius of the exact vertex along every axis
    radii: Array

    @property
    def owners(self) -> Array:
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def take(self, chosen: Array) -> SimplePolytopes:
        counts = self.starts[chosen + 1] - self.starts[chosen]
        return self._with(np.concatenate([[0], counts.cumsum()]), ranges(self.starts[chosen], counts))

    def _with(self, starts: Array, vertices: Array) -> SimplePolytopes:
        return SimplePolytopes(starts, *(column.take(vertices, -1) for column in self[1:]))

    def names(self) -> Array:
        """Number each vertex by its polytope and facets."""
        return reduce(lambda name, facet: name * MOST_FACETS + facet, self.facets, self.owners)

    def edge_names(self) -> Array:
        """Number likewise the edge by which each vertex leaves its first facet, then its second, and so on."""
        names, shifts = self.names(), range(_FACET_BITS * (len(self.facets) - 1), -1, -_FACET_BITS)
        return np.concatenate([names >> (shift + _FACET_BITS) << shift | names & (1 << shift) - 1 for shift in shifts])

    def clipped(self, axis: int, sign: int, levels: Array, facet: int) -> tuple[SimplePolytopes, Array]:
        """Keep the part of each polytope where sign · u[axis] > level, which makes a facet above all others.

        Also return which polytopes were given up, and left empty, because a vertex was too near the level.
        """
        owners, count = self.owners, len(levels)
        heights = sign * self.points[axis] - levels[owners]
        is_lost = np.bincount(owners, ~(abs(heights) > 4 * self.radii), count) > 0
        is_inside = (heights > 0) & ~is_lost[owners]
        is_cut = (np.bincount(owners, is_inside, count) % np.maximum(np.diff(self.starts), 1)) > 0
        cut = np.flatnonzero(is_cut[owners])
        edges = self.take(np.flatnonzero(is_cut)).edge_names().argsort().reshape(-1, 2).T
        edges = edges[:, np.not_equal(*np.tile(is_inside[cut], len(self.facets))[edges])]
        left, (one, other) = edges[0] // max(len(cut), 1), cut[edges % max(len(cut), 1)]
        drops, steps = heights[one] - heights[other], self.points[:, other] - self.points[:, one]
        points = self.points[:, one] + heights[one] / drops * steps
        radii = np.maximum(self.radii[one], self.radii[other]) + _SHORT_SUM
        radii *= 1 + 1.5 * abs(steps).max(0, initial=0) / abs(drops)
        facets = np.vstack([self.facets[:, one], np.full(len(one), facet, self.facets.dtype)])
        facets = np.where(np.arange(len(points))[:, None] < left, facets[:-1], facets[1:])
        kept = np.flatnonzero(is_inside)
        owners = np.concatenate([owners[kept], owners[one]])
        joined = (np.hstack([old.take(kept, -1), new]) for old, new in zip(self[1:], (facets, points, radii)))
        starts = np.concatenate([[0], np.bincount(owners, minlength=count).cumsum()])
        return SimplePolytopes(starts, *joined)._with(starts, owners.argsort(kind="stable")), is_lost

    def moments(self, sharp: bool = True) -> Moments:
        """Add up simplices. `sharp` errors take longer, and are far smaller for flat ones."""
        size, corners = len(self.facets), self._simplices()
        points, radii = self.points.take(corners, 1), self.radii[corners].max(0) + _SHORT_SUM
        edges = points[:, 1:] - points[:, :1]
        lengths = abs(edges).sum(0).max(0) + 2 * size * radii
        growth, product = 2 * size**2 * radii / lengths, reduce(np.multiply, [lengths] * size)
        errors = growth * product
        if sharp and size > 1:
            cofactors = sum(abs(minor) for axis in range(size) for minor in minors(np.delete(edges, axis, 0)))
            errors = np.minimum(errors, 2 * radii * cofactors + (growth**2 + (size + 1) * _SHORT_SUM) * product)
        volumes, errors = abs(minors(edges)[0]) / math.factorial(size), errors / math.factorial(size) + TINY
        each = Moments(volumes, (volumes * points.mean(1)).T, errors, np.ones(len(volumes)))
        return each.summed(self.owners[corners[0]], len(self.starts) - 1)

    def _simplices(self) -> Array:
        """Join each face's first vertex to those of its own faces that miss it. Return vertices (d + 1, simplices)."""
        vertices, faces = np.arange(len(self.radii)), self.owners
        chains = np.empty((0, len(self.starts) - 1), np.int64)
        for dimension in reversed(range(len(self.facets) + 1)):
            is_first = np.diff(faces, prepend=-1) > 0
            above = faces[is_first] // MOST_FACETS if len(chains) else faces[is_first]
            chains, faces = np.vstack([chains[:, above], vertices[is_first]]), is_first.cumsum() - 1
            if dimension:
                own, apexes = self.facets.take(vertices, 1), self.facets.take(chains[-1][faces], 1)
                place, member = np.nonzero(reduce(np.logical_and, (own != facet for facet in apexes)))
                faces = faces[member] * MOST_FACETS + own[place, member]
                order = faces.argsort(kind="stable")
                vertices, faces = vertices[member[order]], faces[order]
        return chains


def minors(matrices: Array) -> list[Array]:
    """Return the largest minors of matrices (rows, columns, batch), in the order of their sets of columns."""
    found: dict[tuple[int, ...], Array] = {(column,): entry for column, entry in enumerate(matrices[-1])}
    for size, row in enumerate(matrices[-2::-1], 2):
        smaller, found = found, {}
        for chosen in combinations(range(len(row)), size):
            terms = [row[column] * smaller[chosen[:n] + chosen[n + 1 :]] for n, column in enumerate(chosen)]
            found[chosen] = reduce(lambda rest, term: term - rest, reversed(terms))
    return [*found.values()]


def meeting_points(rows: Array, errors: Array) -> tuple[Array, Array]:
    """Return where d planes (d, d + 1, batch) of norm 1 meet, by Cramer's rule; and radii, infinite if in doubt."""
    size, error = len(rows), 2 * errors.sum(0) + _SHORT_SUM
    determinant, *others = minors(rows)
    points = np.array([minor if (size - axis) % 2 == 0 else -minor for axis, minor in enumerate(reversed(others))])
    points /= determinant
    radii = 3 * error / (abs(determinant) - error)
    return points, np.where((radii > 0) & (radii < 0.001) & (abs(points).max(0) < 1.001), radii, np.inf)
