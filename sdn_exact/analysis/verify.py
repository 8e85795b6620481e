"""The main job: regions, region components, pieces, protrusions, in that order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.analysis.bounded_findings import bounded_component, bounded_island, estimated_protrusions
from sdn_exact.analysis.early_islands import EarlyIslandSearch
from sdn_exact.analysis.exact_findings import measured_components, measured_finding, protrusions
from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.analysis.report import Report
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.building import open_region_complex
from sdn_exact.errors import OptionError, OverLimit
from sdn_exact.geometry.region_sets import RegionSet, split
from sdn_exact.geometry.state import Limits
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from distributed import Client

STAGES = ("regions", "region-components", "pieces", "protrusions")
_SHOWN_AT_ONCE = 3
_SECONDS_BETWEEN_TASKS = 0.1


def verify(
    network: Network | Atlas,
    domain: Domain | None = None,
    radius: Number = "4%",
    ratio: Number = "0.2",
    *,
    stop_after: str = "protrusions",
    method: str = "auto",
    limits: Limits | None = None,
    checkpoint: PathLike | None = None,
    proof: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Report:
    """Find the islands and protrusions of a network on a domain, or prove that there are none.

    An *island* is a connected component of one class whose limiting ball has a radius below `radius`. A *protrusion*
    is a piece of a region whose class fills a share below `ratio` of its limiting ball. With more than four free
    inputs protrusions are only estimated, so "robust" needs `ratio=0`.

    Parameters
    ----------
    network : Network or Atlas
        Given an atlas, nothing that it knows is searched again.
    domain : Domain, optional
        Default: the one stored in the network.
    radius : number or str, default "4%"
        In the inputs' units. With `%`, each axis is first scaled to its width in the domain.
    ratio : number or str, default "0.2"
        From 0 to 1; 0 skips protrusions.
    stop_after : {"regions", "region-components", "pieces", "protrusions"}
        The last stage to run. Default: "protrusions".
    method : {"auto", "lp", "vertices"}
        The geometry to search with. The answers are the same.
    limits : Limits, optional
        How much work each stage may do.
    checkpoint : str or path, optional
        An atlas file, which is resumed if it exists, and kept up to date.
    proof : bool, default False
        Keep the search's evidence, so that `Report.proof` need not search again.
    workers : int, optional
        How many threads to use. Default: one for each core.
    timeout : float, optional
        Seconds.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on, in place of threads.
    progress : bool, default True
        Whether long work shows progress on standard error.

    Returns
    -------
    Report
        After a timeout, Ctrl-C or a work limit it has all that is proved so far.

    Examples
    --------
    >>> report = sx.verify(sx.example(), radius="4%")
    >>> report.verdict
    'not_robust'
    >>> report.findings[0]
    island of class sea at (0.60643, 0.25194): radius 0.272%
    """
    thresholds, work = Thresholds.read(radius, ratio), Work(workers, timeout, scheduler, progress)
    if stop_after not in STAGES:
        raise OptionError(f"There is no stage {stop_after!r}. Choose from {', '.join(STAGES)}.")
    if isinstance(network, Atlas):
        is_of_domain = domain is None or network.network.box(domain) == network.domain
        if not (is_of_domain and network.region_complex.has_classes):
            raise OptionError("This atlas has no classes, or is of another domain. Pass the network instead.")
        region_complex = network.region_complex
        region_complex.limits = limits or region_complex.limits
    else:
        region_complex = open_region_complex(network, domain, True, method, limits, checkpoint, proof)
    report = Report(Atlas(region_complex), thresholds)
    with work.timed():
        try:
            _Verification(report, work).through(STAGES.index(stop_after))
        except STOPS as stop:
            report.notes.append(stop_reason(stop))
        region_complex.keep(work)
    if not report.complete and not report.notes:
        report.notes.append(f"Stopped after the {stop_after.replace('-', ' ')}, as asked.")
    report.findings.sort(key=lambda finding: finding.rank)
    report.seconds = work.elapsed
    return report


class _Verification:
    """Adds to the report as it goes, so that stopping at any moment leaves it true."""

    def __init__(self, report: Report, work: Work) -> None:
        self.report, self.work = report, work
        self.region_complex, self.thresholds = report.atlas.region_complex, report.thresholds
        self.shown = 0

    def through(self, stage: int) -> None:
        """Run every stage up to this index of `STAGES`."""
        region_complex, report = self.region_complex, self.report
        measuring = region_complex.measurable and stage >= STAGES.index("pieces")
        early = EarlyIslandSearch(region_complex.forms, self.thresholds, self.work, lambda island: self._add([island]))
        region_complex.list_regions(self.work, measuring, None if stage == STAGES.index("regions") else early.look_at)
        # A lone class is one component, which fills the domain.
        self.has_boundaries = bool((region_complex.keys[:, -1] != region_complex.keys[0, -1]).any())
        if stage >= STAGES.index("region-components"):
            self._join(seeking=self.has_boundaries and not (measuring and region_complex.by_vertices))
            report.region_components = int(region_complex.region_labels(self.work).max()) + 1
        if stage < STAGES.index("pieces"):
            return
        try:
            pieces, components = self._measure() if measuring else self._bound()
        except OverLimit as limit:
            report.notes.append(str(limit))
            measuring = False
        if not self.thresholds.ratio:
            report.all_protrusions = True
        elif stage == STAGES.index("protrusions") and measuring:
            in_island = np.isin(components, [components[np.asarray(one.region_set.cells)[0]] for one in report.islands])
            self._add(protrusions(region_complex, pieces, in_island, self.thresholds, self.work))
            report.all_protrusions = True
        elif stage == STAGES.index("protrusions"):
            self._estimate()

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
            island, findings = bounded_island(component, extent, self.thresholds), self.report.findings
            findings[:] = [
                one for one in findings if not (one.region_set.region_complex.partial and island.contains(one.witness))
            ]
            self._add([island])

    def _measure(self) -> tuple[Array, Array]:
        """Find the islands from exact volumes. Return each cell's piece and component."""
        pieces, labels = self.region_complex.pieces(self.work)
        components = measured_components(self.region_complex, labels, self.thresholds, self.work)
        self._settle(pieces, sorted(components, key=lambda one: -(one.ball.volume or 0)))
        self._replace(
            measured_finding(one.region_set, one.ball, self.thresholds) for one in components if self._is_island(one)
        )
        self.report.all_islands = True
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
        self._replace(bounded_island(*one, self.thresholds) for one in bounded if self._is_island(one[0]))
        unsure = sum(self._is_undecided(one) for one, _ in bounded)
        self.report.all_islands = not unsure
        if unsure:
            self.report.notes.append(
                f"The radius of {counted(unsure, 'component')} is too near R for bounds to decide. "
                "Try another --radius, or a slice with at most four free inputs."
            )
        return pieces, labels

    def _estimate(self) -> None:
        most = self.region_complex.limits.estimates
        self.report.notes.append(
            f"Protrusions are only estimated here, on up to {most} pieces (--max-estimates). "
            "To prove them, take a slice with at most four free inputs; --ratio 0 asks about islands alone."
        )
        taken = [region for island in self.report.islands for region in island.region_set.regions]
        if self.has_boundaries:
            candidates = np.setdiff1d(np.arange(len(self.region_complex.keys)), taken)
            self._add(estimated_protrusions(self.region_complex, candidates, self.thresholds, self.work))

    def _is_island(self, component: Component) -> bool:
        return self.has_boundaries and component.ball.size_bounds[1] < self.thresholds.radius

    def _is_undecided(self, component: Component) -> bool:
        low, high = component.ball.size_bounds
        return self.has_boundaries and low < self.thresholds.radius <= high

    def _settle(self, pieces: Array, components: list[Component]) -> None:
        self.report.pieces, self.report.components = int(pieces.max()) + 1, components

    def _replace(self, islands: Iterable[Finding]) -> None:
        """Islands found as whole region components give way to the components that they are made of."""
        if self.report.findings:
            self.report.findings = list(islands)
        else:
            self._add(islands)

    def _add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.report.findings.append(finding)
            if self.shown < _SHOWN_AT_ONCE and finding.evidence == "proved" and self.work.is_long:
                self.shown += 1
                self.work.say(f"Proved after {self.work.elapsed:.1f} s: {finding!r}")
            self.work.check()
