"""Reading a proof: its lines, and the typed values in its records."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from sdn_exact.checker.cores import Result, spread
from sdn_exact.checker.kernel import Case, Point, check_answer, need
from sdn_exact.checker.rejection import Rejected

FORMAT, VERSION = "sdn-exact proof", 1
MAX_LINE_BYTES = 32 * 2**20
MAX_NUMBER_CHARACTERS = 200_000
Record = dict[str, Any]


def read_lines(path: Path) -> Iterator[Record]:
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


def integers(values: Any) -> list[int]:
    """Read a list of integers, of which the long ones are hexadecimal text."""
    need(
        isinstance(values, list) and (kinds := set(map(type, values))) <= {int, str}, "a list of integers is malformed"
    )
    if str not in kinds:
        return values
    need(all(len(one) <= MAX_NUMBER_CHARACTERS for one in values if type(one) is str), "a number is too long")
    return [int(one, 16) if type(one) is str else one for one in values]


def rationals(values: Any, count: int) -> list[Fraction]:
    """Read `count` numerators followed by their denominator."""
    *numerators, denominator = integers(values)
    need(len(numerators) == count, "a point or a box has the wrong number of coordinates")
    return [Fraction(numerator, denominator) for numerator in numerators]


class Evidence:
    """A proof's records, taken in the order in which the checker asks for them."""

    def __init__(self, records: Iterable[Record], workers: int = 1) -> None:
        self._records, self.workers = iter(records), workers
        self._next = next(self._records, None)

    def has(self, name: str) -> bool:
        return self._next is not None and name in self._next

    def take(self, name: str, *about: Any) -> Any:
        """Return the next record's value. `about` says what it is wanted for, which only a prover needs to know."""
        if self._next is None or name not in self._next:
            raise Rejected(f"a `{name}` record is missing")
        value, self._next = self._next[name], next(self._records, None)
        return value

    def items(self, name: str) -> Iterator[Any]:
        """Yield the entries of a long list, which is spread over any number of records."""
        return chain.from_iterable(self._batches(name))

    def checked(self, name: str, check: Callable[[Any], Result]) -> Iterator[Result]:
        """Yield what `check` makes of each entry of a long list. It may run in another process, so must be pure."""
        return spread(check, self._batches(name), self.workers)

    def _batches(self, name: str) -> Iterator[Any]:
        while self.has(name):
            yield self.take(name)

    def decide(self, case: Case) -> Point | None:
        """Check the next answer: a point of the case, or None for a refutation."""
        words = iter(integers(self.take("answer", case)))
        answer = check_answer(case, next(words), words)
        need(next(words, None) is None, "an answer has words left over")
        return answer

    def finish(self) -> None:
        need(self._next is None, "the proof has records that its claim does not use")
