"""Evidence by cells: convex polytopes that tile a domain with few free inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial, reduce
from itertools import combinations, filterfalse
from operator import and_, mul
from typing import Any

import numpy as np

from sdn_exact.checker.polytope import Homogeneous, clipped, cube, facets, moments, primitive, rounded_box, total
from sdn_exact.checker.search_trees import region_components
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import integers, literal_of, sign_of
from sdn_exact.obligations.partition import Partition, groups
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import dot, scaled
from sdn_solvers.matrix import Vector

MOST_INPUTS = 4
GRID = 2**24


class CheckedCells:
    """A `RegionGraph` from cells.

    Each cell has an interior and lies in its region, no two overlap, and their volumes add up to the cube's. A cell's
    region is in `owners`, and its class in `classes`.
    """

    def __init__(self, systems: PatternSystems, keys: list[Key], reader: RecordReader) -> None:
        self.forms, self.keys, size = systems.forms, keys, systems.forms.dimension
        need(size <= MOST_INPUTS, f"cells are evidence for at most {MOST_INPUTS} free inputs")
        checked = [*reader.checked("cells", partial(_check_cell, systems, keys))]
        need(len({cell[0] for cell in checked}) == len(keys), "a listed region has no cell")
        self.owners, self.polytopes, self.facets, self.moments, boxes = map(list, zip(*checked))
        self.boxes = np.array(boxes, order="F")
        self.classes = np.array([keys[owner][-1:] or (0,) for owner in self.owners])[:, 0]
        for a, b in (pair for group in groups(self.owners) for pair in combinations(group, 2)):
            need(
                not boxes_meet(self.boxes[a], self.boxes[b]) or not clipped(self.polytopes[a], self.facets[b]),
                "two cells overlap",
            )
        need(total([one[-1] for one in self.moments]) == 2**size, "the cells do not cover the domain")

    @cached_property
    def contacts(self) -> list[tuple[int, int]]:
        """The pairs of cells with a common boundary."""
        sides: dict[Homogeneous, list[int]] = defaultdict(list)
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
                    near = (others[i] for i in np.flatnonzero(boxes_meet(np.array(rounded_box(face)), boxes)))
                    found += [(cell, other) for other in near if clipped(face, self.facets[other].keys() - {opposite})]
        return found

    @cached_property
    def edges(self) -> set[tuple[int, int]]:
        pairs = ((self.owners[a], self.owners[b]) for a, b in self.contacts)
        return {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}

    @cached_property
    def labels(self) -> list[int]:
        return region_components(self.keys, self.edges)

    @cached_property
    def pieces(self) -> list[int]:
        """For each cell, the first cell of its piece."""
        return self._connected(self.owners)

    @cached_property
    def components(self) -> list[int]:
        """For each cell, the first cell of its component."""
        return self._connected(self.classes.tolist())

    def count(self, name: str) -> int:
        if name in ("regions", "edges"):
            return len(self.keys if name == "regions" else self.edges)
        if name == "region_components":
            return len(set(self.labels))
        return len(set(self.pieces if name == "pieces" else self.components))

    def holding(self, witness: Vector) -> int:
        """Return a cell of an input's region whose closure holds it."""
        key, point = self.forms.network.key_exact(witness), scaled(self.forms.box.to_cube(witness))
        cells = (n for n, owner in enumerate(self.owners) if self.keys[owner] == key)
        found = [n for n in cells if all(dot(row, point) >= 0 for row in self.facets[n])]
        need(found, "a finding's witness lies in no region")
        return found[0]

    def _connected(self, colours: Sequence[int]) -> list[int]:
        return Partition(len(self.owners), ((a, b) for a, b in self.contacts if colours[a] == colours[b])).labels()


def _check_cell(systems: PatternSystems, keys: list[Key], entry: list[Any]) -> tuple[Any, ...]:
    """Return a cell's region, vertices, facets, moments and rounded box."""
    owner, codes = entry
    need(owner >= 0, "a cell has a negative index")
    region = systems.inside(keys[owner])

    def row(code: int) -> Homogeneous:
        return primitive(region.forms[code >> 1][0], literal_of(code).sign)

    def holds_on_box(code: int) -> bool:
        form, sign = region.forms[code >> 1][0], sign_of(code)
        return sign * sum(map(mul, form, middle)) >= sum(map(mul, map(abs, form), reach))

    def holds_at_vertices(code: int) -> bool:
        form, sign = region.forms[code >> 1][0], sign_of(code)
        return all(sign * dot(form, vertex.point) >= 0 for vertex in cell)

    cell = clipped(cube(region.dimension), map(row, integers(codes)))
    need(cell, "a cell has no interior")
    # A box on a coarse grid keeps the numbers short, and settles most rules.
    axes = [*zip(*([entry * GRID // vertex.point[-1] for entry in vertex.point[:-1]] for vertex in cell))]
    middle, reach = [*(max(a) + 1 + min(a) for a in axes), 2 * GRID], [max(a) + 1 - min(a) for a in axes]
    for rule in (*zip(filterfalse(holds_on_box, region.rows.difference(codes))), *region.clauses):
        if not any(map(holds_at_vertices, rule)):
            need(not clipped(cell, (row(code ^ 1) for code in rule)), "a cell reaches outside its region")
    return owner, cell, facets(cell), moments(cell), rounded_box(cell)


def boxes_meet(box: np.ndarray, others: np.ndarray) -> Any:
    """Tell whether a box meets another, or each of several. A box is its lower corner, then its upper."""
    axes = ((lower <= high) & (low <= upper) for (low, high), (lower, upper) in zip(box.T, others.T))
    return reduce(and_, axes)
