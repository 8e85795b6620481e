"""Knuth's estimate of a search tree, stratified by depth: a few nodes of each depth stand for all the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

Node = TypeVar("Node")
Weighted = list[tuple[Node, float]]
"""Nodes, each with how many it stands for."""


class TreeSample(Generic[Node]):
    """Iterating gives nodes with their weights, shallowest first. The caller adds each one's children."""

    def __init__(self, root: Node, kept: int) -> None:
        self.kept, self.random = kept, np.random.default_rng(0)
        self._waiting: dict[int, Weighted[Node]] = defaultdict(list, {0: [(root, 1.0)]})

    def add(self, node: Node, depth: int, weight: float) -> None:
        self._waiting[depth].append((node, weight))

    @property
    def waiting_weight(self) -> float:
        return sum(weight for nodes in self._waiting.values() for _, weight in nodes)

    def __iter__(self) -> Iterator[tuple[Node, float]]:
        while self._waiting:
            depth = min(self._waiting)
            nodes = self._waiting[depth] = thinned(self._waiting[depth], self.kept, self.random)[::-1]
            while nodes:
                yield nodes.pop()
            del self._waiting[depth]


def thinned(nodes: Weighted[Node], kept: int, random: np.random.Generator) -> Weighted[Node]:
    """Choose at most `kept` nodes, evenly spaced by weight, and share the whole weight out among them."""
    if len(nodes) <= kept:
        return nodes
    totals = np.cumsum([weight for _, weight in nodes])
    share = totals[-1] / kept
    marks = np.searchsorted(totals, (np.arange(kept) + random.random()) * share).clip(max=len(nodes) - 1)
    return [(nodes[at][0], float(count * share)) for at, count in zip(*np.unique(marks, return_counts=True))]
