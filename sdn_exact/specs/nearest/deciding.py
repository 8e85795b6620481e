"""Putting a record's queries to the branch and bound, so that exact arithmetic is needed only next to the optimum.

Whether anything is nearer than the nearest input is a tie, which floats cannot decide. So cuts first part a tiny box
around that input from the rest of the ball. Floats refute the rest, and in the tiny box hardly a neuron is unstable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.query import Query
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, Subproblem, Task, TaskResult, perform
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import poll

Steps = Callable[[], Iterable[ProofRecord]]
Engine = Callable[[Sequence[Query]], "Vector | Steps"]
"""Returns an input that meets one of the queries; or else the steps that refute each, after its `case` record."""

TINY_BOX = 2.0**-13
"""Its radius, as a share of the ball's width."""


def decide(engine: Engine, query: Query, tie: Vector | None = None) -> Vector | Steps:
    """Return an input that meets a query, or the steps of the proof that none does. `tie` only just fails to."""
    cuts, parts = ([], [query]) if tie is None or not Branch.root(query).settle() else _cut_around(query, tie)
    answer = engine(parts)
    return answer if isinstance(answer, tuple) else _Joined(cuts, answer)


def _cut_around(query: Query, tie: Vector) -> tuple[list[ProofRecord], list[Query]]:
    """Return the cuts, and the part that each takes off the query's box; and last, the part that is left."""
    circuit, cuts, parts = query.circuit, list[ProofRecord](), list[Query]()
    lower, upper = map(list, query.within or ([0.0] * circuit.inputs, circuit.tops))
    implied = {i for group in circuit.box.one_hot for i in group if not tie[i]}
    nodes = [node for i, x in enumerate(circuit.variables) if i not in implied for node in x.variables]
    values = [*map(float, query.inputs(tie))]
    if any(circuit.steps[node] and not lower[node] <= values[node] <= upper[node] for node in nodes):
        return [], [query]
    for node in nodes:
        step = circuit.steps[node]
        room = 0 if step else TINY_BOX * (upper[node] - lower[node])
        low, high = values[node] - room, values[node] + room
        if lower[node] < low < upper[node] + step:
            cuts.append({"cut": node, "at": low - step, "first": "below"})
            parts.append(replace(query, within=(lower[:], [*upper[:node], low - step, *upper[node + 1 :]])))
            lower[node] = low
        if lower[node] - step < high < upper[node]:
            cuts.append({"cut": node, "at": high, "first": "above"})
            parts.append(replace(query, within=([*lower[:node], high + step, *lower[node + 1 :]], upper[:])))
            upper[node] = high
    return cuts, [*parts, replace(query, within=(lower, upper))]


@dataclass(frozen=True)
class _Joined:
    """Calling it yields each cut, and then the steps of the part that it takes off."""

    cuts: list[ProofRecord]
    parts: Steps

    def __call__(self) -> Iterator[ProofRecord]:
        for record in self.parts():
            if "case" not in record:
                yield record
            elif record["case"] < len(self.cuts):
                yield self.cuts[record["case"]]


@dataclass(frozen=True)
class _Results:
    """Calling it yields the steps of these tasks."""

    results: list[TaskResult]

    def __call__(self) -> Iterator[ProofRecord]:
        return (record for result in self.results for record in result.records())


def depth_first(queries: Sequence[Query], between_tasks: Callable[[], None] = poll) -> Vector | Steps:
    """An engine that has no sampling, queue or workers. Those would cost more than an easy query itself."""
    results = []
    for case, query in enumerate(queries):
        results.append(TaskResult({"case": case}, []))
        root, prepared = Branch.root(query), {case: PreparedQuery(query)}
        branches = [Subproblem.of(root)] if root.settle() else []
        if not branches:
            results.append(TaskResult({"conflict": True}, []))
        while branches:
            between_tasks()
            result = perform(prepared, Task(case, branches.pop()))
            if result.point is not None:
                return query.vectors(result.point)[0]
            results.append(TaskResult(result.steps, []))
            branches += reversed(result.branches)
    return _Results(results)


def side_by_side(work: Work, queries: Sequence[Query]) -> Vector | Steps:
    """An engine that has all the workers."""
    search = BranchAndBound(queries, work)
    found = search.first_point()
    return search.records if found is None else found[0].vectors(found[1])[0]
