"""The greatest excess of a query on the cell around one of its points."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound.exact import Valuation, cell
from sdn_exact.specs.branch_and_bound.exact_relaxation import Relaxation
from sdn_solvers.matrix import Vector

_APPROACH = Fraction(1, 2**30)


class CellOptimum(NamedTuple):
    """`excess` is the supremum on a cell. `limit` reaches it in the cell's closure; `point` lies in the cell itself."""

    excess: Fraction
    limit: Vector
    point: Vector


def cell_optimum(query: Query, inputs: Vector) -> CellOptimum:
    """`inputs` must meet the query. The optimum's point attains the supremum if that is easily found, or comes near."""
    (node, scale), circuit = query.excess, query.circuit
    branch = cell(query, inputs, Valuation.at(circuit, inputs), query.given, query.goal, circuit.domain)
    branch.settle()
    relaxation = Relaxation(branch)
    best = relaxation.highest(node)
    height, limit = relaxation.preactivations[node].at(best), relaxation.inputs(best)

    def attaining() -> Iterator[Vector]:
        # A derivative does not depend on where in the cell it is taken, so the other inputs may stay inside.
        moved = relaxation.preactivations[node].variables
        for point in (tuple(limit[i] if i in moved else x for i, x in enumerate(inputs)), limit):
            valuation = Valuation.at(circuit, point)
            if valuation.meets(query) and valuation.preactivations[node] == height:
                yield point

    near = tuple(end + _APPROACH * (start - end) for start, end in zip(inputs, limit))
    return CellOptimum(scale * height, limit, next(attaining(), near))
