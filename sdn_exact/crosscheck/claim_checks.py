"""Decide claims: from the exact atlas where it is finished, and otherwise by one exact search each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from sdn_exact.analysis.findings import Finding
from sdn_exact.atlas.region import Region, locate
from sdn_exact.crosscheck.claims import ExternalClaim, RegionName
from sdn_exact.crosscheck.items import CheckedItem, LazyItems
from sdn_exact.crosscheck.paper_definitions import NO, YES
from sdn_exact.crosscheck.reference import KINDS, Reference
from sdn_exact.geometry.lp.exact_search import Contact, meet
from sdn_exact.geometry.problems import region_problem
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import short_text
from sdn_exact.runtime.work import STOPS, stop_reason
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Point
from sdn_solvers.stopping import polling

OUTCOMES = CONFIRMED, REFUTED, UNDECIDED = ("confirmed", "refuted", "undecided")
MOST_SINGLE_SEARCHES = 1000


@dataclass(frozen=True, repr=False)
class Judgement:
    """What an audit found of one claim.

    Attributes
    ----------
    claim : ExternalClaim
        Its `kind`, and `where` it stands in its file.
    outcome : {"confirmed", "refuted", "undecided"}
    reason : str
    item : Item or None
        The region, edge or finding in question, with its witness and proof.
    """

    claim: ExternalClaim
    outcome: str
    reason: str
    item: CheckedItem | None = None

    def __repr__(self) -> str:
        return f"{self.claim.where}, {self.claim.kind} {self.outcome}: {self.reason}"


class _Settled(Exception):
    """A claim is decided before its kind matters."""


class ClaimChecker:
    """Decides claims against the exact answers, with findings as `definitions` ("ours" or "paper") has them."""

    def __init__(self, reference: Reference, definitions: str) -> None:
        self.reference, self.definitions, self.forms = reference, definitions, reference.region_complex.forms
        self._searches, self.was_stopped = 0, False
        self._key, self._index, self._exists = cache(self._named), cache(self._listed), cache(self._has_interior)
        self._edges = None if reference.edges is None else set(map(tuple, reference.edges.tolist()))
        self._covered: set[Finding] = set()

    def decide(self, claims: Sequence[ExternalClaim]) -> list[Judgement]:
        """Check the claims in order. Those that a timeout or Ctrl-C leaves unchecked are undecided."""
        judgements: list[Judgement] = []
        try:
            for claim in polling(claims):
                judgements.append(self._checked(claim))
        except STOPS as stop:
            self.was_stopped = True
            if stop_reason(stop) not in self.reference.stops:
                self.reference.stops.append(stop_reason(stop))
        unchecked = claims[len(judgements) :]
        return judgements + [Judgement(claim, UNDECIDED, "the audit was stopped before it") for claim in unchecked]

    def unclaimed(self, judgements: Sequence[Judgement], groups: set[str]) -> dict[str, Sequence[CheckedItem]]:
        """Return what is proved to exist but is in no confirmed claim. After a stop that is not known."""
        if self.was_stopped:
            return {}
        reference, left = self.reference, {}

        def claimed(kind: str) -> np.ndarray:
            items = [one.item for one in judgements if one.item and (one.claim.kind, one.outcome) == (kind, CONFIRMED)]
            return np.array([self._index(key) for item in items for key in item.keys], dtype=np.int64)

        if "regions" in groups and reference.atlas.complete:
            left["regions"] = reference.regions_but(claimed("region"))
        if "edges" in groups and reference.edges is not None:
            left["edges"] = reference.edges_but(claimed("edge").reshape(-1, 2))
        if "findings" in groups and self.definitions == "paper":
            named = {kind: claimed(kind) for kind in KINDS}
            rows = [
                (kind, one[0])
                for kind in KINDS
                for one in reference.paper_findings(kind)
                if not np.isin(one, named[kind]).any()
            ]
            left["findings"] = LazyItems(rows, partial(_paper_finding, reference))
        elif "findings" in groups:
            findings = [one for kind in KINDS for one in reference.proved(kind) if one not in self._covered]
            left["findings"] = LazyItems(findings, reference.finding_item)
        return {**left}

    def _checked(self, claim: ExternalClaim) -> Judgement:
        try:
            keys = tuple(map(self._key, claim.places))
            for key in keys:
                if not self._exists(key):
                    return Judgement(
                        claim, REFUTED, f"{Region(self.forms, key)} is empty", CheckedItem(self.forms, (key,), False)
                    )
            item = CheckedItem(self.forms, keys, True)
            if claim.kind == "region":
                return Judgement(claim, CONFIRMED, "it has an interior", item)
            return self._edge(claim, item) if claim.kind == "edge" else self._finding(claim, item)
        except _Settled as settled:
            return Judgement(claim, *settled.args)

    def _named(self, place: RegionName) -> Key:
        if place.point is None:
            return (*(place.pattern or ()), place.label or 0)
        point = short_text(place.point)
        if not self.forms.box.contains(place.point):
            raise _Settled(REFUTED, f"{point} is outside the domain")
        region = locate(self.forms, place.point, len(self.forms.units))
        if not isinstance(region, Region):
            raise _Settled(UNDECIDED, f"{point} is on a boundary, so it names no region; give a point inside")
        if place.pattern not in (None, region.key[:-1]) or place.label not in (None, region.label):
            raise _Settled(REFUTED, f"{point} lies in {region}", CheckedItem(self.forms, (region.key,), True))
        return region.key

    def _listed(self, key: Key) -> int:
        return int(self.reference.find(np.array([key]))[0])

    def _has_interior(self, key: Key) -> bool:
        if self._index(key) >= 0 or self.reference.atlas.complete:
            return self._index(key) >= 0
        self._count_search()
        return isinstance(ClauseSearch(region_problem(self.forms, key)).decide(), Point)

    def _count_search(self) -> None:
        self._searches += 1
        if self._searches > MOST_SINGLE_SEARCHES:
            raise _Settled(UNDECIDED, "the exact run was stopped before it")

    def _edge(self, claim: ExternalClaim, item: CheckedItem) -> Judgement:
        here, there = item.keys
        if here == there:
            return Judgement(claim, REFUTED, "both ends are one region", replace(item, keys=(here,)))
        if self._edges is None:
            self._count_search()
            real = isinstance(meet(self.forms, here, there), Contact)
        else:
            real = tuple(sorted(map(self._index, item.keys))) in self._edges
        reason = "the regions share a boundary" if real else "the regions share no boundary"
        return Judgement(claim, CONFIRMED if real else REFUTED, reason, replace(item, real=real))

    def _finding(self, claim: ExternalClaim, item: CheckedItem) -> Judgement:
        reference, kind, region = self.reference, claim.kind, self._index(item.keys[0])
        point, paper = claim.places[0].point, reference.paper_answer(kind, np.array([region]))
        if self.definitions == "paper":
            known = region >= 0 and bool(reference.paper_findings(kind) or not reference.stops or paper == NO)
            reason = reference.paper_remark(kind, region) if known else "the exact run was stopped before it"
            return Judgement(claim, {YES: CONFIRMED, NO: REFUTED}.get(paper, UNDECIDED), reason, item)
        found = [
            one
            for one in reference.proved(kind)
            if region in one.region_set.regions and (point is None or one.contains(point))
        ]
        if found:
            self._covered.update(found)
            return Judgement(claim, CONFIRMED, repr(found[0]), reference.finding_item(found[0]))
        if not reference.all_proved(kind) and not (kind == "island" and self._is_wide(region)):
            return Judgement(claim, UNDECIDED, f"no {kind} is proved there, nor ruled out", item)
        reason = f"no {kind} holds {'that point' if point else 'any part of that region'}"
        if paper == YES:
            reason += " (it is one by --definitions paper)"
        return Judgement(claim, REFUTED, reason, item)

    def _is_wide(self, region: int) -> bool:
        """Say whether every component that meets a region is proved too large for an island."""
        report = self.reference.report
        meeting = [one for one in report.components or () if region in one.region_set.regions]
        return bool(meeting) and all(one.ball.at_hand.size_bounds[0] >= report.thresholds.radius for one in meeting)


def _paper_finding(reference: Reference, row: tuple[str, int]) -> CheckedItem:
    kind, region = row
    return reference.item(region, f"{kind}, since {reference.paper_remark(kind, region)}")
