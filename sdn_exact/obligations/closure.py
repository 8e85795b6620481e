"""Convex cells of one class that nothing else of the class touches. They then make up whole components."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import mul

from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import literal_of, rationals
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Argument, HasPoint, Hint
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, scaled
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Vector

Bounds = Vector
"""A box. Bound 2j is on the cube coordinate u_j, and bound 2j + 1 on -u_j."""


@dataclass
class CellBox(Hint):
    """Which `Bounds` hold on this cell?"""

    record = "box"
    cell: Subregion


@dataclass
class LeavesBox(HasPoint):
    cell: Subregion


@dataclass
class Touches(HasPoint):
    """Does a cell touch, on this wall, any inputs whose keys start with `beyond`?"""

    cell: Subregion
    wall: Literal
    beyond: Key


class ClosedCells:
    """A set of cells of one class, which may still grow. With `alone`, no other class may touch it either."""

    def __init__(self, systems: PatternSystems, label: int, alone: bool = False) -> None:
        self.systems, self.label, self.alone = systems, label, alone
        self.of_region: dict[Key, list[Subregion]] = {}

    def add(self, cell: Subregion) -> None:
        need(cell.key[-1] == self.label, "a closed set has two classes")
        self.of_region.setdefault(cell.key, []).append(cell)

    def seal(self, cell: Subregion) -> Argument[Bounds]:
        """Show that whatever of the class touches one cell is in the set, and return bounds on that cell."""
        system = cell.system(self.systems)
        need(system.is_plainly_convex, "a cell is not convex")
        bounds = tuple(rationals((yield CellBox(cell)), 2 * system.dimension))
        need(not (yield LeavesBox(self.systems.outside(system, bounds), cell)), "a cell leaves its box")
        for wall, facet in self._facets(cell, system, bounds):
            yield from self._cross(cell, wall, facet)
        return bounds

    def _facets(self, cell: Subregion, system: ClauseSystem, bounds: Bounds) -> Iterator[tuple[Literal, ClauseSystem]]:
        """Yield the cell's side of each plane that may bound it, named by the first hyperplane that lies in it."""
        seen: set[int] = set()
        for row in rows_meeting(system, bounds):
            if row.hyperplane not in seen and any(system.forms[row.hyperplane][0][:-1]):
                facet = self.systems.on_wall(cell.key, row)
                coincident = [hyperplane for hyperplane, sign in facet.multiples.items() if sign]
                seen.update(coincident)
                wall = Literal(min(coincident), row.sign * facet.multiples[min(coincident)])
                if wall != row:
                    facet = self.systems.on_wall(cell.key, wall)
                yield wall, facet.with_clauses(zip(cell.rows), wall.sign)

    def _cross(self, cell: Subregion, wall: Literal, facet: ClauseSystem) -> Argument[None]:
        """Go through the keys that can lie beyond a facet.

        Until a unit with a jump changes its phase, both sides have the same pre-activations on the facet. So a unit
        keeps its phase there, unless one of its hyperplanes is zero on the whole facet.
        """
        systems, forms, key = self.systems, self.systems.forms, cell.key
        loose = systems.units_naming(facet.multiples)
        root = key[: forms.network.first_units[forms.stage_of_hyperplane(wall.hyperplane)]]
        stack = [(root, facet, False, len(root) + 1 < len(key))]
        while stack:
            prefix, system, has_jumped, is_asked = stack.pop()
            if system.is_plainly_empty:
                continue
            if is_asked and not (yield Touches(system, cell, wall, prefix)):
                continue
            need(len(prefix) < len(key), "a cell has a neighbour that is not listed")
            unit = (
                len(prefix) if has_jumped else min((one for one in loose if one >= len(prefix)), default=len(key) - 1)
            )
            kept = (*prefix, *key[len(prefix) : unit])
            phases = range(len(forms.units[unit])) if has_jumped or unit in loose else [key[unit]]
            children = self._children(system, len(prefix), kept, phases, wall)
            jumps = not forms.network.stages[forms.stage_of_unit[unit]].activation.continuous
            for child, extended in reversed(children):
                is_asked = len(children) > 1 or len(child) == len(key)
                stack.append((child, extended, has_jumped or (jumps and child[unit] != key[unit]), is_asked))

    def _children(
        self, system: ClauseSystem, done: int, prefix: Key, phases: Sequence[int], wall: Literal
    ) -> list[tuple[Key, ClauseSystem]]:
        """Extend a prefix by one unit, leaving out the listed cells. The system has its first `done` units' rules."""
        keys = [(*prefix, phase) for phase in phases]
        if len(prefix) + 1 == len(self.systems.forms.units):
            sought = (key for key in keys if self.alone or key[-1] == self.label)
            keys = [key for key in sought if Subregion(key) not in self.of_region.get(key, ())]
        if not keys:
            return []
        system = self.systems.extended(system, prefix, range(done, len(prefix)), wall)
        extended = (self.systems.extended(system, key, range(len(prefix), len(key)), wall) for key in keys)
        children = ((key, self.without(one, self.of_region.get(key, ()), wall)) for key, one in zip(keys, extended))
        return [(key, one) for key, one in children if not one.is_plainly_empty]

    def without(self, system: ClauseSystem, cells: Sequence[Subregion], wall: Literal) -> ClauseSystem:
        """Keep the patches of a wall where none of these cells, of the region beyond it, lies on the far side."""
        shift = self.systems.shift
        clauses = (
            [Literal(one.hyperplane + shift(one.hyperplane, wall), one.sign).negated() for one in cell.rows]
            for cell in cells
        )
        return system.with_clauses(clauses, -wall.sign) if cells else system


def rows_meeting(system: ClauseSystem, bounds: Bounds) -> list[Literal]:
    """Return the rows that are not positive on the whole of a closed box."""
    *ends, scale = scaled(bounds)
    middle = [*(high - low for high, low in zip(ends[::2], ends[1::2])), 2 * scale]
    reach = [high + low for high, low in zip(ends[::2], ends[1::2])]
    rows = ((row, system.forms[row.hyperplane][0]) for row in map(literal_of, sorted(system.rows)))
    return [row for row, form in rows if row.sign * sum(map(mul, form, middle)) <= sum(map(mul, map(abs, form), reach))]


def hull(boxes: Sequence[Bounds]) -> Bounds:
    return tuple(map(max, zip(*boxes)))


def longest_side(bounds: Bounds, scales: Vector) -> Fraction:
    return max((high + low) * scale for high, low, scale in zip(bounds[::2], bounds[1::2], scales))


def radius_at_most(boxes: Sequence[Bounds], scales: Vector) -> Fraction:
    """Bound the limiting radius of any component among convex cells with these boxes."""
    width = longest_side(hull(boxes), scales)
    return width * len(scales) / (len(scales) + 1) if len(boxes) == 1 else width
