"""Proofs of the claim `islands`: there is none, these are all, or these are some."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sdn_exact.islands.search import IslandSearch
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations import questions
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.island_verdict import island_verdict
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Question, StatedFinding
from sdn_exact.obligations.verdicts import Tally, claims_all_islands
from sdn_exact.proofs.answers import Answering, answer_all
from sdn_exact.proofs.proof import Proof
from sdn_exact.proofs.records import chunked, rational_words
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Vector

_EVIDENCE = {
    "peaks": "a search that covers every peak of each class's margin, and the component at each that is low",
    "cells": "a search that covers every cell, and the component of each that is narrow",
}


def island_proof(
    search: IslandSearch, witnesses: Sequence[Vector], are_all: bool, work: Work, headline: str = ""
) -> Proof:
    """Return a proof that some inputs lie in distinct islands; and, if they `are_all`, that there is no other.

    What the `search` has not done, or has kept no evidence of, is searched when the records are first read.
    """
    forms, tally = search.forms, Tally(search.thresholds, len(witnesses), 0, are_all, all_protrusions=False)
    claim = {"kind": "islands", "evidence": search.evidence} | tally.record()
    evidence = _EVIDENCE[search.evidence] if are_all else "each island is narrow, and its class goes no further"
    prover = _Prover(forms, search.thresholds, claim, witnesses, work, search)
    return Proof(forms.network, forms.box, claim, prover.records, f"{headline}\nEvidence: {evidence}.".lstrip())


@dataclass
class _Prover:
    forms: Forms
    thresholds: Thresholds
    claim: ProofRecord
    witnesses: Sequence[Vector]
    work: Work
    search: IslandSearch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A search, a cluster and a deadline belong to the process that made them."""
        work = Work(self.work.workers, progress=self.work.progress)
        return _Prover, (self.forms, self.thresholds, self.claim, self.witnesses, work)

    def records(self) -> Iterator[ProofRecord]:
        search = self._finished_search()
        yield from answer_all(island_verdict(PatternSystems(search.forms), self.claim), partial(self._answer, search))

    def _finished_search(self) -> IslandSearch:
        search, needs_cover = self.search, claims_all_islands(self.claim)
        if search is None or (needs_cover and not (search.keeps_evidence and search.is_covered)):
            search = IslandSearch(self.forms, self.thresholds, self.work, keeps_evidence=True)
        deque(search.settle_inputs(self.witnesses), maxlen=0)
        if needs_cover and not search.is_covered:
            deque(search.cover(), maxlen=0)
        self.search = search
        return search

    def _answer(self, search: IslandSearch, question: Question) -> Answering[Any]:
        match question:
            case questions.FindingList():
                yield from chunked("findings", (["island", rational_words(point)] for point in self.witnesses))
                return [StatedFinding("island", point) for point in self.witnesses]
            case questions.LowPeaks(label=label):
                yield from search.peaks[label].records()
                return search.peaks[label].sites
            case questions.NarrowCells(label=label, window=window):
                yield from search.streams[label, window].records()
                return search.streams[label, window].cells
        return (yield from search.ledger.answer(question))
