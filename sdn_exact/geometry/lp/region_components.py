"""Region components by LP: a spanning forest, and an exhaustive search around all but the largest part of a class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdn_exact.geometry.lp.driver import Kernels, Walk
from sdn_solvers.matrix import Array

_GROWTH = 4


@dataclass(frozen=True)
class Joining:
    """The state of one class. Small parts are joined first, in rounds, since a first neighbour is cheap to find."""

    label: int
    keys: Array
    parts: Array
    exhausted: Array
    waiting: Array
    giant: int = 0
    size_limit: int = 0
    search_index: int = 0  # which of the kernels is in use

    @staticmethod
    def begin(label: int, keys: Array) -> Joining:
        return Joining(label, keys, np.full(len(keys), -1), np.zeros(len(keys), bool), np.zeros(0, np.int64))

    def roots(self) -> Array:
        roots = np.where(self.parts < 0, np.arange(len(self.parts)), self.parts)
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        return roots


def advance(searches: Sequence[Kernels], state: Joining) -> tuple[Joining, Walk | None]:
    """Do one task's share of the work. The walk is None once the parts are the class's region components.

    Only the last of the `searches` need be exhaustive; those before it are cheaper ways to find contacts.
    """
    while not len(state.waiting):
        roots, giant = state.roots(), int(state.parts.argmin())
        unfinished = (roots != giant) & ~state.exhausted
        if unfinished.any():
            sizes = -state.parts[roots]
            limit = max(int(sizes[unfinished].min()), _GROWTH * state.size_limit)
            limit = min(limit, len(roots))
            state = replace(state, waiting=np.flatnonzero(unfinished & (sizes <= limit)), giant=giant, size_limit=limit)
        elif state.search_index + 1 < len(searches):
            state = replace(
                state, search_index=state.search_index + 1, exhausted=np.zeros_like(state.exhausted), size_limit=0
            )
        else:
            return state, None
    parts, exhausted = state.parts.copy(), state.exhausted.copy()
    joining = (parts, exhausted, state.giant, state.size_limit)
    walk = searches[state.search_index].walk(state.keys, state.waiting, state.keys, joining=joining)
    return replace(state, parts=parts, exhausted=exhausted, waiting=state.waiting[walk.done :]), walk
