"""Lower bounds on the share of each box in which a condition holds, from linear bounds on the signs that it reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sdn_exact.checker.rationals import like, shortened
from sdn_exact.checker.shares.half_spaces import form_error, positive_shares
from sdn_exact.checker.shares.linear_bounds import Signs
from sdn_exact.encoding.circuit import Condition, Sign, negated
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import sum_error

PositiveShares = Callable[[Array, Array, Array], Array]
"""`half_spaces.positive_shares`, for one batch of boxes."""


class Chances:
    """`cells` gives the resolution of each box's convolutions. Only a bound of 1 has no room for rounding."""

    def __init__(self, signs: Signs, cells: Array, positive: PositiveShares | None = None) -> None:
        self._signs, self._boxes, self._circuit = signs, signs.boxes, signs.circuit
        self._cells, self._positive = cells, positive or partial(positive_shares, signs.boxes)
        self._known: dict[Condition, Array] = {}

    def outcomes(self) -> Array:
        """Return (boxes, 3): bounds on the shares where the event holds, fails and is excluded."""
        least = np.column_stack([np.maximum.reduce([*map(self.least, one)]) for one in self._circuit.outcomes])
        lost = self._signs.lost[:, None]
        return np.maximum(least - np.where(lost > 0, lost + sum_error(1), 0), 0)

    def least(self, condition: Condition) -> Array:
        if condition not in self._known:
            if isinstance(sign := self._circuit.conditions[condition >> 1], Sign):
                least = self._of_sign(condition, sign)
            elif condition & 1:
                least = self._of_union(condition)
            else:
                least = self._of_intersection(self._circuit.parts[condition])
            least = np.where(self._signs.surely(condition), 1, np.clip(least, 0, 1))
            self._known[condition] = like(self._boxes.origin, least)
        return self._known[condition]

    def _zeros(self) -> Array:
        return like(self._boxes.origin, np.zeros(len(self._boxes)))

    def _of_sign(self, condition: Condition, sign: Sign) -> Array:
        least, surely = self._zeros(), self._signs.surely
        rows = np.flatnonzero(~surely(condition) & ~surely(negated(condition)))
        forms = self._signs.sufficient(condition, sign)[rows]
        least[rows] = self._positive(rows, forms, self._cells[rows])
        return least

    def _of_union(self, condition: Condition) -> Array:
        parts = [self.least(negated(part)) for part in self._circuit.parts[negated(condition)]]
        best = np.maximum.reduce([self._zeros(), *parts])
        if not self._circuit.is_disjoint_union(condition):
            return best
        return np.maximum(best, sum(parts) * (1 - sum_error(len(parts))))

    def _of_intersection(self, parts: Sequence[Condition]) -> Array:
        """Take away what each part may miss. The signs among the parts can also be taken as one half-space."""
        conditions, count = self._circuit.conditions, len(self._boxes)
        signs = {part: sign for part in parts if isinstance(sign := conditions[part >> 1], Sign)}
        missed = np.array([1 - self.least(part) for part in signs]).reshape(len(signs), count)
        of_signs = missed.sum(axis=0)
        rows = np.flatnonzero(((missed > 0).sum(axis=0) > 1) & (missed < 1).all(axis=0))
        if len(rows):
            forms = [self._signs.sufficient(part, sign)[rows] for part, sign in signs.items()]
            joint = self._positive(rows, self._below_all(rows, forms, missed[:, rows]), self._cells[rows])
            of_signs[rows] = np.minimum(of_signs[rows], 1 - joint)
        total = of_signs + sum(1 - self.least(part) for part in parts if part not in signs)
        return np.where(total > 0, 1 - total - sum_error(2 * len(parts)), 1)

    def _below_all(self, rows: Array, forms: list[Array], missed: Array) -> Array:
        """Return for each box a form that is positive only where all those are whose parts may miss some of it."""
        joint, is_started = np.zeros_like(forms[0]), np.zeros(len(rows), bool)
        for form, is_open in zip(forms, missed > 0):
            form, at = form[is_open], rows[is_open]
            spread = self._boxes.highest(form, at) + self._boxes.highest(-form, at)
            form = form / (abs(spread) + form_error(form))[:, None]
            form[:, -1] -= form_error(form)
            joint[is_open] = self._below_both(at, np.where(is_started[is_open, None], joint[is_open], form), form)
            is_started |= is_open
        return joint

    def _below_both(self, rows: Array, first: Array, second: Array) -> Array:
        """min(a, b) = a - relu(a - b), and relu lies below its chord."""
        up, down = (np.maximum(self._boxes.highest(gap, rows), 0) for gap in (first - second, second - first))
        share = shortened(up / like(up, np.where(up > 0, up + down, 1)))
        below = first + share[:, None] * (second - first)
        below[:, -1] -= np.maximum(share * down, (1 - share) * up) + form_error(first) + form_error(second)
        return below
