"""The prover's side of an argument: a record for each question that it raises."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from sdn_exact.geometry.problems import problem_of
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.questions import Argument, Conclusion, Question
from sdn_exact.obligations.systems import ClauseSystem
from sdn_exact.obligations.trees import REFUTED
from sdn_exact.proofs.records import words
from sdn_solvers.evidence import Point

Result = TypeVar("Result")
Answering = Generator[ProofRecord, None, Result]
"""Yields the records that answer a question, and returns the reply that the checker will find in them."""


def answer_all(argument: Argument[Conclusion], answer: Callable[[Question], Answering[Any]]) -> Answering[Conclusion]:
    """Yield the records of a whole proof as they are made, and return its conclusion."""
    reply = None
    while True:
        try:
            question = argument.send(reply)
        except StopIteration as end:
            return end.value
        reply = yield from answer(question)


def gathered(answering: Answering[Result]) -> tuple[list[ProofRecord], Result]:
    """Return all the records at once, and the result."""
    records = []
    while True:
        try:
            records.append(next(answering))
        except StopIteration as end:
            return records, end.value


def has_point(system: ClauseSystem, compiled: bool = False) -> Answering[bool]:
    """Answer `HasPoint` by the exact search. `compiled` lets floats try first, which loads numba."""
    # Imported here, since a proof by cells needs no LP solver.
    from sdn_exact.geometry.lp.exact_search import tree_of
    from sdn_solvers.clause_search import ClauseSearch

    problem, answer = problem_of(system), None
    if compiled:
        from sdn_solvers.filtered_lp import FilteredLP

        answer = FilteredLP(problem).decide(problem.clauses)
    if isinstance(answer, list):
        yield {"answer": [REFUTED, *answer]}
        return False
    exact = answer or ClauseSearch(problem, compiled=compiled).decide()
    yield {"answer": words(tree_of(exact))}
    return isinstance(exact, Point)
