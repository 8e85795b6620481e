"""Keys in arrays. A *prefix* is a row of phases, padded with -1 to the length of a key."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.network import Key
from sdn_exact.obligations.packing import Lists, lists
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import need
from sdn_solvers.matrix import Array


def read_prefixes(systems: PatternSystems, stated: Lists, length: int) -> Array:
    counts, lengths = np.array(systems.phase_counts[:length], np.int64), stated.lengths
    most = counts.max(initial=1)
    failure = "a pattern is not one of this network's"
    need((lengths <= length).all(), failure)
    need(stated.words.min(initial=0) >= 0 and stated.words.max(initial=0) < most, failure)
    prefixes = np.full((len(lengths), length), -1, np.min_scalar_type(-most - 2))
    if (lengths == length).all():
        prefixes[:] = stated.words.reshape(prefixes.shape)
    else:
        prefixes[np.arange(length) < lengths[:, None]] = stated.words
    need((prefixes.max(0, initial=0) < counts).all(), failure)
    return prefixes


def as_key(prefix: Array) -> Key:
    return tuple(prefix[prefix >= 0].tolist())


def names(prefixes: Array) -> Array:
    """Return a string of bytes for each prefix. They sort as the prefixes do."""
    digits = np.ones((len(prefixes), prefixes.shape[1] + 1), prefixes.dtype.newbyteorder(">"))
    digits[:, :-1] = prefixes + 1
    return digits.view(f"S{digits.itemsize * digits.shape[1]}")[:, 0]


def nodes_by_depth(rows: Array) -> Iterator[Array]:
    """Yield for each column a number for each of some sorted rows, shared by those that agree before that column."""
    differs = np.column_stack([rows[1:] != rows[:-1], np.ones(len(rows) - 1, bool)])
    first_differences = np.concatenate([[rows.shape[1]], differs.argmax(1)])
    present = np.bincount(first_differences) > 0
    nodes = np.zeros(len(rows), np.int64)
    for column in range(rows.shape[1]):
        yield nodes
        if present[column]:
            nodes = (first_differences <= column).cumsum()


class ListedKeys:
    """The keys that a proof lists, which are the `rows` of an array in increasing order."""

    def __init__(self, systems: PatternSystems, length: int, reader: RecordReader) -> None:
        parts = [read_prefixes(systems, lists(table), length) for table in reader.values("regions")]
        need(sum(map(len, parts)), "the regions are not listed once each, in order")
        self.rows = np.concatenate(parts)
        need((self.rows[:, -1:] >= 0).all(), "a pattern is not one of this network's")
        self.names = names(self.rows)
        need((self.names[:-1] < self.names[1:]).all(), "the regions are not listed once each, in order")
        self.classes = self.rows[:, -1].astype(np.int64) if length else np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def tuples(self) -> list[Key]:
        return [*map(tuple, self.rows.tolist())]

    def below(self, prefixes: Array) -> tuple[Array, Array]:
        """Return the start and the stop of the range of keys that have each prefix."""
        last = np.where(prefixes < 0, np.iinfo(prefixes.dtype).max - 1, prefixes)
        return self.names.searchsorted(names(prefixes)), self.names.searchsorted(names(last), "right")
