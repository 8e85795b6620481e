"""Limiting balls of many sets of cells, enclosed in floats. Each comparison gives 1 if true, -1 if false, or 0."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.cells import CheckedCells
from sdn_exact.checker.float_cells import FloatCells
from sdn_exact.checker.float_polytopes import MOST_FACETS, Moments
from sdn_exact.model.thresholds import Thresholds
from sdn_solvers.arrays import hulls, overlapping
from sdn_solvers.matrix import Array, nearest_float
from sdn_solvers.rounding import BOUND_GROWTH, GUARD, LONG_SUM_GROWTH, ROUNDING, TINY, sum_error

_VERTICES_AT_ONCE = 20_000


class _Balls(NamedTuple):
    """Each centre is within its `drift` along every axis. The radii are in units of the largest scale."""

    centers: Array
    drifts: Array
    least: Array
    most: Array


class FloatBalls:
    def __init__(self, cells: CheckedCells, in_floats: FloatCells, thresholds: Thresholds) -> None:
        self.cells, self.in_floats, scales = cells, in_floats, thresholds.scales(cells.forms.box)
        self.scales = np.array([_float(scale / max(scales)) for scale in scales])
        self.radius, self.ratio = _float(thresholds.radius / max(scales)), _float(thresholds.ratio)
        count, size = len(cells.owners), cells.forms.dimension
        self._moments = Moments(np.zeros(count), np.zeros((count, size)), np.full(count, np.inf), np.zeros(count))

    def _measure(self, cells: Array) -> None:
        """Find the moments of some cells. Until then, their errors are infinite."""
        cells = cells[self._moments.terms[cells] == 0]
        for some in self._batches(cells):
            for column, found in zip(self._moments, self.in_floats.polytopes.take(cells[some]).moments()):
                column[cells[some]] = found
        for cell in cells[~self.in_floats.is_plain[cells]].tolist():
            *integrals, volume = (nearest_float(int(one.p), int(one.q)) for one in self.cells.exact.moments(cell))
            for column, exact in zip(self._moments, (volume, integrals, ROUNDING * volume + TINY, 1)):
                column[cell] = exact

    def _batches(self, cells: Array) -> list[Array]:
        batch = np.diff(self.in_floats.polytopes.starts)[cells].cumsum() // _VERTICES_AT_ONCE
        return np.split(np.arange(len(cells)), np.flatnonzero(np.diff(batch)) + 1) if len(cells) else []

    def _balls(self, sets: Array) -> _Balls:
        """Enclose the ball of each set; `sets` gives each cell's. Without moments, a centre is anywhere in its box."""
        count, (lower, upper, side_errors) = int(sets.max()) + 1, self.cells.extents
        (lower, upper), errors = hulls(sets, count, lower, upper), np.zeros(count)
        np.maximum.at(errors, sets, side_errors)
        volumes, integrals, volume_errors, terms = self._moments.summed(sets, count)
        widths = (upper - lower).max(1) + 2 * errors
        drifts = BOUND_GROWTH * widths * volume_errors / (volumes - volume_errors) + 2 * sum_error(16) * terms
        is_sharp = (volumes > 2 * volume_errors) & (drifts < widths / 2)
        centers = np.where(is_sharp[:, None], integrals / volumes[:, None], (lower + upper) / 2)
        drifts, errors = (np.where(is_sharp, drifts, widths / 2) + 2 * errors)[:, None], errors[:, None]
        reaches = np.maximum(upper - centers, centers - lower)
        least, most = np.maximum(reaches - drifts, (upper - lower) / 2) - 2 * errors, reaches + drifts + 2 * errors
        least, most = (
            (least * self.scales).max(1) * (1 - GUARD) - TINY,
            (most * self.scales).max(1) * (1 + GUARD) + TINY,
        )
        return _Balls(centers, drifts, least, most)

    def are_narrow(self, components: Array) -> Array:
        """Compare whether each component's radius is below R."""
        with np.errstate(all="ignore"):
            balls = self._balls(components)
            self._measure(np.flatnonzero(((balls.least < self.radius) & (balls.most >= self.radius))[components]))
            balls = self._balls(components)
        return (balls.most < self.radius).astype(int) - (balls.least >= self.radius)

    def protrude(self, pieces: Array, chosen: Array) -> Array:
        """Compare whether the class of each chosen piece fills less than the share r of its ball, within the cube."""
        found, classes = np.zeros(len(chosen), int), np.zeros(pieces.max() + 1, int)
        if self.scales.min() < TINY:
            return found
        classes[pieces] = self.cells.classes
        with np.errstate(all="ignore"):
            self._measure(np.flatnonzero(np.isin(pieces, chosen)))
            centers, drifts, least, most = (column[chosen] for column in self._balls(pieces))
            inner, outer = least[:, None] / self.scales - drifts, most[:, None] / self.scales + drifts
            lower, upper, *far = np.clip([centers - inner, centers + inner, centers - outer, centers + outer], -1, 1)
            smallest = (upper - lower).clip(0).prod(1) * (1 - GUARD) - TINY
            largest = (far[1] - far[0]).prod(1) * (1 + GUARD) + TINY
            wanted, own = self.ratio * largest + TINY, self._moments.summed(pieces, len(classes))
            found[(own.volumes - own.errors)[chosen] >= wanted] = -1
            for label in np.unique(classes[chosen]).tolist():
                rows = np.flatnonzero((classes[chosen] == label) & (found == 0) & (smallest > 0))
                others = self._overlaps(np.flatnonzero(self.cells.classes != label), lower[rows], upper[rows])
                found[rows[smallest[rows] - others >= wanted[rows]]] = -1
                rows = rows[found[rows] == 0]
                low, high = self._filled(
                    np.flatnonzero(self.cells.classes == label), lower[rows], upper[rows], wanted[rows]
                )
                found[rows] = (high + (largest - smallest)[rows] < self.ratio * smallest[rows] - TINY).astype(int)
                found[rows[low >= wanted[rows]]] = -1
        return found

    def _overlaps(self, cells: Array, lower: Array, upper: Array) -> Array:
        """Bound from above the volume of some cells in each box, by their own boxes and volumes."""
        total, (bottoms, tops) = np.zeros(len(lower)), (corner[cells] for corner in self.cells.hulls)
        volumes = (self._moments.volumes + self._moments.errors)[cells]
        for box, cell in overlapping((lower, upper), (bottoms, tops)):
            common = (np.minimum(upper[box], tops[cell]) - np.maximum(lower[box], bottoms[cell])).prod(1)
            total += np.bincount(box, np.minimum(common, volumes[cell]), len(total))
        return total * LONG_SUM_GROWTH + TINY

    def _filled(self, cells: Array, lower: Array, upper: Array, wanted: Array) -> tuple[Array, Array]:
        """Bound the volume of some cells in each box. Once the lower bound is the `wanted`, the upper means nothing."""
        (low, high), (bottoms, tops) = (
            np.zeros((2, len(lower))),
            (corner[cells].clip(-1, 1) for corner in self.cells.hulls),
        )
        for box, near in overlapping((lower, upper), (bottoms, tops)):
            cell, bottom, top = cells[near], bottoms[near], tops[near]
            self._measure(np.unique(cell))
            volumes, errors = self._moments.volumes[cell], self._moments.errors[cell]
            shares = ((np.minimum(upper[box], top) - np.maximum(lower[box], bottom)) / (top - bottom)).prod(1)
            is_whole = ((lower[box] <= bottom) & (top <= upper[box])).all(1)
            low += np.bincount(box, np.where(is_whole, (volumes - errors).clip(0), 0), len(low))
            is_cut = ~is_whole & self.in_floats.is_plain[cell]
            high += np.bincount(box, np.where(is_cut, 0, volumes + errors), len(low))
            # A few large cells usually fill enough, which spares clipping the many small ones.
            waiting = np.flatnonzero(is_cut & (low < wanted * LONG_SUM_GROWTH)[box])
            waiting = waiting[np.lexsort([-(volumes * shares)[waiting], box[waiting]])]
            ranks, most = np.arange(len(waiting)) - box[waiting].searchsorted(box[waiting]), 1
            while len(waiting):
                due = waiting[ranks < most]
                for pairs in (due[some] for some in self._batches(cell[due])):
                    inside, is_lost = self._clipped(cell[pairs], lower[box[pairs]], upper[box[pairs]])
                    low += np.bincount(box[pairs], (inside.volumes - inside.errors).clip(0), len(low))
                    at_most = np.where(is_lost, (volumes + errors)[pairs], inside.volumes + inside.errors)
                    high += np.bincount(box[pairs], at_most, len(low))
                is_left = (ranks >= most) & (low < wanted * LONG_SUM_GROWTH)[box[waiting]]
                waiting, ranks, most = waiting[is_left], ranks[is_left], 2 * most + 1
        is_finished = low < wanted * LONG_SUM_GROWTH
        return np.where(is_finished, low / LONG_SUM_GROWTH, wanted), np.where(
            is_finished, high * LONG_SUM_GROWTH, np.inf
        )

    def _clipped(self, cells: Array, lower: Array, upper: Array) -> tuple[Moments, Array]:
        """Return the moments of each cell within its box, and whether floats lost it."""
        polytopes, is_lost = self.in_floats.polytopes.take(cells), np.zeros(len(cells), bool)
        sides = [(axis, *side) for axis in range(lower.shape[1]) for side in ((1, lower), (-1, upper))]
        for facet, (axis, sign, corner) in enumerate(sides, MOST_FACETS - len(sides)):
            bounds = np.where(sign * corner[:, axis] > -1, corner[:, axis], -2 * sign)  # The cube's side cuts nothing.
            polytopes, lost = polytopes.clipped(axis, sign, bounds, facet)
            is_lost |= lost
        return polytopes.moments(), is_lost


def _float(value: Fraction) -> float:
    return nearest_float(value.numerator, value.denominator)
