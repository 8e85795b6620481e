"""Proving by running the checker's own argument, and answering each of its questions with the exact search."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sdn_exact.checker.cases import literal
from sdn_exact.checker.kernel import Case, Point
from sdn_exact.checker.stream import Evidence, Record
from sdn_exact.model.trees import REFUTED
from sdn_exact.proofs.proof import words
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.matrix import Matrix


def problem_of(case: Case) -> FeasibilityProblem:
    common = math.lcm(*{denominator for _, denominator in case.forms.values()})
    forms = np.zeros((max(case.forms, default=0) + 1, case.dimension + 1), dtype=object)
    for hyperplane, (row, denominator) in case.forms.items():
        forms[hyperplane] = [entry * (common // denominator) for entry in row]
    clauses = (*((code,) for code in sorted(case.rows)), *case.clauses)
    return FeasibilityProblem(
        Matrix(forms, common), tuple(tuple(map(literal, clause)) for clause in clauses), case.plane
    )


class Recorder(Evidence):
    """`hints` supplies every record but the answers, by name. `compiled` lets floats try first, which loads numba."""

    def __init__(self, compiled: bool = False, **hints: Callable[..., Any]) -> None:
        self.compiled, self.hints = compiled, hints
        self.records: list[Record] = []

    def take(self, name: str, *about: Any) -> Any:
        self.records.append({name: self.hints[name](*about)})
        return self.records[-1][name]

    def decide(self, case: Case) -> Point | None:
        from sdn_exact.geometry.lp.exact_search import tree_of
        from sdn_solvers import evidence
        from sdn_solvers.clause_search import ClauseSearch

        problem, answer = problem_of(case), None
        if self.compiled:
            from sdn_solvers.filtered_lp import FilteredLP

            answer = FilteredLP(problem).decide(problem.clauses)
        if isinstance(answer, list):
            self.records.append({"answer": [REFUTED, *answer]})
            return None
        exact = answer or ClauseSearch(problem, compiled=self.compiled).decide()
        self.records.append({"answer": words(tree_of(exact))})
        return Matrix.of([*exact.coordinates, 1]).numerators.tolist() if isinstance(exact, evidence.Point) else None

    def drained(self) -> Iterable[Record]:
        records, self.records = self.records, []
        return records
