"""The shape of one convex cell in floats: its extreme points, a centre, and a way out through each facet.

It only proposes. Importing this loads numba.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork, flatten
from sdn_exact.geometry.lp.composition import Composition, compose, new_composition
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.pieces import Subregion
from sdn_solvers.compiled import LONG_CALL_ENTRIES, call, inlined, kernel, subroutine
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import FEASIBLE, Simplex, hyperplane_of, new_simplex, sign_of, solve, start, value_at

_FLAT = 1e-9  # A point this near a plane, relative to its slopes, counts as on it.
_STEP = 1e-6  # of the way from a facet to the furthest point behind it
_NO_ROWS, _NO_POINT = np.zeros(0, np.int64), np.zeros(0)


class Shape(NamedTuple):
    """`extremes[2j]` has the greatest u_j, and `extremes[2j + 1]` the least. Each facet has a row in the rest."""

    extremes: Array
    center: Array
    walls: Array  # the code of the facet's row
    exits: Array  # a point in the middle of the facet
    beyond: Array  # a point just outside it

    @property
    def reach(self) -> Array:
        """The greatest u_j and the greatest -u_j, for each j in turn."""
        return np.column_stack([self.extremes[::2].diagonal(), -self.extremes[1::2].diagonal()]).ravel()


class Probe:
    """Looks at the cells of one network and domain, one at a time."""

    def __init__(self, forms: Forms) -> None:
        self.network, self.size = flatten(forms), forms.dimension
        self._allocate()

    def _allocate(self) -> None:
        hyperplanes, size = len(self.network.hyperplanes), self.size
        self._composition, self._lp = new_composition(self.network), new_simplex(hyperplanes + size, size, 1)
        self._lp.forms[hyperplanes:, :-1], self._lp.norms[hyperplanes:] = np.eye(size), 1
        self._chosen = np.zeros(2 * hyperplanes, bool)

    def shape_of(self, cell: Subregion, with_facets: bool = False) -> Shape | None:
        """Return the shape of a convex cell; or None if floats find no point in it."""
        rows = np.array([*map(code_of, cell.rows)], np.int64)
        return self._shape(self._rows(cell.key, rows, _NO_POINT), with_facets)

    def enter(self, key: Key, point: Array) -> Array:
        """Return the rows of a roomy cell of a region, about a point. `shape` is then that cell's."""
        return self._rows(key, _NO_ROWS, point)

    def shape(self, rows: Array) -> Shape | None:
        """Return the shape of the cell last entered, or None if floats find no point in it."""
        return self._shape(rows, with_facets=True)

    def _rows(self, key: Key, given: Array, point: Array) -> Array:
        self._chosen[:] = False
        self._chosen[given] = True
        self._call(
            _choose_rows, self.network, self._composition, self._lp, np.array(key, np.int16), point, self._chosen
        )
        return np.flatnonzero(self._chosen)

    def _shape(self, rows: Array, with_facets: bool) -> Shape | None:
        size, most = self.size, len(rows) if with_facets else 0
        if len(rows) > len(self._lp.rows):
            return None
        self._lp.rows[: len(rows)] = rows
        extremes, center, walls = np.empty((2 * size, size)), np.empty(size), np.empty(most, np.int64)
        exits, beyond = np.empty((2, most, size))
        count = self._call(_explore, self._lp, len(rows), extremes, center, walls, exits, beyond)
        if count < 0 or not abs(center).max() < 1:
            return None
        return Shape(extremes, center, walls[:count], exits[:count], beyond[:count])

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(function, *arguments, is_long=self.network.bases.size > LONG_CALL_ENTRIES)
        except BaseException:
            self._allocate()  # The kernel may still be working in the old arrays.
            raise


@kernel
def _choose_rows(
    network: FlatNetwork, composition: Composition, lp: Simplex, key: Array, point: Array, chosen: Array
) -> None:
    """Compose a key's forms, and mark its explicit rows; given a point, also each clause's roomiest literal there."""
    for stage in range(len(network.stages) - 1):
        compose(network, composition, lp, 0, stage, key)
    for unit in range(len(key)):
        phase = network.units[unit].first_phase + key[unit]
        for rule in range(network.phases[phase].first_rule, network.phases[phase + 1].first_rule):
            first, last, best, most = network.rule_starts[rule], network.rule_starts[rule + 1], -1, -np.inf
            if last - first > 1 and not len(point):
                continue
            for i in range(first, last):
                code = network.literals[i].code
                if lp.errors[hyperplane_of(code)] == 0:  # The form is exactly zero.
                    room = -np.inf if network.literals[i].strict else np.inf
                else:
                    room = value_at(lp.forms, code, point) / lp.norms[hyperplane_of(code)] if last - first > 1 else 0.0
                if room > most:
                    best, most = code, room
            if best >= 0 and most < np.inf:
                chosen[best] = True


@kernel
def _explore(lp: Simplex, count: int, extremes: Array, center: Array, walls: Array, exits: Array, beyond: Array) -> int:
    """Fill a `Shape` for the first `count` rows. Return its number of facets, or -1 if it has no point."""
    size = len(center)
    first_axis = len(lp.forms) - size
    for j in range(size):
        center[j] = 0.0
    for direction in range(2 * size):
        if not _maximize(lp, 2 * first_axis + direction, count):
            return -1
        for j in range(size):
            extremes[direction, j] = lp.point[0, j]
            center[j] += lp.point[0, j] / (2 * size)
    for i in range(count):  # All the extremes can lie in one facet.
        code = lp.rows[i]
        if value_at(lp.forms, code, center) < _FLAT * lp.norms[hyperplane_of(code)] and _maximize(lp, code, count):
            for j in range(size):
                center[j] += (lp.point[0, j] - center[j]) / 4
    if not len(walls):
        return 0
    for i in range(count - 1, -1, -1):
        if _misses_box(lp, lp.rows[i], extremes):
            count -= 1
            lp.rows[i] = lp.rows[count]
    return _find_facets(lp, count, center, walls, exits, beyond)


@inlined
def _find_facets(lp: Simplex, count: int, center: Array, walls: Array, exits: Array, beyond: Array) -> int:
    """A row is a facet if the others let a point break it. One that is not is dropped, so one of equal rows stays."""
    found = 0
    for i in range(count - 1, -1, -1):
        code, count = lp.rows[i], count - 1
        lp.rows[i] = lp.rows[count]
        if not _maximize(lp, code ^ 1, count):
            continue
        inside, outside = value_at(lp.forms, code, center), value_at(lp.forms, code, lp.point[0])
        if outside < -_FLAT * lp.norms[hyperplane_of(code)]:
            share = inside / (inside - outside)
            for j in range(len(center)):
                exits[found, j] = center[j] + share * (lp.point[0, j] - center[j])
                beyond[found, j] = exits[found, j] + _STEP * (lp.point[0, j] - exits[found, j])
            walls[found], lp.rows[count] = code, code
            found, count = found + 1, count + 1
    return found


@subroutine
def _maximize(lp: Simplex, objective: int, count: int) -> bool:
    start(lp, 0, objective)
    return solve(lp, 0, 0, count) == FEASIBLE


@inlined
def _misses_box(lp: Simplex, code: int, extremes: Array) -> bool:
    form, size = lp.forms[hyperplane_of(code)], extremes.shape[1]
    least = sign_of(code) * form[size]
    for j in range(size):
        slope = sign_of(code) * form[j]
        least += min(slope * extremes[2 * j, j], slope * extremes[2 * j + 1, j])
    return least > 1000 * _FLAT * lp.norms[hyperplane_of(code)]
