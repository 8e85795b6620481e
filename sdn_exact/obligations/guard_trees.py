"""The words of a tree that shows which guard sees each part of a region. docs/cell-proofs.md has the argument.

A tree is a flat list of integers, in preorder. The word -1 - code is a split: a tree that assumes the code follows,
and then one that assumes its opposite. Every other word is a leaf.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sdn_exact.obligations.rejection import need

CONFLICT = 0  # The assumptions break a clause.
CELL = 1  # They meet every clause, and make a cell that may be narrow.
POSTPONED = 2  # Another entry has the tree for these assumptions.
FIRST_GUARD = 3  # Plus 2i: guard i sees every point that meets them.
FIRST_SUM = 4  # Plus 2i: weighted sum i refutes them.

MOST_WORDS = 1 << 17
"""The limit on the words of one tree, on its guards and on its sums."""


def leaves(tree: Iterable[int], assumed: int) -> Iterator[tuple[int, int]]:
    """Yield each leaf's word, and the set of codes that it assumes. A set of codes is the integer with those bits."""
    branches = [assumed]
    for word in tree:
        need(branches, "a tree has words left over")
        assumed = branches.pop()
        if word < 0:
            code = -1 - word
            branches += (assumed | 1 << (code ^ 1), assumed | 1 << code)
        else:
            yield word, assumed
    need(not branches, "a tree is cut short")


def code_set(codes: Iterable[int]) -> int:
    return sum(1 << code for code in set(codes))


def codes_in(members: int) -> list[int]:
    return [code for code in range(members.bit_length()) if members >> code & 1]
