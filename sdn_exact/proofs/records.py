"""Writing the values of a proof's records, as `obligations.grammar` reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sdn_exact.obligations.grammar import ProofRecord
from sdn_solvers.matrix import Matrix

_WORDS_A_RECORD = 25_000


def words(integers: Any) -> list[int | str]:
    """Write integers for JSON, the long ones as hexadecimal text."""
    if hasattr(integers, "dtype") and integers.dtype != object:
        return integers.tolist()
    return [word if -(1 << 63) < word < 1 << 63 else hex(word) for word in integers]


def rational_words(values: Iterable[Any]) -> list[int | str]:
    """Write rationals as their numerators, followed by their common denominator."""
    exact = Matrix.of(list(values))
    return words([*exact.numerators, exact.denominator])


def _last_length(entry: list[Any]) -> int:
    return len(entry[-1])


def chunked(name: str, entries: Iterable[Any], size: Callable[[Any], int] = _last_length) -> Iterator[ProofRecord]:
    """Spread a long list over records of about equal work. By default an entry's last item is its bulk."""
    chunk, total = [], 0
    for entry in entries:
        chunk.append(entry)
        total += size(entry) + 1
        if total > _WORDS_A_RECORD:
            yield {name: chunk}
            chunk, total = [], 0
    if chunk:
        yield {name: chunk}
