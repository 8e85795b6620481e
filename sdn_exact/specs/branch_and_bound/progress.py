"""How much of a stopped search's tree is closed."""

from __future__ import annotations

import heapq
import time
from collections.abc import Sequence
from typing import Any, Protocol

_SECONDS = 0.15
_LEAST_SHARE = 2.0**-40  # Sums of larger powers of two, up to 1, are exact.


class Node(Protocol):
    """A task of a search: its steps, and a child for each branch that they leave open; or None if it is not done."""

    @property
    def steps(self) -> Any: ...
    @property
    def children(self) -> Sequence[Node] | None: ...


def closed_shares(roots: Sequence[Node]) -> list[float]:
    """Return for each tree a lower bound on the share that is closed, where a split gives each side a half.

    The heaviest branches are read first, for a moment, and what is then unread counts as open.
    """
    shares, deadline = [0.0] * len(roots), time.monotonic() + _SECONDS
    unfinished = _unfinished(roots)
    heap = [(-1.0, case, id(root), root) for case, root in enumerate(roots)]
    while heap:
        weight, case, _, node = heapq.heappop(heap)
        if id(node) not in unfinished:
            shares[case] -= weight
        elif node.children and hasattr(node.steps, "records") and time.monotonic() < deadline:
            weights = [-weight]  # of the open branches, with the latest last
            for record in node.steps.records():
                if "split" in record or "cut" in record:
                    weights[-1:] = [weights[-1] / 2] * 2
                elif ("refute" in record or "conflict" in record) and (closed := weights.pop()) >= _LEAST_SHARE:
                    shares[case] += closed
            for child, own in zip(node.children, reversed(weights)):
                if own >= _LEAST_SHARE:
                    heapq.heappush(heap, (-own, case, id(child), child))
    return shares


def _unfinished(roots: Sequence[Node]) -> set[int]:
    """Return the identities of the nodes above, or at, a task that is not done."""
    nodes, unfinished = [*roots], set()
    for node in nodes:
        nodes += node.children or ()
    for node in reversed(nodes):
        if node.children is None or any(id(child) in unfinished for child in node.children):
            unfinished.add(id(node))
    return unfinished
