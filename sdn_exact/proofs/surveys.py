"""Proofs about the whole domain: the regions, the graph, the components, findings and the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from sdn_exact.checker.bounds import Member, check_pieces
from sdn_exact.checker.cases import Cases
from sdn_exact.checker.stream import Record
from sdn_exact.checker.surveys import ByTrees
from sdn_exact.errors import OptionError
from sdn_exact.geometry.keys import span
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import RegionSet, direction_form
from sdn_exact.geometry.state import Known, Log, Spool
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.trees import WITNESS
from sdn_exact.proofs.proof import Proof, rational_words, words
from sdn_exact.proofs.recorder import Recorder, problem_of
from sdn_exact.runtime.work import Work
from sdn_solvers.feasibility import code_of
from sdn_solvers.matrix import Array, Vector

_COUNTS = {
    "regions": ("regions",),
    "edges": ("regions", "edges"),
    "region_components": ("regions", "region_components"),
    "components": ("regions", "region_components", "pieces", "components"),
}
_WORDS_A_RECORD = 25_000
_WORDS_A_CELL = 100  # A cell is short, but takes as long to check as this many words of a tree.


@dataclass(frozen=True)
class Verdict:
    """Findings by kind and witness, and whether they are all there are."""

    thresholds: Thresholds
    findings: Sequence[tuple[str, Vector]]
    complete: bool

    def claim(self) -> Record:
        kinds = [kind for kind, _ in self.findings]
        return self.thresholds.to_json() | {
            "verdict": "not_robust" if kinds else "robust" if self.complete else "undecided",
            "complete": self.complete,
            "islands": kinds.count("island"),
            "protrusions": kinds.count("protrusion"),
        }


def survey_proof(
    region_complex: RegionComplex, of: str, work: Work, verdict: Verdict | None = None, headline: str = ""
) -> Proof:
    if of not in _COUNTS or (of.endswith("components") and not region_complex.has_classes):
        raise OptionError(
            f"This atlas has no proof of {of!r}. Choose from {', '.join(_COUNTS)}; components need classes."
        )
    region_complex.list_regions(work)
    counts = {name: _count(region_complex, name, work) for name in _COUNTS[of]}
    by_cells = (
        region_complex.measurable
        and (region_complex.by_vertices or of == "components")
        and region_complex.keys.size > 0
    )
    claim = {
        "kind": "survey",
        "classes": region_complex.has_classes,
        "evidence": "cells" if by_cells else "trees",
        "counts": counts,
    }
    claim |= verdict.claim() if verdict else {}
    text = f"There are exactly {', '.join(counted(n, name.replace('_', ' ')[:-1]) for name, n in counts.items())}."
    if by_cells:
        cells = counted(len(region_complex.decomposition(work).owners), "convex cell")
        text += f"\nEvidence: {cells} that tile the domain, each inside its region."
    else:
        text += "\nEvidence: a witness for each region and contact, and refutations that cover every other pattern."
    prover = _Prover(region_complex, claim, verdict, work)
    return Proof(
        region_complex.forms.network, region_complex.forms.box, claim, prover.records, f"{headline}\n{text}".lstrip()
    )


def _count(region_complex: RegionComplex, name: str, work: Work) -> int:
    if name == "regions" or (name == "pieces" and region_complex.forms.network.continuous):
        return len(region_complex.keys)
    if name == "edges":
        return len(region_complex.edges(work))
    if name == "region_components" or region_complex.forms.network.continuous:
        return int(region_complex.region_labels(work).max()) + 1
    return int(region_complex.pieces(work)[name == "components"].max()) + 1


def _chunked(name: str, items: Iterable[Any], size: Any = len) -> Iterator[Record]:
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        if (total := total + size(item) + 1) > _WORDS_A_RECORD:
            yield {name: chunk}
            chunk, total = [], 0
    if chunk:
        yield {name: chunk}


def _last_length(item: list[Any]) -> int:
    return len(item[-1])


@dataclass
class _Prover:
    region_complex: RegionComplex
    claim: Record
    verdict: Verdict | None
    work: Work

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster and a deadline belong to the process that set them."""
        return _Prover, (
            self.region_complex,
            self.claim,
            self.verdict,
            Work(self.work.workers, progress=self.work.progress),
        )

    def records(self) -> Iterator[Record]:
        region_complex, counts = self.region_complex, self.claim["counts"]
        yield from _chunked("regions", map(np.ndarray.tolist, region_complex.keys))
        argument = _Argument(self)
        if self.claim["evidence"] == "cells":
            decomposition = region_complex.decomposition(self.work)
            cells = zip(decomposition.owners.tolist(), np.split(decomposition.codes, decomposition.starts[1:-1]))
            yield from _chunked("cells", ([owner, codes.tolist()] for owner, codes in cells), lambda _: _WORDS_A_CELL)
        else:
            yield from self._trees()
            yield from argument.pieces()
        if "edges" in counts:
            yield from _chunked("edges", map(np.ndarray.tolist, region_complex.edges(self.work)))
        if self.verdict:
            yield from _chunked(
                "findings", ([kind, rational_words(x)] for kind, x in self.verdict.findings), _last_length
            )
            if self.claim["evidence"] == "trees":
                yield from argument.prove_findings(self.verdict)

    def _trees(self) -> Iterator[Record]:
        counts, convex = self.claim["counts"], self.region_complex.forms.network.continuous
        if not self.region_complex.keys.size:
            yield {"trees": [[[], [WITNESS, *[0] * self.region_complex.forms.dimension]]]}
            return
        by_edges = "edges" in counts or ("pieces" in counts and not convex)
        joins = self._logged("joins") if "region_components" in counts and not by_edges else ()
        yield from _chunked("links", self._links(joins), _last_length)
        trees = ([list(prefix), words(tree)] for batch in self._logged("regions") for prefix, tree in batch)
        yield from _chunked("trees", trees, _last_length)
        if by_edges:
            crossings = (
                [*crossing, words(tree)] for batch in self._logged("edges") for crossing, tree in batch.items()
            )
            yield from _chunked("crossings", crossings, _last_length)
        elif joins:
            yield from self._separations(joins)

    @cached_property
    def _of_class(self) -> dict[int, Array]:
        labels = self.region_complex.keys[:, -1]
        return {label: np.flatnonzero(labels == label) for label in np.unique(labels).tolist()}

    def _links(self, joins: Iterable[Any]) -> Iterator[list[Any]]:
        links: list[Any] = []
        for label, _, walk in joins:
            if walk:
                pairs = self._of_class[label][walk.contacts[:, [0, 2]]]
                links += zip(pairs.tolist(), walk.contacts[:, 1].tolist(), walk.points)
        links.sort(key=itemgetter(0))  # In order of their patterns, so that the checker can reuse its rows.
        return ([*pair, wall, words(point)] for pair, wall, point in links)

    def _separations(self, joins: Iterable[Any]) -> Iterator[Record]:
        rows, labels = self._of_class, self.region_complex.region_labels(self.work)
        spared = {label: int(rows[label][giant]) for label, giant, walk in joins if walk is None}
        yield {"spared": list(spared.values())}
        crossings = (
            [int(rows[label][anchor]), unit, wall, words(tree)]
            for label, _, walk in joins
            for (anchor, unit, wall), tree in (walk.trees.items() if walk else ())
            if labels[rows[label][anchor]] != labels[spared[label]]
        )
        yield from _chunked("crossings", crossings, _last_length)

    def _logged(self, stage: str) -> Spool:
        """Return a stage's evidence, searching again if the first search did not keep it."""
        from sdn_exact.geometry.lp import stages as lp

        region_complex = self.region_complex
        log = region_complex.known.log = region_complex.known.log or Log()
        if stage not in log and stage == "regions":
            lp.list_regions(
                region_complex.forms,
                Known(region_complex.keys[:0], log=log),
                self.work,
                len(region_complex.keys),
                lp.Watchers(),
            )
        elif stage not in log and stage == "edges":
            lp.edges(region_complex.forms, region_complex.keys, self.work, log)
        elif stage not in log:
            list(
                lp.join_classes(
                    region_complex.forms,
                    Known(region_complex.keys, roots=np.full(len(region_complex.keys), -1), log=log),
                    self.work,
                )
            )
        return log[stage]


class _Argument(ByTrees):
    """The checker's reasoning about pieces and radii, taking the regions and their components as known."""

    def __init__(self, prover: _Prover) -> None:
        self.region_complex, self.work, self.thresholds = (
            prover.region_complex,
            prover.work,
            prover.verdict and prover.verdict.thresholds,
        )
        self.cases, self.connected = Cases(prover.region_complex.forms), "pieces" in prover.claim["counts"]
        self.evidence = self.recorder = Recorder(compiled=True, parts=self._parts, box=self._box, span=self._span)
        self.counts = prover.claim["counts"]

    def pieces(self) -> Iterable[Record]:
        if self.counts.keys() <= {"regions", "edges"}:
            return []
        self.keys = list(map(tuple, self.region_complex.keys.tolist()))
        self.members = [Member(key) for key in self.keys]
        labels = self.region_complex.region_labels(self.work)
        self.parts = np.unique(labels, return_index=True)[1][labels].tolist()
        if self.connected and not self.cases.forms.network.continuous:
            edges = map(tuple, self.region_complex.edges(self.work).tolist())
            self.members, _, self.parts = check_pieces(self.cases, self.recorder, self.keys, edges)
        return self.recorder.drained()

    def prove_findings(self, verdict: Verdict) -> Iterable[Record]:
        network, box = self.cases.forms.network, self.cases.forms.box
        if verdict.findings or verdict.complete:
            stated = [(kind, network.key_exact(x), box.to_cube(x)) for kind, x in verdict.findings]
            list(self.findings(verdict.thresholds, stated, verdict.complete))
        return self.recorder.drained()

    def _parts(self, key: Key) -> list[list[int]]:
        from sdn_solvers.clause_search import ClauseSearch

        return [
            [*map(code_of, cell.rows)] for cell in ClauseSearch(self.cases.forms.inside(key), compiled=True).cells()
        ]

    def _box(self, members: Sequence[Member]) -> list[int | str]:
        """Return a bounding box: a quick one where that is narrow enough, and otherwise the exact one."""
        scales, size = self._scales(), self.cases.forms.dimension
        regions = np.unique([span(self.region_complex.keys, member.key).start for member in members])
        quick = RegionSet(self.region_complex, regions).extent(scales)
        if self.thresholds and quick.widths(scales)[1] < self.thresholds.radius:
            return rational_words(quick.bounds)
        return rational_words(
            max(self._farthest(one, direction)[0] for one in members) for direction in range(2 * size)
        )

    def _span(self, members: Sequence[Member]) -> list[list[Any]]:
        """Return two points at least 2R apart, each with its member."""
        scales, ends = self._scales(), {}  # type: ignore[var-annotated]
        for index in np.random.default_rng(0).permutation(len(members)).tolist():
            for axis, scale in enumerate(scales):
                for direction in (2 * axis, 2 * axis + 1):
                    found = (*self._farthest(members[index], direction), index)
                    ends[direction] = max(ends.get(direction, found), found)
                if (
                    self.thresholds
                    and (ends[2 * axis][0] + ends[2 * axis + 1][0]) * scale >= 2 * self.thresholds.radius
                ):
                    return [[ends[end][2], rational_words(ends[end][1])] for end in (2 * axis, 2 * axis + 1)]
        raise RuntimeError("A component that was found wide is narrow. Please report this network as a bug.")

    def _farthest(self, member: Member, direction: int) -> tuple[Fraction, Vector]:
        from sdn_solvers.clause_search import ClauseSearch

        best = ClauseSearch(problem_of(member.case(self.cases))).supremum(
            direction_form(self.cases.forms.dimension, direction)
        )
        return (best.value, best.point) if best else (Fraction(-1), ())

    def _scales(self) -> Vector:
        return self.thresholds.scales(self.cases.forms.box) if self.thresholds else ()
