"""Queries that are Boolean in disguise, where relaxations say nothing until nearly every input is split.

If the goal forces inputs (see `forcing`) to the ends of their ranges and bounds hinges of them, those bounds are
pseudo-Boolean constraints. A solution is a point to try. A refutation becomes ordinary steps of a proof.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound.exact import Record, confirm, take_bounds
from sdn_exact.specs.branch_and_bound.forcing import MARGIN, Forcing, Limit, Range, interval, is_shallow
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.pseudo_boolean import Broken, Refutation, solve
from sdn_solvers.stopping import polling

_UNIT = 2**40  # Costs are whole multiples of its inverse, rounded down.
_SPARE = 2.0**-36  # Stated bounds are this much too wide, for the checker's floats; `MARGIN` pays for it.
_MOST_COSTS = 50_000_000

Plan = Callable[[], tuple[Record, list["Plan"]]]
"""A step, and the plans for the branches that it leaves open."""


class Switch(NamedTuple):
    """An input that cannot lie within `gap`, because of `reason`."""

    input: int
    gap: Range
    reason: Forcing


def decide_by_switches(query: Query) -> Vector | SwitchProof | None:
    """Return a point of the query, or the steps that refute it, or None if this method does not apply."""
    forcings = _forcings(query)
    switches = [*{switch.input: switch for forcing in forcings for switch in _switches(forcing)}.values()]
    if not switches:
        return None
    limits = [(limit, forcing) for forcing in forcings for limit in forcing.limits()]
    rows = [query.circuit.nodes[node].form * side - bound for (node, side, bound), _ in limits]
    rows += [forcing.linear for forcing in forcings]
    if 2 * len(switches) * len(rows) > _MOST_COSTS:
        return None
    outcome = solve(*_constraints(switches, rows))
    if isinstance(outcome, Refutation):
        return SwitchProof(query, forcings, switches, limits, outcome)
    sides = {switch.input: side for switch, side in zip(switches, outcome.sides)}
    # A switch goes to the end of its range on its side, and any other input to the middle.
    return confirm(query, [top * sides.get(i, 0.5) for i, top in enumerate(query.circuit.tops)])


def _forcings(query: Query) -> list[Forcing]:
    circuit, nodes = query.circuit, query.circuit.nodes
    # Most networks have no hinge of a single input, and so no switch.
    if not any(len(node.form.variables) == 1 and node.rising != node.falling for node in nodes[circuit.inputs :]):
        return []
    root = Branch.root(query)
    if not root.settle():
        return []
    asserted = [(k, 1) for k, high in enumerate(root.upper) if high <= 0]
    asserted += [(k, -1) for k, low in enumerate(root.lower) if low >= 0]
    forcings = (Forcing(circuit, k, side) for k, side in asserted if k >= circuit.inputs and is_shallow(circuit, k))
    return [*polling(forcings)]


def _switches(forcing: Forcing) -> Iterator[Switch]:
    for index in polling(forcing.concave):
        if not forcing.circuit.steps[index] and (gap := forcing.gap(index)):
            yield Switch(index, gap, forcing)


def _constraints(switches: list[Switch], rows: list[Form]) -> tuple[Array, Array]:
    """For each row <= 0, a side costs what it adds to the row's least value, and the budget is what that leaves."""
    places, box = {switch.input: place for place, switch in enumerate(switches)}, switches[0].reason.box
    costs, budgets = np.zeros((len(switches), 2, len(rows)), np.int64), np.zeros(len(rows), np.int64)
    for column, form in enumerate(polling(rows)):
        budgets[column] = math.ceil((2 * MARGIN - interval(form, box)[0]) * _UNIT)
        for index in places.keys() & form.terms.keys():
            (low, high), slope = switches[places[index]].gap, form[index]
            side, rise = (1, slope * high) if slope > 0 else (0, slope * (low - box[index][1]))
            costs[places[index], side, column] = math.floor(rise * _UNIT)
    return costs, budgets


@dataclass(frozen=True)
class SwitchProof:
    """Iterating over it yields the steps: the hinges' bounds, then each limit, then the cases of the switches.

    The refutation's constraints are the limits, and then the forcings' linear parts.
    """

    query: Query
    forcings: list[Forcing]
    switches: list[Switch]
    limits: list[tuple[Limit, Forcing]]
    refutation: Refutation

    def __iter__(self) -> Iterator[Record]:
        root = Branch.root(self.query)
        root.settle()
        ranges = {k: ends for forcing in self.forcings for k, ends in forcing.ranges.items()}
        pending = [(root, _bounded(ranges, self._limited(0)))]
        while pending:
            branch, plan = pending.pop()
            record, plans = plan() if branch.settle_changes() else ({"conflict": True}, [])
            yield record
            pending += reversed([*zip(_left_open(branch, record), plans)])

    def _limited(self, number: int) -> Plan:
        if number == len(self.limits):
            return self._cases(len(self.refutation.nodes) - 1)
        (node, side, bound), forcing = self.limits[number]
        cut = {"cut": node, "at": float(side * bound), "first": "above" if side > 0 else "below"}
        return lambda: (cut, [_refuted(forcing.weights({})), self._limited(number + 1)])

    def _cases(self, position: int) -> Plan:
        node = self.refutation.nodes[position]
        if isinstance(node, Broken):
            if node.constraint >= len(self.limits):
                return _refuted(self.forcings[node.constraint - len(self.limits)].weights({}))
            limit = self.limits[node.constraint][0]
            return _refuted({limit.node: Fraction(-limit.side)})
        index, gap, forcing = self.switches[node.variable]
        hinges = self.query.circuit.nodes
        ranges = {k: interval(hinges[k].form, {index: gap}) for k in forcing.concave[index]}
        below, above = ({"cut": index, "at": float(end), "first": "below"} for end in gap)

        def beyond() -> tuple[Record, list[Plan]]:
            return above, [_bounded(ranges, _refuted(forcing.weights(ranges))), self._cases(node.sides[1])]

        return lambda: (below, [self._cases(node.sides[0]), beyond])


def _bounded(ranges: dict[int, Range], then: Plan) -> Plan:
    lower = [[k, float(low) - _SPARE] for k, (low, _) in ranges.items()]
    return lambda: ({"lower": lower, "upper": [[k, float(high) + _SPARE] for k, (_, high) in ranges.items()]}, [then])


def _refuted(weights: dict[int, Fraction]) -> Plan:
    return lambda: ({"refute": [[k, float(weight)] for k, weight in weights.items()]}, [])


def _left_open(branch: Branch, record: Record) -> list[Branch]:
    """Follow a step, since a branch that contradicts itself must be closed as such."""
    if "cut" in record:
        below, above = branch.cut(record["cut"], record["at"])
        return [below, above] if record["first"] == "below" else [above, below]
    take_bounds(branch, record)
    return [branch]
