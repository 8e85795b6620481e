"""The exact answers that estimates and claims are held against."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sdn_exact.analysis.findings import Finding
from sdn_exact.analysis.report import Report
from sdn_exact.analysis.verify import verify
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.crosscheck.items import CheckedItem, LazyItems
from sdn_exact.crosscheck.paper_definitions import NO, UNDECIDED, YES, PaperAnswers, paper_islands, paper_protrusions
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_solvers.arrays import comparable
from sdn_solvers.matrix import Array

KINDS = ("island", "protrusion")


@dataclass(eq=False)
class Reference:
    """`labels` numbers each region's region component. What a stop left unfinished is None, or `UNDECIDED`."""

    report: Report
    paper: dict[str, PaperAnswers]
    edges: Array | None = None
    labels: Array | None = None
    stops: list[str] = field(default_factory=list)

    @staticmethod
    def of(
        region_complex: RegionComplex, thresholds: Thresholds, work: Work, *, edges: bool = True, findings: bool = True
    ) -> Reference:
        report = Report(Atlas(region_complex), thresholds)
        reference = Reference(report, {})
        try:
            with work.timed():
                reference._search(work, edges, findings)
        except STOPS as stop:
            reference.stops.append(stop_reason(stop))
        reference.paper = {
            kind: reference.paper.get(kind) or PaperAnswers.open(len(region_complex.keys)) for kind in KINDS
        }
        return reference

    def _search(self, work: Work, edges: bool, findings: bool) -> None:
        region_complex, thresholds = self.region_complex, self.report.thresholds
        if findings:
            self._verify(work)
        region_complex.list_regions(work)
        if findings:
            self.labels = region_complex.region_labels(work)
            self.paper["island"] = paper_islands(region_complex, self.labels, thresholds, work)
        if edges:
            self.edges = region_complex.edges(work)
        if findings:
            self.paper["protrusion"] = paper_protrusions(region_complex, self.paper["island"], thresholds, work)

    def _verify(self, work: Work) -> None:
        """Run the exact verifier, without its own estimates, and pass on a stop that it caught."""
        running: dict[str, Any] = {name: getattr(work, name) for name in ("workers", "scheduler", "progress")}
        running["timeout"] = work.remaining
        stage = "protrusions" if self.region_complex.measurable else "pieces"
        thresholds = self.report.thresholds.to_json()
        self.report = verify(self.atlas, **thresholds, stop_after=stage, method="regions", **running)
        if stop_reason(KeyboardInterrupt()) in self.report.notes:
            raise KeyboardInterrupt
        work.check()

    @property
    def atlas(self) -> Atlas:
        return self.report.atlas

    @property
    def region_complex(self) -> RegionComplex:
        return self.report.atlas.region_complex

    @property
    def keys(self) -> Array:
        return self.region_complex.keys

    def find(self, keys: Array) -> Array:
        """Return the index of each key among the regions listed, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        places = np.minimum(np.searchsorted(comparable(self.keys), comparable(keys)), len(self.keys) - 1)
        return np.where((self.keys[places] == keys).all(1), places, -1)

    def is_edge(self, pairs: Array) -> Array:
        """Say which pairs of indices are edges. An index of -1 is in none."""
        return np.isin(_codes(pairs), _codes(np.asarray(self.edges))) & (pairs >= 0).all(1)

    def regions_but(self, indices: Array) -> LazyItems:
        return LazyItems(np.setdiff1d(np.arange(len(self.keys)), indices), self.item)

    def edges_but(self, pairs: Array) -> LazyItems:
        edges = np.asarray(self.edges)
        return LazyItems(edges[~np.isin(_codes(edges), _codes(pairs[(pairs >= 0).all(1)]))], self.item)

    def item(self, indices: Any, remark: str = "") -> CheckedItem:
        """Name a listed region by its index, or an edge by two."""
        return CheckedItem(
            self.region_complex.forms, tuple(key_at(self.keys, index) for index in np.ravel(indices)), True, remark
        )

    def proved(self, kind: str) -> list[Finding]:
        """Return the findings by our own definitions."""
        return self.report.islands if kind == "island" else self.report.protrusions

    def all_proved(self, kind: str) -> bool:
        return self.report.all_islands if kind == "island" else self.report.all_protrusions

    def finding_item(self, finding: Finding, remark: str = "") -> CheckedItem:
        key = self.atlas.network.key_exact(finding.witness)
        return CheckedItem(
            self.region_complex.forms, (key,), True, remark or f"{finding.kind}, {self._measure_of(finding)}", finding
        )

    def paper_findings(self, kind: str) -> list[Array]:
        """Return the regions of each finding that is proved under the paper's definitions."""
        regions = np.flatnonzero(self.paper[kind].answers == YES)
        if kind == "protrusion" or self.labels is None:
            return list(regions[:, None])
        return [regions[self.labels[regions] == label] for label in np.unique(self.labels[regions])]

    def paper_answer(self, kind: str, regions: Array) -> int:
        """Say whether any of some regions is in such a finding of the paper's. An index of -1 is no region."""
        answers = self.paper[kind].answers[regions[regions >= 0]]
        unlisted = (regions < 0).any() and not self.atlas.complete
        return YES if YES in answers else UNDECIDED if unlisted or UNDECIDED in answers else NO

    def paper_remark(self, kind: str, region: int) -> str:
        """State the exact quantity that decides a region under the paper's definitions."""
        decisions, thresholds = self.paper[kind], self.report.thresholds
        if kind == "protrusion" and self.paper["island"].answers[region] == YES:
            return "its region component is an island"
        if decisions.answers[region] == UNDECIDED and kind == "protrusion":
            return "its share is not known"
        text = thresholds.length_text if kind == "island" else "{:.3g}".format
        low, high = text(decisions.low[region]), text(decisions.high[region])
        value = low if low == high else f"at most {high}" if decisions.answers[region] == YES else f"at least {low}"
        return (
            f"its region component has radius {value}"
            if kind == "island"
            else f"its class fills {value} of the region's unclipped ball"
        )

    def _measure_of(self, finding: Finding) -> str:
        size = self.report.thresholds.length_text(finding.ball.at_hand.size_bounds[1])
        return f"radius at most {size}" if finding.share is None else f"share {float(finding.share):.3g}"


def _codes(pairs: Array) -> Array:
    ordered = np.sort(pairs.astype(np.int64), axis=1)
    return ordered[:, 0] * 2**32 + ordered[:, 1]
