"""Reading lists of integers, and tables of them, that may be packed. docs/proof-format.md defines the forms."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.obligations.grammar import index, integers
from sdn_exact.obligations.rejection import Rejected, need
from sdn_solvers.matrix import Array

_MOST_BYTES = 1 << 25


def unpacked(value: Any) -> list[int]:
    return unpacked_array(value).tolist() if isinstance(value, dict) else integers(value)


def unpacked_array(value: Any) -> Array:
    """Return signed integers of any width that holds them, or Python's if none does."""
    if not isinstance(value, dict):
        try:
            return np.array(integers(value), np.int64)
        except OverflowError:
            return np.array(integers(value), object)
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(value["zlib"], validate=True), _MOST_BYTES)
    except zlib.error:
        raise Rejected("a packed list is damaged") from None
    need(inflater.eof and not inflater.unused_data, "a packed list is damaged or too long")
    planes = np.frombuffer(data, np.uint8).reshape(index(value["bytes"], 9), -1)
    width = 1 << (len(planes) - 1).bit_length()
    padded = np.zeros((planes.shape[1], width), np.uint8)
    for byte, plane in enumerate(planes):
        padded[:, byte] = plane
    folded = padded.view(f"<u{width}")[:, 0]
    return (folded >> 1).astype(f"i{width}") ^ -(folded & 1).astype(f"i{width}")


class Lists(NamedTuple):
    """Lists of integers, end to end. List n is `words[starts[n] : starts[n + 1]]`."""

    starts: Array
    words: Array

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def part(self, first: int, stop: int) -> Lists:
        starts = self.starts[first : stop + 1]
        return Lists(starts - starts[0], self.words[starts[0] : starts[-1]])

    @staticmethod
    def join(parts: Sequence[Lists]) -> Lists:
        lengths = np.concatenate([[0], *(part.lengths for part in parts)])
        return Lists(lengths.cumsum(), np.concatenate([np.empty(0, np.int8), *(part.words for part in parts)]))


def columns(table: Any, *kinds: type) -> list[Any]:
    """Read a table of entries, or its packed columns. A column of the kind `int` gives an array, and `list` `Lists`."""
    if isinstance(table, dict):
        stated = table["columns"]
    else:
        stated = [*zip(*table, strict=True)] if table else [()] * len(kinds)
        stated = [_joined(column) if kind is list else [*column] for column, kind in zip(stated, kinds, strict=True)]
    found = [_lists(one) if kind is list else _numbers(one) for one, kind in zip(stated, kinds, strict=True)]
    counts = {len(one.starts) - 1 if isinstance(one, Lists) else len(one) for one in found}
    need(len(counts) == 1, "a table's columns differ in length")
    return found


def lists(table: Any) -> Lists:
    """Read a table whose entries are lists."""
    return _lists(table if isinstance(table, dict) else _joined(table))


def _joined(column: Any) -> dict[str, list[Any]]:
    need(set(map(type, column)) <= {list}, "a list of integers is malformed")
    return {"lengths": [*map(len, column)], "words": [*chain.from_iterable(column)]}


def _lists(stated: dict[str, Any]) -> Lists:
    lengths, words = _numbers(stated["lengths"]), unpacked_array(stated["words"])
    need(
        ((lengths >= 0) & (lengths <= len(words))).all() and lengths.sum() == len(words), "a table's lengths are wrong"
    )
    return Lists(np.concatenate([[0], lengths.cumsum()]), words)


def _numbers(stated: Any) -> Array:
    return unpacked_array(stated).astype(np.int64)
