"""The records of evidence by search trees, from the log that the LP geometry keeps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.state import EvidenceLog, SearchState, SpooledList
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import RegionsByTrees
from sdn_exact.obligations.trees import WITNESS
from sdn_exact.proofs.records import chunked, words
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array


class TreeWriter:
    def __init__(self, region_complex: RegionComplex, work: Work) -> None:
        self.region_complex, self.work = region_complex, work

    def records(self, question: RegionsByTrees) -> Iterator[ProofRecord]:
        """Yield all that answers the question, after the list of regions."""
        if not self.region_complex.keys.size:  # A network without units has one region, the whole domain.
            yield {"trees": [[[], [WITNESS, *[0] * self.region_complex.forms.dimension]]]}
            return
        joins = self._logged("joins") if question.with_region_components and not question.with_edges else ()
        yield from chunked("links", self._links(joins))
        trees = ([list(prefix), words(tree)] for batch in self._logged("regions") for prefix, tree in batch)
        yield from chunked("trees", trees)
        if question.with_edges:
            logged = self._logged("edges")
            yield from chunked(
                "crossings", ([*start, words(tree)] for batch in logged for start, tree in batch.items())
            )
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

    def _separations(self, joins: Iterable[Any]) -> Iterator[ProofRecord]:
        rows, labels = self._of_class, self.region_complex.region_labels(self.work)
        spared = {label: int(rows[label][largest]) for label, largest, walk in joins if walk is None}
        yield {"spared": list(spared.values())}
        crossings = (
            [int(rows[label][anchor]), unit, wall, words(tree)]
            for label, _, walk in joins
            if walk
            for (anchor, unit, wall), tree in walk.trees.items()
            if labels[rows[label][anchor]] != labels[spared[label]]
        )
        yield from chunked("crossings", crossings)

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
