"""Parsing many search trees into arrays. Nothing here tests an answer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from sdn_exact.obligations.packing import Lists
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.trees import BRANCH, DEFERRED, EXACT_WITNESS, REFUTED, SKIPPED, WITNESS
from sdn_solvers.arrays import distinct
from sdn_solvers.matrix import Array


class Refutations(NamedTuple):
    """The steps of some refutations, in preorder. A step is a split, or it closes a branch."""

    places: Array  # of each step's first word
    parents: Array  # the split above it, or -1
    codes: Array  # what it assumes on its side of that split


class Forest(NamedTuple):
    """The leaves of some trees: the place of each one's first word, that word, its tree and its prefix."""

    words: Array
    places: Array
    kinds: Array
    trees: Array
    prefixes: Array
    refutations: Refutations


def parse(systems: PatternSystems, trees: Lists, roots: Array, starts: Array | None = None) -> Forest:
    """Read trees that begin at their `starts`, below the prefixes `roots`."""
    base, lengths = max(systems.phase_counts), (roots >= 0).sum(1)
    # A node is base times the length of its prefix, plus its last phase. Last first, for a stack.
    children = [
        [*reversed(range(base * (unit + 1), base * (unit + 1) + count))]
        for unit, count in enumerate(systems.phase_counts[: roots.shape[1]])
    ]
    words = trees.words if trees.words.dtype == object else trees.words.astype(np.int64)
    parser = _Parser(words if words.dtype == object else words.data, systems.forms.dimension, children, base)
    starts = trees.starts[:-1] if starts is None else starts
    for start, stop, length in zip(starts.tolist(), trees.starts[1:].tolist(), lengths.tolist()):
        if parser.tree(start, base * length) != stop:
            raise Rejected("a tree has words left over, or too few")
    places, nodes = np.array(parser.places, np.int64), np.array(parser.nodes, np.int64)
    kinds, owners = words[places].astype(np.int64), trees.starts.searchsorted(places, "right") - 1
    leaves, (depths, phases) = np.flatnonzero(kinds != BRANCH), np.divmod(nodes, base)
    prefixes = roots[owners[leaves]]
    for depth in distinct(depths[depths > lengths[owners]]).tolist():
        # In preorder, a node's ancestor at a depth is the latest node of that depth.
        below = np.flatnonzero((lengths[owners[leaves]] < depth) & (depth <= depths[leaves]))
        level = np.flatnonzero(depths == depth)
        prefixes[below, depth - 1] = phases[level[level.searchsorted(leaves[below], "right") - 1]]
    refutations = _refutations(words, np.array(parser.steps, np.int64))
    return Forest(words, places[leaves], kinds[leaves], owners[leaves], prefixes, refutations)


def _refutations(words: Array, places: Array) -> Refutations:
    """A split's first half follows it. Its second is the next step at which as many branches are open as before it."""
    stated = words[places].astype(np.int64)
    changes = np.where(stated < 0, 1, -1)
    order = (changes.cumsum() - changes).argsort(kind="stable")
    splits, parents, codes = np.flatnonzero(stated < 0), np.full(len(places), -1), np.zeros(len(places), np.int64)
    ranks = np.flatnonzero(stated[order] < 0)
    parents[splits + 1], codes[splits + 1] = splits, -1 - stated[splits]
    parents[order[ranks + 1]], codes[order[ranks + 1]] = order[ranks], (-1 - stated[order[ranks]]) ^ 1
    return Refutations(places, parents, codes)


class _Parser:
    """This runs for every word that is not part of a point or of a sum, so it makes no calls that it can avoid."""

    def __init__(self, words: Any, dimension: int, children: list[list[int]], base: int) -> None:
        self.words, self.children, self.base = words, children, base
        self.sizes = {DEFERRED: 1, SKIPPED: 1, WITNESS: 1 + dimension, EXACT_WITNESS: 2 + dimension}
        self.places: list[int] = []
        self.nodes: list[int] = []
        self.steps: list[int] = []

    def tree(self, at: int, root: int) -> int:
        """Read the tree that starts at a place, and return the place after it."""
        words, sizes, stack = self.words, self.sizes, [root]
        while stack:
            node, word = stack.pop(), words[at]
            self.nodes.append(node)
            self.places.append(at)
            if word in sizes:
                at += sizes[word]
            elif word == REFUTED:
                at = self._refutation(at + 1)
            elif word != BRANCH:
                raise Rejected("a word starts neither a witness nor a refutation")
            elif node // self.base >= len(self.children):
                raise Rejected("a tree branches below a whole pattern")
            else:
                stack += self.children[node // self.base]
                at += 1
        return at

    def _refutation(self, at: int) -> int:
        words, note, branches = self.words, self.steps.append, 1
        while branches:
            note(at)
            if (word := words[at]) < 0:
                at, branches = at + 1, branches + 1
            else:
                at, branches = at + 1 + 2 * word, branches - 1
        return at
