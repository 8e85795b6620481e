"""Runs the compiled searches, and hands what they leave unsettled to the exact ones. Importing this loads numba."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork, flatten, rebased
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.lp.adjacency import find_neighbours
from sdn_exact.geometry.lp.bounding_box import widen_box
from sdn_exact.geometry.lp.enumeration import open_prefix, search_below
from sdn_exact.geometry.lp.exact_search import DeferredCertificates
from sdn_exact.geometry.lp.outcomes import Crossing, Listing, Neighbours, SpanningForest, Tree
from sdn_exact.geometry.lp.plain_search import PlainSearch
from sdn_exact.geometry.lp.workspace import (
    ALREADY_FOUND,
    NO_TARGETS,
    PENDING,
    REGION,
    SOUGHT,
    TREE,
    UNSETTLED,
    EnumerationState,
    new_enumeration_state,
)
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.trees import DEFERRED, WITNESS
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.compiled import LONG_CALL_ENTRIES, call
from sdn_solvers.filtered_state import FIRST_DEFERRED
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_NO_FOREST = np.zeros(0, np.int64)
_MOST_ROOM = 64
_SOLVE_COST = 2_000_000  # One task's solves × inputs: a fraction of a second.
_UNSETTLED_COST, _DEFERRED_COST = 2000, 100  # Exact work takes about as long as this many compiled solves.


class CompiledSearch(PlainSearch):
    """The compiled searches of one network and domain, for keys of one length. Each thread has its own state.

    `logging` keeps the search trees. `known` are sorted keys that are regions, and so need no LP.
    """

    def __init__(self, forms: Forms, length: int, logging: bool = False, known: Array | None = None) -> None:
        super().__init__(forms, length, logging, known)
        self.solves = _SOLVE_COST // max(16, forms.dimension) + 1  # one task's share
        self._local, self._certificates = threading.local(), DeferredCertificates(forms)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledSearch, (self.forms, self.length, self.logging, self.known), {"solves": self.solves}

    @cached_property
    def network(self) -> FlatNetwork:
        return flatten(self.forms)

    def within(self, forms: Forms) -> CompiledSearch:
        """Return the search of a box inside this one, with the same free inputs. It knows no regions yet."""
        search = CompiledSearch(forms, self.length, self.logging)
        search.solves, search.network = self.solves, rebased(self.network, forms)
        return search

    def list_below(self, prefixes: Sequence[Key]) -> Listing:
        """Search below prefixes that some input has, until this task has done its share."""
        listing, queue, state = Listing(), list(prefixes), self._fresh(ALREADY_FOUND)
        counts = state.solver.counts
        while queue and counts.solves < self.solves:
            prefix = queue.pop()
            state.key[: len(prefix)] = prefix
            state.task.event_count = counts.trace_words = counts.deferred = 0
            self._call(open_prefix, state, self.known, len(prefix))
            if not self._call(search_below, state, self.known, _NO_FOREST, len(prefix), 0):
                self._make_room(2 * self._local.room)
                return Listing(listing.keys, [*listing.pending, *queue, prefix], listing.trees)
            leaves = self._deferred_leaves(state, None)
            if None in leaves:  # Some sliver is not empty after all, so search again and defer nothing.
                counts.most_deferred = counts.solves = 0
                queue.append(prefix)
                continue
            if self.logging:
                listing.trees.append((prefix, _completed(state.solver.trace[: counts.trace_words], leaves)))
            self._collect(state, listing)
        listing.pending += queue
        return listing

    def _collect(self, state: EnumerationState, listing: Listing) -> None:
        events, keys = _events(state)
        kinds, lengths = events["kind"], events["prefix_length"]
        listing.keys.append(keys[kinds == REGION])
        for at in np.flatnonzero((kinds == PENDING) | (kinds == UNSETTLED)).tolist():
            prefix = key_at(keys, at)[: lengths[at]]
            if kinds[at] == PENDING:
                listing.pending.append(prefix)
            else:
                state.solver.counts.solves += _UNSETTLED_COST
                leaf = self.settle(prefix, listing)
                if self.logging and leaf != [DEFERRED]:
                    listing.trees.append((prefix, leaf))

    def walk(
        self,
        keys: Array,
        sources: Array,
        targets: Array | None,
        later: bool = False,
        forest: SpanningForest | None = None,
    ) -> Neighbours:
        """Find neighbours of `keys[sources]` among `targets`, or among all keys, until this task has done its share.

        With `later`, only targets after the source are sought. A `forest` is updated in place.
        """
        no_forest = SpanningForest(_NO_FOREST, np.zeros(0 if forest else len(keys), bool))
        state, done = self._walk_in_floats(keys, sources, targets, later, forest or no_forest)
        events, found = _events(state)
        met = events["kind"] == REGION
        points: Array | list[Tree] = []
        if self.logging:
            points = np.insert(state.event_points[: len(met)][met], 0, WITNESS, axis=1)
        leaves = self._deferred_leaves(state, keys)
        trees = {crossing: _completed(tree, leaves) for crossing, tree in _trees(state)}
        contacts = np.column_stack([events[name][met] for name in ("source", "wall", "target")])
        walk = Neighbours(done, contacts, found[met], points, trees)
        failed = state.solver.deferred["tag"][[number for number, leaf in enumerate(leaves) if leaf is None]]
        unsettled = events[np.concatenate([np.flatnonzero(events["kind"] == UNSETTLED), failed])]
        for source, unit, wall in dict.fromkeys(_crossings(unsettled)):
            self.cross(walk, key_at(keys, source), (source, unit, wall), targets, later, forest)
        return walk

    def _walk_in_floats(
        self, keys: Array, sources: Array, targets: Array | None, later: bool, forest: SpanningForest
    ) -> tuple[EnumerationState, int]:
        parents, exhausted = forest.parents, forest.exhausted
        before, sought = (parents.copy(), exhausted[sources]), self.no_keys if targets is None else targets
        while True:
            state = self._fresh(NO_TARGETS if targets is None else SOUGHT)
            state.task.largest_set, state.task.size_limit = forest.largest_set, forest.size_limit
            done = self._call(find_neighbours, state, keys, sources, sought, parents, exhausted, later)
            if not state.solver.counts.overflowed or self._local.room >= _MOST_ROOM:
                return state, done
            # One region can have more neighbours than the buffers hold, and starting again beats the exact search.
            self._make_room(4 * self._local.room)
            parents[:], exhausted[sources] = before

    def _deferred_leaves(self, state: EnumerationState, keys: Array | None) -> list[list[int] | None]:
        """Return the exact leaf for each deferred certificate, or None where there is none. `keys` has the sources."""
        solver, leaves = state.solver, []
        if not solver.counts.deferred:
            return []
        deferred = solver.deferred[: solver.counts.deferred]
        crossings, rows = _crossings(state.events[deferred["tag"]]), solver.deferred_rows[: len(deferred)].tolist()
        for (at, row_count), (source, _, wall), codes in zip(deferred.tolist(), crossings, rows):
            poll()
            there = key_at(state.event_keys, at)
            here = there if keys is None else key_at(keys, source)
            leaves.append(self._certificates.leaf(here, there, codes[:row_count], wall >> 1 if wall >= 0 else None))
        solver.counts.solves += _DEFERRED_COST * len(leaves)
        return leaves

    def extend(self, key: Array, reached: Array, bounds: Array) -> Iterator[int]:
        """Widen a bounding box to hold one more region, as `widen_box` does; yield each direction left unsettled."""
        direction = -1
        while True:
            state = self._fresh(NO_TARGETS)
            state.solver.counts.most_deferred = 0
            direction = self._call(widen_box, state, key, reached, bounds, direction + 1)
            if direction == len(bounds):
                return
            yield direction

    def _call(self, kernel: Callable[..., Any], state: EnumerationState, *arguments: Any) -> Any:
        poll()
        require_ieee_arithmetic()
        try:
            return call(kernel, self.network, state, *arguments, is_long=self.network.bases.size > LONG_CALL_ENTRIES)
        except BaseException:
            del self._local.state  # The kernel may still be working in it.
            raise

    def _make_room(self, room: int) -> None:
        self._local.room, self._local.state = room, new_enumeration_state(self.network, self.length, self.logging, room)

    def _fresh(self, target_role: int) -> EnumerationState:
        """Return this thread's state, ready for a new task."""
        if not hasattr(self._local, "state"):
            self._make_room(1)
        state: EnumerationState = self._local.state
        task, counts = state.task, state.solver.counts
        task.target_role, task.logging, task.budget = target_role, self.logging, self.solves
        task.wall, task.event_count = -1, 0
        counts.solves = counts.trace_words = counts.deferred = 0
        counts.overflowed, counts.most_deferred = False, len(state.solver.deferred)
        return state


def _events(state: EnumerationState) -> tuple[Array, Array]:
    """Return views of the events so far, and of their keys."""
    count = state.task.event_count
    return state.events[:count], state.event_keys[:count]


def _crossings(events: Array) -> Iterator[Crossing]:
    return zip(events["source"].tolist(), events["wall_unit"].tolist(), events["wall"].tolist())


def _trees(state: EnumerationState) -> Iterator[tuple[Crossing, Array]]:
    events, _ = _events(state)
    events, begin = events[events["kind"] == TREE], 0
    for crossing, end in zip(_crossings(events), events["tree_end"].tolist()):
        yield crossing, state.solver.trace[begin:end]
        begin = end


def _completed(tree: Array, leaves: list[list[int] | None]) -> Tree:
    """Return a copy of the tree with each deferred certificate's exact leaf in its place."""
    places = np.flatnonzero(tree >= FIRST_DEFERRED).tolist() if leaves else []
    if not places:
        return tree.copy()
    words = tree.tolist()
    for place in reversed(places):
        words[place : place + 1] = leaves[words[place] - FIRST_DEFERRED] or []
    return words
