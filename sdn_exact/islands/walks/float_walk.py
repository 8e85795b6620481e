"""A walk from cell to cell in floats, always on from the furthest facet. It proposes paths, and proves nothing."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.kernel import onto
from sdn_exact.islands.walks.points import Path, Site, floats_of, rounded
from sdn_exact.islands.walks.probe import Probe, Shape
from sdn_exact.model.network import Key
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.systems import PointName, name_of
from sdn_solvers.matrix import Array

CellName = tuple[Key, bytes]
_ROOM = 1 + 1e-9  # for the rounding of a path's ends


class _Exit(NamedTuple):
    """A point of a facet of a visited cell."""

    visit: _Visit
    hyperplane: int
    point: Array


class _Visit(NamedTuple):
    cell: CellName
    center: PointName
    entrance: _Exit | None


class FloatWalk:
    """The walk from one site. `settled` has a point of each cell that is known to need no more walking.

    It can miss neighbours: across a jump, it tries one point of each facet.
    """

    def __init__(
        self, systems: PatternSystems, probe: Probe, spans: Array, site: Site, settled: Mapping[CellName, PointName]
    ) -> None:
        self.systems, self.probe, self.spans, self.site, self.settled = systems, probe, spans, site, settled
        self.origin, size = floats_of(site.point), len(spans)
        self.reach = np.column_stack([self.origin, -self.origin]).ravel()  # as `Bounds`
        self.cell_count = 0
        self._furthest: list[tuple[_Visit, Array] | None] = [None] * (2 * size)
        self._ends: list[tuple[_Visit, Array | None]] = []
        self.seen: set[CellName] = set()
        self._order = count()
        self._frontier: list[tuple[float, int, Array, Array, _Exit | None]] = []
        self._frontier.append((0, -1, np.array(site.key), self.origin, None))

    @property
    def has_escaped(self) -> bool:
        """Whether it has spanned 2R, or met a settled cell."""
        return bool(self._ends)

    @property
    def is_over(self) -> bool:
        return self.has_escaped or not self._frontier

    @property
    def joins(self) -> list[PointName]:
        """The point of the settled cell that it has met, if it has."""
        return [self.settled[visit.cell] for visit, extreme in self._ends if extreme is None]

    def furthest_key(self, direction: int) -> Key:
        """Return the region that gives `reach` in one direction."""
        furthest = self._furthest[direction]
        return furthest[0].cell[0] if furthest else self.site.key

    def step(self) -> None:
        """Look at one more cell, if there is one."""
        while self._frontier:
            *_, phases, point, entrance = heapq.heappop(self._frontier)
            key = tuple(phases.tolist())
            if self.systems.forms.network.continuous and (key, b"") in self.seen:
                continue
            rows = self.probe.enter(key, point)
            cell = key, b"" if self.systems.forms.network.continuous else rows.tobytes()
            if cell not in self.seen:
                self.seen.add(cell)
                return self._visit(cell, rows, entrance)

    def _visit(self, cell: CellName, rows: Array, entrance: _Exit | None) -> None:
        self.cell_count += 1
        if cell in self.settled:
            center = self.settled[cell] if entrance else self.site.point
            self._ends = [(_Visit(cell, center, entrance), None)]
        elif shape := self.probe.shape(rows):
            visit = _Visit(cell, rounded(shape.center) if entrance else self.site.point, entrance)
            self._stretch(visit, shape)
            if not self._ends and len(shape.walls):
                self._queue_neighbours(visit, shape)

    def _stretch(self, visit: _Visit, shape: Shape) -> None:
        reach = shape.reach
        for direction in np.flatnonzero(reach > self.reach).tolist():
            self.reach[direction], self._furthest[direction] = reach[direction], (visit, shape.extremes[direction])
        one_way = np.column_stack([self.reach[::2] - self.origin, self.reach[1::2] + self.origin]) / self.spans[:, None]
        axis = int(one_way.sum(1).argmax())
        if one_way.max() > _ROOM:
            self._ends = [*filter(None, [self._furthest[int(one_way.argmax())]])]
        elif one_way[axis].sum() > _ROOM:
            self._ends = [*filter(None, self._furthest[2 * axis : 2 * axis + 2])]

    def _queue_neighbours(self, visit: _Visit, shape: Shape) -> None:
        forms = self.systems.forms
        keys = forms.network.keys(forms.box.from_cube_floats(shape.beyond))
        distances = (abs(shape.exits - self.origin) / self.spans).max(1)
        for n in np.flatnonzero(keys[:, -1] == self.site.key[-1]).tolist():
            way_in = _Exit(visit, int(shape.walls[n]) >> 1, shape.exits[n])
            entry = -float(distances[n]), next(self._order), keys[n], shape.beyond[n], way_in
            heapq.heappush(self._frontier, entry)

    def paths(self) -> Iterator[Path]:
        """Yield ways to write the escape, the cheapest to check first. Each passes through the site."""
        for with_keys in (False, True) if self.systems.forms.network.continuous else (True,):
            first, *others = (self._path_to(*end, with_keys) for end in self._ends)
            yield others[0].reversed().then(first) if others else first

    def cells_passed(self) -> dict[CellName, PointName]:
        """Return the cells on the way out, each with a point that every one of `paths` has."""
        return {visit.cell: visit.center for end, _ in self._ends for visit in _lineage(end)}

    def _path_to(self, last: _Visit, extreme: Array | None, with_keys: bool) -> Path:
        keys, points = list[Key](), [self.site.point]
        for (key, _), center, way_in in _lineage(last):
            if way_in:
                before, contact = way_in.visit.cell[0], rounded(way_in.point)
                if with_keys:
                    contact = name_of(onto(self.systems.inside(before).forms[way_in.hyperplane][0], contact))
                keys += [before, key]
                points += [contact, center]
        end = self.settled[last.cell] if extreme is None else rounded(extreme)
        if end != points[-1] or not keys:
            keys.append(last.cell[0])
            points.append(end)
        return Path(keys if with_keys else [], points)


def _lineage(last: _Visit) -> list[_Visit]:
    """Return the visits from the first to this one."""
    visits = [last]
    while visits[-1].entrance:
        visits.append(visits[-1].entrance.visit)
    return visits[::-1]
