"""What a search for regions or for neighbours hands back, whether it is the plain one or the compiled one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sdn_exact.model.network import Key
from sdn_solvers.matrix import Array

Tree = Array | list[int]
Crossing = tuple[int, int, int]  # source, unit, wall code


@dataclass
class Listing:
    """What one task found below some prefixes: regions, prefixes that some input has but are unsearched, and trees."""

    keys: list[Array] = field(default_factory=list)
    pending: list[Key] = field(default_factory=list)
    trees: list[tuple[Key, Tree]] = field(default_factory=list)


@dataclass
class Neighbours:
    """The neighbours that one task found, around its first `done` sources.

    Each row of `contacts` is (source, wall code, target); `keys` and `points` have that target's key and witness.
    """

    done: int
    contacts: Array
    keys: Array
    points: Array | list[Tree]
    trees: dict[Crossing, Tree]


class SpanningForest(NamedTuple):
    """A union-find forest over the targets, for a search that only needs to connect them."""

    parents: Array  # A root holds minus the size of its set.
    exhausted: Array  # the regions whose every wall has been searched
    largest_set: int = 0  # a member of the set that needs no search
    size_limit: int = 0  # the size beyond which a set has grown enough

    def are_joined(self, first: int, second: int) -> bool:
        return self._root(first) == self._root(second)

    def join(self, first: int, second: int) -> None:
        larger, smaller = sorted((self._root(first), self._root(second)), key=self.parents.__getitem__)
        if larger != smaller:
            self.parents[larger] += self.parents[smaller]
            self.parents[smaller] = larger

    def _root(self, item: int) -> int:
        while self.parents[item] >= 0:
            item = self.parents[item]
        return item
