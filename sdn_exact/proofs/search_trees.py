"""The records of evidence by search trees, from the log that the LP geometry keeps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import EvidenceLog, SearchState, SpooledList
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.packing import Lists
from sdn_exact.obligations.questions import RegionsByTrees
from sdn_exact.obligations.trees import WITNESS
from sdn_exact.proofs.packing import lists_of, rows_of, tables
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array

_WORDS_AT_ONCE = 50_000


class TreeWriter:
    def __init__(self, region_complex: RegionComplex, work: Work) -> None:
        self.region_complex, self.work = region_complex, work

    def records(self, question: RegionsByTrees) -> Iterator[ProofRecord]:
        """Yield all that answers the question, after the list of regions."""
        if not self.region_complex.keys.size:  # A network without units has one region, the whole domain.
            yield {"trees": [[[], [WITNESS, *[0] * self.region_complex.forms.dimension]]]}
            return
        joins = self._logged("joins") if question.with_region_components and not question.with_edges else ()
        for batch in _gathered(self._links(joins), lambda points: len(points.words)):
            links, points = zip(*batch)
            yield from tables("links", *np.concatenate(links).T, Lists.join(points))
        for batch in _gathered(tree for task in self._logged("regions") for tree in task):
            yield from tables("trees", *map(lists_of, zip(*batch)))
        if question.with_edges:
            yield from _crossings(crossing for batch in self._logged("edges") for crossing in batch.items())
        elif joins:
            yield from self._separations(joins)

    @cached_property
    def _of_class(self) -> dict[int, Array]:
        labels = self.region_complex.keys[:, -1]
        return {label: np.flatnonzero(labels == label) for label in np.unique(labels).tolist()}

    def _links(self, joins: Iterable[Any]) -> Iterator[tuple[Array, Lists]]:
        """Yield each walk's links as rows (region, region, wall), and their answers."""
        for label, _, walk in joins:
            if walk and len(walk.contacts):
                points = rows_of(walk.points) if isinstance(walk.points, np.ndarray) else lists_of(walk.points)
                links = np.column_stack([self._of_class[label][walk.contacts[:, [0, 2]]], walk.contacts[:, 1]])
                yield links, points

    def _separations(self, joins: Iterable[Any]) -> Iterator[ProofRecord]:
        rows, labels = self._of_class, self.region_complex.region_labels(self.work)
        spared = {label: int(rows[label][largest]) for label, largest, walk in joins if walk is None}
        yield {"spared": list(spared.values())}
        crossings = (
            ((rows[label][anchor], unit, wall), tree)
            for label, _, walk in joins
            if walk
            for (anchor, unit, wall), tree in walk.trees.items()
            if labels[rows[label][anchor]] != labels[spared[label]]
        )
        yield from _crossings(crossings)

    def _logged(self, stage: str) -> SpooledList:
        """Return a stage's evidence, searching again if the first search did not keep it."""
        from sdn_exact.geometry.lp import tasks

        forms, keys, known = self.region_complex.forms, self.region_complex.keys, self.region_complex.known
        log = known.log = known.log or EvidenceLog()
        if stage not in log and stage == "regions":
            tasks.list_regions(forms, SearchState(keys[:0], log=log), self.work, len(keys), tasks.Watchers())
        elif stage not in log and stage == "edges":
            tasks.edges(forms, keys, self.work, log)
        elif stage not in log:
            list(tasks.join_classes(forms, SearchState(keys, roots=np.full(len(keys), -1), log=log), self.work))
        return log[stage]


def _gathered(entries: Iterable[tuple[Any, Any]], size: Callable[[Any], int] = len) -> Iterator[list[tuple[Any, Any]]]:
    """Group entries, whose second items are their words, until there are enough to fill a record."""
    batch, total = [], 0
    for entry in entries:
        batch.append(entry)
        total += size(entry[1]) + 10
        if total > _WORDS_AT_ONCE:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _crossings(entries: Iterable[tuple[Any, Any]]) -> Iterator[ProofRecord]:
    for batch in _gathered(entries):
        starts, trees = zip(*batch)
        yield from tables("crossings", *np.array(starts, np.int64).T, lists_of(trees))
