"""The plain search for regions and their neighbours: one problem for each prefix of a key, and nothing clever.

HiGHS proposes each answer, and `ClauseSearch` checks it in rationals. The compiled search is tested against this one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.lp.exact_search import regions_beyond, tree_of
from sdn_exact.geometry.lp.outcomes import Crossing, Listing, Neighbours, SpanningForest
from sdn_exact.geometry.problems import region_problem
from sdn_exact.model.activations import walls
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.trees import BRANCH, DEFERRED
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Point
from sdn_solvers.literals import code_of, literal_of
from sdn_solvers.matrix import Array

_PREFIXES_A_TASK, _SOURCES_A_TASK = 16, 4


class PlainSearch:
    """The searches of one network and domain, for keys of one length. `logging` keeps the search trees."""

    def __init__(self, forms: Forms, length: int, logging: bool = False, known: Array | None = None) -> None:
        self.forms, self.length, self.logging = forms, length, logging
        self.no_keys = np.zeros((0, length), np.int16)
        self.known = self.no_keys if known is None else known

    def list_below(self, prefixes: Sequence[Key]) -> Listing:
        """Try each phase of the next unit after prefixes that some input has, until this task has done its share."""
        listing = Listing(pending=list(prefixes))
        for _ in range(_PREFIXES_A_TASK):
            if not listing.pending:
                break
            prefix, tree = listing.pending.pop(), [BRANCH]
            for phase in range(len(self.forms.units[len(prefix)])):
                tree += self.settle((*prefix, phase), listing)
            if self.logging:
                listing.trees.append((prefix, tree))
        return listing

    def settle(self, prefix: Key, listing: Listing) -> list[int]:
        """List a prefix if some input has it, as a region or as pending. Return its leaf of the search tree."""
        answer = ClauseSearch(region_problem(self.forms, prefix)).decide()
        if isinstance(answer, Point) and len(prefix) < self.length:
            listing.pending.append(prefix)
            return [DEFERRED]
        if isinstance(answer, Point):
            listing.keys.append(np.array([prefix], np.int16))
        return tree_of(answer)

    def walk(
        self,
        keys: Array,
        sources: Array,
        targets: Array | None,
        later: bool = False,
        forest: SpanningForest | None = None,
    ) -> Neighbours:
        """Find neighbours of `keys[sources]` among `targets`, or among all keys, until this task has done its share.

        With `later`, only targets after the source are sought. With a `forest`, only those in other sets are, and each
        one found is joined to the source.
        """
        sources = sources[:_SOURCES_A_TASK]
        walk = Neighbours(len(sources), np.zeros((0, 3), np.int64), self.no_keys, [], {})
        for source in sources.tolist():
            if forest and (forest.exhausted[source] or forest.are_joined(source, forest.largest_set)):
                continue
            key = key_at(keys, source)
            for unit, (phases, here) in enumerate(zip(self.forms.units, key)):
                for wall in sorted({code_of(wall) for there in phases for wall in walls(phases[here], there)}):
                    self.cross(walk, key, (source, unit, wall), targets, later, forest)
            if forest:
                forest.exhausted[source] = True
        return walk

    def cross(
        self,
        walk: Neighbours,
        key: Key,
        crossing: Crossing,
        targets: Array | None,
        later: bool,
        forest: SpanningForest | None,
    ) -> None:
        """Add to a walk the regions beyond one wall of the source."""
        source, unit, wall = crossing

        def is_sought(prefix: Key) -> bool:
            if targets is None:
                return True
            rows = span(targets, prefix)
            if later:
                rows = range(max(rows.start, source + 1), rows.stop)
            return any(not (forest and forest.are_joined(row, source)) for row in rows)

        found, tree = regions_beyond(self.forms, key, unit, literal_of(wall), is_sought)
        for neighbour, point in found.items():
            target = 0 if targets is None else span(targets, neighbour).start
            if forest:
                forest.join(source, target)
            walk.contacts = np.vstack([walk.contacts, [source, wall, target]])
            walk.keys = np.vstack([walk.keys, np.array(neighbour, np.int16)])
            if self.logging:
                walk.points = [*walk.points, tree_of(point)]
        if self.logging:
            walk.trees[crossing] = tree

    def extend(self, key: Array, reached: Array, bounds: Array) -> Iterator[int]:
        """Yield the directions in which the caller must widen a bounding box exactly: all that can still grow."""
        return (direction for direction in range(len(bounds)) if reached[direction] < 1)
