"""The pieces of work that a search hands to its workers. Each is pure, and takes a fraction of a second."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound import workspace as state
from sdn_exact.specs.branch_and_bound.exact import Division, Record, advance, confirm
from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring, rounded, wire
from sdn_exact.specs.branch_and_bound.sampling import best_sample
from sdn_solvers.matrix import Array, Vector

_BUDGET = 4e7  # in the units of `Scratch.work`
_TRACE_A_LEVEL = 2500
_MOST_LEVELS, _LEVEL_BYTES = 100, 1 << 28
_MOST_VARIABLES = 2000
_LONG_VISIT_ENTRIES = 150_000  # With more, the relaxation of a single branch can outlast a timeout's grace.
_SAMPLES, _FEWEST_SAMPLES, _GENERATIONS = 192, 16, 12
_SAMPLED_WEIGHTS = 2 * 10**7


class Method(Enum):
    SAMPLE, FLOATS, EXACT = range(3)


class Open(NamedTuple):
    """A branch without its circuit, and how to go on with it."""

    lower: Array
    upper: Array
    known: Array
    method: Method
    promise: float = 0.0
    history: Array | None = None  # what the search above it has learnt about splits

    @staticmethod
    def of(branch: Branch, promise: float = 0.0, history: Array | None = None) -> Open:
        bounds = np.array(branch.lower), np.array(branch.upper)
        return Open(*bounds, np.array(branch.known, np.int8), Method.FLOATS, promise, history)

    def on(self, circuit: Circuit) -> Branch:
        return Branch(circuit, self.lower.tolist(), self.upper.tolist(), self.known.tolist())


class Task(NamedTuple):
    """`rise` is added to the threshold of a query whose greatest excess is wanted, and is None for any other."""

    case: int
    branch: Open
    rise: Fraction | None = None
    seed: int = 0
    effort: float = 1.0  # a multiple of the usual budget

    def by(self, method: Method) -> Task:
        return self._replace(branch=self.branch._replace(method=method))


class Outcome(NamedTuple):
    """The first steps of the branch's proof, the branches that they leave open, and perhaps a point of the query."""

    steps: Array | Record | None
    branches: list[Open]
    point: Vector | None = None

    def records(self) -> Iterator[Record]:
        if isinstance(self.steps, dict):
            yield self.steps
        elif self.steps is not None:
            yield from _decoded(self.steps.tolist())


class Problem:
    """A query, with the arrays that its tasks share."""

    def __init__(self, query: Query) -> None:
        self.query = query

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.query,)

    @cached_property
    def wiring(self) -> Wiring:
        return wire(self.query)

    @cached_property
    def variables(self) -> int:
        """The size of the largest relaxation that the compiled search solves."""
        return min(_MOST_VARIABLES, 1 + len(self.wiring.steps) + int((np.ptp(self.wiring.slopes, axis=1) > 0).sum()))

    @property
    def weight_count(self) -> int:
        return int((self.wiring.stops - self.wiring.starts).sum())

    def raised(self, rise: Fraction) -> Problem:
        """Return the problem whose threshold is higher by `rise`."""
        (index, scale), circuit = self.query.excess, self.query.circuit.copy()
        bias = self.wiring.bias.copy()
        form = circuit.nodes[index].form - min(rise / scale, Fraction(2))
        circuit.nodes[index] = circuit.nodes[index]._replace(form=form)
        bias[index] = rounded(form.terms.get(ONE, 0), form.denominator)
        problem = Problem(replace(self.query, circuit=circuit))
        problem.variables = self.variables
        problem.wiring = self.wiring._replace(bias=bias, excess=index)
        return problem


def perform(problems: Mapping[int, Problem], task: Task) -> Outcome:
    problem, branch = problems[task.case], task.branch
    if task.rise is not None:
        # A lower bound on the excess was proved for a lower threshold, and an upper bound stays true.
        problem, branch = problem.raised(task.rise), branch._replace(lower=branch.lower.copy())
        branch.lower[problem.wiring.excess] = 0
    if branch.method == Method.SAMPLE:
        return Outcome(None, [], _sample(problem, branch, task.seed))
    return _step_exactly(problem, branch) if branch.method == Method.EXACT else _descend(problem, branch, task.effort)


def _sample(problem: Problem, branch: Open, seed: int) -> Vector | None:
    circuit = problem.query.circuit
    groups = [[i for member in group for i in circuit.variables[member].variables] for group in circuit.box.one_hot]
    bounds = branch.lower[: circuit.inputs], branch.upper[: circuit.inputs]
    size = min(_SAMPLES, _FEWEST_SAMPLES + _SAMPLED_WEIGHTS // (1 + problem.weight_count))
    point = best_sample(problem.wiring, *bounds, [*filter(None, groups)], seed, size, _GENERATIONS)
    return None if point is None else confirm(problem.query, point.tolist())


def _step_exactly(problem: Problem, branch: Open) -> Outcome:
    result = advance(problem.query, branch.on(problem.query.circuit))
    if not isinstance(result, Division):
        return Outcome(None, [branch._replace(method=Method.FLOATS)], result)
    return Outcome(result.record, [Open.of(child, branch.promise, branch.history) for child in result.branches])


def _descend(problem: Problem, branch: Open, effort: float) -> Outcome:
    from sdn_exact.specs.branch_and_bound.depth_first import CANDIDATE, PAUSED

    status, steps, branches, proposed = _compiled(problem, branch, effort * _BUDGET, _MOST_LEVELS)
    point = confirm(problem.query, proposed.tolist()) if status == CANDIDATE else None
    if status != PAUSED and point is None:
        branches[0] = branches[0]._replace(method=Method.EXACT)
    return Outcome(steps, branches, point)


def narrowed(problem: Problem, branch: Open) -> Open | None:
    """Return a branch with tighter bounds, or None if it is proved empty. The query's goal must hold everywhere."""
    _, _, branches, _ = _compiled(problem, branch, 1.0, 3)
    return branches[0] if branches else None


def _compiled(problem: Problem, branch: Open, budget: float, levels: int) -> tuple[int, Array, list[Open], Array]:
    from sdn_exact.specs.branch_and_bound.depth_first import descend
    from sdn_solvers.compiled import call

    wiring, nodes, conditions, variables = problem.wiring, len(branch.lower), len(branch.known), problem.variables
    levels = min(levels, _LEVEL_BYTES // (8 * variables**2))
    stack = state.new_stack(nodes, conditions, levels, _TRACE_A_LEVEL * levels + 16 * nodes)
    stack.lower[0], stack.upper[0], stack.known[0], stack.promise[0] = (*branch[:3], branch.promise)
    scratch, programs = state.new_scratch(nodes, conditions), state.new_relaxations(nodes, variables, levels)
    if branch.history is not None:
        scratch.history[:] = branch.history
    hull, is_long = state.new_hull(nodes, conditions), nodes * variables > _LONG_VISIT_ENTRIES
    status, count = call(descend, wiring, stack, hull, scratch, programs, budget, is_long=is_long)
    branches = [
        Open(lower.copy(), upper.copy(), known.copy(), Method.FLOATS, promise, scratch.history)
        for lower, upper, known, promise in zip(stack.lower, stack.upper, stack.known, stack.promise[:count])
    ][::-1]
    return status, stack.trace[1 : int(stack.trace[0])].copy(), branches, scratch.point[: len(wiring.steps)]


def _decoded(trace: list[float]) -> Iterator[Record]:
    entries = iter(trace)
    for kind in entries:
        if kind == state.CONFLICT:
            yield {"conflict": True}
        elif kind == state.SPLIT:
            yield {"split": int(next(entries))}
        elif kind == state.CUT:
            yield {"cut": int(next(entries)), "at": next(entries), "first": "above" if next(entries) else "below"}
        else:
            pairs = [[int(next(entries)), next(entries)] for _ in range(int(next(entries)))]
            if kind == state.REFUTE:
                yield {"refute": pairs}
            else:
                lower, upper = ([[code // 2, bound] for code, bound in pairs if code % 2 == side] for side in (0, 1))
                yield {"lower": lower, "upper": upper}
