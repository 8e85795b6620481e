"""The stream of cells that may be in an island. No list of regions is kept, and no two cells are compared."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate, chain
from operator import mul

from sdn_exact.geometry.state import SpooledList
from sdn_exact.islands.cells.driver import cover_search_for
from sdn_exact.islands.cells.entries import Part
from sdn_exact.islands.cells.tasks import Outcome, Searches, Task, perform
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Window
from sdn_exact.obligations.windows import forms_within
from sdn_exact.proofs.records import chunked, words
from sdn_exact.runtime.work import Work

# Outcomes are taken in the order of issue. This many may be awaited, however many workers there are, so that the
# cells and the proof do not depend on the workers.
_MOST_ISSUED = 128
_LOCAL_TASKS = 4  # A small window is done before threads, or a cluster, would have started.


class CellStream:
    """Finds convex cells of which every island holds one, and the evidence that answers `NarrowCells`.

    Parameters
    ----------
    forms : Forms
    thresholds : Thresholds
    work : Work
    keeps_evidence : bool
        Whether `records` will be needed.
    label : int, optional
        Only the islands of this class count.
    window : Window, optional
        Only the regions that meet its interior count. Their width is that on the whole domain.

    Attributes
    ----------
    cells : list of Subregion
        Those found so far, in the proof's order.
    """

    def __init__(
        self,
        forms: Forms,
        thresholds: Thresholds,
        work: Work,
        keeps_evidence: bool,
        label: int | None = None,
        window: Window | None = None,
    ) -> None:
        covers = cover_search_for(forms, thresholds, keeps_evidence)
        regions = covers.regions if window is None else covers.regions.within(forms_within(forms, window))
        self.cells: list[Subregion] = []
        self._searches, self._work = Searches(regions, covers, label), work
        self._prefix_counts = [*accumulate(map(len, forms.units), mul, initial=1)]
        self._waiting: list[Task] = []
        self._issued: deque[tuple[int, Task]] = deque([(0, (Part(()),))])
        self._issued_count, self._open_share = 1, Fraction(1)
        self._trees, self._covers = SpooledList(), SpooledList()

    @property
    def cleared(self) -> float:
        """The share of the search that is closed, where the branches of each node have equal shares. 1 means all."""
        return min(float(1 - self._open_share), math.nextafter(1, 0)) if self._issued else 1.0

    def run(self) -> Iterator[list[Subregion]]:
        """Search until every region is covered.

        Yields
        ------
        list of Subregion
            After each task, the new cells, which may be none.
        """
        for _ in range(_LOCAL_TASKS):
            if self._issued:
                self._work.check()
                yield self._take(perform(self._searches, self._issued[0][1]))
        queue, arrived = deque(self._issued), {}
        for (number, _), outcome in self._work.run(_perform_numbered, self._searches, queue):
            arrived[number], cells = outcome, []
            while self._issued and self._issued[0][0] in arrived:
                first_new = self._issued_count
                cells += self._take(arrived.pop(self._issued[0][0]))
                queue.extend(issued for issued in self._issued if issued[0] >= first_new)
            yield cells

    def records(self) -> Iterator[ProofRecord]:
        """Go through the evidence of a search that has ended.

        Yields
        ------
        dict
        """
        trees = ([list(prefix), words(tree)] for prefix, tree in chain.from_iterable(self._trees))
        yield from chunked("key_trees", trees)
        yield from ({"covers": covers} for covers in self._covers)
        yield {"narrow_cells": len(self.cells)}

    def _take(self, outcome: Outcome) -> list[Subregion]:
        """Take the outcome of the oldest task, and issue the newest of those that wait."""
        left = sum(map(self._share, outcome.tasks))
        for spool, evidence in ((self._trees, outcome.trees), (self._covers, outcome.covers)):
            if evidence:
                spool.append(evidence)
        self.cells += outcome.cells
        self._waiting += outcome.tasks
        self._open_share += left - self._share(self._issued.popleft()[1])
        while self._waiting and len(self._issued) < _MOST_ISSUED:
            self._issued.append((self._issued_count, self._waiting.pop()))
            self._issued_count += 1
        return outcome.cells

    def _share(self, task: Task) -> Fraction:
        return sum((Fraction(1, self._prefix_counts[len(key)] << len(codes)) for key, codes in task), Fraction(0))


def _perform_numbered(searches: Searches, numbered: tuple[int, Task]) -> Outcome:
    return perform(searches, numbered[1])
