"""The supremum of a piecewise-affine objective subject to a formula, with proved bounds whenever it is stopped."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from sdn_exact.encoding.query import Query, Witness
from sdn_exact.runtime.work import STOPS, Work
from sdn_exact.specs.branch_and_bound.cell_optimum import summit
from sdn_exact.specs.branch_and_bound.search import BranchAndBound


@dataclass
class Maximum:
    """The supremum, or 0 if that is greater, lies from `lower` to `upper`. They are equal unless there is a `stop`.

    `best` meets the formula, and reaches `lower` or comes close. `limit` reaches it, in the closure of the formula.
    Both are what the query shows there, and are None while no point with a positive objective is known.
    """

    lower: Fraction = Fraction()
    upper: Fraction | float = math.inf
    best: Witness | None = None
    limit: Witness | None = None
    stop: BaseException | None = None


def maximize(queries: Iterable[Query], work: Work) -> Maximum:
    """Maximise over several queries made by `Query.exceeding`, whose `excess` is the objective.

    A threshold rises to the optimum of each cell that is found to exceed it, until none does.
    """
    search, maximum = BranchAndBound(queries, work, rise=Fraction()), Maximum()
    try:
        for query, point in search.points():
            top = summit(query, point)
            if top.excess > maximum.lower:
                maximum = Maximum(top.excess, math.inf, query.vectors(top.point), query.vectors(top.limit))
                search.rise = top.excess
    except STOPS as stop:
        maximum.stop = stop
    maximum.upper = max([maximum.lower, *search.ceilings()])
    return maximum
