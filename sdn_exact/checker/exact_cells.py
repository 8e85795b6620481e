"""Cells in exact arithmetic: each one's polytope as it is needed, and that they tile the cube, by their volumes."""

from __future__ import annotations

from collections import defaultdict
from functools import cache, reduce
from itertools import combinations, filterfalse
from operator import and_, mul
from typing import Any

import numpy as np

from sdn_exact.checker.batches import batched, spread
from sdn_exact.checker.float_cells import UNKNOWN
from sdn_exact.checker.keys import as_key
from sdn_exact.checker.polytope import Homogeneous, Polytope, clipped, cube, facets, moments, primitive, total
from sdn_exact.obligations.grammar import sign_of
from sdn_exact.obligations.packing import Lists
from sdn_exact.obligations.partition import groups
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, ScaledPoint, dot
from sdn_solvers.matrix import Array

GRID = 2**24
_CELLS_A_BATCH = 250


class ExactCells:
    """Cell n is the cube, cut down to its codes under the key `keys[n]`."""

    def __init__(self, systems: PatternSystems, keys: Array, codes: Lists) -> None:
        self.systems, self.keys, self.codes = systems, keys, codes
        self._polytopes: dict[int, Polytope] = {}
        self._moments: dict[int, list[Any]] = {}
        self.facets = cache(lambda cell: facets(self.polytope(cell)))

    def _region(self, cell: int) -> tuple[ClauseSystem, list[int]]:
        codes = self.codes.words[self.codes.starts[cell] : self.codes.starts[cell + 1]]
        return self.systems.inside(as_key(self.keys[cell])), codes.tolist()

    def polytope(self, cell: int) -> Polytope:
        if cell not in self._polytopes:
            region, codes = self._region(cell)
            self._polytopes[cell] = clipped(cube(region.dimension), (_row(region, code) for code in codes))
            need(self._polytopes[cell], "a cell has no interior")
        return self._polytopes[cell]

    def moments(self, cell: int) -> list[Any]:
        if cell not in self._moments:
            self._moments[cell] = moments(self.polytope(cell))
        return self._moments[cell]

    def holds(self, cell: int, point: ScaledPoint) -> bool:
        """Return whether the closure of a cell holds a point of the cube."""
        region, codes = self._region(cell)
        return all(sign_of(code) * dot(region.forms[code >> 1][0], point) >= 0 for code in codes)

    def sides(self, cell: int) -> tuple[list[int], list[int]]:
        """Return the cell's sign for each hyperplane, and the further codes that are zero at d of its vertices."""
        (region, codes), signs, touched = self._region(cell), [UNKNOWN] * self.systems.forms.hyperplane_count, []
        for hyperplane, (form, _) in region.forms.items():
            values = [dot(form, vertex.point) for vertex in self.polytope(cell)]
            if min(values) >= 0 or max(values) <= 0:
                signs[hyperplane] = (max(values) > 0) - (min(values) < 0)
                if signs[hyperplane] and values.count(0) >= region.dimension:
                    touched.append(2 * hyperplane + (signs[hyperplane] < 0))
        return signs, [code for code in touched if code not in codes]

    def touch(self, cell: int, other: int) -> bool:
        ours, theirs = self.facets(cell), self.facets(other)
        walls = (row for row in ours if _opposite(row) in theirs)
        return any(clipped(ours[row], theirs.keys() - {_opposite(row)}) for row in walls)

    def check_tiling(self, owners: Array, workers: int) -> None:
        """Check that each cell lies in its region, that no two overlap, and that their volumes add up to the cube's."""
        checked = spread(self._checked, batched(range(len(owners)), _CELLS_A_BATCH), workers)
        for cell, (polytope, integrals) in enumerate(checked):
            self._polytopes[cell], self._moments[cell] = polytope, integrals
        for group in (group for group in groups(owners.tolist()) if len(group) > 1):
            for (a, one), (b, other) in combinations(((cell, grid_box(self.polytope(cell))) for cell in group), 2):
                need(not boxes_meet(one, other) or not clipped(self.polytope(a), self.facets(b)), "two cells overlap")
        volume = total([integrals[-1] for integrals in self._moments.values()])
        need(volume == 2**self.systems.forms.dimension, "the cells do not cover the domain")

    def _checked(self, cell: int) -> tuple[Polytope, list[Any]]:
        polytope, (region, codes) = self.polytope(cell), self._region(cell)

        def holds_on_box(code: int) -> bool:
            form, sign = region.forms[code >> 1][0], sign_of(code)
            return sign * sum(map(mul, form, middle)) >= sum(map(mul, map(abs, form), reach))

        def holds_at_vertices(code: int) -> bool:
            form, sign = region.forms[code >> 1][0], sign_of(code)
            return all(sign * dot(form, vertex.point) >= 0 for vertex in polytope)

        # A box on a coarse grid keeps the numbers short, and settles most rules.
        low, high = grid_box(polytope)
        middle, reach = [*(high + low).tolist(), 2 * GRID], (high - low).tolist()
        for rule in (*zip(filterfalse(holds_on_box, region.rows.difference(codes))), *region.clauses):
            if not any(map(holds_at_vertices, rule)):
                outside = clipped(polytope, (_row(region, code ^ 1) for code in rule))
                need(not outside, "a cell reaches outside its region")
        return polytope, self.moments(cell)

    def contacts(self) -> Array:
        """Return the pairs of cells with a common boundary."""
        sides: dict[Homogeneous, list[int]] = defaultdict(list)
        for cell in range(len(self.keys)):
            for row in self.facets(cell):
                sides[row].append(cell)
        found = []
        for row, cells in sides.items():
            if row > (opposite := _opposite(row)) and (others := sides.get(opposite)):
                boxes = np.array([grid_box(self.facets(other)[opposite]) for other in others])
                for cell in cells:
                    face = self.facets(cell)[row]
                    near = (others[i] for i in np.flatnonzero(boxes_meet(grid_box(face), boxes)))
                    found += [(cell, other) for other in near if clipped(face, self.facets(other).keys() - {opposite})]
        return np.array(found, np.int64).reshape(-1, 2)


def _row(region: ClauseSystem, code: int) -> Homogeneous:
    return primitive(region.forms[code >> 1][0], sign_of(code))


def _opposite(row: Homogeneous) -> Homogeneous:
    return tuple(-entry for entry in row)


def grid_box(polytope: Polytope) -> Array:
    """Return a box that holds a polytope, in units of 1 / GRID."""
    axes = [*zip(*([entry * GRID // vertex.point[-1] for entry in vertex.point[:-1]] for vertex in polytope))]
    return np.array([[min(axis) for axis in axes], [max(axis) + 1 for axis in axes]])


def boxes_meet(box: Array, others: Array) -> Any:
    """Tell whether a box meets another, or each of several. A box is its lower corner, then its upper."""
    axes = ((lower <= high) & (low <= upper) for (low, high), (lower, upper) in zip(box.T, others.T))
    return reduce(and_, axes)
