"""Tables of bounds: one input a row."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from sdn_exact.errors import DomainError, FileError
from sdn_exact.formats.input_order import names_of
from sdn_exact.formats.layout import UnclearHeader
from sdn_exact.formats.spelling import is_missing
from sdn_exact.formats.tables import Table, read_table
from sdn_exact.formats.totals import is_total
from sdn_exact.model.names import folded, places
from sdn_exact.model.network import Network

LOWER = ("lower", "min", "minimum", "low", "lo", "lb", "lowerbound", "from")
UPPER = ("upper", "max", "maximum", "high", "hi", "ub", "upperbound", "to")
_NAME = ("name", "names", "input", "feature", "variable", "column")
_INDEX = ("index", "idx", "i")
_MARKS = {
    "integer": ("int", "isint", "discrete"),
    "one_hot": ("group", "onehotgroup"),
    "categories": ("values", "levels"),
}
_YES = ("yes", "y", "true", "1", "x")
_NO = ("no", "n", "false", "0", "none")
_NO_GROUP = (*_NO, "-1", "numeric", "continuous", "real")


def read_bounds(
    file: Path, network: Network | None, worded: Sequence[str], **layout: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arguments of a `Domain`, and the categories to keep of the `worded` columns.

    The arguments include `integer` and `one_hot` only if the table has such a column.
    """
    table = _read(file, network, layout)
    name, lower, upper = _bound_columns(table, network)
    categories: dict[str, Any] = {}
    if worded and name is not None:
        table, categories = _without_categories(table, worded, name, [lower, upper])
    names = [] if name is None else table.texts(name)
    if any(names) and not all(names):
        raise FileError(f"{table.where(names.index(''), name)} is empty. Give every input a name.")
    lows, highs, order = table.exact(lower), table.exact(upper), _row_order(table)
    stated: dict[str, Any] = {
        "lower": [lows[row] for row in order],
        "upper": [highs[row] for row in order],
        "names": [names[row] for row in order] if any(names) else None,
    }
    place = {row: index for index, row in enumerate(order)}
    if (column := _mark_column(table, "integer")) is not None:
        stated["integer"] = [place[row] for row in _integer_rows(table, column)]
    if (column := _mark_column(table, "one_hot")) is not None:
        stated["one_hot"] = [[place[row] for row in group] for group in _groups(table, column, lows, highs)]
    return stated, categories


def _without_categories(
    table: Table, worded: Sequence[str], name: int, ends: Sequence[int]
) -> tuple[Table, dict[str, Any]]:
    """A column of categories has a row without bounds, which may list those to keep with | between."""
    listing, kept = _mark_column(table, "categories"), {}
    rows = {row: column for column, row in zip(worded, places(worded, table.texts(name))) if row is not None}
    for row in range(len(table)):
        cells = table.cells(row)
        text = "" if listing is None else cells[listing]
        if row not in rows and not is_missing(text):
            raise FileError(f"{table.where(row, listing)} lists categories of a number. Leave that cell empty.")
        if row in rows and not all(is_missing(cells[end]) for end in ends):
            raise FileError(f"{table.where(row)} bounds {rows[row]}, a column of categories. Leave its bounds empty.")
        if row in rows and text:
            kept[rows[row]] = text.split("|")
    return replace(table, rows=[row for n, row in enumerate(table.rows) if n not in rows]), kept


def spelled(heading: str) -> str:
    """Return a column's name or a key without case, spaces and dashes."""
    return re.sub(r"[\s_-]", "", folded(heading))


def _read(file: Path, network: Network | None, layout: dict[str, Any]) -> Table:
    """A header must say lower and upper, and the count of inputs tells a total from an input called Total."""
    total_row = layout["total_row"]
    layout = layout | {"total_row": bool(total_row)}
    try:
        table = read_table(file, **layout)
    except UnclearHeader:
        layout["header"] = False
        table = read_table(file, **layout)
    if total_row is None and network and any(map(is_total, table.cells(-1))):
        is_input = {*map(folded, table.cells(-1))} & {*map(folded, names_of(network) or ())}
        if len(table) == network.inputs + 1 and not is_input:
            return replace(table, rows=table.rows[:-1])
    return table


def _find(table: Table, names: Sequence[str]) -> int | None:
    """Return the column with the first of these names, or else the only one with any of them."""
    header = [*map(spelled, table.header or ())]
    found = [n for n, name in enumerate(header) if name == names[0]]
    found = found or [n for n, name in enumerate(header) if name in names]
    if len(found) > 1:
        raise DomainError(f"columns {found[0] + 1} and {found[1] + 1} may both be {names[0]!r}. Rename one of them.")
    return found[0] if found else None


def _bound_columns(table: Table, network: Network | None) -> tuple[int | None, int, int]:
    lower, upper = _find(table, LOWER), _find(table, UPPER)
    if lower is not None and upper is not None:
        used = (lower, upper, _mark_column(table, "integer"), _mark_column(table, "one_hot"))
        return _name_column(table, [n for n in range(table.width) if n not in used], network), lower, upper
    if table.width == 3 and 0 not in table.numeric and not table.header:
        return 0, 1, 2
    if table.width == 2 and not table.header:
        return None, 0, 1
    only = f", only {', '.join(table.header):.200}" if table.header else ""
    raise DomainError(
        f"it has no columns called lower and upper{only}. Start the table with the line name,lower,upper; "
        "or, if it holds samples, take their range with --data (in Python, data_range)."
    )


def _name_column(table: Table, unused: Sequence[int], network: Network | None) -> int | None:
    """Prefer a column that holds the network's names, whatever its heading; then a known heading; then the first."""
    wanted = names_of(network) or ()
    missed = {n: places(wanted, table.texts(n)).count(None) for n in unused if n not in table.numeric}
    if missed and min(missed.values()) < len(wanted):
        return min(missed, key=missed.__getitem__)
    header = [*map(spelled, table.header or ())]
    if known := [header.index(name) for name in _NAME if name in header]:
        return known[0]
    first = next((n for n in unused if any(table.texts(n))), None)
    if first is not None and first in table.numeric:
        return first if first == 0 and _is_numbering(table.texts(0)) else None
    return first if first is not None and not any(any(table.texts(n)) for n in range(first)) else None


def _is_numbering(cells: Sequence[str]) -> bool:
    """Tell whether the cells number the rows out of order. In order, their numbers say nothing."""
    return any(
        cells != (ordered := [str(n + start) for n in range(len(cells))]) and set(cells) == set(ordered)
        for start in (0, 1)
    )


def _row_order(table: Table) -> Sequence[int]:
    """Return the row of each input, which a column called index decides."""
    column = _find(table, _INDEX)
    if column is None or not _is_numbering(cells := table.texts(column)):
        return range(len(table))
    return sorted(range(len(table)), key=lambda row: int(cells[row]))


def _mark_column(table: Table, mark: str) -> int | None:
    column = _find(table, [spelled(mark)])
    if column is None:
        refuse_misspelled(table.header or (), mark, "column")
    return column


def refuse_misspelled(headings: Iterable[str], meant: str, what: str) -> None:
    """Unknown columns and keys are ignored, so a misspelled one would change the domain without a word."""
    for heading in headings:
        word = spelled(heading)
        if word in _MARKS.get(meant, ()) or difflib.SequenceMatcher(None, word[:40], spelled(meant)).ratio() >= 0.8:
            raise DomainError(f"the {what} {heading!r:.40} is unknown. Write {meant!r}, or a quite different name.")


def _words(table: Table, column: int) -> list[str]:
    """Return a column's cells in one spelling, with "" for those that have no value."""
    return ["" if is_missing(cell) else re.sub(r"(?<=\d)[.,]0+$", "", folded(cell)) for cell in table.texts(column)]


def _integer_rows(table: Table, column: int) -> list[int]:
    words = _words(table, column)
    for row, word in enumerate(words):
        if word not in ("", *_YES, *_NO):
            raise FileError(f"{table.where(row, column)} is {word!r:.40}. Write yes or no.")
    return [row for row, word in enumerate(words) if word in _YES]


def _groups(table: Table, column: int, lows: Sequence[Fraction], highs: Sequence[Fraction]) -> list[list[int]]:
    """Return the rows of each one-hot group. A cell is the name of a group only where it can mean nothing else."""
    rows_of: dict[str, list[int]] = {}
    for row, word in enumerate(_words(table, column)):
        rows_of.setdefault(word, []).append(row)
    is_bit = [low >= 0 and high <= 1 for low, high in zip(lows, highs)]

    def refusal(row: int, problem: str) -> FileError:
        return FileError(
            f"{table.where(row, column)} is {table.cells(row)[column]!r:.40}, {problem}. "
            "Give the inputs of each group one name, such as job, and leave the other cells empty."
        )

    zeros, may_be_numbered = rows_of.get("0", []), "" in rows_of or "1" in rows_of
    if len(zeros) > 1 and may_be_numbered and all(is_bit[row] for row in zeros):
        raise refusal(zeros[0], "which may be the number of a group, or mean none")
    groups = {word: rows for word, rows in rows_of.items() if word not in ("", *_NO_GROUP)}
    for word, rows in groups.items():
        if len(rows) == 1:
            others = ", ".join(repr(other) for other in groups if other != word)
            raise refusal(rows[0], "a group of one input" + (f", beside {others:.100}" if others else ""))
        if wide := [row for row in rows if not is_bit[row]]:
            raise refusal(wide[0], "but that input's range reaches beyond 0 to 1")
        if word in _YES and len(rows) > 3 and "2" not in groups:
            raise refusal(rows[0], f"which does not say whether those {len(rows)} inputs are one group or several")
    return list(groups.values())
