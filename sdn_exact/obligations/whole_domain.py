"""Claims about the whole domain: counts, findings and the verdict. Nothing stated is accepted unless it is derived."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.wording import point_text
from sdn_exact.obligations.cell_trees import cells_by_descent
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.islands import islands
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion, connected_cells
from sdn_exact.obligations.protrusions import protrusions_by_shares
from sdn_exact.obligations.questions import (
    Argument,
    Conclusion,
    EdgeList,
    FindingList,
    FindingsInCells,
    RegionGraph,
    RegionsByCells,
    RegionsByTrees,
    StatedFinding,
)
from sdn_exact.obligations.regions import AboutRegions
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.verdicts import Tally, claims_all_islands

NOUNS = {
    "regions": "region",
    "edges": "edge",
    "region_components": "region component",
    "pieces": "piece",
    "components": "component",
}
"""What a claim can count."""
_FINDING_KINDS = ("island", "protrusion")
_Connect = Callable[[PatternSystems, RegionGraph], Argument[tuple[list[Subregion], list[int], list[int]]]]


class _Derived(NamedTuple):
    """What either kind of evidence gives. `findings` argues that stated findings are true, and perhaps complete."""

    graph: RegionGraph
    counts: dict[str, int]
    findings: Callable[[Thresholds, list[StatedFinding], bool], Argument[None]]


@AboutRegions
def counts_and_verdict(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    stated, has_classes = claim["counts"], claim["classes"] is True
    need(stated.keys() <= NOUNS.keys(), "the claim has a count of an unknown kind")
    need(has_classes or (stated.keys() <= {"regions", "edges"} and "verdict" not in claim), "components need classes")
    key_length = systems.forms.network.first_units[-1 if has_classes else -2]
    need(claim["evidence"] in ("cells", "trees"), "the evidence is of an unknown kind")
    if claim["evidence"] == "cells":
        derived = yield from _by_cells(systems, key_length, set(stated))
    else:
        connect = {"pairs": connected_cells, "descent": cells_by_descent}[claim.get("contacts", "pairs")]
        derived = yield from _by_trees(systems, key_length, set(stated), connect)
    if "edges" in stated:
        yield EdgeList(derived.graph)
    counts = {name: derived.counts[name] for name in stated}
    for name, count in counts.items():
        need(count == stated[name], f"a count is wrong: there are {count} {NOUNS[name]}s")
    nouns = NOUNS if has_classes else NOUNS | {"regions": "activation pattern"}
    shown = counts | {"regions": derived.graph.count("regions")}
    text = "there are exactly " + ", ".join(counted(shown[name], nouns[name]) for name in NOUNS if name in shown)
    checked = {"kind": "survey", "classes": has_classes, "evidence": claim["evidence"], "counts": counts}
    if "verdict" not in claim:
        return Conclusion(text, checked)
    verdict = yield from _verdict(systems, derived, claim)
    return Conclusion(f"{verdict.text}; {text}", checked | verdict.claim)


def _by_cells(systems: PatternSystems, key_length: int, wanted: set[str]) -> Argument[_Derived]:
    graph: RegionGraph = yield RegionsByCells(systems, key_length)
    return _Derived(graph, {name: graph.count(name) for name in wanted}, partial(_findings_in_cells, graph))


def _findings_in_cells(
    graph: RegionGraph, thresholds: Thresholds, findings: list[StatedFinding], complete: bool
) -> Argument[None]:
    yield FindingsInCells(graph, thresholds, findings, complete)


def _by_trees(systems: PatternSystems, key_length: int, wanted: set[str], connect: _Connect) -> Argument[_Derived]:
    """The regions of a continuous network are convex, so they are its pieces. Other networks' are cut into cells."""
    of_pieces = wanted & {"pieces", "components"}
    needs_cells = bool(of_pieces) and not systems.forms.network.continuous
    with_edges, with_region_components = "edges" in wanted or needs_cells, wanted != {"regions"}
    graph: RegionGraph = yield RegionsByTrees(systems, key_length, with_edges, with_region_components)
    counts = {name: graph.count(name) for name in wanted - of_pieces}
    if needs_cells:
        cells, pieces, components = yield from connect(systems, graph)
        counts |= {"pieces": len(set(pieces)), "components": len(set(components))}
    elif of_pieces:
        counts |= {"pieces": graph.count("regions"), "components": graph.count("region_components")}

    def argue_findings(thresholds: Thresholds, findings: list[StatedFinding], complete: bool) -> Argument[None]:
        need(with_region_components, "findings need the region components")
        subregions = cells if needs_cells else [Subregion(key) for key in graph.keys]
        labels: Sequence[int] = components if needs_cells else graph.labels
        if complete:
            need(of_pieces and not thresholds.ratio, "this evidence cannot show that there is no other finding")
        yield from islands(systems, subregions, labels, thresholds, findings, complete)

    return _Derived(graph, counts, argue_findings)


def _verdict(systems: PatternSystems, derived: _Derived, claim: ProofRecord) -> Argument[Conclusion]:
    thresholds, complete = Thresholds.read(claim["radius"], claim["ratio"]), claim["complete"] is True
    findings: list[StatedFinding] = yield FindingList(systems.forms.network.inputs)
    for kind, witness in findings:
        need(kind in _FINDING_KINDS and systems.forms.box.contains(witness), "a finding is malformed")
    argue = _findings_by_cells if claim["evidence"] == "cells" else _findings_by_bounds
    findings = yield from argue(systems, derived, thresholds, findings, claim)
    tally = Tally.of(thresholds, [kind for kind, _ in findings], claims_all_islands(claim), complete)
    text = tally.text()
    if len(findings) == 1:
        text += f": the {findings[0].kind} at {point_text(findings[0].witness)}"
    return Conclusion(text, tally.confirm(claim))


def _findings_by_cells(
    _: PatternSystems, derived: _Derived, thresholds: Thresholds, findings: list[StatedFinding], claim: ProofRecord
) -> Argument[list[StatedFinding]]:
    complete, stated_islands = claim["complete"] is True, [one for one in findings if one.kind == "island"]
    has_only_all_islands = claims_all_islands(claim) and not complete
    if has_only_all_islands:  # They are then all the findings at a ratio of 0.
        yield from derived.findings(replace(thresholds, ratio=Fraction(0)), stated_islands, True)
    if complete or findings != stated_islands or (findings and not has_only_all_islands):
        yield from derived.findings(thresholds, findings, complete)
    return findings


def _findings_by_bounds(
    systems: PatternSystems, derived: _Derived, thresholds: Thresholds, listed: list[StatedFinding], claim: ProofRecord
) -> Argument[list[StatedFinding]]:
    """The listed findings must be islands. The protrusions follow them, each with its own evidence."""
    if listed or claims_all_islands(claim):
        yield from derived.findings(replace(thresholds, ratio=Fraction(0)), listed, claims_all_islands(claim))
    all_islands = listed if claim["complete"] is True and thresholds.ratio else None
    found = yield from protrusions_by_shares(systems, thresholds, claim["protrusions"], derived.graph, all_islands)
    return listed + [StatedFinding("protrusion", witness) for witness in found]
