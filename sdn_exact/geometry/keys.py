"""Sorted arrays of keys, one row a region."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from sdn_exact.model.network import Key
from sdn_solvers.matrix import Array


def key_at(keys: Array, index: int) -> Key:
    return tuple(keys[index].tolist())


def span(keys: Array, prefix: Sequence[int]) -> range:
    """Return the rows that start with a prefix."""
    rows, wanted = range(len(keys)), list(prefix)

    def start(row: int) -> list[int]:
        return keys[row, : len(wanted)].tolist()

    return range(bisect_left(rows, wanted, key=start), bisect_right(rows, wanted, key=start))
