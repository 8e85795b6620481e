"""What shows the verdict at each row, and how a proof writes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sdn_exact.encoding.at_record import Changes
from sdn_exact.encoding.table import ExactTable
from sdn_exact.model.numbers import exact_text
from sdn_exact.obligations.grammar import ProofRecord

Steps = Callable[[], Iterable[ProofRecord]]

_ITEMS_A_RECORD, _ROWS_A_RECORD = 4096, 64


class Violation(NamedTuple):
    """For each run of a counterexample, its changes to the record, and its class."""

    changes: tuple[Changes, ...]
    labels: tuple[int, ...]


class Evidence(NamedTuple):
    """By row: a violation; or that there is none, by the codes of its boxes or by the steps of a branch and bound."""

    violations: dict[int, Violation]
    cuts: dict[int, list[int]]
    steps: dict[int, Steps]


def proof_records(table: ExactTable, verdicts: str, of_pairs: Evidence | None) -> Iterator[ProofRecord]:
    """Yield the table and its verdicts. A claim about pairs needs evidence too; the checker evaluates any other."""
    for values, codes in zip(table.values, table.codes.T):
        yield from _listed("values", [*map(exact_text, values)])
        yield from _listed("codes", codes.tolist())
    yield from _listed("verdicts", verdicts)
    if of_pairs is not None:
        violations, cuts, steps = of_pairs
        changes = [[[i, exact_text(x)] for i, x in violations[row].changes[1].items()] for row in sorted(violations)]
        yield from _listed("changes", changes, _ROWS_A_RECORD)
        yield from _listed("cuts", [cuts.get(row, []) for row in sorted([*cuts, *steps])], _ROWS_A_RECORD)
        for row in sorted(steps):
            yield from steps[row]()


def _listed(name: str, items: Sequence[Any], size: int = _ITEMS_A_RECORD) -> Iterator[ProofRecord]:
    return ({name: items[first : first + size]} for first in range(0, len(items), size))
