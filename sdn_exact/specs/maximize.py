"""The supremum of a piecewise-affine objective subject to a formula, with proved bounds whenever it is stopped."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Protocol

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.query import Query, Witness
from sdn_exact.runtime.work import STOPS, Work
from sdn_exact.specs.branch_and_bound.cell_optimum import cell_optimum
from sdn_exact.specs.branch_and_bound.search import BranchAndBound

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
    """

    lower: Extended = -math.inf
    upper: Extended = math.inf
    best: Witness | None = None
    limit: Witness | None = None
    stop: BaseException | None = None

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
    # Every value of a circuit lies in [-1, 1], so every point is strictly above the floor.
    radius = sum((abs(objective[index]) for index in objective.variables), Fraction())
    floor = objective[ONE] - (2 * radius or 1)

    def queries() -> Iterator[Query]:  # Lazy, so that a stop while the query is built is caught too.
        yield exceeding(objective - floor, subject_to)

    excess = maximize_excess(queries(), work)
    lower = floor + excess.lower if excess.lower > 0 else -math.inf
    upper = floor + min(excess.upper, objective[ONE] + radius - floor) if excess.upper > 0 else -math.inf
    return replace(excess, lower=lower, upper=upper)


def exceeding(excess: Form, subject_to: Query) -> Query:
    """Return the query for those points of another query at which a form is positive."""
    query = Query.exceeding(subject_to.circuit, subject_to.given, excess, subject_to.shown)
    return replace(query, goal=query.circuit.every([query.goal, subject_to.goal]))


def maximize_excess(queries: Iterable[Query], work: Work) -> Maximum:
    """Return the greatest excess of several queries, or 0 if none has a point. They are searched side by side.

    They come from `exceeding` or from a claim. This suits objectives that are never negative, such as a difference.
    """
    return run_maximizer(_ExcessSearch(queries, work))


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

    def __init__(self, queries: Iterable[Query], work: Work) -> None:
        self._search = BranchAndBound(queries, work, threshold=Fraction())

    def improvements(self) -> Iterator[Incumbent]:
        highest = Fraction()
        for query, point in self._search.points():
            optimum = cell_optimum(query, point)
            if optimum.excess > highest:
                yield Incumbent(optimum.excess, query.vectors(optimum.point), query.vectors(optimum.limit))
                self._search.threshold = highest = optimum.excess

    def ceilings(self) -> Iterable[Extended]:
        return self._search.ceilings()
