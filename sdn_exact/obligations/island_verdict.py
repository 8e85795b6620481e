"""The claim `islands`: there is no island, or these are all the islands, or these are some.

It counts no regions, and may add some protrusions.
"""

from __future__ import annotations

from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.wording import point_text
from sdn_exact.obligations.components import settled
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.protrusions import protrusions_by_shares
from sdn_exact.obligations.questions import (
    Argument,
    Conclusion,
    FindingList,
    LowPeaks,
    NarrowCells,
    Obligations,
    PeakSites,
    StatedFinding,
)
from sdn_exact.obligations.regions import AboutRegions
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.verdicts import Tally, claims_all_islands
from sdn_solvers.matrix import Vector


def about_one_slice(network: Network, domain: Domain, claim: ProofRecord) -> Obligations:
    need(not Choices(domain).groups, "a claim about islands needs every one-hot group to be fixed")
    return AboutRegions(island_verdict)(network, domain, claim)


def island_verdict(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    """Every island holds a cell or a point of the cover, and each of those is in a stated island or in none."""
    thresholds, all_islands = Thresholds.read(claim["radius"], claim["ratio"]), claims_all_islands(claim)
    findings: list[StatedFinding] = yield FindingList(systems.forms.network.inputs)
    for kind, witness in findings:
        need(kind == "island" and systems.forms.box.contains(witness), "a finding is malformed")
    need(findings or all_islands or claim["protrusions"], "the claim states nothing")
    cells: list[Subregion] = []
    points: list[Vector] = []
    if all_islands and thresholds.radius:  # No radius is below 0.
        cells, points = yield from _cover(systems, thresholds, claim["evidence"])
    yield from settled(systems, thresholds, cells, points, findings, all_islands)
    protrusions = yield from protrusions_by_shares(systems, thresholds, claim["protrusions"])
    tally = Tally(thresholds, len(findings), len(protrusions), all_islands, all_protrusions=False)
    return Conclusion(_text(tally, findings, protrusions), {"kind": "islands"} | tally.confirm(claim))


def _cover(
    systems: PatternSystems, thresholds: Thresholds, evidence: str
) -> Argument[tuple[list[Subregion], list[Vector]]]:
    if evidence == "cells":
        return (yield NarrowCells(systems, thresholds)), []
    need(evidence == "peaks", "the evidence is of an unknown kind")
    need(systems.forms.network.continuous, "peaks say nothing about a network that jumps")
    cells: list[Subregion] = []
    points: list[Vector] = []
    for label in range(systems.forms.network.classes):
        sites: PeakSites = yield LowPeaks(systems.forms, thresholds, label)
        points += sites.points
        cells += map(Subregion, sites.regions)
        for window in sites.windows:
            cells += yield NarrowCells(systems, thresholds, label, window)
    return cells, points


def _text(tally: Tally, findings: list[StatedFinding], protrusions: list[Vector]) -> str:
    if len(protrusions) == 1 and not findings:
        return f"{tally.text()}: the protrusion at {point_text(protrusions[0])}"
    if protrusions:
        return tally.text()
    amount = "exactly" if tally.all_islands else "at least"
    if not findings:
        islands = "there is no island"
    elif len(findings) == 1:
        islands = f"there is {amount} 1 island, at {point_text(findings[0].witness)}"
    else:
        islands = f"there are {amount} {counted(len(findings), 'island')}"
    text = f"{tally.heading}: {islands}"
    return f"{text}; protrusions are undecided" if tally.thresholds.ratio else text
