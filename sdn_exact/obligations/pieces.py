"""Pieces and components where regions need not be convex, from stated cells that are compared in pairs.

Stored proofs may argue so. New ones argue by `cell_trees`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import integers, literal_of
from sdn_exact.obligations.partition import Partition
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Argument, HasPoint, Hint, RegionGraph
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem
from sdn_solvers.literals import Literal


class Subregion(NamedTuple):
    """The points of a region where some rows hold: a cell, or with no rows the whole region."""

    key: Key
    rows: tuple[Literal, ...] = ()

    def system(self, systems: PatternSystems) -> ClauseSystem:
        return systems.inside(self.key).with_clauses((row,) for row in self.rows)


@dataclass
class ConvexCells(Hint):
    """Which convex cells make up this region? Each is a list of codes."""

    record = "parts"
    key: Key


def connected_cells(
    systems: PatternSystems, graph: RegionGraph
) -> Argument[tuple[list[Subregion], list[int], list[int]]]:
    """Return the cells of all regions, and a label for each one's piece and component."""
    keys, cells, of_region = graph.keys, list[Subregion](), []
    for key in keys:
        first = len(cells)
        cells += yield from _cells(systems, key)
        of_region.append(range(first, len(cells)))
    joined = Partition(len(cells))

    def connect(pairs: Iterable[tuple[int, int]]) -> Argument[list[int]]:
        for a, b in pairs:
            if joined.find(a) != joined.find(b) and (yield from _touch(systems, cells[a], cells[b])):
                joined.join(a, b)
        return joined.labels()

    pieces = yield from connect(pair for group in of_region for pair in combinations(group, 2))
    within_classes = ((a, b) for a, b in graph.edges.tolist() if keys[a][-1] == keys[b][-1])
    components = yield from connect(pair for a, b in within_classes for pair in product(of_region[a], of_region[b]))
    return cells, pieces, components


def _cells(systems: PatternSystems, key: Key) -> Argument[Sequence[Subregion]]:
    """Each cell must have an interior and be convex, as no hole enters it, and together they must cover the region."""
    stated = yield ConvexCells(key)
    cells = [Subregion(key, tuple(map(literal_of, dict.fromkeys(integers(codes))))) for codes in stated]
    need(len({frozenset(cell.rows) for cell in cells}) == len(cells), "a cell is listed twice")
    for cell in cells:
        system = cell.system(systems)
        need((yield HasPoint(system)), "a cell is empty")
        for clause in filter(system.rows.isdisjoint, system.clauses):
            hole = system._replace(rows=system.rows | {code ^ 1 for code in clause}, clauses=())
            need(not (yield HasPoint(hole)), "a cell is not convex")
    uncovered = systems.inside(key).with_clauses([row.negated() for row in cell.rows] for cell in cells)
    need(not (yield HasPoint(uncovered)), "the cells do not cover their region")
    return cells


def _touch(systems: PatternSystems, here: Subregion, there: Subregion) -> Argument[bool]:
    opposed = [row for row in here.rows if Literal(row.hyperplane, -row.sign) in there.rows]
    need(opposed or here.key != there.key, "two cells of a region are not parted by a rule")
    for wall in opposed[:1] if here.key == there.key else systems.forms.walls(here.key, there.key):
        near = [[row] for row in here.rows]
        far = [[row._replace(hyperplane=row.hyperplane + systems.shift(row.hyperplane, wall))] for row in there.rows]
        system = systems.across(here.key, there.key, wall).with_clauses(near, wall.sign).with_clauses(far, -wall.sign)
        if not system.is_plainly_empty and (yield HasPoint(system)):
            return True
    return False
