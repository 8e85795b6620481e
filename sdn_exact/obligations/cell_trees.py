"""Pieces and components by descent: regions are halved until they are convex, and contacts are sought half by half.

Two sets of cells that do not touch are dismissed by one refutation, and two that are each connected are joined by one
point. So the questions grow with the number of cells, and not with the number of pairs. The search asks them too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from sdn_exact.model.network import Key
from sdn_exact.obligations.partition import Partition
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Argument, HasPoint, RegionGraph
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.systems import ClauseSystem
from sdn_solvers.literals import Literal, code_of, literal_of

Rows = tuple[Literal, ...]
Clauses = Sequence[tuple[int, ...]]


class _Node(NamedTuple):
    """The part of a region where `rows` hold. It is one cell or two halves. `members` has a cell of each piece."""

    rows: Rows
    members: set[int]
    halves: tuple[_Node, ...] = ()


class _Region(NamedTuple):
    """`on_wall(wall)` gives the patches of a wall that have the region on both sides."""

    key: Key
    on_wall: Callable[[Literal], ClauseSystem]


class CellForest:
    """A tree of convex cells for each region, and which cells are known to be connected.

    Attributes
    ----------
    cells : list of Subregion
    joined : Partition
        Of the cells: into pieces once their regions are cut, and into components after `join_regions`.
    links : list of pairs
        The pairs of cells that were joined. They are connected, but need not touch.
    """

    def __init__(self, systems: PatternSystems) -> None:
        self.systems = systems
        self.cells: list[Subregion] = []
        self.joined = Partition(0)
        self.links: list[tuple[int, int]] = []
        self._roots: dict[Key, _Node] = {}

    def cut_region(self, key: Key) -> Argument[None]:
        """Add the cells of a region, and join those of each piece."""
        inside, region = self.systems.inside(key), _Region(key, cache(partial(_through, self.systems, key)))
        root = yield from self._cut(region, inside._replace(clauses=()), (), inside.clauses)
        if root is None:
            raise Rejected("a region has no cell")
        self._roots[key] = root

    def join_regions(self, edges: Iterable[tuple[Key, Key]]) -> Argument[None]:
        """Join the cells that touch along these edges. Each must be a pair of regions with a common boundary."""
        # The edges that need no question go first, since what they join spares the others' questions.
        for here, there in sorted(edges, key=lambda edge: sum(len(self._roots[key].members) for key in edge)):
            near, far = self._roots[here], self._roots[there]
            if len(self._sets(near)) == len(self._sets(far)) == 1:
                self._join(near, far)
                continue
            for wall in self.systems.forms.walls(here, there):
                across = self.systems.across(here, there, wall)
                yield from self._descend(across, wall, near, far, partial(self.systems.shift, beyond=wall))

    def _cut(self, region: _Region, convex: ClauseSystem, rows: Rows, clauses: Clauses) -> Argument[_Node | None]:
        """Cut up what the clauses leave of a convex system, which is the region's explicit rules and `rows`."""
        unmet = [
            tuple(code for code in clause if code ^ 1 not in convex.rows)
            for clause in clauses
            if convex.rows.isdisjoint(clause)
        ]
        if () in unmet or not (yield HasPoint(convex)):
            return None
        for index, clause in enumerate(unmet):
            hole = convex._replace(rows=convex.rows | {code ^ 1 for code in clause})
            if (yield HasPoint(hole)):
                return (yield from self._split(region, convex, rows, clause, unmet[index + 1 :]))
        self.cells.append(Subregion(region.key, rows))
        return _Node(rows, {self.joined.add()})

    def _split(
        self, region: _Region, convex: ClauseSystem, rows: Rows, clause: tuple[int, ...], others: Clauses
    ) -> Argument[_Node | None]:
        """Cut where a clause's first literal holds, and where it fails but another holds. Then join the two halves."""
        if not clause:
            return None
        wall, opposite = literal_of(clause[0]), literal_of(clause[0] ^ 1)
        near = yield from self._cut(region, _with_row(convex, wall), (*rows, wall), others)
        far = yield from self._split(region, _with_row(convex, opposite), (*rows, opposite), clause[1:], others)
        if near is None or far is None:
            return near or far
        yield from self._descend(region.on_wall(wall), wall, near, far, lambda hyperplane: 0)
        return _Node(rows, self._sets(near) | self._sets(far), (near, far))

    def _descend(
        self, patches: ClauseSystem, wall: Literal, near: _Node, far: _Node, shift: Callable[[int], int]
    ) -> Argument[None]:
        """Join every two cells of the nodes that touch on these patches of the wall. `shift` renumbers the far rows."""
        near_sets, far_sets = self._sets(near), self._sets(far)
        if len(near_sets | far_sets) == 1:
            return
        far_rows = [[row._replace(hyperplane=row.hyperplane + shift(row.hyperplane))] for row in far.rows]
        system = patches.with_clauses(zip(near.rows), wall.sign).with_clauses(far_rows, -wall.sign)
        if system.is_plainly_empty or not (yield HasPoint(system)):
            return
        if len(near_sets) == len(far_sets) == 1:
            self._join(near, far)
        elif len(near_sets) >= len(far_sets):
            for half in near.halves:
                yield from self._descend(patches, wall, half, far, shift)
        else:
            for half in far.halves:
                yield from self._descend(patches, wall, near, half, shift)

    def _sets(self, node: _Node) -> set[int]:
        return set(map(self.joined.find, node.members))

    def _join(self, near: _Node, far: _Node) -> None:
        if self._sets(near) != self._sets(far):
            self.links.append((min(near.members), min(far.members)))
            self.joined.join(*self.links[-1])


def _with_row(system: ClauseSystem, row: Literal) -> ClauseSystem:
    return system._replace(rows=system.rows | {code_of(row)})


def _through(systems: PatternSystems, key: Key, wall: Literal) -> ClauseSystem:
    near, far = systems.on_wall(key, wall), systems.on_wall(key, wall.negated())
    return near._replace(rows=near.rows | far.rows, clauses=tuple(dict.fromkeys(near.clauses + far.clauses)))


def cells_by_descent(
    systems: PatternSystems, graph: RegionGraph
) -> Argument[tuple[list[Subregion], list[int], list[int]]]:
    """Return the cells of all regions, and a label for each one's piece and component."""
    keys, forest = graph.keys, CellForest(systems)
    for key in keys:
        yield from forest.cut_region(key)
    pieces = forest.joined.labels()
    yield from forest.join_regions((keys[a], keys[b]) for a, b in graph.edges.tolist() if keys[a][-1] == keys[b][-1])
    return forest.cells, pieces, forest.joined.labels()
