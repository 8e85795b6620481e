"""Writing long lists of integers in few bytes, as `obligations.packing` reads them."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.packing import Lists
from sdn_exact.proofs.records import words
from sdn_solvers.matrix import Array

_LEAST_WORTH_PACKING = 64
_WORDS_A_TABLE, _LEAST_TABLE_WORTH_PACKING = 100_000, 5000


def packed(integers: Array) -> Any:
    """Write integers for JSON."""
    if len(integers) < _LEAST_WORTH_PACKING or integers.dtype == object:
        return words(integers)
    integers = integers.astype(np.int64) if integers.dtype.kind != "i" else integers
    folded = ((integers << 1) ^ (integers >> (8 * integers.itemsize - 1))).astype(f"<u{integers.itemsize}")
    width = max(1, (int(folded.max()).bit_length() + 7) // 8)
    planes = folded.view(np.uint8).reshape(len(folded), -1)[:, :width].T
    # Runs and byte counts are all that there is to gain here, and seeking longer matches is slow.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE, memLevel=6)
    data = compressor.compress(planes.tobytes()) + compressor.flush()
    return {"bytes": width, "zlib": base64.b64encode(data).decode()}


def lists_of(parts: Sequence[Any]) -> Lists:
    """Join arrays or lists of integers end to end."""
    arrays = [part if isinstance(part, np.ndarray) else _array(part) for part in parts]
    return Lists(np.cumsum([0, *map(len, parts)]), np.concatenate([np.empty(0, np.int8), *arrays]))


def _array(integers: Sequence[int]) -> Array:
    return np.array(integers, np.int64 if max(map(abs, integers), default=0) < 1 << 63 else object)


def rows_of(matrix: Array) -> Lists:
    return Lists(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())


def tables(name: str, *columns: Array | Lists, most_words: int = _WORDS_A_TABLE) -> Iterator[ProofRecord]:
    """Spread a table over records of about equal work. If its one column is `Lists`, these are its entries."""
    ends: Any = sum(one.starts[1:] if isinstance(one, Lists) else np.arange(1, len(one) + 1) for one in columns)
    firsts = np.flatnonzero(np.diff(ends // most_words, prepend=-1)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(ends)]):
        parts = [one.part(first, stop) if isinstance(one, Lists) else one[first:stop] for one in columns]
        if ends[-1] < _LEAST_TABLE_WORTH_PACKING:
            plain = [*map(_plain, parts)]
            yield {name: plain[0] if len(parts) == 1 else [*map(list, zip(*plain))]}
        else:
            stated = [_packed_lists(part) if isinstance(part, Lists) else packed(part) for part in parts]
            yield {name: stated[0] if len(parts) == 1 else {"columns": stated}}


def _plain(column: Array | Lists) -> list[Any]:
    if isinstance(column, Lists):
        return [words(one) for one in np.split(column.words, column.starts[1:-1])]
    return column.tolist()


def _packed_lists(column: Lists) -> ProofRecord:
    return {"lengths": packed(column.lengths), "words": packed(column.words)}
