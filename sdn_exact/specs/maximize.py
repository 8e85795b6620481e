"""The supremum of a piecewise-affine objective subject to a formula, with proved bounds whenever it is stopped."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple, Protocol

from sdn_exact.encoding.form import ONE, Form, power_above
from sdn_exact.encoding.query import Query, Witness
from sdn_exact.runtime.work import STOPS, Work
from sdn_exact.specs.branch_and_bound.cell_optimum import cell_optimum
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_exact.specs.branch_and_bound.search import BranchAndBound, ProofSteps

Extended = Fraction | float
"""An exact number, or an infinity."""


@dataclass
class Maximum:
    """What a search has proved of a supremum.

    Attributes
    ----------
    lower, upper : Fraction or float
        The supremum lies between them, however early the search was stopped. That of no points is -inf.
    best : tuple of tuple of Fraction, optional
        What the query shows at a point that meets the formula, and reaches `lower` or comes close.
    limit : tuple of tuple of Fraction, optional
        The same for a point that reaches `lower`, in the closure of a cell that meets the formula.
    stop : BaseException, optional
        The timeout or Ctrl-C that ended the search early.
    steps : callable, optional
        If it was kept, yields the proof that `exceeding(objective - upper, subject_to)` has no point.
    """

    lower: Extended = -math.inf
    upper: Extended = math.inf
    best: Witness | None = None
    limit: Witness | None = None
    stop: BaseException | None = None
    steps: Callable[[], Iterable[Record]] | None = None

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Let a stop end the block and be recorded, so that what was proved until then is kept."""
        try:
            yield
        except STOPS as stop:
            self.stop = stop


def maximize(objective: Form, subject_to: Query, work: Work) -> Maximum:
    """Return the supremum of an objective over the points of a query. The bounds are equal unless there is a stop.

    Parameters
    ----------
    objective : Form
        Affine in the values of the query's circuit, other than those of difference neurons.
    subject_to : Query
        The formula: its `given` and its `goal` must hold, on its circuit's domain.
    work : Work
        The workers and the deadline. A stop is returned in the result, not raised.

    Examples
    --------
    >>> from sdn_exact.encoding.circuit import TRUE, Circuit
    >>> circuit = Circuit(sx.Box([0], [3]))
    >>> [x] = circuit.variables
    >>> found = maximize(-x, Query(circuit, TRUE, circuit.above(x - 2), ([x],)), Work())
    >>> found.upper, found.limit, found.best[0][0] > 2
    (Fraction(-2, 1), ((Fraction(2, 1),),), True)
    """
    return maximize_each([objective], subject_to, work)[0]


def maximize_each(
    objectives: Sequence[Form], subject_to: Query, work: Work, keep_proofs: bool = False
) -> list[Maximum]:
    """Like `maximize`, for several objectives that take turns. Only those that a stop leaves unfinished record it."""
    floors = [objective[ONE] - (2 * _radius(objective) or 1) for objective in objectives]  # below every point
    # Lazy, so that a stop while a query is built is caught too.
    queries = (exceeding(objective - floor, subject_to) for objective, floor in zip(objectives, floors))
    search, run, incumbents = BranchAndBound(queries, work, Fraction(), keep_proofs), Maximum(), dict[int, Incumbent]()
    with run.until_stopped():
        for case, query, point in search.numbered_points():
            optimum = cell_optimum(query, point)
            if optimum.excess > search.thresholds.get(case, 0):
                value = floors[case] + optimum.excess
                incumbents[case] = Incumbent(value, query.vectors(optimum.point), query.vectors(optimum.limit))
                search.thresholds[case] = optimum.excess
    maxima = []
    for case, (objective, floor) in enumerate(zip(objectives, floors)):
        lower, best, limit = incumbents.get(case, (-math.inf, None, None))
        maximum = Maximum(lower, lower, best, limit)
        if ceiling := max(search.ceilings(case), default=0):
            maximum.upper = max(lower, floor + min(ceiling, objective[ONE] + _radius(objective) - floor))
            maximum.stop = run.stop
        if keep_proofs and isinstance(maximum.upper, Fraction):
            steps = search.records_below(case, maximum.upper - floor)
            ratio = _scale(objective, floor) / _scale(objective, maximum.upper)
            maximum.steps = steps and _StepsForTheBound(steps, len(subject_to.circuit.nodes), ratio)
        maxima.append(maximum)
    return maxima


def _radius(objective: Form) -> Fraction:
    """Bound how far an objective can be from its constant term, since every value of a circuit lies in [-1, 1]."""
    return Fraction(sum(abs(term) for index, term in objective.terms.items() if index != ONE), objective.denominator)


def _scale(objective: Form, threshold: Fraction) -> Fraction:
    """Return the factor that `Circuit.watch` takes out of objective - threshold."""
    return power_above(_radius(objective) + abs(objective[ONE] - threshold) or 1)


@dataclass(frozen=True)
class _StepsForTheBound:
    """The steps of a search whose threshold rose, as a proof about its last threshold alone.

    A step uses only that the excess is positive, so it stays right when the threshold rises. But the query of the bound
    scales the excess otherwise: the pre-activation of its `node` is larger by `ratio`, a power of two.
    """

    proof: ProofSteps
    node: int
    ratio: Fraction

    def __call__(self) -> Iterator[Record]:
        return map(self._rescaled, self.proof.steps())

    def _rescaled(self, record: Record) -> Record:
        if "upper" in record:  # Only the sign of a bound on the excess matters to later steps.
            upper = [
                [k, 0 if k == self.node else bound] for k, bound in record["upper"] if k != self.node or bound <= 0
            ]
            return record | {"upper": upper}
        if "refute" in record:
            return {"refute": [[k, self._weight(k, weight)] for k, weight in record["refute"]]}
        return record

    def _weight(self, node: int, weight: float | str) -> float | str:
        if isinstance(weight, str):
            return hex(int(weight, 16) * (self.ratio.denominator if node == self.node else self.ratio.numerator))
        return weight / float(self.ratio) if node == self.node else weight


def exceeding(excess: Form, subject_to: Query) -> Query:
    """Return the query for those points of another query at which a form is positive."""
    query = Query.exceeding(subject_to.circuit, subject_to.given, excess, subject_to.shown)
    return replace(query, goal=query.circuit.every([query.goal, subject_to.goal]))


def maximize_excess(queries: Iterable[Query], work: Work, keep_proof: bool = False) -> Maximum:
    """Return the greatest excess of several queries, or 0 if none has a point. They are searched side by side.

    They come from `exceeding` or from a claim. This suits objectives that are never negative, such as a difference.
    The `steps` of a finished search have a numbered case for each query, with the result taken from its excess.
    """
    search = _ExcessSearch(queries, work, keep_proof)
    maximum = run_maximizer(search)
    if keep_proof and not maximum.stop:
        maximum.steps = search.steps(Fraction(maximum.upper))
    return maximum


class Incumbent(NamedTuple):
    """A proved lower bound, with the points that `Maximum` gives for it."""

    value: Fraction
    best: Witness
    limit: Witness


class Maximizer(Protocol):
    """A branch and bound for a supremum that is at least 0."""

    def improvements(self) -> Iterator[Incumbent]:
        """Yield ever higher lower bounds, and end once no open branch can exceed the last."""

    def ceilings(self) -> Iterable[Extended]:
        """Return upper bounds that together cover whatever could exceed the last improvement, at any moment."""


def run_maximizer(search: Maximizer) -> Maximum:
    """Run a search until it ends or is stopped, and return what it has proved."""
    maximum = Maximum(lower=Fraction())
    with maximum.until_stopped():
        for incumbent in search.improvements():
            maximum.lower, maximum.best, maximum.limit = incumbent
    maximum.upper = max([maximum.lower, *search.ceilings()])
    return maximum


class _ExcessSearch:
    """A threshold rises to the optimum of each cell that is found to exceed it, until none does."""

    def __init__(self, queries: Iterable[Query], work: Work, keep_proof: bool) -> None:
        self._excesses: list[tuple[int, Fraction, Form]] = []
        self._search = BranchAndBound(map(self._noted, queries), work, Fraction(), keep_proof)

    def _noted(self, query: Query) -> Query:
        node, scale = query.excess
        self._excesses.append((node, scale, query.circuit.nodes[node].form * scale))
        return query

    def steps(self, greatest: Fraction) -> Callable[[], Iterator[Record]]:
        """Return the proof of a finished search."""
        cases = [
            _StepsForTheBound(ProofSteps([tasks]), node, scale / _scale(form, greatest))
            for tasks, (node, scale, form) in zip(self._search.records.cases, self._excesses, strict=True)
        ]
        return partial(_numbered, cases)

    def improvements(self) -> Iterator[Incumbent]:
        highest = Fraction()
        for query, point in self._search.points():
            optimum = cell_optimum(query, point)
            if optimum.excess > highest:
                yield Incumbent(optimum.excess, query.vectors(optimum.point), query.vectors(optimum.limit))
                self._search.threshold = highest = optimum.excess

    def ceilings(self) -> Iterable[Extended]:
        return self._search.ceilings()


def _numbered(cases: Sequence[_StepsForTheBound]) -> Iterator[Record]:
    for case, steps in enumerate(cases):
        yield {"case": case}
        yield from steps()
