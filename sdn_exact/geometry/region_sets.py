"""A subset of the domain made of whole regions or of cells, and the LPs that bound it at any size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.runtime.solvers import HIGHS
from sdn_solvers.evidence import Point
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import Literal, sign_of
from sdn_solvers.matrix import Array, Matrix, Vector
from sdn_solvers.rounding import ROUNDING, SLACK_GROWTH


class Extent(NamedTuple):
    """Bounds on a bounding box. Direction 2j is u_j and 2j + 1 is -u_j; each supremum is in [reached, bounds]."""

    reached: Vector
    bounds: Vector

    def widths(self, scales: Vector) -> tuple[Fraction, Fraction]:
        """Return bounds on the longest side."""
        low, high = (max((a + b) * s for a, b, s in zip(ends[::2], ends[1::2], scales)) for ends in self)
        return max(low, Fraction(0)), high


def direction_form(size: int, direction: int) -> Matrix:
    return Matrix.identity(size, size + 1)[direction >> 1] * sign_of(direction)


def supremum(problem: FeasibilityProblem, direction: int) -> Fraction:
    """Return how far the feasible set reaches in one direction, exactly."""
    from sdn_solvers.clause_search import ClauseSearch

    best = ClauseSearch(problem).supremum(direction_form(problem.forms.shape[1] - 1, direction))
    return best.value if best else Fraction(-1)


def exact_box(forms: Forms, key: Key) -> Domain:
    """Return the smallest closed box of inputs that holds a region."""
    problem, box = region_problem(forms, key), forms.box
    ends = [supremum(problem, direction) for direction in range(2 * forms.dimension)]
    return Domain(box.from_cube([-end for end in ends[1::2]]), box.from_cube(ends[::2]), box.names)


def is_interior(forms: Forms, key: Key, point: Vector) -> bool:
    """Return whether every point of the cube near this one, which has the key, has it too."""
    from sdn_solvers.exact_lp import ExactLP

    problem = region_problem(forms, key)
    values = problem.forms.at(point)
    # A rule with no literal strictly true here fails nearby iff its literals that are zero here can all fail.
    failures = (
        [Literal(hyperplane, -sign) for hyperplane, sign, _ in clause if not values[hyperplane]]
        for clause in problem.clauses
        if not any(literal.holds(values[literal.hyperplane]) for literal in clause)
    )
    return not any(isinstance(ExactLP(problem.forms).point(rows), Point) for rows in failures)


@dataclass(frozen=True, eq=False)
class RegionSet:
    """Some regions of a region complex; or, given `cells` of its cell decomposition, just those."""

    region_complex: RegionComplex
    regions: Array
    cells: Array | None = None

    @property
    def label(self) -> int:
        return int(self.region_complex.keys[self.regions[0], -1])

    @property
    def whole(self) -> bool:
        decomposition = self.region_complex.known.decomposition
        return (
            self.cells is None
            or decomposition is None
            or len(self.cells) == np.isin(decomposition.owners, self.regions).sum()
        )

    def members(self) -> Iterator[tuple[Key, tuple[Literal, ...] | None]]:
        """Yield each cell's key and rows; or each region's key, and None."""
        keys, decomposition = self.region_complex.keys, self.region_complex.known.decomposition
        if self.cells is None or decomposition is None:
            return ((key_at(keys, region), None) for region in self.regions)
        return ((key_at(keys, decomposition.owners[cell]), decomposition.rows(cell)) for cell in self.cells)

    def problems(self) -> Iterator[FeasibilityProblem]:
        forms = self.region_complex.forms
        for key, rows in self.members():
            yield (
                region_problem(forms, key)
                if rows is None
                else FeasibilityProblem(forms.hyperplanes(key), ()).assuming(rows)
            )

    def contains(self, point: Vector) -> bool:
        """Return whether an input has the pattern and class of one of the regions, and lies in a closed cell."""
        forms, keys = self.region_complex.forms, self.region_complex.keys
        decomposition = self.region_complex.known.decomposition
        if not forms.box.contains(point):
            return False
        key = forms.network.key_exact(point)[: keys.shape[1]]
        mine = self.regions[(keys[self.regions] == key).all(1)]
        if not len(mine) or self.cells is None or decomposition is None:
            return bool(len(mine))
        values = (forms.hyperplanes(key) @ Matrix.of([*forms.box.to_cube(point), 1])).numerators
        cells = self.cells[decomposition.owners[self.cells] == mine[0]]
        return any(
            all(sign * values[hyperplane] >= 0 for hyperplane, sign, _ in decomposition.rows(cell)) for cell in cells
        )

    def exact_extent(self) -> Extent:
        directions = range(2 * self.region_complex.forms.dimension)
        ends = tuple(map(max, zip(*([supremum(problem, one) for one in directions] for problem in self.problems()))))
        return Extent(ends, ends)

    def extent(self, scales: Vector, enough: Fraction | None = None) -> Extent:
        """Bound the bounding box closely, unless a side turns out to be at least `enough` long."""
        if self.region_complex.by_vertices:
            return self._extent_by_vertices()
        if not self.whole:
            return self.exact_extent()
        from sdn_exact.geometry.lp.searches import search_for

        forms, keys = self.region_complex.forms, self.region_complex.keys
        search = search_for(self.region_complex.solver, forms, keys.shape[1])
        size, lengths = forms.dimension, Matrix.of(scales).floats
        reached, bounds = np.full(2 * size, -1.0), np.full(2 * size, -1.0)
        for region in self.regions.tolist():
            for direction in search.extend(keys[region], reached, bounds):
                value = float(supremum(region_problem(forms, key_at(keys, region)), direction))
                reached[direction] = max(reached[direction], np.nextafter(value, -2))
                bounds[direction] = max(bounds[direction], np.nextafter(value, 1))
            if enough is not None and float(((reached[::2] + reached[1::2]) * lengths).max()) / SLACK_GROWTH > enough:
                return _extent(reached, np.ones(2 * size))
        return _extent(reached, bounds)

    def _extent_by_vertices(self) -> Extent:
        owners = self.region_complex.decomposition().owners
        shapes = self.region_complex.polytopes.take(
            np.flatnonzero(np.isin(owners, self.regions)) if self.cells is None else self.cells
        )
        points = np.repeat(shapes.points, 2, axis=1) * np.tile([1, -1], shapes.planes.dimension)
        radii = shapes.radii[:, None] + 2 * ROUNDING  # for the sum and the difference below
        return _extent((points - radii).max(0), np.minimum((points + radii).max(0), 1))

    def touches_edge(self, extent: Extent) -> bool:
        """Return whether the set's closure meets the surface of the domain."""
        directions = [direction for direction, bound in enumerate(extent.bounds) if bound >= 1]
        region_complex = self.region_complex
        if region_complex.solver != HIGHS and not region_complex.by_vertices:
            # With clauses, an exact supremum can take a thousand times as long as finding one point.
            with_clauses = (one for one in self.problems() if any(len(clause) > 1 for clause in one.clauses))
            if any(_surely_reaches_side(problem, direction) for problem in with_clauses for direction in directions):
                return True
        return any(supremum(problem, direction) == 1 for problem in self.problems() for direction in directions)


def _surely_reaches_side(problem: FeasibilityProblem, direction: int) -> bool:
    """Return True only if every clause holds strictly at a point of one side of the cube, and so also just inside."""
    from sdn_solvers.filtered_lp import FilteredLP

    forms, axis = problem.forms.numerators.copy(), direction >> 1
    forms[:, -1] += sign_of(direction) * forms[:, axis]
    forms[:, axis] = 0
    on_side = FeasibilityProblem(Matrix(forms, problem.forms.denominator), problem.clauses)
    return isinstance(FilteredLP(on_side).decide(on_side.clauses), Point)


def _extent(reached: Array, bounds: Array) -> Extent:
    return Extent(tuple(map(Fraction, reached.tolist())), tuple(map(Fraction, bounds.tolist())))


def split(region_complex: RegionComplex, labels: Array, of_cells: bool) -> list[RegionSet]:
    """Group the cells of the cell decomposition, or the regions, by labels 0, 1, ..."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    if not of_cells:
        return [RegionSet(region_complex, group) for group in groups]
    owners = region_complex.decomposition().owners
    return [
        RegionSet(region_complex, np.unique(owners[group]) if len(group) > 1 else owners[group], group)
        for group in groups
    ]
