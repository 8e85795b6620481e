"""Find the table in a text: its separator, its header and its rows of data."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from string import digits
from typing import NamedTuple

from sdn_exact.errors import FileError
from sdn_exact.formats.spelling import is_amount, is_missing, readings
from sdn_exact.formats.table_rows import FILLER, TableRow, is_comment, parsed_rows, split_rows
from sdn_exact.model.names import folded

NUMBER_STARTS = frozenset([*(f"-{a}" for a in digits), *(a + b for a in digits for b in digits + ".,\t")])
"""A row that starts with two such characters is no comment, filler or summary. That spares most rows every pattern."""

_SEPARATORS = "\t;|,"
_SAMPLE = 40
_UNIT = re.compile(r"-*|[\[(](?![-+\d.,eE ]*\d[\])]).*[\])]")  # dashes, or brackets around anything but a number
_HEADINGS = ("name", "id", "index", "label", "class", "target")


class UnclearHeader(FileError):
    """The first row may be the header, or data."""


class Layout(NamedTuple):
    """`numeric` lists the columns whose values are mostly numbers."""

    separator: str
    header: list[str] | None
    width: int
    numeric: list[int]
    rows: list[TableRow]
    header_line: int = 0


def find_layout(text: str, has_header: bool | None, decimal: str | None, categories: Collection[str]) -> Layout:
    """Leave out titles, comments, empty rows and a row of units. A message starts with the line that it is about.

    The `categories` are folded words that cells may hold. None is taken for a comment, or cut at its spaces.
    """
    lines = text.split("\n")
    separator = _separator(lines)
    if separator == "," and _is_one_column(lines, has_header, decimal):
        separator = ";"
    if any(separator in line.strip() and folded(line) in categories for line in lines[:_SAMPLE]):
        separator = "\t"
    rows = split_rows(lines, separator)
    if any(map(is_comment, categories)):
        rows = [row._replace(is_comment=row.is_comment and folded(row.cells[0]) not in categories) for row in rows]
    if not rows:
        return Layout(separator, None, 0, [], [])
    sample = _sample(rows)
    numeric = [n for n, column in enumerate(zip(*sample)) if _is_numeric(column)]
    width = max(map(_filled, sample))
    rows = [row for row in rows if not row.is_comment or len(row.cells) >= max(width, 2)]
    header, line, first = _header(rows, numeric, width, has_header)
    data = _uncommented(rows[first:], numeric, categories)
    return Layout(separator, header, len(header) if header else width, numeric, data, line)


def _separator(lines: Sequence[str]) -> str:
    """Return the separator that gives most rows one width. Spaces serve only where nothing else does."""
    filled = (line for line in lines if not FILLER.fullmatch(line))
    sample = [*islice((line for line in filled if not is_comment(line)), _SAMPLE)] or lines[:_SAMPLE]

    def agreeing(separator: str) -> int:
        try:
            widths = [row.text.count("\t") + 1 for row in parsed_rows(enumerate(sample), separator)]
        except csv.Error:
            return 0
        counts = Counter(width for width in widths if width > 1)
        return max((rows for width, rows in counts.items() if rows > 1 or width == widths[-1]), default=0)

    best, spaces = max(_SEPARATORS, key=agreeing), agreeing(" ")
    words = sample[-1].split()
    decimal_commas = best == "," and len(words) > 1 and all(map(readings, words)) and spaces >= agreeing(best)
    return " " if spaces and (decimal_commas or spaces >= 2 * agreeing(best)) else best


def _is_one_column(lines: Sequence[str], has_header: bool | None, decimal: str | None) -> bool:
    """Tell whether the commas are the decimal marks of a single column, which may have one name above it."""
    filled = ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip() and not is_comment(line))
    (number, first), *rest = [*islice(filled, _SAMPLE)] or [(0, "")]
    if not rest or decimal == "." or not all("," in readings(line) for _, line in rest):
        return False
    is_name = "," not in first and not readings(first)
    if decimal is None and has_header is None and is_name and any("," in line for _, line in rest):
        raise FileError(
            f"line {number} ({first:.40}) may be a title above two columns, or the name of one with decimal commas. "
            "Say which with --decimal . or --decimal , (in Python, decimal=)."
        )
    return (decimal == "," and "," in readings(first)) or (is_name and (decimal == "," or bool(has_header)))


def _sample(rows: Sequence[TableRow]) -> list[list[str]]:
    """Return the cells of some rows from all over the table, of the usual width, and with numbers if any have."""
    plain = [row for row in rows if not row.is_comment]
    if len(plain) > 1 or (plain and any(map(is_amount, plain[0].cells))):  # or else the data may start with #
        rows = plain
    cells = [row.cells for row in rows[:: -max(1, len(rows) // _SAMPLE)]]
    widths = Counter(map(len, cells))
    usual = len(cells[0]) if len(cells) < 4 else max(widths, key=lambda width: (widths[width], width))
    cells = [row for row in cells if len(row) == usual]
    with_numbers = [row for row in cells if any(map(is_amount, row))]
    return with_numbers if any(map(is_amount, cells[0])) or 2 * len(with_numbers) >= len(cells) else cells


def _is_numeric(column: Sequence[str]) -> bool:
    amounts = [is_amount(cell) for cell in column if not is_missing(cell)]
    return any(amounts) and 2 * sum(amounts) >= len(amounts)


def _filled(cells: Sequence[str]) -> int:
    return max((n + 1 for n, cell in enumerate(cells) if cell), default=0)


def _header(
    rows: Sequence[TableRow], numeric: Sequence[int], width: int, has_header: bool | None
) -> tuple[list[str] | None, int, int]:
    """Return the column names, if there are any, their line, and the index of the first row of data."""
    above: list[list[str]] = []
    for row in rows[:_SAMPLE]:
        if _is_data(row.cells, numeric, width):
            break
        above.append(row.cells)
        if not numeric and _filled(row.cells) >= width and not row.is_comment:
            break
    index = _best_heading(above, rows, width)
    top = len(above) if index is None else index
    if has_header is None:
        has_header = _is_header(rows[top:], numeric, has_words=index is not None)
    if not has_header or top == len(rows):
        return None, 0, top
    names, first = _names(rows[top], width), top + 1
    while first < len(rows) and all(map(_UNIT.fullmatch, rows[first].cells)):
        first += 1
    return names, rows[top].line, first


def _is_data(cells: Sequence[str], numeric: Sequence[int], width: int) -> bool:
    values = [cells[n] for n in numeric if n < len(cells)]
    if len(cells) < width:
        return all(map(readings, cells))
    return any(values) and all(is_amount(cell) or is_missing(cell) for cell in values)


def _best_heading(above: Sequence[list[str]], rows: Sequence[TableRow], width: int) -> int | None:
    """Return the row above the data that names most columns, or None if they are only titles."""

    def merit(index: int) -> tuple[int, bool, bool]:
        names = sum(not (_UNIT.fullmatch(cell) or is_amount(cell)) for cell in above[index])
        after_gap = index > 0 and rows[index].line > rows[index - 1].line + 1
        return min(names, width), not rows[index].is_comment, after_gap

    if not above:
        return None
    best = max(range(len(above)), key=merit)
    named = len(_names(rows[best], width))
    return None if named == 1 < width or (named != width and rows[best].is_comment) else best


def _names(row: TableRow, width: int) -> list[str]:
    first, *others = row.cells[: _filled(row.cells)]
    return others if first == "#" and len(others) == width else [first.removeprefix("# "), *others]


def _is_header(rows: Sequence[TableRow], numeric: Sequence[int], has_words: bool) -> bool:
    """Tell whether the first of these rows names the columns. It `has_words` if it cannot be sound data."""
    if len(rows) < 2:
        return has_words
    cells, below = rows[0].cells, [row.cells for row in rows[1 : 5 * _SAMPLE]]
    recurs = [any(row[n : n + 1] == [cell] for row in below) for n, cell in enumerate(cells) if cell]
    numbers = [cells[n] for n in numeric if n < len(cells) and is_amount(cells[n])]
    numerals = [cell for cell in cells if readings(cell)]
    counts_up = bool(numerals) and numerals == [*map(str, range(len(numerals)))]  # as pandas names unnamed columns
    has_heading = any(cell.casefold() in _HEADINGS and not again for cell, again in zip(filter(None, cells), recurs))
    if all(recurs) and not (has_words and numeric):
        return False
    if counts_up and (not cells[0] or has_heading or (has_words and len(numerals) > 1)):
        return True
    if has_words and not numbers and (numeric or not any(recurs)):
        return True
    if has_words or has_heading or (counts_up and len(numerals) >= len(cells) - 1):
        raise UnclearHeader(
            f"line {rows[0].line} ({', '.join(cells):.60}) may be the header, or a row of data. "
            "Say which with --header or --no-header (in Python, header=True or header=False)."
        )
    return False


def _uncommented(rows: list[TableRow], numeric: Sequence[int], categories: Collection[str]) -> list[TableRow]:
    """Drop the comments that are as wide as the table. Where every row starts with #, that is part of a name."""
    comments = [row for row in rows if row.is_comment]
    if len(comments) in (0, len(rows)):
        return rows
    for row in comments:
        if any(readings(cell) if n in numeric else folded(cell) in categories for n, cell in enumerate(row.cells)):
            raise FileError(
                f"line {row.line} may be a comment, or a row of data. Delete it, or put its first cell in quotes."
            )
    return [row for row in rows if not row.is_comment]
