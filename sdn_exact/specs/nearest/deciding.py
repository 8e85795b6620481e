"""Putting a record's queries to the branch and bound, so that exact arithmetic is needed only next to the optimum.

Whether anything is nearer than the nearest input is a tie, which floats cannot decide. So cuts first part a tiny box
around that input from the rest of the ball. Floats refute the rest, and in the tiny box hardly a neuron is unstable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.query import Query
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.branch_and_bound.tasks import PreparedQuery, Subproblem, Task, TaskResult, perform
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import poll

Bounds = tuple[list[float], list[float]]
Steps = Callable[[], Iterable[ProofRecord]]
Engine = Callable[[Sequence[Query]], "Vector | Steps"]
"""Returns an input that meets one of the queries; or else the steps that refute each, after its `case` record."""

MOST_CUT_INPUTS = 32
"""Each real input costs two cuts. With more of them, it is quicker to split neurons until an exact LP ends the tie."""
_TINY_BOX = 2.0**-13  # its radius, as a share of the ball's width
_NARROW = 2.0**-48  # An input whose bounds differ by no more than rounding is not cut.


def decide(engine: Engine, query: Query, tie: Vector | None = None) -> Vector | Steps:
    """Return an input that meets a query, or the steps of the proof that none does. `tie` only just fails to."""
    circuit, cuts = query.circuit, None
    if tie is not None and circuit.steps.count(0) <= MOST_CUT_INPUTS and Branch.root(query).settle():
        bounds = query.within or ([0.0] * circuit.inputs, circuit.tops)
        cuts = parts_around(circuit, bounds, tie, [*map(float, query.inputs(tie))])
    answer = engine([query] if cuts is None else [replace(query, within=part) for part in (*cuts.parts, cuts.rest)])
    return answer if isinstance(answer, tuple) else _Joined([] if cuts is None else cuts.records, answer)


class Cuts(NamedTuple):
    """Some steps of a proof, the part that each takes off a box, and what they leave."""

    records: list[ProofRecord]
    parts: list[Bounds]
    rest: Bounds


def parts_around(
    circuit: Circuit, bounds: tuple[Sequence[float], Sequence[float]], tie: Vector, values: Sequence[float]
) -> Cuts | None:
    """Cut a box down to a tiny one about an input, at which the circuit's inputs have about these `values`.

    In what is left, whole inputs can have only their values there. Return None if the box excludes those.
    """
    (lower, upper), records, parts = map(list, bounds), list[ProofRecord](), list[Bounds]()
    if any(step and not low <= value <= high for step, low, value, high in zip(circuit.steps, lower, values, upper)):
        return None
    implied = {
        node for group in circuit.box.one_hot for i in group if not tie[i] for node in circuit.variables[i].terms
    }
    for node, (step, value) in enumerate(zip(circuit.steps, values)):
        if node in implied or (not step and upper[node] - lower[node] <= _NARROW * upper[node]):
            continue
        room = 0 if step else _TINY_BOX * (upper[node] - lower[node])
        low, high = value - room, value + room
        if lower[node] < low < upper[node] + step:
            records.append({"cut": node, "at": low - step, "first": "below"})
            parts.append((lower[:], [*upper[:node], low - step, *upper[node + 1 :]]))
            lower[node] = low
        if lower[node] - step < high < upper[node]:
            records.append({"cut": node, "at": high, "first": "above"})
            parts.append(([*lower[:node], high + step, *lower[node + 1 :]], upper[:]))
            upper[node] = high
    return Cuts(records, parts, (lower, upper))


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
