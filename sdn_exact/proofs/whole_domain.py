"""Proofs about the whole domain: the regions, the graph, the components, findings and the verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sdn_exact.errors import OptionError
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import counted
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations import questions
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Question, StatedFinding
from sdn_exact.obligations.trees import REFUTED
from sdn_exact.obligations.verdicts import Tally
from sdn_exact.obligations.whole_domain import NOUNS, counts_and_verdict
from sdn_exact.proofs.answers import Answering, answer_all
from sdn_exact.proofs.cells import cell_records
from sdn_exact.proofs.packing import rows_of, tables
from sdn_exact.proofs.proof import Proof
from sdn_exact.proofs.records import chunked, rational_words, words
from sdn_exact.proofs.search_trees import TreeWriter
from sdn_exact.runtime.solvers import HIGHS
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector

if TYPE_CHECKING:
    from sdn_exact.geometry.lp.system_solver import SystemSolver

_COUNTS = {
    "regions": ("regions",),
    "edges": ("regions", "edges"),
    "region_components": ("regions", "region_components"),
    "components": ("regions", "region_components", "pieces", "components"),
}
_PHASES_A_RECORD = 1_000_000


class StatedVerdict(NamedTuple):
    """Findings by kind and witness, whether they are all there are, and whether the islands at least are."""

    thresholds: Thresholds
    findings: Sequence[tuple[str, Vector]]
    complete: bool
    all_islands: bool = False

    @property
    def tally(self) -> Tally:
        kinds = [kind for kind, _ in self.findings]
        return Tally.of(self.thresholds, kinds, self.all_islands or self.complete, self.complete)


def whole_domain_proof(
    region_complex: RegionComplex, of: str, work: Work, verdict: StatedVerdict | None = None, headline: str = ""
) -> Proof:
    """Return a proof of the counts up to the stage `of`, and of the verdict if there is one."""
    if of not in _COUNTS or (of.endswith("components") and not region_complex.has_classes):
        raise OptionError(
            f"This atlas has no proof of {of!r}. Choose from {', '.join(_COUNTS)}; components need classes."
        )
    region_complex.list_regions(work)
    counts = {name: _count(region_complex, name, work) for name in _COUNTS[of]}
    has_cells = region_complex.measurable and region_complex.keys.size > 0
    evidence = "cells" if has_cells and (region_complex.by_vertices or of == "components") else "trees"
    claim = {"kind": "survey", "classes": region_complex.has_classes, "evidence": evidence, "counts": counts}
    if evidence == "trees" and of == "components" and not region_complex.forms.network.continuous:
        claim["contacts"] = "descent"
    if verdict is not None:
        claim |= verdict.tally.record()
    text = f"There are exactly {', '.join(counted(count, NOUNS[name]) for name, count in counts.items())}."
    if evidence == "cells":
        cells = counted(len(region_complex.decomposition(work).owners), "convex cell")
        text += f"\nEvidence: {cells} that tile the domain, each inside its region."
    else:
        text += "\nEvidence: a witness for each region and contact, and refutations that cover every other pattern."
    forms, prover = region_complex.forms, _Prover(region_complex, claim, verdict.findings if verdict else (), work)
    return Proof(forms.network, forms.box, claim, prover.records, f"{headline}\n{text}".lstrip())


def _count(region_complex: RegionComplex, name: str, work: Work) -> int:
    if name == "regions" or (name == "pieces" and region_complex.forms.network.continuous):
        return len(region_complex.keys)
    if name == "edges":
        return len(region_complex.edges(work))
    if name == "region_components" or region_complex.forms.network.continuous:
        return int(region_complex.region_labels(work).max()) + 1
    pieces, components = region_complex.pieces(work)
    return int((pieces if name == "pieces" else components).max()) + 1


@dataclass
class _KnownGraph:
    """The `RegionGraph` that the search has found. Its arrays become lists only if the argument reads them."""

    region_complex: RegionComplex
    counts: dict[str, int]
    work: Work

    @cached_property
    def keys(self) -> list[Key]:
        return [*map(tuple, self.region_complex.keys.tolist())]

    @property
    def edges(self) -> Array:
        return self.region_complex.edges(self.work)

    @property
    def labels(self) -> list[int]:
        return self.region_complex.region_labels(self.work).tolist()

    def count(self, name: str) -> int:
        return self.counts[name]


@dataclass
class _Prover:
    region_complex: RegionComplex
    claim: ProofRecord
    findings: Sequence[tuple[str, Vector]]
    work: Work

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster and a deadline belong to the process that set them."""
        work = Work(self.work.workers, progress=self.work.progress, solver=self.work.solver)
        return _Prover, (self.region_complex, self.claim, self.findings, work)

    @cached_property
    def _solver(self) -> SystemSolver:
        from sdn_exact.geometry.lp.system_solver import SystemSolver  # It loads the LP solver.

        return SystemSolver(compiled=self.work.solver != HIGHS)

    def records(self) -> Iterator[ProofRecord]:
        systems = PatternSystems(self.region_complex.forms)
        yield from answer_all(counts_and_verdict.argue(systems, self.claim), partial(self._answer, systems))

    def _answer(self, systems: PatternSystems, question: Question) -> Answering[Any]:
        match question:
            case questions.HasPoint(system):
                answer = self._solver.answer(system)
                yield {"answer": words(answer)}
                return answer[0] != REFUTED
            case questions.Hint():
                from sdn_exact.proofs.hints import choose  # It loads the LP solver.

                value = choose(question, self.region_complex, systems)
                yield {question.record: value}
                return value
            case questions.RegionsByTrees() | questions.RegionsByCells():
                yield from self._regions(question)
                return _KnownGraph(self.region_complex, self.claim["counts"], self.work)
            case questions.EdgeList():
                yield from tables("edges", *self.region_complex.edges(self.work).T)
            case questions.FindingList():
                yield from chunked("findings", ([kind, rational_words(point)] for kind, point in self.findings))
                return [StatedFinding(*finding) for finding in self.findings]
            case questions.Satisfies() | questions.FindingsInCells():
                pass  # They take no records.
            case _:
                raise NotImplementedError(type(question).__name__)
        return None

    def _regions(self, question: Question) -> Iterator[ProofRecord]:
        yield from tables("regions", rows_of(self.region_complex.keys), most_words=_PHASES_A_RECORD)
        if isinstance(question, questions.RegionsByTrees):
            yield from TreeWriter(self.region_complex, self.work).records(question)
        else:
            yield from cell_records(self.region_complex, self.work)
