"""Volumes, limiting balls and class shares of sets of cells, in cube coordinates.

Each quantity is first enclosed in floats, and is computed exactly wherever the enclosure does not decide.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_solvers.arrays import hulls, overlapping
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.moments import Solid, enclosed_moments, enclosed_volumes, exact_solid
from sdn_solvers.polytopes import Polytopes
from sdn_solvers.rounding import BOUND_GROWTH, GUARD, LONG_SUM_GROWTH, ROUNDING, TINY

_CLIPS_AT_ONCE = 5000
_CLIP_TOLERANCE = 1e-7  # of the volume that is wanted


class Balls(NamedTuple):
    """For each set: estimates, and bounds on their errors. `errors` covers the centre and the bounding box."""

    volumes: Array
    volume_errors: Array
    centers: Array
    lower: Array
    upper: Array
    errors: Array

    def radii(self, scales: Vector) -> tuple[Array, Array]:
        """Return bounds on the radii, where a cube coordinate's unit is `scales` long."""
        reach, errors = np.maximum(self.upper - self.centers, self.centers - self.lower), 2 * self.errors[:, None]
        with np.errstate(all="ignore"):
            lengths = Matrix.of(scales).floats
            low, high = ((reach - errors) * lengths).max(1), ((reach + errors) * lengths).max(1)
        low, high = low * (1 - 8 * ROUNDING) - TINY, np.where(high >= 0, high * (1 + 8 * ROUNDING) + TINY, np.inf)
        return np.fmax(low, 0), high


def radius_of(solid: Solid, scales: Vector) -> Fraction:
    return max(
        max(high - c, c - low) * scale for low, c, high, scale in zip(solid.lower, solid.center, solid.upper, scales)
    )


class Measures:
    """`labels` gives each cell's class."""

    def __init__(self, polytopes: Polytopes, labels: Array) -> None:
        self.polytopes, self.labels = polytopes, labels
        self.moments = enclosed_moments(polytopes)
        self.exact_products = int(self.moments.terms.sum()) * 2**polytopes.planes.dimension
        self.lower, self.upper = polytopes.bounds()
        self._box_errors = np.zeros(polytopes.count)
        np.maximum.at(
            self._box_errors, polytopes.owners[: polytopes.size], 2 * polytopes.radii[: polytopes.size] + 4 * ROUNDING
        )

    def balls(self, sets: Array) -> Balls:
        """Enclose the limiting balls of sets numbered 0, 1, ...; `sets` gives each cell's."""
        count = int(sets.max()) + 1
        volumes, integrals, errors, terms = self.moments.summed(sets, count)
        box_errors = np.zeros(count)
        np.maximum.at(box_errors, sets, self._box_errors)
        lower, upper = hulls(sets, count, self.lower, self.upper)
        with np.errstate(all="ignore"):
            # The centre is a weighted mean of points in the bounding box, with weights that are slightly off.
            shift = (upper - lower).max(1) * 2 * errors / volumes + (2 * terms + 8) * ROUNDING
            drift = np.where(volumes > 2 * errors, shift, np.inf)
            centers = np.where(np.isfinite(drift)[:, None], integrals / volumes[:, None], (lower + upper) / 2)
        # The centre of gravity lies in the bounding box, however thin the set.
        drift = np.minimum(drift, (upper - lower).max(1) + abs(centers - (lower + upper) / 2).max(1))
        points = self.polytopes.points[: self.polytopes.size]  # Unlike the widened boxes, these are not biased.
        corners = hulls(sets[self.polytopes.owners[: len(points)]], count, points, points)
        return Balls(volumes, errors, centers, *corners, drift + box_errors)

    def solid(self, cells: Array) -> Solid:
        return exact_solid(self.polytopes.take(cells))

    def share(self, label: int, lower: Vector, upper: Vector) -> Fraction:
        """Return the exact share of a box, clipped to the cube, that a class fills."""
        lower, upper = tuple(max(low, Fraction(-1)) for low in lower), tuple(min(high, Fraction(1)) for high in upper)
        near = (self.upper >= Matrix.of(lower).floats - GUARD) & (self.lower <= Matrix.of(upper).floats + GUARD)
        cells = np.flatnonzero(near.all(1) & (self.labels == label))
        sides = [
            [sign if i == j else 0 for i in range(len(lower))] + [-sign * bound]
            for sign, corner in ((1, lower), (-1, upper))
            for j, bound in enumerate(corner)
        ]
        halves = 2 * (self.polytopes.planes.add_exact(Matrix.of(sides)) + np.arange(len(sides)))
        inside, _ = self.polytopes.take(cells).clipped(np.zeros_like(cells), np.full(len(cells), len(sides)), halves)
        volume = exact_solid(inside).volume if inside.count else Fraction(0)
        return volume / math.prod(high - low for low, high in zip(lower, upper))

    def share_bounds(
        self,
        label: int,
        inner: tuple[Array, Array],
        outer: tuple[Array, Array],
        enough: float,
        count: Callable[[int], None],
    ) -> tuple[Array, Array]:
        """Bound a class's share of boxes that are known only to lie between `inner` and `outer`, clipped to the cube.

        A share that is shown to be at least `enough` is not refined. `count` is told of each cell compared.
        """
        low, high, *far = np.clip([*inner, *outer], -1, 1)
        least, most = np.maximum(high - low, 0).prod(1) * (1 - GUARD), (far[1] - far[0]).prod(1) * (1 + GUARD)
        others = self._bounded_volumes(np.flatnonzero(self.labels != label), low, high, count)
        filled, unsure = np.maximum(least - others, 0), np.full(len(low), np.inf)
        refine = np.flatnonzero((filled < enough * most * (1 + GUARD)) & (least > 0))
        wanted = enough * most[refine] * (1 + GUARD)
        volumes, errors = self._clipped_volumes(label, low[refine], high[refine], wanted, count)
        filled[refine] = volumes - errors
        unsure[refine] = np.where(filled[refine] < wanted, 2 * errors + (most - least)[refine], np.inf)
        with np.errstate(all="ignore"):
            return np.fmax(filled / (most + TINY), 0), np.fmin((filled + unsure + TINY) / least, 1)

    def _bounded_volumes(self, cells: Array, low: Array, high: Array, count: Callable[[int], None]) -> Array:
        """Return upper bounds on the cells' volume within each box, from their bounding boxes."""
        total = np.zeros(len(low))
        for box, cell in overlapping((low, high), (self.lower[cells], self.upper[cells])):
            cell = cells[cell]
            common = np.maximum(np.minimum(high[box], self.upper[cell]) - np.maximum(low[box], self.lower[cell]), 0)
            total += np.bincount(
                box, np.minimum(common.prod(1), (self.moments.volumes + self.moments.errors)[cell]), len(low)
            )
            count(len(box))
        return total * LONG_SUM_GROWTH

    def _clipped_volumes(
        self, label: int, low: Array, high: Array, wanted: Array, count: Callable[[int], None]
    ) -> tuple[Array, Array]:
        """Return a class's volume within each box and a bound on its error, or a part of it that is surely `wanted`."""
        cells, size, totals = np.flatnonzero(self.labels == label), low.shape[1], np.zeros((2, len(low)))
        normals = np.broadcast_to(np.vstack([np.eye(size), -np.eye(size)]), (len(low), 2 * size, size))
        first = self.polytopes.planes.add_floats(np.dstack([normals, np.hstack([-low, high])]).reshape(-1, size + 1))

        def add(box: Array, *measured: Array) -> None:
            volumes, errors = (np.bincount(box, terms, len(low)) for terms in measured)
            totals[0] += volumes
            totals[1] += BOUND_GROWTH * errors + 2 * len(cells) * ROUNDING * volumes

        for box, near in overlapping((low, high), (self.lower[cells], self.upper[cells])):
            cell = cells[near]
            lower, upper, bottom, top = self.lower[cell], self.upper[cell], low[box], high[box]
            crossed = np.hstack([(lower < bottom) & (bottom > -1), (upper > top) & (top < 1)])
            waiting = crossed.any(1)
            add(box[~waiting], self.moments.volumes[cell[~waiting]], self.moments.errors[cell[~waiting]])
            # A few large cells usually fill enough, which spares clipping the many small ones.
            overlap = ((np.minimum(upper, top) - np.maximum(lower, bottom)) / (upper - lower)).prod(1)
            ranks, most = _ranks(box, np.where(waiting, self.moments.volumes[cell] * overlap, 0)), 1
            while (waiting := waiting & ~(totals[0] - totals[1] >= wanted)[box]).any():
                most = 2 * most + 1
                due = waiting & (ranks < most)
                waiting &= ~due
                for pairs in np.array_split(np.flatnonzero(due), due.sum() // _CLIPS_AT_ONCE + 1):
                    (pair, side), counts = crossed[pairs].nonzero(), crossed[pairs].sum(1)
                    halves = 2 * (first + 2 * size * box[pairs[pair]] + side)
                    clipped, kept = self.polytopes.take(cell[pairs]).clipped(np.cumsum(counts) - counts, counts, halves)
                    add(box[pairs[kept]], *enclosed_volumes(clipped, _CLIP_TOLERANCE * wanted[box[pairs[kept]]]))
                    count(len(pairs))
        return totals[0], totals[1]

    def touches_edge(self, cells: Array) -> bool:
        """Return whether the closure of the cells meets the cube's surface."""
        near = self.polytopes.take(cells[((self.lower[cells] <= -1) | (self.upper[cells] >= 1)).any(1)])
        return bool((near.halves < 2 * near.planes.sides).any()) or any(
            max(map(abs, point.numerators[:-1])) == point.denominator
            for point in map(near.exact_point, range(near.size))
        )


def _ranks(labels: Array, values: Array) -> Array:
    """Number the values that have each label from 0, the largest first."""
    order, ranks = np.lexsort([-values, labels]), np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(labels[order], labels[order])
    return ranks
