"""Runs the compiled searches, and hands their doubts to the exact ones. Importing this module loads numba."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sdn_exact.geometry.flat_network import Tables, literal_of, tabulate
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.lp import adjacency as walls
from sdn_exact.geometry.lp import enumeration as descent
from sdn_exact.geometry.lp.enumeration import ANCHOR, DOUBTFUL, KIND, NUMBER, PENDING, REGION, TREE, UNIT, WALL, Descent
from sdn_exact.geometry.lp.exact_search import Cancellations, beyond, tree_of
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.trees import WITNESS
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.compiled import LONG_CALL_ENTRIES, call
from sdn_solvers.evidence import Point
from sdn_solvers.filtered_search import CRAMPED, CREDIT, DEBT, DEBTS, SOLVES, TRACE
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

NO_PARTS = np.zeros(0, np.int64)
_MOST_ROOM = 64
_SOLVE_COST = 2_000_000  # One task's solves × inputs: a fraction of a second.
_DOUBT_COST, _DEBT_COST = 2000, 100  # Exact work takes about as long as this many compiled solves.

Tree = Array | list[int]
Crossing = tuple[int, int, int]  # anchor, unit, wall code


@dataclass
class Listing:
    """What one task found below some prefixes: regions, prefixes that are not empty but not yet searched, and trees."""

    keys: list[Array] = field(default_factory=list)
    pending: list[Key] = field(default_factory=list)
    trees: list[tuple[Key, Tree]] = field(default_factory=list)


@dataclass
class Walk:
    """What one task found around some anchors. `contacts` rows are (anchor, wall code, target)."""

    done: int
    contacts: Array
    keys: Array
    points: Array | list[Tree]
    trees: dict[Crossing, Tree]


class Kernels:
    """One network and domain, for keys of one length. Each thread has its own workspace. `logging` keeps trees."""

    def __init__(self, forms: Forms, length: int, logging: bool = False, known: Array | None = None) -> None:
        self.forms, self.length, self.logging = forms, length, logging
        self.no_keys = np.zeros((0, length), np.int16)
        self.known = self.no_keys if known is None else known
        self.solves = _SOLVE_COST // max(16, forms.dimension) + 1  # one task's share
        self._local, self._cancellations = threading.local(), Cancellations(forms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.forms, self.length, self.logging, self.known), {"solves": self.solves}

    @cached_property
    def net(self) -> Tables:
        return tabulate(self.forms)

    def list_below(self, prefixes: Sequence[Key]) -> Listing:
        """Search below prefixes that are not empty, until this task has done its share."""
        listing, queue, run = Listing(), list(prefixes), self._fresh(descent.KNOWN)
        while queue and run.solver.counts[SOLVES] < run.state[descent.BUDGET]:
            prefix = queue.pop()
            run.key[: len(prefix)] = prefix
            run.state[descent.RECORDS] = run.solver.counts[TRACE] = run.solver.counts[DEBTS] = 0
            self._call(descent.open_prefix, run, self.known, len(prefix))
            if not self._call(descent.descend, run, self.known, NO_PARTS, len(prefix), 0):
                self._make_room(2 * self._local.room)
                return Listing(listing.keys, [*listing.pending, *queue, prefix], listing.trees)
            leaves = self._settle_debts(run, None)
            if None in leaves:  # Some sliver is not empty after all, so search again without credit.
                run.solver.counts[CREDIT], run.solver.counts[SOLVES] = 0, 0
                queue.append(prefix)
                continue
            records, keys = self._records(run)
            listing.keys.append(keys[records[:, KIND] == REGION])
            if self.logging:
                listing.trees.append((prefix, _paid(run.solver.trace[: run.solver.counts[TRACE]], leaves)))
            for at in np.flatnonzero((records[:, KIND] == PENDING) | (records[:, KIND] == DOUBTFUL)).tolist():
                child = key_at(keys, at)[: records[at, NUMBER]]
                if records[at, KIND] == PENDING:
                    listing.pending.append(child)
                else:
                    run.solver.counts[SOLVES] += _DOUBT_COST
                    self._settle(child, listing)
        listing.pending += queue
        return listing

    def _settle(self, prefix: Key, listing: Listing) -> None:
        answer = ClauseSearch(self.forms.inside(prefix)).decide()
        if isinstance(answer, Point) and len(prefix) < self.length:
            listing.pending.append(prefix)
            return
        if isinstance(answer, Point):
            listing.keys.append(np.array([prefix], np.int16))
        if self.logging:
            listing.trees.append((prefix, tree_of(answer)))

    def walk(
        self,
        keys: Array,
        anchors: Array,
        targets: Array | None,
        later: bool = False,
        joining: tuple[Array, Array, int, int] | None = None,
    ) -> Walk:
        """Find neighbours of `keys[anchors]` among `targets`, or all patterns, until this task has done its share.

        `joining` is (parts, exhausted, a member of the part to leave alone, the size at which a part has grown enough).
        """
        parts, exhausted, *limits = joining or (NO_PARTS, np.zeros(len(keys), bool), 0, 0)
        before, sought = (parts.copy(), exhausted[anchors]), self.no_keys if targets is None else targets
        while True:
            run = self._fresh(descent.NO_TARGETS if targets is None else descent.SOUGHT)
            run.state[[descent.GIANT, descent.SIZE_LIMIT]] = limits
            done = self._call(walls.walk, run, keys, anchors, sought, parts, exhausted, later)
            if not run.solver.counts[CRAMPED] or self._local.room >= _MOST_ROOM:
                break
            # One region can have more neighbours than the buffers hold, and starting again beats the exact search.
            self._make_room(4 * self._local.room)
            parts[:], exhausted[anchors] = before
        records, found = self._records(run)
        met = records[:, KIND] == REGION
        points: Array | list[Tree] = []
        if self.logging:
            points = np.insert(run.record_points[: len(met)][met], 0, WITNESS, axis=1)
        leaves = self._settle_debts(run, keys)
        trees = {crossing: _paid(tree, leaves) for crossing, tree in self._trees(run)}
        unpaid = run.solver.debts[[debt for debt, leaf in enumerate(leaves) if leaf is None], 0]
        doubts = np.vstack([records[records[:, KIND] == DOUBTFUL], records[unpaid]])[:, [ANCHOR, UNIT, WALL]]
        walk = Walk(done, records[met][:, [ANCHOR, WALL, NUMBER]], found[met], points, trees)
        for anchor, unit, wall in dict.fromkeys(map(tuple, doubts.tolist())):
            self._cross_exactly(walk, key_at(keys, anchor), (anchor, unit, wall), targets, later, parts)
        return walk

    def _settle_debts(self, run: Descent, anchors: Array | None) -> list[list[int] | None]:
        """Return the exact leaf that stands for each debt, or None where there is none."""
        leaves = []
        for at, count, *codes in run.solver.debts[: run.solver.counts[DEBTS]].tolist():
            poll()
            _, anchor, _, wall, _ = run.records[at].tolist()
            there = key_at(run.record_keys, at)
            here = there if anchors is None else key_at(anchors, anchor)
            leaves.append(self._cancellations.leaf(here, there, codes[:count], wall >> 1 if wall >= 0 else None))
        run.solver.counts[SOLVES] += _DEBT_COST * len(leaves)
        return leaves

    def _cross_exactly(
        self, walk: Walk, key: Key, doubt: Crossing, targets: Array | None, later: bool, parts: Array
    ) -> None:
        anchor, unit, wall = doubt

        def is_sought(prefix: Key) -> bool:
            if targets is None:
                return True
            rows = span(targets, prefix)
            rows = range(max(rows.start, anchor + 1), rows.stop) if later else rows
            return any(not len(parts) or _root(parts, row) != _root(parts, anchor) for row in rows)

        found, tree = beyond(self.forms, key, unit, literal_of(wall), is_sought)
        for neighbour, point in found.items():
            target = 0 if targets is None else span(targets, neighbour).start
            if len(parts):
                call(descent.join, parts, anchor, target)
            walk.contacts = np.vstack([walk.contacts, [anchor, wall, target]])
            walk.keys = np.vstack([walk.keys, np.array(neighbour, np.int16)])
            walk.points = [*walk.points, tree_of(point)] if self.logging else []
        if self.logging:
            walk.trees[doubt] = tree

    def extend(self, key: Array, reached: Array, bounds: Array) -> Iterator[int]:
        """Widen a bounding box to hold one more region, as `walls.extend` does; yield each direction left in doubt."""
        direction = -1
        while True:
            run = self._fresh(descent.NO_TARGETS, credit=False)
            direction = self._call(walls.extend, run, key, reached, bounds, direction + 1)
            if direction == len(bounds):
                return
            yield direction

    def _call(self, kernel: Callable[..., Any], run: Descent, *arguments: Any) -> Any:
        poll()
        require_ieee_arithmetic()
        try:
            return call(kernel, self.net, run, *arguments, is_long=self.net.bases.size > LONG_CALL_ENTRIES)
        except BaseException:
            del self._local.run  # The kernel may still be working in it.
            raise

    def _make_room(self, room: int) -> None:
        self._local.room, self._local.run = room, descent.new_descent(self.net, self.length, self.logging, room)

    def _fresh(self, role: int, credit: bool = True) -> Descent:
        if not hasattr(self._local, "run"):
            self._make_room(1)
        run: Descent = self._local.run
        run.state[:] = 0
        run.state[[descent.ROLE, descent.LOGGING, descent.AT_WALL]] = role, self.logging, -1
        run.state[descent.BUDGET] = self.solves
        run.solver.counts[[SOLVES, TRACE, DEBTS, CRAMPED, CREDIT]] = 0, 0, 0, 0, credit * len(run.solver.debts)
        return run

    def _records(self, run: Descent) -> tuple[Array, Array]:
        return run.records[: run.state[descent.RECORDS]].copy(), run.record_keys[: run.state[descent.RECORDS]].copy()

    def _trees(self, run: Descent) -> Iterator[tuple[Crossing, Array]]:
        records, begin = run.records[: run.state[descent.RECORDS]], 0
        for _, anchor, unit, wall, end in records[records[:, KIND] == TREE].tolist():
            yield (anchor, unit, wall), run.solver.trace[begin:end]
            begin = end


@lru_cache(4)
def kernels_for(forms: Forms, length: int) -> Kernels:
    """Keep the tables and workspaces between small questions."""
    return Kernels(forms, length)


def _paid(tree: Array, leaves: list[Any]) -> Tree:
    """Return a copy of the tree with each debt's exact leaf in its place."""
    places = np.flatnonzero(tree >= DEBT).tolist() if leaves else []
    if not places:
        return tree.copy()
    words = tree.tolist()
    for place in reversed(places):
        words[place : place + 1] = leaves[words[place] - DEBT] or []
    return words


def _root(parts: Array, item: int) -> int:
    while parts[item] >= 0:
        item = parts[item]
    return item
