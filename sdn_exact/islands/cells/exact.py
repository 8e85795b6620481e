"""Exact arithmetic for the sums and leaves of a cover that floats leave unsettled."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise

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

    def __init__(self, forms: Forms, entry: CoverEntry, certificates: DeferredCertificates) -> None:
        self._problem, self._entry, self._certificates = region_problem(forms, entry.part.key), entry, certificates
        clauses = [[*map(code_of, clause)] for clause in self._problem.clauses]
        self._rows = {clause[0] for clause in clauses if len(clause) == 1}
        self._clauses = [clause for clause in clauses if len(clause) > 1]
        self._sizes, self._terms, self._weights = list[int](), list[int](), list[int]()
        self.solves = 0

    def completed(self) -> CoverEntry:
        """Find the weights of the deferred sums. Replace each leaf that is unsettled, or whose sum has no weights."""
        entry = self._entry
        terms, weights, starts = entry.terms.tolist(), entry.weights.tolist(), np.cumsum([0, *entry.sizes]).tolist()
        renumbered = {
            FIRST_SUM + 2 * number: self._kept_sum(terms[start:stop], weights[start:stop])
            for number, (start, stop) in enumerate(pairwise(starts))
        }
        words = [renumbered.get(word, word) for word in entry.tree.tolist()]
        found, tree = leaves(words, code_set(entry.part.codes)), list[int]()
        for word in words:
            assumed = next(found)[1] if word >= 0 else 0
            tree += self._subtree(self._rows.union(codes_in(assumed))) if word == UNSETTLED else [word]
        return entry._replace(
            tree=np.array(tree),
            sizes=np.array(self._sizes, np.int64),
            terms=np.array(self._terms, np.int64),
            weights=np.array(self._weights, object),
        )

    @cached_property
    def _lp(self) -> ExactLP:
        return ExactLP(self._problem.forms)

    def _kept_sum(self, terms: list[int], weights: list[int]) -> int:
        """Return the leaf that stands for one of the compiled search's sums."""
        if any(weights):
            return self._add_sum(terms, weights)
        poll()
        leaf = self._certificates.leaf(self._entry.part.key, self._entry.part.key, terms, None)
        return self._add_refutation(leaf) if leaf else UNSETTLED

    def _add_refutation(self, words: list[int]) -> int:
        hyperplanes, weights = words[1::2], words[2::2]
        return self._add_sum([*map(row_code, hyperplanes, weights)], [*map(abs, weights)])

    def _add_sum(self, terms: list[int], weights: list[int]) -> int:
        self._sizes.append(len(terms))
        self._terms += terms
        self._weights += weights
        return FIRST_SUM + 2 * (len(self._sizes) - 1)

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
            return [self._add_refutation(tree_of(answer)[1:])]
        if not unmet:
            return [CELL]
        code = min(unmet, key=len)[0]
        return [-1 - code, *self._subtree(assumed | {code}), *self._subtree(assumed | {code ^ 1})]
