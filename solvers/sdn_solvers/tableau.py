"""The pivot of the dual simplex methods whose rows are made on demand, and never listed.

The state is a vertex: `inverse` has the rate of each variable in the slack of each tight row, and `costs` has what
releasing each of those rows takes from the objective.
"""

from __future__ import annotations

from sdn_solvers.compiled import inlined
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import add_multiple, clear


@inlined
def set_rates(rates: Array, row: Array, inverse: Array) -> None:
    """Write a row in the slacks of the tight rows. The length of `rates` is the number of variables."""
    clear(rates)
    for i in range(len(rates)):
        if row[i] != 0:
            add_multiple(rates, inverse[i], row[i])


@inlined
def exchange(inverse: Array, costs: Array, point: Array, rates: Array, column: int, shortfall: float) -> None:
    """Make the row with these rates tight in place of the one in `column`, and move the point onto it."""
    count, reciprocal = len(rates), 1 / rates[column]
    for i in range(count):
        factor = inverse[i, column] * reciprocal
        if factor != 0:
            add_multiple(inverse[i, :count], rates, -factor)
            inverse[i, column] = factor
            point[i] += factor * shortfall
    factor = costs[column] * reciprocal
    for j in range(count):
        costs[j] = max(costs[j] - factor * rates[j], 0.0)
    costs[column] = factor
