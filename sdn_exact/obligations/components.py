"""Settling places one by one: each lies in a stated island, or in a component that is no island.

Paths join points into components, and show most of them wide. A narrow component is shut in: by a shell that its class
does not meet, or by a list of its cells. docs/component-proofs.md has the records.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import Any

from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.closure import Bounds, ClosedCells, longest_side, radius_at_most
from sdn_exact.obligations.grammar import cube_point, index, integers, literal_of, rationals
from sdn_exact.obligations.partition import Partition
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import (
    Argument,
    CheckedPath,
    FindPoint,
    Hint,
    Paths,
    RadiusBelow,
    Satisfies,
    StatedFinding,
    Unsatisfiable,
)
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import PointName, ScaledPoint, coordinates, name_of, scaled
from sdn_solvers.literals import Literal
from sdn_solvers.matrix import Vector


@dataclass
class PathsFor(Paths):
    """The paths must serve these findings; and every cell and point too, if the findings are `complete`."""

    findings: Sequence[StatedFinding]
    complete: bool


@dataclass
class PointOfCell(FindPoint):
    cell: Subregion


@dataclass
class IslandOutline(Hint):
    """What shuts in the island at this input? A `rival` point of another class, and either a `shell` or `cells`."""

    record = "island"
    witness: Vector


@dataclass
class Facets(Hint):
    """Which rows should the search for a cell's vertices start from? Any will do, and its facets are quickest."""

    record = "facets"
    cell: Subregion


class OtherComponents(Hint):
    """Which components are narrow, and yet no islands? Each says whether its class is `alone` in the domain."""

    record = "others"


def settled(
    systems: PatternSystems,
    thresholds: Thresholds,
    cells: Sequence[Subregion],
    points: Sequence[Vector],
    findings: list[StatedFinding],
    complete: bool,
) -> Argument[None]:
    """Each finding's witness must lie in an island of its own; if `complete`, each cell and point in those or in none.

    The cells must be convex. The points are in cube coordinates, and one class must lead strictly at each.
    """
    components = _Components(systems, thresholds, (yield PathsFor(systems, thresholds, findings, complete)))
    for kind, witness in findings:
        need(kind == "island" and systems.forms.box.contains(witness), "a finding is malformed")
        yield from components.island(witness)
    if not complete:
        return
    for stated in (yield OtherComponents()):
        if stated["alone"] is True:
            yield from components.lone_class(stated)
            return
        yield from components.bulky(stated["cells"])
    for cell in cells:
        point = yield PointOfCell(cell.system(systems), cell)
        need(point is None or components.is_settled(point), "a narrow cell may be in an island that is not stated")
    for site in points:
        need(components.is_settled(scaled(site)), "a peak may be in an island that is not stated")


class _Components:
    """Which points are known to share a component, and which of those components are accounted for."""

    def __init__(self, systems: PatternSystems, thresholds: Thresholds, paths: Iterable[CheckedPath]) -> None:
        self.systems, self.radius, self.scales = systems, thresholds.radius, thresholds.scales(systems.forms.box)
        self._first_path: dict[PointName, int] = {}
        joins, wide = [], []
        for number, (junctions, is_wide) in enumerate(paths):
            joins += [(number, other) for other in {self._first_path.setdefault(one, number) for one in junctions}]
            wide.append(is_wide)
        self._paths = Partition(len(wide), joins)
        self._settled: set[int | PointName] = {self._paths.find(number) for number, one in enumerate(wide) if one}
        self._island_cells: dict[Key, list[Subregion]] = {}
        self._island_boxes: list[tuple[int, Bounds]] = []

    def is_settled(self, point: ScaledPoint) -> bool:
        return self._joined(point) in self._settled

    def _joined(self, point: ScaledPoint) -> int | PointName:
        """Name the set of points that paths join to this one."""
        name = name_of(point)
        return self._paths.find(self._first_path[name]) if name in self._first_path else name

    def island(self, witness: Vector) -> Argument[None]:
        """Show that an input lies in an island, and in none of those before it."""
        forms, stated = self.systems.forms, (yield IslandOutline(witness))
        point, rival = forms.box.to_cube(witness), coordinates(cube_point(stated["rival"], forms.dimension))
        key = yield from self._region_at(point)
        # Another class has a region, so no component fills the domain.
        need(key[-1] != (yield from self._region_at(rival))[-1], "an island's rival has the same class")
        need(not self._may_be_stated(key, point), "two findings may be the same")
        if "shell" in stated:
            yield from self._enclosed(key[-1], point, stated["shell"])
        else:
            yield from self._listed(point, stated["cells"])
        self._settled.add(self._joined(scaled(point)))

    def _region_at(self, point: Vector) -> Argument[Key]:
        key = self.systems.forms.network.key_exact(self.systems.forms.box.from_cube(point))
        yield Satisfies(self.systems.inside(key), scaled(point))
        return key

    def _may_be_stated(self, key: Key, point: Vector) -> bool:
        """Return False only if a point of a region is in the closure of none of the islands so far."""
        values = self.systems.forms.hyperplanes(key).at(point)
        cells = self._island_cells.get(key, [])
        return any(all(row.sign * values[row.hyperplane] >= 0 for row in cell.rows) for cell in cells) or any(
            label == key[-1] and is_within(point, bounds) for label, bounds in self._island_boxes
        )

    def _enclosed(self, label: int, point: Vector, shell: Any) -> Argument[None]:
        """A component cannot cross a shell that has thickness and no point of its class."""
        from sdn_exact.encoding.shell import class_in_shell  # Only these proofs wait for circuits to load.

        inner, outer = (tuple(rationals(bounds, 2 * len(point))) for bounds in shell)
        need(all(a < b <= 1 or a == b == 1 for a, b in zip(inner, outer)), "a shell has no thickness")
        need(is_within(point, inner), "a finding's witness is outside its shell")
        need(longest_side(inner, self.scales) < self.radius, "a finding's shell is too wide for an island")
        yield Unsatisfiable(class_in_shell(self.systems.forms, label, inner, outer), 0)
        self._island_boxes.append((label, inner))

    def _listed(self, point: Vector, stated: Any) -> Argument[None]:
        """Bounds hold for every component of the cells, so only a centre needs more than the first to be joined."""
        cells, boxes = yield from self._closed(stated, alone=False)
        need((yield from self._set_of(cells[0])) == self._joined(scaled(point)), "no path joins a witness to its cells")
        if radius_at_most(boxes, self.scales) >= self.radius:
            need((yield from self._is_radius_below(cells)), "a finding is too large for an island")
        for cell in cells:
            self._island_cells.setdefault(cell.key, []).append(cell)

    def bulky(self, stated: Any) -> Argument[None]:
        """Show that some cells make one component whose limiting radius is R or more."""
        cells, _ = yield from self._closed(stated, alone=False)
        need(not (yield from self._is_radius_below(cells)), "an island is not stated")
        self._settled.add((yield from self._set_of(cells[0])))

    def lone_class(self, stated: Any) -> Argument[None]:
        """Show that one class fills the domain, so that there is no island.

        Either no input has another class; or some cells, of which one has an interior, touch nothing else.
        """
        if "class" in stated:
            from sdn_exact.encoding.shell import other_class

            forms = self.systems.forms
            yield Unsatisfiable(other_class(forms, index(stated["class"], forms.network.classes)), 0)
        else:
            cells, _ = yield from self._closed(stated["cells"], alone=True)
            yield from self._set_of(cells[0])

    def _set_of(self, cell: Subregion) -> Argument[int | PointName]:
        """Show that a convex cell has a point, and name the set that paths join to it."""
        point = yield PointOfCell(cell.system(self.systems), cell)
        need(point is not None, "a cell is empty")
        return self._joined(point)

    def _closed(self, stated: Any, alone: bool) -> Argument[tuple[list[Subregion], list[Bounds]]]:
        length = len(self.systems.forms.units)
        cells = [
            Subregion(self.systems.key(key, length), (*map(literal_of, integers(codes)),)) for key, codes in stated
        ]
        closed, boxes = ClosedCells(self.systems, cells[0].key[-1], alone), []
        for cell in cells:
            need(all(row.hyperplane < self.systems.forms.hyperplane_count for row in cell.rows), "a row is unknown")
            closed.add(cell)
        for cell in cells:
            boxes.append((yield from closed.seal(cell)))
        return cells, boxes

    def _is_radius_below(self, cells: list[Subregion]) -> Argument[bool]:
        """Show that closed cells are disjoint and make one component, and compare its limiting radius with R."""
        for _, of_region in groupby(sorted(cells), lambda cell: cell.key):
            for here, there in combinations(of_region, 2):
                need(any(Literal(h, -sign) in there.rows for h, sign, _ in here.rows), "two cells may overlap")
        sets, polytopes = set(), []
        for cell in cells:
            sets.add((yield from self._set_of(cell)))
            polytopes.append((cell.system(self.systems), integers((yield Facets(cell)))))
        need(len(sets) == 1, "no path joins two cells of a component")
        return (yield RadiusBelow(polytopes, self.scales, self.radius))


def is_within(point: Vector, bounds: Bounds) -> bool:
    return all(-low <= u <= high for u, high, low in zip(point, bounds[::2], bounds[1::2]))
