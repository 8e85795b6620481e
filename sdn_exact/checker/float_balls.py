"""Limiting balls of many sets of cells, enclosed in floats. Each comparison gives 1 if true, -1 if false, or 0."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.cells import CheckedCells
from sdn_exact.checker.float_cells import FloatCells, cube_sides
from sdn_exact.checker.float_polytopes import MOST_FACETS, Moments, meeting_points
from sdn_exact.model.thresholds import Thresholds
from sdn_solvers.arrays import distinct, hulls, overlapping
from sdn_solvers.literals import sign_of
from sdn_solvers.matrix import Array, nearest_float
from sdn_solvers.rounding import BOUND_GROWTH, GUARD, LONG_SUM_GROWTH, ROUNDING, TINY, sum_error

_VERTICES_AT_ONCE = 10_000
_INSET = 1 - 2.0**-16  # A ball's side holds a vertex of its piece, and floats cannot clip through one.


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
        moments = self._moments.summed(sets, count)
        widths = (upper - lower).max(1) + 2 * errors
        drifts = _drifts(moments, widths, errors)
        is_sharp = drifts < widths / 2
        centers = np.where(is_sharp[:, None], moments.integrals / moments.volumes[:, None], (lower + upper) / 2)
        drifts, errors = np.where(is_sharp, drifts, widths / 2)[:, None], errors[:, None]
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
            inner, outer = _INSET * least[:, None] / self.scales - drifts, most[:, None] / self.scales + drifts
            lower, upper, *far = np.clip([centers - inner, centers + inner, centers - outer, centers + outer], -1, 1)
            smallest = (upper - lower).clip(0).prod(1) * (1 - GUARD) - TINY
            largest = (far[1] - far[0]).prod(1) * (1 + GUARD) + TINY
            wanted, own = self.ratio * largest + TINY, self._moments.summed(pieces, len(classes))
            found[(own.volumes - own.errors)[chosen] >= wanted] = -1
            for label in distinct(classes[chosen]).tolist():
                rows = np.flatnonzero((classes[chosen] == label) & (found == 0) & (smallest > 0))
                others = self._overlaps(np.flatnonzero(self.cells.classes != label), lower[rows], upper[rows])
                found[rows[smallest[rows] - others >= wanted[rows]]] = -1
                rows = rows[found[rows] == 0]
                too_little = (self.ratio * smallest - (largest - smallest) - TINY)[rows]
                cells = np.flatnonzero(self.cells.classes == label)
                found[rows] = self._fills(cells, lower[rows], upper[rows], wanted[rows], too_little)
        return found

    def _overlaps(self, cells: Array, lower: Array, upper: Array) -> Array:
        """Bound from above the volume of some cells in each box, by their own boxes and volumes."""
        total, (bottoms, tops) = np.zeros(len(lower)), (corner[cells] for corner in self.cells.hulls)
        volumes = (self._moments.volumes + self._moments.errors)[cells]
        for box, cell in overlapping((lower, upper), (bottoms, tops)):
            common = (np.minimum(upper[box], tops[cell]) - np.maximum(lower[box], bottoms[cell])).prod(1)
            total += np.bincount(box, np.minimum(common, volumes[cell]), len(total))
        return total * LONG_SUM_GROWTH + TINY

    def _fills(self, cells: Array, lower: Array, upper: Array, enough: Array, too_little: Array) -> Array:
        """Compare the volume of some cells in each box: -1 if it is at least `enough`, 1 if below `too_little`."""
        found, (bottoms, tops) = np.zeros(len(lower), int), (corner[cells].clip(-1, 1) for corner in self.cells.hulls)
        for box, near in overlapping((lower, upper), (bottoms, tops)):
            cell, (asked, box) = cells[near], np.unique(box, return_inverse=True)
            ends = lower[asked][box], upper[asked][box]
            low, high, guesses = self._rough_volumes(cell, ends, (bottoms[near], tops[near]))
            # The cells that promise most are clipped first, and only until the sum is on one side.
            waiting = np.flatnonzero((guesses > 0) & self.in_floats.is_plain[cell])
            waiting = waiting[(box[waiting] - guesses[waiting] / 32).argsort()]
            ranks, most = np.arange(len(waiting)) - box[waiting].searchsorted(box[waiting]), 1
            while True:
                is_full = np.bincount(box, low) >= LONG_SUM_GROWTH * enough[asked]
                found[asked] = (LONG_SUM_GROWTH * np.bincount(box, high) < too_little[asked]).astype(int) - is_full
                waiting, ranks = (one[found[asked][box[waiting]] == 0] for one in (waiting, ranks))
                if not len(waiting):
                    break
                due = waiting[ranks < most]
                for pairs in (due[some] for some in self._batches(cell[due])):
                    (volumes, _, errors, _), is_lost = self._clipped(cell[pairs], ends[0][pairs], ends[1][pairs])
                    low[pairs] = np.maximum(low[pairs], volumes - errors)
                    high[pairs] = np.where(is_lost, high[pairs], volumes + errors)
                waiting, ranks, most = waiting[ranks >= most], ranks[ranks >= most], most + 1 + most // 2
        return found

    def _rough_volumes(self, cells: Array, boxes: tuple[Array, Array], hulls: tuple[Array, Array]) -> tuple[Array, ...]:
        """Bound each cell's volume within its box from both sides; and guess what clipping it would add to the lower.

        A cell holds the copy of itself that is shrunk towards one of its points, and far enough to be in the box.
        """
        self._measure(np.flatnonzero(np.bincount(cells)))
        moments = Moments(*(column.take(cells, 0) for column in self._moments))
        drifts, (volumes, integrals, errors, _) = _drifts(moments, 2, self.cells.extents[2][cells]), moments
        factors, common, whole = np.ones((3, len(cells)))
        is_whole = np.ones(len(cells), bool)
        for lower, upper, bottom, top, integral in zip(*(array.T for array in (*boxes, *hulls, integrals))):
            least, most = integral / volumes - drifts, integral / volumes + drifts
            rise = np.where(top > upper, (upper - most) / (top - most), 1)
            fall = np.where(bottom < lower, (least - lower) / (least - bottom), 1)
            factors = np.where((lower < least) & (most < upper), np.minimum(factors, np.minimum(rise, fall)), 0)
            is_whole &= (lower <= bottom) & (top <= upper)
            common, whole = common * (np.minimum(upper, top) - np.maximum(lower, bottom)), whole * (top - bottom)
        low = (volumes - errors).clip(0) * np.where(is_whole, 1, factors) ** integrals.shape[1]
        return low, np.minimum(volumes + errors, common + TINY), np.where(is_whole, 0, volumes * common / whole)

    def _clipped(self, cells: Array, lower: Array, upper: Array) -> tuple[Moments, Array]:
        """Return the moments of each cell within its box, and whether floats lost it."""
        polytopes, is_lost = self.in_floats.polytopes.take(cells), np.zeros(len(cells), bool)
        # Side 2j is u_j > lower, and 2j + 1 is -u_j > -upper. One that lies on the cube's is moved away.
        levels = np.stack([lower.T, -upper.T], 1).reshape(-1, len(cells))
        levels, first = np.where(levels > -1, levels, -2), MOST_FACETS - len(levels)
        for side, level in enumerate(levels):
            polytopes, lost = polytopes.clipped(side >> 1, sign_of(side), level, first + side)
            is_lost |= lost
        # Each cut multiplies the radii, so the vertices are found afresh from their facets.
        facets, owners = polytopes.facets.astype(np.intp), polytopes.owners
        sides = np.where(facets < first, facets, facets - first).clip(max=len(levels) - 1)
        rows = cube_sides(lower.shape[1]).T[:, sides]
        rows[-1] = np.where(facets < first, 1, -levels[sides, owners])
        is_code, codes = (
            (len(levels) <= facets) & (facets < first),
            self.cells.exact.codes.starts[cells][owners] + facets - len(levels),
        )
        rows, errors = rows / (1 + abs(rows[-1])), np.full(facets.shape, 2 * ROUNDING)
        rows[:, is_code], errors[is_code] = (
            self.in_floats.rows[:, codes[is_code]],
            self.in_floats.errors[codes[is_code]],
        )
        points, radii = meeting_points(rows.transpose(1, 0, 2), errors)
        points, radii = np.where(radii < polytopes.radii, points, polytopes.points), np.minimum(radii, polytopes.radii)
        return polytopes._replace(points=points, radii=radii).moments(sharp=False), is_lost


def _drifts(moments: Moments, widths: Array | int, errors: Array) -> Array:
    """Bound the error in the centre of each set, given its greatest width and the error of its vertices."""
    shift = BOUND_GROWTH * widths * moments.errors / (moments.volumes - moments.errors)
    drifts = shift + 2 * (errors + sum_error(16) * moments.terms)
    return np.where(moments.volumes > 2 * moments.errors, drifts, np.inf)


def _float(value: Fraction) -> float:
    return nearest_float(value.numerator, value.denominator)
