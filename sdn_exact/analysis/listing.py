"""Verifying by listing: regions, region components, pieces, protrusions, in that order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import filterfalse

import numpy as np

from sdn_exact.analysis.bounded_findings import bounded_component, bounded_island, estimated_protrusions
from sdn_exact.analysis.exact_findings import measured_components, measured_finding, protrusions
from sdn_exact.analysis.findings import Component
from sdn_exact.analysis.run import STAGES, Collector, is_walked
from sdn_exact.errors import OverLimit
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.region_sets import RegionSet, split
from sdn_exact.model.numbers import counted
from sdn_solvers.matrix import Array

_SECONDS_BETWEEN_TASKS = 0.1


class Listing:
    """Adds to the report as it goes, so that stopping at any moment leaves it true."""

    def __init__(self, collector: Collector, estimates: bool) -> None:
        self.collector, self.report, self.work = collector, collector.report, collector.run.work
        self.region_complex, self.thresholds = self.report.atlas.region_complex, self.report.thresholds
        self.estimates = estimates
        self.obstacles: list[str] = []
        """Why the islands are not all known."""

    def through(self, stage: int, watcher: Callable[[Array], None] | None = None) -> None:
        """Run every stage up to this index of `STAGES`. The `watcher` sees each batch of regions that LPs list."""
        region_complex, report = self.region_complex, self.report
        measuring = region_complex.measurable and stage >= STAGES.index("pieces")
        region_complex.list_regions(self.work, measuring, watcher)
        # A lone class is one component, which fills the domain.
        self.has_boundaries = bool((region_complex.keys[:, -1] != region_complex.keys[0, -1]).any())
        if stage >= STAGES.index("region-components"):
            is_measured_next = measuring and region_complex.by_vertices
            self._join(seeking=self.has_boundaries and not (is_measured_next or report.all_islands))
            report.region_components = int(region_complex.region_labels(self.work).max()) + 1
        if stage < STAGES.index("pieces"):
            return
        try:
            pieces, components = self._measure() if measuring else self._bound()
        except OverLimit as limit:
            self.obstacles.append(str(limit))
            measuring = False
        if not self.thresholds.ratio:
            report.all_protrusions = True
        elif stage == STAGES.index("protrusions") and measuring:
            in_island = np.isin(components, [components[np.asarray(one.region_set.cells)[0]] for one in report.islands])
            self.collector.add(protrusions(region_complex, pieces, in_island, self.thresholds, self.work))
            report.all_protrusions = True
        elif stage == STAGES.index("protrusions"):
            self._bound_shares()

    def _join(self, seeking: bool) -> None:
        """Find the region components, and look at finished ones a few at a time, so that the workers stay busy."""
        waiting: deque[Array] = deque()
        for regions in self.region_complex.region_components(self.work):
            if seeking and len(regions):
                roots = np.asarray(self.region_complex.known.roots)[regions]
                groups = split(self.region_complex, roots, of_cells=False)
                waiting += sorted((regions[group.regions] for group in groups), key=len)
            pause = self.work.elapsed + _SECONDS_BETWEEN_TASKS
            while waiting and self.work.elapsed < pause:
                self._seek_island(waiting.popleft())
        for regions in waiting:
            self._seek_island(regions)

    def _seek_island(self, regions: Array) -> None:
        """A region component whose bounding box is narrow is made of islands, whatever its pieces."""
        self.work.check()
        component, extent = bounded_component(RegionSet(self.region_complex, regions), self.thresholds, connected=False)
        if self._is_island(component):
            self.collector.add_listed([bounded_island(component, extent, self.thresholds)])

    def _measure(self) -> tuple[Array, Array]:
        """Find the islands from exact volumes. Return each cell's piece and component."""
        pieces, labels = self.region_complex.pieces(self.work)
        components = measured_components(self.region_complex, labels, self.thresholds, self.work)
        self._settle(pieces, sorted(components, key=lambda one: -(one.ball.at_hand.volume or 0)))
        self.collector.replace_listed(
            measured_finding(one.region_set, one.ball, self.thresholds) for one in components if self._is_island(one)
        )
        self.report.all_islands, self.report.by_search = True, False
        return pieces, labels

    def _bound(self) -> tuple[Array, Array]:
        """Find the islands from bounding boxes. Return the piece and component of each cell, or each convex region."""
        region_complex, convex = self.region_complex, self.region_complex.forms.network.continuous
        if convex:  # Each region is one piece.
            pieces, labels = np.arange(len(region_complex.keys)), region_complex.region_labels(self.work)
        else:
            pieces, labels = region_complex.pieces(self.work)
        bounded = []
        for region_set in split(region_complex, labels, of_cells=not convex):
            self.work.check()
            bounded.append(bounded_component(region_set, self.thresholds, connected=True))
        largest_first = sorted((one for one, _ in bounded), key=lambda one: -len(one.region_set.regions))
        self._settle(pieces, largest_first)
        self.collector.replace_listed(
            bounded_island(*one, self.thresholds) for one in bounded if self._is_island(one[0])
        )
        unsure = sum(self._is_undecided(one) for one, _ in bounded)
        self.report.all_islands = not unsure
        if unsure:
            self.obstacles.append(
                f"The radius of {counted(unsure, 'component')} is too near R for bounds to decide. "
                "Try --method islands, another --radius, or a slice with at most four free inputs."
            )
        return pieces, labels

    def _bound_shares(self) -> None:
        """Decide what pieces bounds on shares can, and estimate some of the others."""
        report, keys, most = self.report, self.region_complex.keys, self.region_complex.limits.estimates
        has_listed_islands = report.all_islands and not report.by_search and not any(map(is_walked, report.islands))
        if has_listed_islands and not self.has_boundaries:  # A lone class fills every ball.
            report.all_protrusions = True
            return
        note = (
            f"Bounds on shares decide only some pieces here, and up to {most} are estimated (--max-estimates). "
            "To find all protrusions, take a slice with at most four free inputs; --ratio 0 asks about islands alone."
        )
        taken = [region for one in report.islands if not is_walked(one) for region in one.region_set.regions]
        candidates = np.setdiff1d(np.arange(len(keys)), taken)
        if self.has_boundaries and most:
            from sdn_exact.analysis.protrusion_search import ProtrusionSearch

            search = ProtrusionSearch(self.collector)
            if has_listed_islands and self.region_complex.forms.network.continuous and len(candidates) <= most:
                others = search.decide_all(sorted(key_at(keys, region) for region in candidates))
                if others is not None:
                    report.other_pieces, report.all_protrusions = others, True
                    return
            search.try_rare_classes()
            if self.estimates:
                estimated = estimated_protrusions(self.region_complex, candidates, self.thresholds, self.work)
                self.collector.add(filterfalse(search.try_estimate, estimated))
        report.notes.append(note)

    def _is_island(self, component: Component) -> bool:
        return self.has_boundaries and component.ball.at_hand.size_bounds[1] < self.thresholds.radius

    def _is_undecided(self, component: Component) -> bool:
        low, high = component.ball.size_bounds
        return self.has_boundaries and low < self.thresholds.radius <= high

    def _settle(self, pieces: Array, components: list[Component]) -> None:
        self.report.pieces, self.report.components = int(pieces.max()) + 1, components
