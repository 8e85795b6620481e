"""Claims about the whole domain: counts, findings and the verdict. Nothing stated is accepted unless it is derived."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from sdn_exact.checker.bounds import Member, check_narrow, check_pieces, check_wide
from sdn_exact.checker.cases import Cases
from sdn_exact.checker.cores import batched, spread
from sdn_exact.checker.kernel import check_answer, need
from sdn_exact.checker.listing import check_edges, check_links, check_region_components, check_regions
from sdn_exact.checker.partition import Partition, groups
from sdn_exact.checker.solids import Solids, fraction
from sdn_exact.checker.stream import Evidence, Record, integers, rationals
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.trees import EXACT_WITNESS
from sdn_exact.model.wording import point_text
from sdn_solvers.matrix import Matrix, Vector

_COUNTS = ("regions", "edges", "region_components", "pieces", "components")
_PIECES_A_BATCH = 250


def check_survey(cases: Cases, claim: Record, evidence: Evidence) -> tuple[str, Record]:
    """Return the accepted claim in words, and as a record that holds only what was checked."""
    counts, network = claim["counts"], cases.forms.network
    need(counts.keys() <= set(_COUNTS), "the claim has a count of an unknown kind")
    need(
        claim["classes"] is True or (counts.keys() <= {"regions", "edges"} and "verdict" not in claim),
        "components need classes",
    )
    length = network.first_units[-1 if claim["classes"] is True else -2]
    keys = [cases.key(entries, length) for entries in evidence.items("regions")]
    need(keys and all(a < b for a, b in pairwise(keys)), "the regions are not listed once each, in order")
    survey = {"cells": ByCells, "trees": ByTrees}[claim["evidence"]](cases, evidence, keys, set(counts))
    if "edges" in counts:
        listed = [tuple(integers(edge)) for edge in evidence.items("edges")]
        need(listed == sorted(survey.edges), "the list of edges is not the list of common boundaries")
    for name, count in counts.items():
        need(
            count == survey.counts[name], f"a count is wrong: there are {survey.counts[name]} {name.replace('_', ' ')}"
        )
    nouns = {name: name.replace("_", " ")[:-1] for name in _COUNTS} | (
        {} if claim["classes"] is True else {"regions": "activation pattern"}
    )
    text = "there are exactly " + ", ".join(
        counted(survey.counts[name], nouns[name]) for name in _COUNTS if name in counts or name == "regions"
    )
    checked = {"kind": "survey", "classes": claim["classes"] is True, "evidence": claim["evidence"]}
    checked["counts"] = {name: survey.counts[name] for name in counts}
    if "verdict" not in claim:
        return text, checked
    verdict_text, verdict = check_verdict(survey, claim)
    return f"{verdict_text}; {text}", checked | verdict


class Survey:
    """What both kinds of evidence establish."""

    def __init__(self, cases: Cases, evidence: Evidence, keys: list[Key], wanted: set[str]) -> None:
        self.cases, self.evidence, self.keys = cases, evidence, keys
        self.counts = {"regions": len(keys)}
        self.edges: set[tuple[int, int]] = set()
        self.derive(wanted)

    def derive(self, wanted: set[str]) -> None:
        raise NotImplementedError

    def findings(
        self, thresholds: Thresholds, stated: list[tuple[str, Key, Vector]], complete: bool
    ) -> Iterator[tuple[str, int]]:
        """Check each stated finding, and yield its kind and a number that tells it from the others.

        If they are said to be `complete`, also yield every other finding, or check that there is none.
        """
        raise NotImplementedError

    def join_edges(self) -> list[int]:
        self.counts["edges"] = len(self.edges)
        labels = Partition(
            len(self.keys), ((a, b) for a, b in self.edges if self.keys[a][-1:] == self.keys[b][-1:])
        ).labels()
        self.counts["region_components"] = len(set(labels))
        return labels

    @property
    def has_boundaries(self) -> bool:
        """A lone class is one component, which fills the domain and so is no island."""
        return len({key[-1] for key in self.keys}) > 1


class ByCells(Survey):
    def derive(self, wanted: set[str]) -> None:
        self.solids = solids = Solids(self.cases, self.evidence, self.keys)
        if wanted != {"regions"}:
            self.edges = solids.edges()
            self.join_edges()
            self.pieces, self.components = solids.parts(solids.owners), solids.parts(solids.labels.tolist())
            self.counts |= {"pieces": len(set(self.pieces)), "components": len(set(self.components))}

    def findings(
        self, thresholds: Thresholds, stated: list[tuple[str, Key, Vector]], complete: bool
    ) -> Iterator[tuple[str, int]]:
        solids, scales = self.solids, thresholds.scales(self.cases.forms.box)
        pieces = {group[0]: group for group in groups(self.pieces)}
        islands = {
            group[0]
            for group in groups(self.components)
            if self.has_boundaries
            and _may_be_narrow(solids, group, thresholds, scales)
            and fraction(solids.ball(group, scales)[1]) < thresholds.radius
        }

        @cache
        def protrudes(piece: int) -> bool:
            return self.components[piece] not in islands and solids.protrudes(pieces[piece], scales, thresholds.ratio)

        for kind, key, point in stated:
            cell = solids.holding(key, Matrix.of([*point, 1]).numerators.tolist())
            need(
                self.components[cell] in islands if kind == "island" else protrudes(self.pieces[cell]),
                f"a finding is no {kind}",
            )
            yield kind, (self.components if kind == "island" else self.pieces)[cell]
        if complete:
            yield from (("island", island) for island in islands)
        if complete and thresholds.ratio:
            answers = spread(protrudes, batched(pieces, _PIECES_A_BATCH), self.evidence.workers)
            yield from (("protrusion", piece) for piece, answer in zip(pieces, answers, strict=True) if answer)


def _may_be_narrow(solids: Solids, cells: list[int], thresholds: Thresholds, scales: Vector) -> bool:
    """Two vertices at least 2R apart spare the exact centre of a large component."""
    corners = [cell[0].point for cell in (solids.cells[n] for n in cells[:: len(cells) // 64 + 1])]
    axes = zip(*(rationals(list(corner), solids.size) for corner in corners))
    return all((max(axis) - min(axis)) * scale < 2 * thresholds.radius for axis, scale in zip(axes, scales))


class ByTrees(Survey):
    def derive(self, wanted: set[str]) -> None:
        cases, evidence, keys, convex = self.cases, self.evidence, self.keys, self.cases.forms.network.continuous
        links = check_links(cases, evidence, keys)
        check_regions(cases, evidence, keys, links)
        self.connected = bool(wanted & {"pieces", "components"})
        self.members = [Member(key) for key in keys]
        if "edges" in wanted or (self.connected and not convex):
            self.edges = check_edges(cases, evidence, keys)
            self.parts = self.join_edges()
        elif wanted != {"regions"}:
            self.parts = check_region_components(cases, evidence, keys, links)
            self.counts["region_components"] = len(set(self.parts))
        if self.connected:
            pieces = list(range(len(keys)))
            if not convex:
                self.members, pieces, self.parts = check_pieces(cases, evidence, keys, self.edges)
            self.counts |= {"pieces": len(set(pieces)), "components": len(set(self.parts))}

    def findings(
        self, thresholds: Thresholds, stated: list[tuple[str, Key, Vector]], complete: bool
    ) -> Iterator[tuple[str, int]]:
        cases, scales = self.cases, thresholds.scales(self.cases.forms.box)
        parts = {group[0]: [self.members[n] for n in group] for group in groups(self.parts)}
        for kind, key, point in stated:
            need(kind == "island" and self.has_boundaries, f"this evidence cannot show that {kind}")
            # A key can also be met on a set without interior, far from its region. Nothing is proved about such a set.
            *numerators, denominator = Matrix.of([*point, 1]).numerators.tolist()
            check_answer(cases.inside(key), EXACT_WITNESS, iter([denominator, *numerators]))
            values = cases.forms.hyperplanes(key).at(point)
            holding = [
                n for n, m in enumerate(self.members) if m.key == key and all(s * values[t] >= 0 for t, s, _ in m.rows)
            ]
            need(holding, "a finding's witness lies in no region")
            members = parts.pop(self.parts[holding[0]], None)
            need(members, "two findings are the same")
            convex = len(members or ()) == 1 and cases.forms.network.continuous
            need(
                check_narrow(cases, self.evidence, members or (), scales, convex) < thresholds.radius,
                "a finding's box is too wide for an island",
            )
            yield kind, self.parts[holding[0]]
        if complete:
            need(self.connected and not thresholds.ratio, "this evidence cannot show that there is no other finding")
            for members in parts.values() if self.has_boundaries else ():
                need(
                    check_wide(cases, self.evidence, members, scales) >= thresholds.radius,
                    "a component may be an island",
                )


def check_verdict(survey: Survey, claim: Record) -> tuple[str, Record]:
    forms, thresholds = survey.cases.forms, Thresholds.read(claim["radius"], claim["ratio"])
    stated, witnesses = [], []
    for kind, coordinates in survey.evidence.items("findings"):
        witnesses.append(tuple(rationals(coordinates, forms.network.inputs)))
        need(kind in ("island", "protrusion") and forms.box.contains(witnesses[-1]), "a finding is malformed")
        stated.append((kind, forms.network.key_exact(witnesses[-1]), forms.box.to_cube(witnesses[-1])))
    complete = claim["complete"] is True
    found = list(survey.findings(thresholds, stated, complete)) if stated or complete else []
    need(len(set(found[: len(stated)])) == len(stated), "two findings are the same")
    need(len(set(found)) == len(stated), "a finding is left out")
    counts = {kind: sum(one[0] == kind for one in stated) for kind in ("island", "protrusion")}
    need([claim["islands"], claim["protrusions"]] == [*counts.values()], "the findings are miscounted")
    verdict = "not_robust" if stated else "robust" if complete else "undecided"
    need(claim["verdict"] == verdict, f"the evidence supports the verdict {verdict}")
    checked = thresholds.to_json() | {"verdict": verdict, "complete": complete}
    text = f"{verdict} at R = {checked['radius']}, r = {checked['ratio']}, with "
    text += ("exactly " if complete else "at least ") + " and ".join(counted(n, kind) for kind, n in counts.items())
    if len(stated) == 1:
        text += f": the {stated[0][0]} at {point_text(witnesses[0])}"
    return text, checked | {"islands": counts["island"], "protrusions": counts["protrusion"]}
