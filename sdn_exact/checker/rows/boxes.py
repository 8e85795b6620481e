"""Ruling out violations near many records at once, by the rule that refutes boxes of a circuit's inputs.

Boxes here are in the network's own units, and have bounds (boxes, inputs) that may each be one rounding off.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_exact.checker.rationals import exact_ceiling
from sdn_exact.encoding.at_record import Reach, breaking
from sdn_exact.encoding.circuit import Circuit
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.properties import PairClaim
from sdn_exact.encoding.query import JACOBIAN, Query
from sdn_exact.encoding.table import ExactTable
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import HUGE, TINY, sum_error
from sdn_solvers.stopping import polling

BY_VALUES, BY_SLOPES = -1, -2
"""The codes of a box that is closed. Any other is the place, among the moving inputs, of the one that is halved."""
_NODES_AT_ONCE = 2**16
_ERROR = sum_error(4)


def _ceiling(floats: bool, formula: Callable[..., Array], *arguments: Array) -> Array:
    """Work out an upper bound. Without `floats` that is done in rationals."""
    with np.errstate(all="ignore"):
        return formula(*arguments) if floats else exact_ceiling(formula, *arguments)


def _past_rounding(bound: Array, other: Array) -> Array:
    """Allow for the rounding of a sum of two numbers of these sizes, and for their own."""
    return _ERROR * (abs(bound) + abs(other)) + TINY


class Refuter:
    """Refutes a query in boxes of the coordinates that its circuit was made on."""

    def __init__(self, query: Query, floats: bool = True) -> None:
        self._rule, self._floats, variables = BoxRule(query, floats=floats), floats, query.circuit.variables
        self._columns = [column for column, form in enumerate(variables) if form.variables]
        forms = [variables[column] for column in self._columns]  # The node n is (x - origin) / scale.
        self._origins = np.array([to_float(form[ONE]) for form in forms])
        scales = np.array([to_float(form[node]) for node, form in enumerate(forms)])
        self._scales = np.where((scales > TINY) & (scales < HUGE), scales, np.nan)

    def refutes(self, lower: Array, upper: Array) -> Array:
        root, count = self._rule.root(), len(self._columns)
        size, are_refuted = 1 + _NODES_AT_ONCE // (1 + root.lower.size), np.zeros(len(lower), bool)
        for part in polling(slice(first, first + size) for first in range(0, len(lower), size)):
            low, high = self._placed(lower[part], -1), self._placed(upper[part], 1)
            boxes = Boxes(*(bounds.repeat(len(low), axis=0) for bounds in root))
            boxes.lower[:, :count], boxes.upper[:, :count] = np.fmax(low, 0), np.fmin(high, root.upper[:, :count])
            are_refuted[part] = self._rule.tighten(boxes)
        return are_refuted

    def _placed(self, bounds: Array, side: int) -> Array:
        """Return bounds on the circuit's inputs, widened past their rounding. They are NaN where floats cannot tell."""

        def distance(bound: Array, origin: Array, scale: Array) -> Array:
            return (side * (bound - origin) + _past_rounding(bound, origin)) / scale

        placed = side * _ceiling(self._floats, distance, bounds[:, self._columns], self._origins, self._scales)
        return np.where(np.isfinite(placed), placed, np.nan)


class Neighbourhoods:
    """Boxes of the `moving` inputs, each of which belongs to a row, and the two rules that close them.

    The boxes of a row cover all that a claim compares it with. One is closed *by values* if none of its points breaks
    the claim with the record. It is closed *by slopes* if the derivative meets the claim throughout. That suffices if
    the boxes cover the segment from the record to each point: along it, the excess is at most 0 in boxes of the first
    kind, and does not rise in those of the second.
    """

    def __init__(self, claim: PairClaim, table: ExactTable, floats: bool = True) -> None:
        self.claim, self.table, self.reach, self._floats = claim, table, Reach(claim), floats
        self._hull = hull = table.hull(claim.box)
        self.moving = [index for index in self.reach.limits if hull.lower[index] < hull.upper[index]]
        self.is_whole = np.array([index in self.reach.whole for index in self.moving], bool)
        places = {index: place for place, index in enumerate(self.moving)}
        self.groups = [own for group in hull.one_hot if (own := [places[i] for i in group if i in places])]

    def roots(self, rows: Array) -> tuple[Array, Array]:
        """Return for each row a box around every point within its reach."""
        box, records = self.claim.box, self.table.floats[rows][:, self.moving]
        limits = np.array([np.inf if (one := self.reach.limits[i]) is None else to_float(one) for i in self.moving])
        least, most = (np.array([to_float(bounds[i]) for i in self.moving]) for bounds in (box.lower, box.upper))

        def top(starts: Array, ends: Array) -> Array:
            reached = np.minimum(_ceiling(self._floats, np.add, starts, limits), np.maximum(ends, starts))
            return _ceiling(self._floats, lambda end, start: end + _past_rounding(end, start), reached, starts)

        lower, upper = -top(-records, -least), top(records, most)
        return np.where(self.is_whole, np.ceil(lower), lower), np.where(self.is_whole, np.floor(upper), upper)

    def halved(self, lower: Array, upper: Array, places: Array) -> tuple[Array, Array]:
        """Cut each box at the middle of one input. Return its lower half and then its upper one, in turn."""
        lower, upper = lower.repeat(2, axis=0), upper.repeat(2, axis=0)
        below, is_whole = 2 * np.arange(len(places)), self.is_whole[places]
        middle = lower[below, places] / 2 + upper[below, places] / 2
        middle = np.where(is_whole, np.floor(middle), middle)
        upper[below, places], lower[below + 1, places] = middle, np.where(is_whole, middle + 1, middle)
        for group in self.groups:  # Once a category is chosen, the group's other inputs are 0.
            is_chosen = lower[:, group] >= 1
            upper[:, group] = np.where(is_chosen.any(axis=1, keepdims=True) & ~is_chosen, 0, upper[:, group])
        return lower, upper

    def closed_by_values(self, rows: Array, lower: Array, upper: Array) -> Array:
        records = self.table.floats[rows]
        return self._values.refutes(np.hstack([records, lower]), np.hstack([records, upper]))

    def closed_by_slopes(self, rows: Array, lower: Array, upper: Array, are_roots: bool) -> Array:
        """Halves of an integer leave a gap between them. On a line each box takes it in; elsewhere only roots close."""
        has_gaps = not are_roots and self.is_whole.any()
        if JACOBIAN not in self.claim.routes or (has_gaps and len(self.moving) > 1):
            return np.zeros(len(rows), bool)
        records, gap = self.table.floats[rows], 1 if has_gaps else 0
        low, high = (np.hstack([records, np.full(records.shape, side)]) for side in (-1.0, 1.0))
        low[:, self.moving], high[:, self.moving] = lower - gap, upper + gap
        are_closed = np.ones(len(rows), bool)
        for refuter in self._slopes:
            are_closed[are_closed] = refuter.refutes(low[are_closed], high[are_closed])
        return are_closed

    @cached_property
    def _values(self) -> Refuter:
        """The circuit reads a record, and then the moving inputs of the other point. Constraints are left out."""
        hull, size = self._hull, len(self._hull)
        lower, upper = (bounds + tuple(bounds[i] for i in self.moving) for bounds in (hull.lower, hull.upper))
        circuit = Circuit(Domain(lower, upper))
        record, moved = circuit.variables[:size], dict(zip(self.moving, circuit.variables[size:]))
        other = [moved.get(index, form) for index, form in enumerate(record)]
        groups = [group for group in hull.one_hot if not moved.keys().isdisjoint(group)]
        given = circuit.admitted(hull.with_marks((), groups), other)
        return Refuter(Query(circuit, given, breaking(self.claim, circuit, record, other), ()), self._floats)

    @cached_property
    def _slopes(self) -> list[Refuter]:
        """Each circuit reads a point, and then a direction."""
        queries = replace(self.claim, box=self._hull.relaxed()).queries(JACOBIAN)
        return [Refuter(query, self._floats) for query in queries]
