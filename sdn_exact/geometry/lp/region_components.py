"""Region components by LP: a spanning forest, and an exhaustive search around all but the largest set of a class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdn_exact.geometry.lp.outcomes import Neighbours, SpanningForest
from sdn_exact.geometry.lp.plain_search import PlainSearch
from sdn_solvers.matrix import Array

_GROWTH = 4


@dataclass(frozen=True)
class ClassForest:
    """A union-find forest of one class. Small sets are joined first, in rounds: a first neighbour is cheap to find."""

    label: int
    keys: Array
    parents: Array
    exhausted: Array
    waiting: Array
    largest_set: int = 0
    size_limit: int = 0
    search_index: int = 0  # which of the searches is in use

    @staticmethod
    def begin(label: int, keys: Array) -> ClassForest:
        return ClassForest(label, keys, np.full(len(keys), -1), np.zeros(len(keys), bool), np.zeros(0, np.int64))

    def roots(self) -> Array:
        roots = np.where(self.parents < 0, np.arange(len(self.parents)), self.parents)
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        return roots


def advance(searches: Sequence[PlainSearch], state: ClassForest) -> tuple[ClassForest, Neighbours | None]:
    """Do one task's share of the work. The walk is None once the sets are the class's region components.

    Only the last of the `searches` need be exhaustive; those before it are cheaper ways to find contacts.
    """
    while not len(state.waiting):
        roots, largest_set = state.roots(), int(state.parents.argmin())
        unfinished = (roots != largest_set) & ~state.exhausted
        if unfinished.any():
            sizes = -state.parents[roots]
            limit = max(int(sizes[unfinished].min()), _GROWTH * state.size_limit)
            limit = min(limit, len(roots))
            state = replace(
                state, waiting=np.flatnonzero(unfinished & (sizes <= limit)), largest_set=largest_set, size_limit=limit
            )
        elif state.search_index + 1 < len(searches):
            state = replace(
                state, search_index=state.search_index + 1, exhausted=np.zeros_like(state.exhausted), size_limit=0
            )
        else:
            return state, None
    parents, exhausted = state.parents.copy(), state.exhausted.copy()
    forest = SpanningForest(parents, exhausted, state.largest_set, state.size_limit)
    walk = searches[state.search_index].walk(state.keys, state.waiting, state.keys, forest=forest)
    return replace(state, parents=parents, exhausted=exhausted, waiting=state.waiting[walk.done :]), walk
