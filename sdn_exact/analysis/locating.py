"""Locating a table's records against the findings of `verify`.

Floats give lower bounds, with a guard for their rounding, which rule out nearly every record. Exact evaluation then
decides which of the others lie in a finding, and an exact LP how far each is from a cell of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import islice

import numpy as np

from sdn_exact.analysis.bounded_protrusions import BoundedProtrusion
from sdn_exact.analysis.findings import Finding
from sdn_exact.analysis.near_records import NAMED_ROWS, NearRecords
from sdn_exact.analysis.report import Report
from sdn_exact.checker.passes import Evaluation, FloatNetwork, evaluate
from sdn_exact.geometry.nearest import nearest_point, signed_rows
from sdn_exact.model.metric import Metric
from sdn_exact.model.numbers import counted, to_float
from sdn_exact.model.records import Records
from sdn_exact.model.row_names import row_name
from sdn_exact.runtime.work import STOPS, Work
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rounding import GUARD, PRODUCT_ERROR, TINY
from sdn_solvers.stopping import polling

_MOST_LPS, _MOST_TIES, _TIE = 64, 8, 1 - 1e-6
_MOST_CELLS, _MOST_LP_INPUTS, _MOST_PAIRS = 1024, 64, 500_000


def locate(report: Report, records: Records, work: Work) -> None:
    """Give every finding its `records`: first the rows inside with quick bounds, and then the exact distances."""
    table, near = _Table(report, records), dict[Finding, NearRecords]()
    try:
        with work.timed():
            for finding in polling(report.findings):
                near[finding] = _Location(table, finding).bounded()
            for finding in polling(sorted(near, key=lambda one: near[one].upper)):
                near[finding] = _Location(table, finding).tightened(near[finding])
    except STOPS:
        if missing := len(report.findings) - len(near):
            report.notes.append(f"The run ended before it had compared {counted(missing, 'finding')} with the records.")
    located = {finding: replace(finding, records=found) for finding, found in near.items()}
    for one in (report, *report.slices.values()):
        one.findings = [located.get(finding, finding) for finding in one.findings]
    report.rows, report.rows_outside = len(records), table.outside


class _Table:
    """The records, and the metric of the run's radius."""

    def __init__(self, report: Report, records: Records) -> None:
        self.records, self.floats, self._network = records, records.floats, report.atlas.network
        box = report.domain
        self.is_bit = np.isin(np.arange(len(box)), [i for group in box.one_hot for i in group])
        scales = [Fraction(1)] * len(box)
        if report.thresholds.relative:
            # An input that the domain fixes has no width, so its range among the records stands in.
            least, most = (box.lower, box.upper) if len(box.free) == len(box) else records.extremes()
            for i in np.flatnonzero(~self.is_bit).tolist():
                spread = max(most[i], box.upper[i]) - min(least[i], box.lower[i])
                scales[i] = box.upper[i] - box.lower[i] or spread or Fraction(1)
        self.metric, self.scales = Metric(tuple(scales)), Matrix.of(scales).floats
        lower, upper = Matrix.of([box.lower, box.upper]).floats
        self.outside = int(((self.floats < lower) | (self.floats > upper)).any(1).sum())

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(FloatNetwork(self._network), self.floats)

    def nearest_to(self, point: Vector) -> int:
        """Return the row that seems nearest. Of those that tie, as other categories do, it differs least in all."""
        moves = abs(self.floats - Matrix.of(point).floats) / self.scales
        longest = moves.max(1)
        return int(np.where(longest == longest.min(), moves.sum(1), np.inf).argmin())

    def gaps(self, lower: Array, upper: Array) -> Array:
        """Bound each record's distance to a box from below. The 0s and 1s of categories need no guard."""
        is_exact = self.is_bit & ((self.floats == 0) | (self.floats == 1))
        with np.errstate(all="ignore"):
            guard = np.where(is_exact, 0, GUARD * (abs(self.floats) + abs(lower) + abs(upper)) + TINY)
            gaps = (np.maximum(lower - self.floats, self.floats - upper) - guard) / self.scales
        return np.where(np.isfinite(gaps), gaps, 0).max(1, initial=0)


class _Location:
    """One finding among the records."""

    def __init__(self, table: _Table, finding: Finding) -> None:
        self.table, self.finding, self.box = table, finding, finding.region_set.region_complex.forms.box
        self.gaps = table.gaps(*self._outer_box())
        has_cells = finding.region_set.cells is not None
        self.is_one_cell = isinstance(finding, BoundedProtrusion) and has_cells and not finding.network.continuous

    def bounded(self) -> NearRecords:
        """Return the rows inside; or else bounds from the finding's box and its witness."""
        table, finding, inside, undecided = self.table, self.finding, [], []
        for row in polling(self._possibly_inside()):
            if self._holds(point := table.records.point(row)):
                inside.append(row)
            elif self.is_one_cell and finding.network.key_exact(point) == next(finding.region_set.members())[0]:
                undecided.append(row)
        nearest = inside[0] if inside else table.nearest_to(finding.witness)
        point = table.records.point(nearest)
        upper = Fraction(0 if inside else table.metric.distance(point, finding.witness))
        names = tuple(row_name(table.records, row) for row in inside[:NAMED_ROWS] or [nearest])
        return NearRecords(tuple(inside), tuple(undecided), nearest, point, Fraction(self.gaps.min()), upper, names)

    def tightened(self, near: NearRecords) -> NearRecords:
        """Solve an LP for each pair of a record and a cell that floats do not rule out, the most promising first."""
        if near.lower == near.upper or len(self.box.free) > _MOST_LP_INPUTS:
            return near
        cells = [*islice(self._cells(), _MOST_CELLS + 1)]
        order = np.argsort(self.gaps, kind="stable")
        rows = order[self.gaps[order] <= to_float(near.upper)][: _MOST_PAIRS // len(cells)]
        gaps = np.maximum([self._cell_gaps(cell, rows) for cell in polling(cells)], self.gaps[rows])
        unseen, ties = float(self.gaps[order[len(rows) :]].min(initial=math.inf)), 0
        for number, place in enumerate(np.argsort(gaps, axis=None, kind="stable").tolist()):
            gap, (cell, column) = float(gaps.flat[place]), divmod(place, len(rows))
            ties += gap >= _TIE * near.upper
            if gap >= near.upper or number >= _MOST_LPS or ties > _MOST_TIES:
                unseen = min(unseen, gap)
                break
            near = self._nearer(near, int(rows[column]), cells[cell])
        if self.is_one_cell or self.finding.region_count is None or len(cells) > _MOST_CELLS:
            return near
        return replace(near, lower=near.upper if unseen >= near.upper else Fraction(unseen))

    def _holds(self, point: Vector) -> bool:
        """A record on a kink can have a pattern that no region has, and still lie deep inside."""
        if self.finding.contains(point):
            return True
        if not self.box.contains(point) or self.finding.network.classify_exact(point) != self.finding.label:
            return False
        homogeneous = Matrix.of([*self.box.to_cube(point), 1]).numerators
        return any((cell @ homogeneous >= 0).all() for cell in polling(self._all_cells))

    @cached_property
    def _all_cells(self) -> list[Array]:
        return [*self._cells()]

    def _nearer(self, near: NearRecords, row: int, cell: Array) -> NearRecords:
        table, point = self.table, self.table.records.point(row)
        closest = nearest_point(cell, self.box, table.metric, point)
        if closest is None or (distance := Fraction(table.metric.distance(point, closest))) >= near.upper:
            return near
        return replace(near, nearest=row, nearest_input=point, upper=distance, names=(row_name(table.records, row),))

    def _outer_box(self) -> tuple[Array, Array]:
        """Return a box that holds the finding, but for the rounding of its corners."""
        region_set, ball, box = self.finding.region_set, self.finding.ball.at_hand, self.box
        if ball.basis != "enclosed":
            lower, upper = ball.box
        elif region_set.region_complex.by_vertices:
            ends = region_set.extent(box.half_widths).bounds
            lower, upper = box.from_cube([-end for end in ends[1::2]]), box.from_cube(ends[::2])
        else:  # The limiting ball holds the witness too.
            radius = 2 * Fraction(ball.size_bounds[1])
            lower, upper = map(tuple, self.table.metric.ball(box, self.finding.witness, radius))
        return np.array([*map(to_float, lower)]), np.array([*map(to_float, upper)])

    def _possibly_inside(self) -> list[int]:
        """Return the rows in the finding's box, but for those that surely have no pattern of the finding."""
        region_set, rows = self.finding.region_set, np.flatnonzero(self.gaps == 0)
        if not len(rows):
            return []
        keys, is_sure = self.table.evaluation.keys[rows], self.table.evaluation.is_sure[rows]
        if self.finding.region_count is None:
            return rows[~is_sure | (keys[:, -1] == self.finding.label)].tolist()
        own = set(map(tuple, region_set.region_complex.keys[region_set.regions].tolist()))
        return rows[~is_sure | [tuple(key) in own for key in keys.tolist()]].tolist()

    def _cells(self) -> Iterator[Array]:
        """Yield the rows of convex cells whose closures make up the finding's, as far as it is known."""
        for problem in self.finding.region_set.problems():
            if all(len(clause) == 1 for clause in problem.clauses):
                yield signed_rows(problem.forms, [literal for (literal,) in problem.clauses])
            else:
                yield from (signed_rows(problem.forms, cell.rows) for cell in ClauseSearch(problem).cells())

    def _cell_gaps(self, cell: Array, rows: Array) -> Array:
        """Bound some records' distances to a cell from below, by the half-space of it that is furthest away."""
        free, half_widths = list(self.box.free), Matrix.of(self.box.half_widths).floats
        middle, points = Matrix.of(self.box.center).floats[free], self.table.floats[rows][:, free]
        forms = np.array([row / (abs(row).max() or 1) for row in cell], float).reshape(-1, len(free) + 1)
        slopes = forms[:, :-1] / half_widths
        with np.errstate(all="ignore"):
            sizes = (abs(points) + abs(middle)) @ (abs(slopes.T) + TINY) + abs(forms[:, -1]) + TINY
            shortfalls = -((points - middle) @ slopes.T + forms[:, -1]) - PRODUCT_ERROR * sizes
            gaps = shortfalls / ((abs(slopes) + TINY) @ self.table.scales[free] + TINY)
        return np.where(np.isfinite(gaps), gaps, 0).max(1, initial=0)
