"""The finding for an island that was proved by walking outwards, with no list of the other regions."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.findings import Finding
from sdn_exact.checker.solids import MAX_VERTICES, Measure, enclosed_measure, exact_measure
from sdn_exact.errors import OptionError
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.region_complex import MEASURED_INPUTS, RegionComplex
from sdn_exact.geometry.region_sets import Extent, RegionSet
from sdn_exact.geometry.state import SearchState
from sdn_exact.islands.walks.exact_walk import Walked
from sdn_exact.islands.walks.island import Island
from sdn_exact.islands.walks.measuring import polytopes_of, within_steps
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import Numbers, to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.closure import Bounds, longest_side
from sdn_exact.obligations.components import is_within
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Vector
from sdn_solvers.moments import Solid

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_CHEAP_STEPS, _MOST_VERTICES, _MOST_EXACT_COORDINATES = 4000, 1000, 200  # each some tenths of a second
_BOX_PRECISION = Fraction(1, 10**5)


@dataclass(frozen=True, eq=False, repr=False)
class WalkedFinding(Finding):
    """An island that was proved without listing the regions.

    Attributes
    ----------
    enclosure : tuple of Fraction or None
        If its regions were too many to list: bounds on u_j and -u_j in turn, in cube coordinates, of a box that its
        class does not leave. The finding is then all of the class in that box, which is one island or more, and
        `regions`, `patterns` and `sample` know only the witness's region.
    """

    enclosure: Bounds | None = field(default=None, kw_only=True)

    @property
    def region_count(self) -> int | None:
        """How many regions it lies in; or None if it has an `enclosure`."""
        return super().region_count if self.enclosure is None else None

    def contains(self, point: Numbers) -> bool:
        """Decide exactly whether an input lies in this set, taking its own pattern and class on a boundary.

        Parameters
        ----------
        point : array
        """
        if self.enclosure is None:
            return super().contains(point)
        box, exact = self.region_set.region_complex.forms.box, self.network.point(point)
        is_in_box = box.contains(exact) and is_within(box.to_cube(exact), self.enclosure)
        return is_in_box and self.network.classify_exact(exact) == self.label

    def exact_ball(self) -> LimitingBall:
        """Return the limiting ball in Fractions. It needs all the island's cells, and at most four free inputs."""
        if self.enclosure is not None:
            raise OptionError("This island's regions were not listed. Use ball.radius_bounds, or component_at.")
        return super().exact_ball()

    def proof(self) -> Proof:
        """Return a proof that this is an island."""
        from sdn_exact.islands.proof import island_proof
        from sdn_exact.islands.search import IslandSearch

        work = Work()
        search = IslandSearch(self.region_set.region_complex.forms, self.thresholds, work)
        return island_proof(search, [self.witness], False, work, f"At {self.thresholds}: {self!r}.")


def island_finding(island: Island, thresholds: Thresholds) -> Finding:
    """Return an island as `verify` reports it, with an exact ball where that is cheap.

    Parameters
    ----------
    island : Island
    thresholds : Thresholds
        Those of the ledger that proved it.
    """
    systems, outline = PatternSystems(island.forms), island.outline
    box, scales = island.forms.box, thresholds.scales(island.forms.box)
    if isinstance(outline, Walked):
        region_set = cell_set(systems, [member.cell for member in outline.members], island.first_cell, island.rival.key)
        ball, extent = _listed_ball(systems, island, outline, thresholds)
    else:
        region_set = cell_set(systems, [island.first_cell], island.first_cell, island.rival.key)
        extent = Extent(region_set.exact_extent().reached, outline.inner)
        ball = LimitingBall.bounded(extent, False, box, scales)
    touches = max(extent.bounds) == 1
    finding = Finding.with_witnesses(region_set, ball, thresholds, "island", "proved", touches, deep=island.ball)
    attributes = {one.name: getattr(finding, one.name) for one in fields(finding)}
    return WalkedFinding(**attributes, enclosure=None if isinstance(outline, Walked) else outline.inner)


def _listed_ball(
    systems: PatternSystems, island: Island, walked: Walked, thresholds: Thresholds
) -> tuple[LimitingBall, Extent]:
    box, scales = island.forms.box, thresholds.scales(island.forms.box)
    if measure := _cheap_measure(systems, island, walked):
        ends = tuple(end for low, high in zip(measure.lower, measure.upper) for end in (high, -low))
        return measured_ball(measure, box, scales), Extent(ends, ends)
    extent = walked.extent(systems, longest_side(walked.box, scales) / max(scales) * _BOX_PRECISION)
    return LimitingBall.bounded(extent, len(walked.members) == 1, box, scales), extent


def _cheap_measure(systems: PatternSystems, island: Island, walked: Walked) -> Measure | None:
    """Measure exactly with few inputs, as a listing does, or with few vertices; or else closely, if that is quick."""
    has_few_inputs = island.forms.dimension <= MEASURED_INPUTS
    with within_steps(math.inf if has_few_inputs else _CHEAP_STEPS):
        most = MAX_VERTICES if has_few_inputs else _MOST_VERTICES // len(walked.members)
        polytopes = polytopes_of(systems, Probe(island.forms), walked, most)
        if has_few_inputs or sum(map(len, polytopes)) * island.forms.dimension <= _MOST_EXACT_COORDINATES:
            return exact_measure(polytopes)
        return island.measure or enclosed_measure(polytopes)
    return island.measure


def measured_ball(measure: Measure, box: Domain, scales: Vector) -> LimitingBall:
    ball = LimitingBall.exact(Solid(*measure[:4]), box, scales)
    if not measure.error:
        return ball
    radii, sizes = measure.radius_bounds(box.half_widths), measure.radius_bounds(scales)
    volume, center = to_float(ball.volume or 0), tuple(map(to_float, ball.center or ()))
    return LimitingBall("enclosed", ball.box, radii, sizes, volume, center, to_float(radii[1]), to_float(sizes[1]))


def cell_set(systems: PatternSystems, cells: list[Subregion], first: Subregion, rival: Key) -> RegionSet:
    """Put the cells in a region complex of their own, with a region of another class. `first` holds the witness."""
    cells = sorted(cells)
    keys = sorted({rival, *(cell.key for cell in cells)})
    numbers = {key: number for number, key in enumerate(keys)}
    owners, rows = np.array([numbers[cell.key] for cell in cells]), [sorted(one.system(systems).rows) for one in cells]
    starts, codes = np.cumsum([0, *map(len, rows)]), np.array([code for one in rows for code in one], np.int64)
    known = SearchState(np.array(keys, np.int16), set())
    known.decomposition = CellDecomposition(owners, starts, codes, np.empty((0, 2), np.int64))
    order = np.argsort([cell != first for cell in cells], kind="stable")
    return RegionSet(RegionComplex(systems.forms, known, "lp", partial=True), np.unique(owners), order)
