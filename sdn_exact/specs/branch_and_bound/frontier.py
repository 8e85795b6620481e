"""The queue of a best-first search."""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Frontier(Generic[Item]):
    """The open branches of a search, in one priority queue for each case. Among equals the newest comes first.

    A branch that is taken stays open until it is closed. So if its children are added before that, the open branches
    cover all that is undecided, at whatever moment the search is stopped.
    """

    def __init__(self) -> None:
        self._waiting: dict[int, list[tuple[float, int, Item]]] = {}
        self._taken: dict[Item, float] = {}
        self._order = count()

    def add(self, item: Item, priority: float, case: int = 0) -> None:
        heapq.heappush(self._waiting.setdefault(case, []), (-priority, -next(self._order), item))

    def take(self, turn: int = 0) -> Item | None:
        """Return the first branch of the case whose turn it is, or None if no branch waits."""
        heaps = [heap for heap in self._waiting.values() if heap]
        if not heaps:
            return None
        heap = heaps[turn % len(heaps)]
        negated, _, item = heap[0]
        self._taken[item] = -negated  # First, since Ctrl-C can strike between any two lines.
        heapq.heappop(heap)
        return item

    def close(self, item: Item) -> None:
        del self._taken[item]

    def waiting(self, case: int = 0) -> int:
        """Return how many branches of a case have not been taken."""
        return len(self._waiting.get(case, ()))

    @property
    def highest_priority(self) -> float:
        """That of any open branch, taken or not; -inf if there is none."""
        heads = (-heap[0][0] for heap in self._waiting.values() if heap)
        return max([*heads, *self._taken.values()], default=-math.inf)

    def __bool__(self) -> bool:
        return bool(self._taken) or any(self._waiting.values())

    def __iter__(self) -> Iterator[Item]:
        yield from self._taken
        for heap in self._waiting.values():
            yield from (item for _, _, item in heap)
