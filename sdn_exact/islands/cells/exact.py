"""Exact arithmetic for the sums and leaves of a cover that floats leave unsettled."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from sdn_exact.geometry.lp.exact_search import DeferredCertificates, tree_of
from sdn_exact.geometry.problems import region_problem
from sdn_exact.islands.cells.entries import CoverEntry
from sdn_exact.islands.cells.workspace import UNSETTLED
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.guard_trees import CELL, CONFLICT, FIRST_SUM, POSTPONED, code_set, codes_in, leaves
from sdn_solvers.evidence import Farkas
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import code_of, literal_of, row_code
from sdn_solvers.stopping import poll

_MOST_SOLVES = 48  # for one entry; the parts that are then left are postponed


class ExactCompletion:
    """Completes one entry. An exact search places no guards: it returns every cell that it cannot refute as narrow."""

    def __init__(self, forms: Forms, entry: CoverEntry) -> None:
        self._problem, self._entry = region_problem(forms, entry.part.key), entry
        clauses = [[*map(code_of, clause)] for clause in self._problem.clauses]
        self._rows = {clause[0] for clause in clauses if len(clause) == 1}
        self._clauses = [clause for clause in clauses if len(clause) > 1]
        self._sums: list[list[int]] = []
        self.solves = 0

    def completed(self, deferred: list[int], certificates: DeferredCertificates) -> CoverEntry:
        """Find the weights of the deferred sums. Replace each leaf that is unsettled, or whose sum has no weights."""
        entry, key = self._entry, self._entry.part.key
        terms, starts = entry.terms.tolist(), (2 * np.cumsum([0, *entry.sizes])).tolist()
        renumbered: dict[int, int] = {}
        for number in range(len(entry.sizes)):
            pairs = terms[starts[number] : starts[number + 1]]
            if number in deferred:
                poll()
                leaf = certificates.leaf(key, key, [*map(row_code, pairs[::2], pairs[1::2])], None)
                pairs = leaf[1:] if leaf else []
            renumbered[FIRST_SUM + 2 * number] = self._add_sum(pairs) if pairs else UNSETTLED
        words = [renumbered.get(word, word) for word in entry.tree.tolist()]
        found, tree = leaves(words, code_set(entry.part.codes)), list[int]()
        for word in words:
            assumed = next(found)[1] if word >= 0 else 0
            tree += self._subtree(self._rows.union(codes_in(assumed))) if word == UNSETTLED else [word]
        return entry._replace(
            tree=np.array(tree),
            sizes=np.array([len(pairs) // 2 for pairs in self._sums], np.int64),
            terms=np.array([word for pairs in self._sums for word in pairs], object),
        )

    @cached_property
    def _lp(self) -> ExactLP:
        return ExactLP(self._problem.forms)

    def _add_sum(self, pairs: list[int]) -> int:
        self._sums.append(pairs)
        return FIRST_SUM + 2 * (len(self._sums) - 1)

    def _subtree(self, assumed: set[int]) -> list[int]:
        unmet = [
            [code for code in clause if code ^ 1 not in assumed]
            for clause in self._clauses
            if assumed.isdisjoint(clause)
        ]
        if not all(unmet):
            return [CONFLICT]
        if self.solves >= _MOST_SOLVES:
            return [POSTPONED]
        poll()
        self.solves += 1
        answer = self._lp.point([*map(literal_of, sorted(assumed))])
        if isinstance(answer, Farkas):
            return [self._add_sum(tree_of(answer)[2:])]
        if not unmet:
            return [CELL]
        code = min(unmet, key=len)[0]
        return [-1 - code, *self._subtree(assumed | {code}), *self._subtree(assumed | {code ^ 1})]
