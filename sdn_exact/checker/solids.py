"""Every claim about a domain with few free inputs, from a list of cells that is checked to tile it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, partial, reduce
from itertools import combinations, filterfalse
from operator import and_, mul
from typing import Any

import numpy as np
from flint import fmpq

from sdn_exact.checker.cases import Cases, literal
from sdn_exact.checker.kernel import dot, need
from sdn_exact.checker.partition import Partition, groups
from sdn_exact.checker.polytope import (
    Row,
    box_rows,
    clipped,
    cube,
    facets,
    moments,
    primitive,
    rounded_box,
    simplices,
    total,
)
from sdn_exact.checker.stream import Evidence, integers
from sdn_exact.model.network import Key
from sdn_solvers.matrix import Vector

MOST_INPUTS = 4
_GRID = 2**24


class Solids:
    """Each cell has an interior and lies in its region, no two overlap, and their volumes add up to the cube's."""

    def __init__(self, cases: Cases, evidence: Evidence, keys: list[Key]) -> None:
        self.keys, self.size = keys, cases.forms.dimension
        need(self.size <= MOST_INPUTS, f"cells are evidence for at most {MOST_INPUTS} free inputs")
        checked = [*evidence.checked("cells", partial(_check_cell, cases, keys))]
        need(len({cell[0] for cell in checked}) == len(keys), "a listed region has no cell")
        self.owners, self.cells, self.facets, self.moments, boxes = map(list, zip(*checked))
        self.boxes = np.array(boxes, order="F")
        self.labels = np.array([keys[owner][-1:] or (0,) for owner in self.owners])[:, 0]
        for a, b in (pair for group in groups(self.owners) for pair in combinations(group, 2)):
            need(
                not _meet(self.boxes[a], self.boxes[b]) or not clipped(self.cells[a], self.facets[b]),
                "two cells overlap",
            )
        need(total([one[-1] for one in self.moments]) == 2**self.size, "the cells do not cover the domain")

    @cached_property
    def contacts(self) -> list[tuple[int, int]]:
        """The pairs of cells with a common boundary."""
        sides: dict[Row, list[int]] = defaultdict(list)
        for cell, faces in enumerate(self.facets):
            for row in faces:
                sides[row].append(cell)
        found = []
        for row, cells in sides.items():
            opposite = tuple(-entry for entry in row)
            if row > opposite and (others := sides.get(opposite)):
                boxes = np.array([rounded_box(self.facets[other][opposite]) for other in others])
                for cell in cells:
                    face = self.facets[cell][row]
                    near = (others[i] for i in np.flatnonzero(_meet(np.array(rounded_box(face)), boxes)))
                    found += [(cell, other) for other in near if clipped(face, self.facets[other].keys() - {opposite})]
        return found

    def edges(self) -> set[tuple[int, int]]:
        pairs = ((self.owners[a], self.owners[b]) for a, b in self.contacts)
        return {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}

    def parts(self, colours: Sequence[int]) -> list[int]:
        """Label the cells by the connected parts of each colour."""
        return Partition(len(self.cells), ((a, b) for a, b in self.contacts if colours[a] == colours[b])).labels()

    def holding(self, key: Key, point: Sequence[int]) -> int:
        """Return a cell of the region whose closure holds the point."""
        cells = (n for n, owner in enumerate(self.owners) if self.keys[owner] == key)
        found = [n for n in cells if all(dot(row, point) >= 0 for row in self.facets[n])]
        need(found, "a finding's witness lies in no region")
        return found[0]

    def ball(self, cells: Sequence[int], scales: Vector) -> tuple[list[Any], Any]:
        """Return the centre of gravity and the limiting radius."""
        *integrals, volume = (total(column) for column in zip(*(self.moments[cell] for cell in cells)))
        center = [integral / volume for integral in integrals]
        points = {vertex.point for cell in cells for vertex in self.cells[cell]}
        axes = ([fmpq(point[j], point[-1]) for point in points] for j in range(self.size))
        return center, max(max(max(axis) - c, c - min(axis)) * rational(s) for axis, c, s in zip(axes, center, scales))

    def protrudes(self, piece: Sequence[int], scales: Vector, ratio: Fraction) -> bool:
        """Return whether the piece's class fills less than `ratio` of its limiting ball, clipped to the cube."""
        labels, label = self.labels, self.labels[piece[0]]
        if self._is_deep(piece, scales):
            return False
        center, radius = self.ball(piece, scales)
        lower, upper = (
            [fraction(max(-1, min(1, c + sign * radius / rational(s)))) for c, s in zip(center, scales)]
            for sign in (-1, 1)
        )
        wanted = rational(ratio * math.prod(high - low for low, high in zip(lower, upper)))
        near = np.flatnonzero(_meet(np.array([lower, upper], dtype=float), self.boxes))
        cells = [*piece, *sorted(set(near[labels[near] == label].tolist()) - set(piece))]
        # A box on a coarse grid keeps the numbers short, and one just inside or outside nearly always decides.
        if self._fill(cells, _on_grid(lower, math.ceil), _on_grid(upper, math.floor), wanted):
            return False
        outer = _on_grid(lower, math.floor), _on_grid(upper, math.ceil)
        return not (self._fill(cells, *outer, wanted) and self._fill(cells, lower, upper, wanted))

    def _is_deep(self, piece: Sequence[int], scales: Vector) -> bool:
        """Return True only if the piece's ball meets no cell that borders its class, and so holds no other class."""
        boxes = self._grid_boxes[piece]
        low, high = boxes[:, 0].min(0).tolist(), boxes[:, 1].max(0).tolist()
        width = max((b - a) * scale for a, b, scale in zip(low, high, scales))
        reach = np.array([min(math.ceil(width / scale), 2 * _GRID) for scale in scales])
        return not _meet(np.array([low - reach, high + reach]), self._borders[self.labels[piece[0]]]).any()

    @cached_property
    def _grid_boxes(self) -> np.ndarray:
        return (self.boxes * _GRID).astype(np.int64) + np.array([[-2], [2]])

    @cached_property
    def _borders(self) -> dict[int, np.ndarray]:
        """For each class, the boxes of the other classes' cells that touch it."""
        own, other = np.array([*self.contacts, *(pair[::-1] for pair in self.contacts)], int).reshape(-1, 2).T
        return {
            label: self._grid_boxes[np.unique(other[(self.labels[own] == label) & (self.labels[other] != label)])]
            for label in set(self.labels)
        }

    def _fill(self, cells: list[int], lower: list[Fraction], upper: list[Fraction], wanted: Any) -> bool:
        """Return whether the cells fill at least the `wanted` volume of a box."""
        rows, filled = box_rows(lower, upper), 0
        for cell in cells:
            part = clipped(self.cells[cell], rows)
            whole = self.moments[cell][-1] if part is self.cells[cell] else None
            filled += whole or total([volume for volume, _ in simplices(part)])
            if filled >= wanted:
                return True
        return False


def _on_grid(corner: list[Fraction], rounding: Callable[[Fraction], int]) -> list[Fraction]:
    return [Fraction(rounding(value * _GRID), _GRID) for value in corner]


def _check_cell(cases: Cases, keys: list[Key], entry: list[Any]) -> tuple[Any, ...]:
    """Return a cell's region, vertices, facets, moments and rounded box."""
    owner, codes = entry
    need(owner >= 0, "a cell has a negative index")
    region = cases.inside(keys[owner])

    def row(code: int) -> Row:
        return primitive(region.forms[code >> 1][0], literal(code).sign)

    def holds_on_box(code: int) -> bool:
        form, sign = region.forms[code >> 1][0], 1 - 2 * (code & 1)
        return sign * sum(map(mul, form, middle)) >= sum(map(mul, map(abs, form), reach))

    def holds_at_vertices(code: int) -> bool:
        form, sign = region.forms[code >> 1][0], 1 - 2 * (code & 1)
        return all(sign * dot(form, vertex.point) >= 0 for vertex in cell)

    cell = clipped(cube(region.dimension), map(row, integers(codes)))
    need(cell, "a cell has no interior")
    # A box on a coarse grid keeps the numbers short, and settles most rules.
    axes = [*zip(*([entry * _GRID // vertex.point[-1] for entry in vertex.point[:-1]] for vertex in cell))]
    middle, reach = [*(max(a) + 1 + min(a) for a in axes), 2 * _GRID], [max(a) + 1 - min(a) for a in axes]
    for rule in (*zip(filterfalse(holds_on_box, region.rows.difference(codes))), *region.clauses):
        if not any(map(holds_at_vertices, rule)):
            need(not clipped(cell, (row(code ^ 1) for code in rule)), "a cell reaches outside its region")
    return owner, cell, facets(cell), moments(cell), rounded_box(cell)


def _meet(box: np.ndarray, others: np.ndarray) -> Any:
    axes = ((lower <= high) & (low <= upper) for (low, high), (lower, upper) in zip(box.T, others.T))
    return reduce(and_, axes)


def rational(value: Fraction) -> Any:
    return fmpq(value.numerator, value.denominator)


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
