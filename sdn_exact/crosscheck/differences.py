"""Where an estimate differs from the exact answer, and where the paper's definitions differ from ours."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.crosscheck.estimate import Estimate, EstimatedFinding, Shapes
from sdn_exact.crosscheck.items import CheckedItem, LazyItems
from sdn_exact.crosscheck.paper_definitions import NO, UNDECIDED, sharp_balls
from sdn_exact.crosscheck.reference import KINDS, Reference
from sdn_exact.geometry.keys import key_at
from sdn_solvers.matrix import Array, Matrix

Differences = dict[str, Sequence[CheckedItem]]


class ErrorSummary(NamedTuple):
    """The errors in one quantity: how many sets were compared, the median, and the largest with its set."""

    compared: int
    median: float
    largest: float
    worst: CheckedItem

    def to_json(self) -> dict[str, Any]:
        """Return the summary as plain values."""
        return self._asdict() | {"worst": self.worst.to_json()}


class Matching:
    """An estimate beside the exact atlas. `places` gives each sampled region's exact index, or -1."""

    def __init__(self, estimate: Estimate, reference: Reference) -> None:
        self.estimate, self.reference = estimate, reference
        self.places = reference.find(estimate.keys)
        self.real = self.places >= 0

    def differences(self) -> Differences:
        """Return each kind of difference that the exact side got far enough to list."""
        reference, found = self.reference, {}
        if reference.atlas.complete:
            found["missed_regions"] = reference.regions_but(self.places)
            found["false_regions"] = LazyItems(np.flatnonzero(~self.real), self._false)
        if reference.edges is not None:
            pairs = self.places[self.estimate.edges]
            found["missed_edges"] = reference.edges_but(pairs)
            found["false_edges"] = LazyItems(self.estimate.edges[~reference.is_edge(pairs)], self._false)
            if reference.labels is not None:
                found |= self._components(reference.labels, reference.edges)
        return {**found, **self._findings("island"), **self._findings("protrusion")}

    def unsure(self, kind: str) -> list[EstimatedFinding]:
        """Return the estimated findings that the exact side can neither confirm nor refute."""
        return [one for one in self.estimate.findings if one.kind == kind and self._answer(one) == UNDECIDED]

    def errors(self) -> dict[str, dict[str, ErrorSummary]]:
        """Compare the regions that were seen, and the region components that were neither split nor joined.

        A volume's error is relative. Those of centres and radii are lengths in the metric of the threshold.
        """
        reference, estimate = self.reference, self.estimate
        if (
            reference.stops
            or reference.labels is None
            or not reference.region_complex.measurable
            or not self.real.any()
        ):
            return {}
        regions = np.column_stack([self.places, np.arange(len(self.places))])[self.real]
        result = {"regions": self._spreads(np.arange(len(reference.keys)), estimate.shapes, regions)}
        pairs, parts, wholes = self._overlaps(reference.labels)
        if (alone := (parts[pairs[:, 0]] == 1) & (wholes[pairs[:, 1]] == 1)).any():
            result["region_components"] = self._spreads(
                reference.labels, estimate.shapes.merged(estimate.labels), pairs[alone]
            )
        return result

    def _spreads(self, sets: Array, shapes: Shapes, pairs: Array) -> dict[str, ErrorSummary]:
        region_complex, scales = self.reference.region_complex, self.estimate.thresholds.scales(self.estimate.forms.box)
        balls = sharp_balls(region_complex, sets)
        volumes = np.maximum(balls.volumes / 2**region_complex.forms.dimension, 1e-300)
        exact = Shapes(*(column[pairs[:, 0]] for column in (volumes, balls.centers, balls.lower, balls.upper)))
        sampled = Shapes(*(column[pairs[:, 1]] for column in shapes))
        errors = {
            "volume": abs(sampled.volumes / exact.volumes - 1),
            "center": (abs(sampled.centers - exact.centers) * Matrix.of(scales).floats).max(1),
            "radius": abs(sampled.radii(scales) - exact.radii(scales)),
        }

        def spread(values: Array) -> ErrorSummary:
            worst = self.reference.item(np.flatnonzero(sets == pairs[values.argmax(), 0])[0])
            return ErrorSummary(len(values), float(np.median(values)), float(values.max()), worst)

        return {name: spread(values) for name, values in errors.items()}

    def _overlaps(self, labels: Array) -> tuple[Array, Array, Array]:
        """Return the (exact, sampled) components that share a region, and in how many such pairs each one is."""
        pairs = np.unique(np.column_stack([labels[self.places[self.real]], self.estimate.labels[self.real]]), axis=0)
        return pairs, np.bincount(pairs[:, 0], minlength=labels.max() + 1), np.bincount(pairs[:, 1])

    def _components(self, labels: Array, edges: Array) -> dict[str, LazyItems]:
        pairs, parts, wholes = self._overlaps(labels)
        missed = np.unique(labels, return_index=True)[1][parts == 0]
        return {
            "missed_components": LazyItems(missed, self.reference.item),
            "split_components": LazyItems(np.flatnonzero(parts > 1), partial(self._split, labels, edges, pairs)),
            "joined_components": LazyItems(np.flatnonzero(wholes > 1), partial(self._joined, labels, wholes)),
        }

    def _split(self, labels: Array, edges: Array, pairs: Array, component: int) -> CheckedItem:
        """A split is shown by a missed edge out of the smallest part."""
        sampled, parts = np.full(len(labels), -1), pairs[pairs[:, 0] == component, 1]
        sampled[self.places[self.real]] = self.estimate.labels[self.real]
        smallest = min(parts, key=np.bincount(self.estimate.labels).__getitem__)
        leaving = ((sampled[edges] == smallest).sum(1) == 1) & (labels[edges] == component).all(1)
        return self.reference.item(edges[leaving][0], f"one region component was sampled as {len(parts)}")

    def _joined(self, labels: Array, wholes: Array, component: int) -> CheckedItem:
        """A join is shown by a false edge that makes it."""
        estimate = self.estimate
        inside = estimate.edges[(estimate.labels[estimate.edges] == component).all(1)]
        ends = np.where(self.real, labels[self.places], -1)[inside]
        return self._false(
            inside[ends[:, 0] != ends[:, 1]][0], f"{wholes[component]} region components were sampled as one"
        )

    def _findings(self, kind: str) -> Differences:
        reference, sampled = self.reference, [one for one in self.estimate.findings if one.kind == kind]
        if (reference.paper[kind].answers == UNDECIDED).all():
            return {}
        covered = np.isin(np.arange(len(reference.keys)), self.places[[n for one in sampled for n in one.regions]])
        missed = [one[0] for one in reference.paper_findings(kind) if not covered[one].any()]
        false = [one for one in sampled if self._answer(one) == NO]
        return {
            f"missed_{kind}s": LazyItems(missed, partial(self._judged, kind)),
            f"false_{kind}s": LazyItems(false, self._false_finding),
        }

    def _judged(self, kind: str, region: int) -> CheckedItem:
        return self.reference.item(region, self.reference.paper_remark(kind, region))

    def _false_finding(self, finding: EstimatedFinding) -> CheckedItem:
        region = int(self.places[list(finding.regions)].max())
        return self._judged(finding.kind, region) if region >= 0 else self._false(finding.regions[0])

    def _answer(self, finding: EstimatedFinding) -> int:
        return self.reference.paper_answer(finding.kind, self.places[list(finding.regions)])

    def _false(self, indices: Any, remark: str = "") -> CheckedItem:
        keys = tuple(key_at(self.estimate.keys, index) for index in np.ravel(indices))
        return CheckedItem(self.estimate.forms, keys, False, remark)


def differences_of_definition(reference: Reference) -> Differences:
    """Return the findings that only our definitions give, and those that only the paper's give. Both are exact."""
    ours, papers = [], []
    for kind in KINDS:
        found = reference.proved(kind)
        for finding in found:
            if reference.paper_answer(kind, finding.region_set.regions) == NO:
                why = reference.paper_remark(kind, finding.region_set.regions[0])
                ours.append(reference.finding_item(finding, f"our {kind}, but {why}"))
        covered = np.isin(np.arange(len(reference.keys)), [n for finding in found for n in finding.region_set.regions])
        papers += [
            reference.item(regions[0], f"the paper's {kind}, since {reference.paper_remark(kind, regions[0])}")
            for regions in reference.paper_findings(kind)
            if reference.all_proved(kind) and not covered[regions].any()
        ]
    return {"only_ours": ours, "only_the_papers": papers}
