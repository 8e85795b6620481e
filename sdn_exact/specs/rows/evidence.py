"""What shows the verdict at each row, and how a proof writes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdn_exact.encoding.at_record import Changes
from sdn_exact.encoding.table import ExactTable
from sdn_exact.model.numbers import exact_text
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.specification_rows import BY_DOMAIN, BY_SEARCH

Steps = Callable[[], Iterable[ProofRecord]]

_ITEMS_A_RECORD, _ROWS_A_RECORD = 4096, 64


class Violation(NamedTuple):
    """For each run of a counterexample, its changes to the record, and its class."""

    changes: tuple[Changes, ...]
    labels: tuple[int, ...]


@dataclass
class Evidence:
    """By row: a violation; or that there is none, by the codes of its boxes or by the steps of a branch and bound.

    The rows that are `covered` have none because the claim holds `everywhere` in the domain.
    """

    violations: dict[int, Violation] = field(default_factory=dict)
    cuts: dict[int, list[int]] = field(default_factory=dict)
    steps: dict[int, Steps] = field(default_factory=dict)
    covered: Sequence[int] = ()
    everywhere: Steps = list

    @property
    def holding(self) -> list[int]:
        return sorted([*self.cuts, *self.steps, *self.covered])

    def open_among(self, rows: Iterable[int]) -> list[int]:
        decided = {*self.violations, *self.holding}
        return [row for row in rows if row not in decided]


def proof_records(table: ExactTable, verdicts: str, of_pairs: Evidence | None) -> Iterator[ProofRecord]:
    """Yield the table and its verdicts. A claim about pairs needs evidence too; the checker evaluates any other."""
    for values, codes in zip(table.values, table.codes.T):
        yield from _listed("values", [*map(exact_text, values)])
        yield from _listed("codes", codes.tolist())
    yield from _listed("verdicts", verdicts)
    if of_pairs is not None:
        violations, steps = sorted(of_pairs.violations.items()), of_pairs.steps
        changes = [[[i, exact_text(x)] for i, x in found.changes[1].items()] for _, found in violations]
        yield from _listed("changes", changes, _ROWS_A_RECORD)
        cuts = [of_pairs.cuts.get(row, BY_SEARCH if row in steps else BY_DOMAIN) for row in of_pairs.holding]
        yield from _listed("cuts", cuts, _ROWS_A_RECORD)
        for row in sorted(steps):
            yield from steps[row]()
        yield from of_pairs.everywhere()


def _listed(name: str, items: Sequence[Any], size: int = _ITEMS_A_RECORD) -> Iterator[ProofRecord]:
    return ({name: items[first : first + size]} for first in range(0, len(items), size))
