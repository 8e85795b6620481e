"""Small array routines that the geometries share."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll, polling

_QUERIES_AT_ONCE, _PAIRS_AT_ONCE = 2048, 500_000
_CACHED_ENTRIES = 1 << 16
_LONG_ROW = 16


def with_room(array: Array, length: int) -> Array:
    """Return the array, or a longer copy, so that it has at least `length` rows."""
    if length <= len(array):
        return array
    longer = np.empty((2 * length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def slices(rows: int, entries_a_row: int) -> Iterator[slice]:
    """Cut rows into batches that fit in the processor's cache."""
    step = _CACHED_ENTRIES // max(entries_a_row, 1) + 1
    return (slice(start, start + step) for start in polling(range(0, rows, step)))


def ranges(starts: Array, counts: Array) -> Array:
    """Concatenate `range(start, start + count)` for each pair."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def members(labels: Array, count: int) -> tuple[Array, Array]:
    """Return the indices sorted by label, and where each label's run starts (with the end as a last entry)."""
    return np.argsort(labels, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=count))])


def distinct(values: Array) -> Array:
    """Return the distinct integers, sorted. This is several times faster than `np.unique`."""
    values = np.sort(values)
    return values[np.concatenate([[True], values[1:] != values[:-1]])[: len(values)]]


def distinct_pairs(pairs: Array) -> Array:
    """Return each unordered pair of different indices once, as sorted rows (smaller, larger)."""
    first, second = pairs.astype(np.int64).T
    codes = distinct((np.minimum(first, second) << 32 | np.maximum(first, second))[first != second])
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)


def comparable(rows: Array) -> Array:
    """View each row of small non-negative integers as one value, with the rows' lexicographic order."""
    if not rows.shape[1]:
        return np.zeros(len(rows), "V1")
    return np.ascontiguousarray(rows, ">u2").view(f"V{2 * rows.shape[1]}")[:, 0]


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the distinct rows in lexicographic order, and each given row's place among them."""
    short = rows
    if rows.shape[1] > _LONG_ROW:  # Sorting copies the rows twice, and columns of bits can take an eighth of the room.
        is_bit = rows.max(0, initial=0) < 2
        runs = pairwise([0, *(np.flatnonzero(np.diff(is_bit)) + 1), len(is_bit)])
        short = np.hstack([np.packbits(rows[:, a:b], axis=1) if is_bit[a] else rows[:, a:b] for a, b in runs])
    _, first, places = np.unique(comparable(short), return_index=True, return_inverse=True)
    return rows[first], places


def scrambled(values: Array) -> Array:
    """Mix integers into well-spread 64-bit values, so that sums of them seldom collide."""
    mixed = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ mixed >> np.uint64(32)


def places_among(hashes: Array, wanted: Array) -> Array:
    """Find each wanted value among ascending, well-spread int64 hashes. This is several times faster than bisection."""
    bits = len(hashes).bit_length() + 1
    buckets, wanted_buckets = ((values >> 64 - bits) + (1 << bits - 1) for values in (hashes, wanted))
    counts = np.bincount(buckets, minlength=1 << bits)
    places = (np.cumsum(counts) - counts).take(wanted_buckets)
    waiting = np.flatnonzero(hashes.take(places) != wanted)
    while len(waiting):
        places[waiting] += 1
        waiting = waiting[hashes.take(places.take(waiting)) != wanted.take(waiting)]
    return places


def connected(count: int, pairs: Array) -> Array:
    """Label the connected components of a graph 0, 1, ... in the order of their lowest vertices."""
    roots, (first, second) = np.arange(count), pairs.T
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        apart = roots[first] != roots[second]
        first, second = roots[first[apart]], roots[second[apart]]
    return (np.cumsum(roots == np.arange(count)) - 1)[roots]


def hulls(labels: Array, count: int, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Return the bounding box of the boxes with each label."""
    low, high = np.full((lower.shape[1], count), np.inf), np.full((lower.shape[1], count), -np.inf)
    for axis in polling(range(lower.shape[1])):
        np.minimum.at(low[axis], labels, lower[:, axis])
        np.maximum.at(high[axis], labels, upper[:, axis])
    return low.T, high.T


def overlapping(queries: tuple[Array, Array], boxes: tuple[Array, Array]) -> Iterator[tuple[Array, Array]]:
    """Yield batches of the (query, box) pairs that meet. Both are closed boxes, given as (lower, upper) corners.

    All the pairs of one query come in one batch.
    """
    if not len(boxes[0]):
        return
    order = _spatial_order((boxes[0] + boxes[1]) / 2)
    # With upper bounds negated, "meets" is one comparison, and a parent's box is a minimum.
    levels = [np.hstack([boxes[0], -boxes[1]])[order].T]
    while levels[-1].shape[1] > 4:
        levels[-1] = np.pad(levels[-1], ((0, 0), (0, -levels[-1].shape[1] % 4)), constant_values=np.inf)
        levels.append(levels[-1].reshape(len(levels[-1]), -1, 4).min(2))
    limits = np.ascontiguousarray(np.hstack([queries[1], -queries[0]]).T)
    batches = np.array_split(np.arange(limits.shape[1]), limits.shape[1] // _QUERIES_AT_ONCE + 1)
    waiting = [(query, np.zeros(len(query), np.int64), len(levels)) for query in reversed(batches)]
    while waiting:
        poll()
        query, node, height = waiting.pop()
        if len(query) > _PAIRS_AT_ONCE and query[0] < query[-1]:
            middle = np.searchsorted(query, (query[0] + query[-1]) // 2, side="right")
            waiting += [(query[middle:], node[middle:], height), (query[:middle], node[:middle], height)]
        elif height == 0:
            yield query, order[node]
        else:
            level = levels[height - 1]
            width = min(4, level.shape[1])
            meets = np.ones((len(query), width), bool)
            for bounds, limit in zip(level, limits):
                meets &= bounds.reshape(-1, width).take(node, 0) <= limit[query, None]
            row, child = meets.nonzero()
            waiting.append((query[row], 4 * node[row] + child, height - 1))


def _spatial_order(centres: Array) -> Array:
    """Order points by the first axis's value where that is a label, and along a Z-order curve."""
    bits = min(16, 62 // centres.shape[1])
    grid = ((np.clip(centres, -1, 1) + 1) * (2 ** (bits - 1) - 1)).astype(np.int64)
    codes = np.zeros(len(centres), np.int64)
    for bit in reversed(range(bits)):
        for axis in grid.T:
            codes = codes << 1 | axis >> bit & 1
    return np.lexsort([codes, np.floor(np.maximum(centres[:, 0], 1))])
