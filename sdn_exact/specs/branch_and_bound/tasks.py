"""The pieces of work that a search hands to its workers. Each is pure, and takes a fraction of a second."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sdn_exact.checker.float_bounds import FloatCircuit
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.float_forms import rounded
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.query import Query
from sdn_exact.runtime.solvers import HIGHS, chosen_solver
from sdn_exact.specs.branch_and_bound import workspace
from sdn_exact.specs.branch_and_bound.exact import ExactStep, Record, advance, confirm
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit, flatten
from sdn_exact.specs.branch_and_bound.plain import halved, tighten
from sdn_exact.specs.branch_and_bound.sampling import best_sample
from sdn_solvers.matrix import Array, Vector

_BUDGET = 4e7  # in the units of `Scratch.spent`
_TRACE_A_LEVEL = 2500
_MOST_LEVELS, _LEVEL_BYTES = 100, 1 << 28
_MOST_VARIABLES = 2000
_MOST_TIGHTENED = 400  # variables
_TRIAL_EFFORT, _TIGHTENING_EFFORT = 0.25, 8
_LONG_VISIT_ENTRIES = 150_000  # With more, the relaxation of a single branch can outlast a timeout's grace.
_SAMPLES, _FEWEST_SAMPLES, _GENERATIONS = 192, 16, 12
_SAMPLED_WEIGHTS = 2 * 10**7


class Method(Enum):
    SAMPLE, FLOATS, EXACT = range(3)


class Subproblem(NamedTuple):
    """A branch without its circuit, and how to go on with it."""

    lower: Array
    upper: Array
    known: Array
    method: Method
    priority: float = 0.0  # how near its parent's best point came to the goal
    pseudocosts: Array | None = None  # what the search above it has learnt about splits

    @staticmethod
    def of(branch: Branch, priority: float = 0.0, pseudocosts: Array | None = None) -> Subproblem:
        bounds = np.array(branch.lower), np.array(branch.upper)
        return Subproblem(*bounds, np.array(branch.known, np.int8), Method.FLOATS, priority, pseudocosts)

    def on(self, circuit: Circuit) -> Branch:
        return Branch(circuit, self.lower.tolist(), self.upper.tolist(), self.known.tolist())


class Task(NamedTuple):
    """Work on one branch. Where the greatest excess is wanted, only an excess above `threshold` counts."""

    case: int
    branch: Subproblem
    threshold: Fraction | None = None
    seed: int = 0
    effort: float = 1.0  # a multiple of the usual budget
    solver: str | None = None  # by default, that of the enclosing work

    def by(self, method: Method) -> Task:
        return self._replace(branch=self.branch._replace(method=method))


class TaskResult(NamedTuple):
    """The first steps of the branch's proof, the branches that they leave open, and perhaps a point of the query."""

    steps: Array | Record | list[Record] | None
    branches: list[Subproblem]
    point: Vector | None = None

    def records(self) -> Iterator[Record]:
        if isinstance(self.steps, dict):
            yield self.steps
        elif isinstance(self.steps, list):
            yield from self.steps
        elif self.steps is not None:
            yield from _decoded(self.steps.tolist())


_latest: WeakKeyDictionary[Circuit, tuple[object, FlatCircuit]] = WeakKeyDictionary()


def flat_of(query: Query) -> FlatCircuit:
    """Flatten a query. The latest result is kept while its circuit lives, since the parts of one box share it."""
    circuit = query.circuit
    source = (circuit.nodes[:], len(circuit.conditions), len(circuit.links), query.given, query.goal)
    kept = _latest.get(circuit)
    if kept is None or kept[0] != source:
        _latest.clear()
        kept = _latest[circuit] = source, flatten(query)
    return kept[1]


class PreparedQuery:
    """A query, with the arrays that its tasks share."""

    def __init__(self, query: Query) -> None:
        self.query = query

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedQuery, (self.query,)

    @cached_property
    def flat(self) -> FlatCircuit:
        return flat_of(self.query)

    @cached_property
    def floats(self) -> FloatCircuit:
        return FloatCircuit(self.query.circuit)

    @cached_property
    def variables(self) -> int:
        """The size of the largest relaxation that the compiled search solves."""
        slopes = [side[name] for side in (self.flat.rising, self.flat.falling) for name in ("first", "second")]
        return min(_MOST_VARIABLES, 1 + len(self.flat.steps) + int(np.count_nonzero(np.ptp(slopes, axis=0))))

    @property
    def gains_from_lp_bounds(self) -> bool:
        """They pay for plain hinges. With few inputs, halving their box tightens the neurons for less."""
        is_plain = not (self.flat.has_switches or self.query.circuit.links)
        return is_plain and not self.flat.few_inputs and self.variables <= _MOST_TIGHTENED

    @property
    def weight_count(self) -> int:
        return int((self.flat.stops - self.flat.starts).sum())

    def raised(self, threshold: Fraction) -> PreparedQuery:
        """Return the query whose goal is an excess above `threshold`, and not merely above 0."""
        (index, scale), circuit = self.query.excess, self.query.circuit.copy()
        bias = self.flat.bias.copy()
        form = circuit.nodes[index].form - min(threshold / scale, Fraction(2))
        circuit.nodes[index] = circuit.nodes[index]._replace(form=form)
        bias[index] = rounded(form.terms.get(ONE, 0), form.denominator)
        prepared = PreparedQuery(replace(self.query, circuit=circuit))
        prepared.variables = self.variables
        prepared.flat = self.flat._replace(bias=bias, excess=index)
        return prepared


def perform(queries: Mapping[int, PreparedQuery], task: Task) -> TaskResult:
    prepared, branch = queries[task.case], task.branch
    if task.threshold is not None:
        prepared = prepared.raised(task.threshold)  # An upper bound on the excess stays true, and it has no other.
    if branch.method == Method.SAMPLE:
        return TaskResult(None, [], _sample(prepared, branch, task.seed))
    if branch.method == Method.EXACT:
        return _step_exactly(prepared, branch)
    if chosen_solver(task.solver) == HIGHS:
        return _step_plainly(prepared, branch)
    if task.threshold is not None and prepared.gains_from_lp_bounds:
        return _search_with_lp_bounds(prepared, branch)
    return _search_in_floats(prepared, branch, task.effort)


def sample_point(query: Query, seed: int, climb: bool = False) -> Vector | None:
    """Return a point of a query, if sampling finds one. With `climb`, go on to raise the goal's margin."""
    prepared = PreparedQuery(query)
    if climb:  # Sampling stops at its first point unless the greatest value of some node is wanted.
        prepared.flat = prepared.flat._replace(excess=0)
    return _sample(prepared, Subproblem.of(Branch.root(query)), seed)


def _sample(prepared: PreparedQuery, branch: Subproblem, seed: int) -> Vector | None:
    circuit = prepared.query.circuit
    groups = [[i for member in group for i in circuit.variables[member].variables] for group in circuit.box.one_hot]
    bounds = branch.lower[: circuit.inputs], branch.upper[: circuit.inputs]
    size = min(_SAMPLES, _FEWEST_SAMPLES + _SAMPLED_WEIGHTS // (1 + prepared.weight_count))
    point = best_sample(prepared.flat, *bounds, [*filter(None, groups)], seed, size, _GENERATIONS)
    return None if point is None else confirm(prepared.query, point.tolist())


def _step_exactly(prepared: PreparedQuery, branch: Subproblem) -> TaskResult:
    result = advance(prepared.query, branch.on(prepared.query.circuit))
    if not isinstance(result, ExactStep):
        return TaskResult(None, [branch._replace(method=Method.FLOATS)], result)
    children = [Subproblem.of(child, branch.priority, branch.pseudocosts) for child in result.branches]
    return TaskResult(result.record, children)


def _step_plainly(prepared: PreparedQuery, branch: Subproblem) -> TaskResult:
    records, tightened = _tightened_plainly(prepared, branch)
    if tightened is None:
        return TaskResult([*records, {"conflict": True}], [])
    cut = halved(tightened.on(prepared.query.circuit), prepared.flat.few_inputs)
    result = TaskResult(cut.record, [*map(Subproblem.of, cut.branches)]) if cut else _step_exactly(prepared, tightened)
    return result._replace(steps=[*records, *result.records()])


def _tightened_plainly(prepared: PreparedQuery, branch: Subproblem) -> tuple[list[Record], Subproblem | None]:
    narrowing = branch.on(prepared.query.circuit)
    records = tighten(prepared.floats, narrowing, prepared.flat.excess)
    return records, Subproblem.of(narrowing, branch.priority) if narrowing.settle() else None


def _search_in_floats(prepared: PreparedQuery, branch: Subproblem, effort: float) -> TaskResult:
    from sdn_exact.specs.branch_and_bound.depth_first import CANDIDATE, PAUSED

    status, steps, branches, proposed = _compiled(prepared, branch, effort * _BUDGET, _MOST_LEVELS)
    point = confirm(prepared.query, proposed.tolist()) if status == CANDIDATE else None
    if status != PAUSED and point is None:
        branches[0] = branches[0]._replace(method=Method.EXACT)
    return TaskResult(steps, branches, point)


def _search_with_lp_bounds(prepared: PreparedQuery, branch: Subproblem) -> TaskResult:
    """Try a short search. If that does not end, drop it: tighten the branch by LPs instead, and divide it once."""
    trial = _search_in_floats(prepared, branch, _TRIAL_EFFORT)
    if not trial.branches or trial.point is not None or trial.branches[0].method == Method.EXACT:
        return trial
    if branch.pseudocosts is None:  # Before any split the LPs gain little, and a first bound is wanted soon.
        return _search_in_floats(prepared, branch, 1 / _BUDGET)
    steps, tightened = _tightened(prepared, branch._replace(pseudocosts=trial.branches[0].pseudocosts))
    if tightened is None:
        return TaskResult(steps, [])
    divided = _search_in_floats(prepared, tightened, 1 / _BUDGET)
    return divided._replace(steps=np.concatenate([steps, divided.steps]))


def _tightened(prepared: PreparedQuery, branch: Subproblem) -> tuple[Array, Subproblem | None]:
    """Return the trace of `tighten_by_lp`, and the branch that it leaves open, if any."""
    from sdn_exact.specs.branch_and_bound.lp_tightening import tighten_by_lp
    from sdn_solvers.compiled import call

    nodes, conditions, variables = len(branch.lower), len(branch.known), prepared.variables
    stack = workspace.new_stack(nodes, conditions, 2, 4 * (variables + 8) * (nodes + 4))
    stack.lower[0], stack.upper[0], stack.known[0] = branch.lower, branch.upper, branch.known
    bounds, scratch = workspace.new_node_bounds(nodes, conditions), workspace.new_scratch(nodes, conditions)
    lp, wanted = workspace.new_relaxations(nodes, variables, 1), np.zeros((nodes, 2), np.bool_)
    is_open = call(tighten_by_lp, prepared.flat, stack, bounds, scratch, lp, wanted, _TIGHTENING_EFFORT * _BUDGET)
    left = branch._replace(lower=stack.lower[0], upper=stack.upper[0], known=stack.known[0]) if is_open else None
    return stack.trace[: stack.written.entries].copy(), left


def narrowed(prepared: PreparedQuery, branch: Subproblem) -> Subproblem | None:
    """Return a branch with tighter bounds, or None if it is proved empty. The query's goal must hold everywhere."""
    if chosen_solver() == HIGHS:
        return _tightened_plainly(prepared, branch)[1]
    _, _, branches, _ = _compiled(prepared, branch, 1.0, 3)
    return branches[0] if branches else None


def _compiled(
    prepared: PreparedQuery, branch: Subproblem, budget: float, levels: int
) -> tuple[int, Array, list[Subproblem], Array]:
    """Run the kernel. Return its status, its trace, the branches left open in the proof's order, and its last point."""
    from sdn_exact.specs.branch_and_bound.depth_first import search_depth_first
    from sdn_solvers.compiled import call

    flat, stack, bounds, scratch, lp = _workspace(prepared, branch, levels)
    is_long = len(branch.lower) * prepared.variables > _LONG_VISIT_ENTRIES
    status, count = call(search_depth_first, flat, stack, bounds, scratch, lp, budget, is_long=is_long)
    branches = [
        Subproblem(lower.copy(), upper.copy(), known.copy(), Method.FLOATS, priority, scratch.pseudocosts)
        for lower, upper, known, priority in zip(stack.lower, stack.upper, stack.known, stack.priority[:count])
    ][::-1]
    return status, stack.trace[: stack.written.entries].copy(), branches, scratch.point[: len(flat.steps)]


def _workspace(prepared: PreparedQuery, branch: Subproblem, levels: int) -> tuple[Any, ...]:
    """Return the arguments of the compiled search, but for its budget."""
    nodes, conditions, variables = len(branch.lower), len(branch.known), prepared.variables
    levels = min(levels, _LEVEL_BYTES // (8 * variables**2))
    stack = workspace.new_stack(nodes, conditions, levels, _TRACE_A_LEVEL * levels + 16 * nodes)
    stack.lower[0], stack.upper[0], stack.known[0] = branch.lower, branch.upper, branch.known
    stack.priority[0] = branch.priority
    scratch, lp = workspace.new_scratch(nodes, conditions), workspace.new_relaxations(nodes, variables, levels)
    if branch.pseudocosts is not None:
        scratch.pseudocosts[:] = branch.pseudocosts
    return prepared.flat, stack, workspace.new_node_bounds(nodes, conditions), scratch, lp


def is_search_loaded() -> bool:
    """Whether the compiled search has its machine code. Asking does not load numba."""
    module = sys.modules.get(f"{__package__}.depth_first")
    return bool(getattr(getattr(module, "search_depth_first", None), "signatures", None))


def while_search_compiles(prepared: PreparedQuery) -> Callable[[], bool]:
    """Load the compiled search, or else have it compiled. Return a test of whether it is still worth doing without."""
    from sdn_exact.specs.branch_and_bound.depth_first import search_depth_first
    from sdn_solvers.first_calls import while_compiling

    arguments = _workspace(prepared, Subproblem.of(Branch.root(prepared.query)), 3)
    return while_compiling(search_depth_first, (*arguments, _BUDGET))


def _decoded(trace: list[float]) -> Iterator[Record]:
    entries = iter(trace)
    for kind in entries:
        if kind == workspace.CONFLICT:
            yield {"conflict": True}
        elif kind == workspace.SPLIT:
            yield {"split": int(next(entries))}
        elif kind == workspace.CUT:
            yield {"cut": int(next(entries)), "at": next(entries), "first": "above" if next(entries) else "below"}
        else:
            pairs = [[int(next(entries)), next(entries)] for _ in range(int(next(entries)))]
            if kind == workspace.REFUTE:
                yield {"refute": pairs}
            else:
                lower, upper = ([[code // 2, bound] for code, bound in pairs if code % 2 == side] for side in (0, 1))
                yield {"lower": lower, "upper": upper}
