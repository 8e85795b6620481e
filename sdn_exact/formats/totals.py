"""Rows that sum a table up. Taken for samples they would widen a domain, and a sample taken for one would narrow it."""

import math
import re
from collections.abc import Collection, Sequence

from sdn_exact.errors import FileError
from sdn_exact.formats.layout import NUMBER_STARTS
from sdn_exact.formats.spelling import readings
from sdn_exact.formats.table_rows import TableRow
from sdn_exact.formats.text import polling_in_batches

_TOTAL = r"(?:grand |sub-? ?)?total[es]?\b[^\t]*|sum|summe|gesamt|totaal"
_SUMMARY = re.compile(rf"\s*({_TOTAL}|mean|average|avg|median|std|count):? *(?:\t|$)", re.I)


def is_total(cell: str) -> bool:
    return bool(re.fullmatch(f"(?:{_TOTAL}):?", cell, re.I))


def without_total(
    rows: list[TableRow], numeric: Sequence[int], total_row: bool | None, categories: Collection[str]
) -> list[TableRow]:
    """Leave out a last row that is called Total and holds the sums. Refuse any other row that may be a summary."""
    if total_row is not None:
        return rows[:-1] if total_row else rows
    worded = ((index, row) for index, row in enumerate(polling_in_batches(rows)) if row.text[:2] not in NUMBER_STARTS)
    found = [(index, match[1].strip()) for index, row in worded if (match := _SUMMARY.match(row.text))]
    words = [word.casefold() for _, word in found]
    for word in dict.fromkeys(words):
        index, spelled = found[words.index(word)]
        is_sum = is_total(word) and _holds_sums(rows[index], rows[:index], numeric)
        if is_sum and index == len(rows) - 1:
            return rows[:-1]
        if is_sum or (words.count(word) == 1 and word not in categories):  # Otherwise the word is a category.
            raise FileError(
                f"line {rows[index].line} is called {spelled!r:.40}: it may be a summary, or a sample. Delete it; or "
                "give --total-row to leave out the last row, or --no-total-row to keep all (in Python, total_row=)."
            )
    return rows


def _holds_sums(total: TableRow, above: Sequence[TableRow], numeric: Sequence[int]) -> bool:
    """A word where a number belongs rules a sample out. Otherwise the sums must be right, but for rounding."""
    cells = total.cells
    if not above or next(n for n, cell in enumerate(cells) if cell) in numeric:
        return bool(above)
    stated = [n for n in numeric if n < len(cells) and cells[n]]
    table = [row.cells for row in polling_in_batches(above)]

    def adds_up(column: int, mark: str) -> bool:
        try:
            *parts, whole = (float(readings(row[column])[mark]) for row in polling_in_batches([*table, cells]))
        except (LookupError, ValueError):
            return False
        return math.isclose(sum(parts), whole, rel_tol=1e-6)

    return any(all(adds_up(column, mark) for column in stated) for mark in ".,")
