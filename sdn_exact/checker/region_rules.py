"""One region's rules, for testing many points and weighted sums at once. A set of codes is a row of Booleans.

A test in floats stands only beyond an error bound from `sdn_solvers.rounding`. Python integers decide the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from sdn_exact.checker.kernel import check_refutation
from sdn_exact.model.network import Key
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import dot
from sdn_exact.obligations.trees import POINT_BITS
from sdn_solvers.literals import sign_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY, form_errors, sum_error

_LARGEST_WEIGHT = 1 << 62


class RegionRules:
    """The system inside a whole key. Neither its `rows` nor its `splittable` codes name a form that is zero."""

    def __init__(self, systems: PatternSystems, key: Key, floats: bool = True) -> None:
        forms, self._system, self._uses_floats = systems.forms, systems.inside(key), floats
        self.code_count, self.rows = 2 * forms.hyperplane_count, sorted(self._system.rows)
        self.splittable = {code ^ side for clause in self._system.clauses for code in clause for side in (0, 1)}
        self._floats = np.vstack([forms.stage_forms(key, stage).floats for stage in range(len(forms.network.stages))])
        self._clauses = np.zeros((self.code_count, len(self._system.clauses)), np.float32 if floats else bool)
        for column, clause in enumerate(self._system.clauses):
            self._clauses[list(clause), column] = 1

    def meets(self, sets: Array) -> Array:
        """Return whether each set has a literal of each clause. A sum of zeros and ones is 0 only if all are."""
        return sets.astype(self._clauses.dtype) @ self._clauses > 0

    def assuming(self, sets: Sequence[int]) -> Array:
        """Turn integers whose bits are codes into rows of Booleans, and add the region's rows to each."""
        size = self.code_count // 8 + 1
        packed = np.frombuffer(b"".join([codes.to_bytes(size, "little") for codes in sets]), np.uint8)
        assumed = np.unpackbits(packed.reshape(-1, size), axis=1, count=self.code_count, bitorder="little") > 0
        assumed[:, self.rows] = True
        return assumed

    def true_at(self, points: Array) -> Array:
        """Return the codes that hold strictly at points of the cube, which are given in units of 2^-POINT_BITS."""
        with np.errstate(all="ignore"):
            values = points / 2.0**POINT_BITS @ self._floats[:, :-1].T + self._floats[:, -1]
            is_sure = (abs(values) > form_errors(self._floats)) & np.isfinite(values) & self._uses_floats
        is_sure[:, list(self._system.multiples)], values[:, list(self._system.multiples)] = True, 0
        for point, hyperplane in np.argwhere(~is_sure).tolist():
            value = dot(self._system.forms[hyperplane][0], [*points[point].tolist(), 1 << POINT_BITS])
            values[point, hyperplane] = (value > 0) - (value < 0)
        return np.stack([values > 0, values < 0], axis=2).reshape(-1, self.code_count)

    def refuted_by(self, sizes: list[int], terms: list[int], weights: list[int]) -> Array:
        """Check weighted sums, and return for each the set of codes that cannot all hold in the open cube.

        `sizes` says how many of the terms, which are codes, and of their weights each sum has.
        """
        need(min(sizes, default=1) > 0 and sum(sizes) == len(terms) == len(weights), "the sums' sizes are wrong")
        sums, codes = np.repeat(np.arange(len(sizes)), sizes), np.array(terms, np.int64)
        need(min(terms, default=0) >= 0 and min(weights, default=1) > 0, "a sum has a term that is not positive")
        nogoods, dense = np.zeros((len(sizes), self.code_count), bool), np.zeros((len(sizes), len(self._floats)))
        nogoods[sums, codes] = True
        # Any positive weights may refute the codes, so it does no harm to change them.
        floats = np.array(weights, object).clip(max=_LARGEST_WEIGHT).astype(float)
        dense[sums, codes >> 1] = sign_of(codes) * floats
        starts = np.cumsum([0, *sizes])
        for number in np.flatnonzero(~(self._are_negative(dense) & self._uses_floats)).tolist():
            own = slice(starts[number], starts[number + 1])
            pairs = [(code >> 1, sign_of(code) * weight) for code, weight in zip(terms[own], weights[own])]
            system = self._system._replace(rows=frozenset(terms[own]), clauses=())
            check_refutation(system, chain([len(pairs)], *pairs))
        return nogoods

    def _are_negative(self, weights: Array) -> Array:
        """Return True only for rows of whole weights whose sum of forms is negative on the whole cube.

        Its maximum is its constant plus its absolute slopes. Each product of a weight and a coefficient passes through
        one sum over the forms and one over the coordinates, and the products' magnitudes add up to `sizes`.
        """
        with np.errstate(all="ignore"):
            totals, sizes = weights @ self._floats, abs(weights) @ abs(self._floats).sum(1)
            maxima = totals[:, -1] + abs(totals[:, :-1]).sum(1)
            errors = sum_error(sum(self._floats.shape)) * sizes + TINY
            return np.isfinite(maxima) & (maxima < -errors)
