"""Reading a proof: its lines, and its records in turn."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sdn_exact.checker.batches import Result, spread, spread_if_slow
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.rejection import Rejected, need

MAX_LINE_BYTES = 32 * 2**20


def read_lines(path: Path) -> Iterator[ProofRecord]:
    """Yield the header and then each record. A file that lacks its true last line is rejected."""
    with path.open("rb") as file:
        for count, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")):
            need(len(line) <= MAX_LINE_BYTES, f"line {count + 1} is longer than {MAX_LINE_BYTES >> 20} MiB")
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                raise Rejected(
                    f"line {count + 1} is not JSON: the file is cut short, damaged, or not a proof"
                ) from None
            need(isinstance(record, dict), f"line {count + 1} is not a JSON object")
            if count and record.keys() == {"end"}:
                need(record["end"] == count - 1 and not file.read(1), "the last line does not count the records")
                return
            yield record
    raise Rejected("the file is cut short")


class RecordReader:
    """A proof's records, taken in the order in which the checker asks for them.

    It also says how to check them: on how many `workers`, and whether `floats` may decide under an error bound.
    """

    def __init__(self, records: Iterable[ProofRecord], workers: int = 1, floats: bool = True) -> None:
        self._records, self.workers, self.floats = iter(records), workers, floats
        self._next = next(self._records, None)

    @property
    def is_exhausted(self) -> bool:
        return self._next is None

    def has(self, name: str) -> bool:
        return self._next is not None and name in self._next

    def next_record(self, failure: str) -> ProofRecord:
        """Return the next record whole, or reject the proof with this message if there is none."""
        if self._next is None:
            raise Rejected(failure)
        record, self._next = self._next, next(self._records, None)
        return record

    def take(self, name: str) -> Any:
        """Return the value of the next record, which must have this name."""
        failure = f"a `{name}` record is missing"
        need(self.has(name), failure)
        return self.next_record(failure)[name]

    def items(self, name: str) -> Iterator[Any]:
        """Yield the entries of a long list, which is spread over any number of records."""
        return chain.from_iterable(self.values(name))

    def checked(self, name: str, check: Callable[[Any], Result]) -> Iterator[Result]:
        """Yield what `check` makes of each entry of a long list. It may run in another process, so must be pure."""
        return spread(check, self.values(name), self.workers)

    def tables(self, name: str, check: Callable[[Any], Result]) -> Iterator[Result]:
        """Yield what `check` makes of each whole record of a long list. It too must be pure."""
        return spread_if_slow(check, self.values(name), self.workers)

    def values(self, name: str) -> Iterator[Any]:
        while self.has(name):
            yield self.take(name)
