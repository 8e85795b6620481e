"""The one reader of delimited tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np

from sdn_exact.errors import FileError, OptionError
from sdn_exact.formats import limits
from sdn_exact.formats.decimals import decimal_marks
from sdn_exact.formats.layout import find_layout
from sdn_exact.formats.spelling import readings
from sdn_exact.formats.table_rows import TableRow
from sdn_exact.formats.text import polling_in_batches, read_text
from sdn_exact.formats.totals import without_total
from sdn_exact.model.names import folded
from sdn_exact.model.numbers import exact, to_float
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.stopping import polling

_ROWS_AT_ONCE, _SHORT_NUMBER = 2048, 20
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789.,' E", b"0000000000000e")


@dataclass(frozen=True)
class Table:
    """Rows of data under an optional header. Cells stay text until they are asked for.

    `numeric` lists the columns that hold mostly numbers. `marks` are the decimal marks that the numbers may use.
    Rows and columns count from 0; messages give the file's line.
    """

    file: Path
    header: tuple[str, ...] | None
    width: int
    numeric: tuple[int, ...]
    rows: Sequence[TableRow]
    marks: str
    header_line: int

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def title(self) -> str:
        return str(self.file)

    @property
    def header_title(self) -> str:
        return f"{self.file}, line {self.header_line}"

    @cached_property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def take(self, rows: Array) -> Table:
        return replace(self, rows=[*map(self.rows.__getitem__, rows.tolist())])

    def where(self, row: int, column: int | None = None) -> str:
        """Name a place for a message."""
        place = f"{self.file}, line {self.rows[row].line}"
        if column is None:
            return place
        return f"{place}, column {self.header[column] if self.header else column + 1!r}"

    def cells(self, row: int) -> list[str]:
        return self.rows[row].cells[: self.width]

    def texts(self, column: int) -> list[str]:
        return [row.text.split("\t", column + 1)[column].strip() for row in polling_in_batches(self.rows)]

    def coded(self, columns: Iterable[int]) -> list[tuple[list[str], Array]]:
        """Return for each column its distinct cells, and the place of each row's among them."""
        found = [(column, defaultdict[str, int](count().__next__), np.empty(len(self), np.intp)) for column in columns]
        for start in polling(range(0, len(self) if found else 0, _ROWS_AT_ONCE)):
            rows = self.rows[start : start + _ROWS_AT_ONCE]
            cells = "\t".join([row.text for row in rows]).split("\t")
            if len(cells) != len(rows) * self.width:  # Some rows end in empty cells.
                cells = [cell for row in rows for cell in row.cells[: self.width]]
            for column, places, codes in found:
                codes[start : start + len(rows)] = [*map(places.__getitem__, cells[column :: self.width])]
        return [([cell.strip() for cell in places], codes) for _, places, codes in found]

    def numbers(self, row: int, columns: Iterable[int]) -> list[Fraction]:
        """Return some cells of a row exactly."""
        cells = self.rows[row].cells
        return [self._exact(cells[column], row, column) for column in columns]

    def exact(self, column: int) -> list[Fraction]:
        return [self._exact(cell, row, column) for row, cell in enumerate(polling_in_batches(self.texts(column)))]

    def floats(self, columns: Iterable[int]) -> Array:
        """Return these columns as (rows, columns) of finite float64."""
        return self._numbers(list(columns)).astype(np.float64, copy=False)

    def extremes(self, columns: Sequence[int]) -> tuple[Vector, Vector]:
        """Return the exact least and greatest value of each column. Floats only say which cells to look at."""
        values = self._numbers(columns)
        least, greatest = values.min(axis=0), values.max(axis=0)
        if values.dtype == np.int64:
            return tuple(map(Fraction, least.tolist())), tuple(map(Fraction, greatest.tolist()))
        attained = (values == least) | (values == greatest)
        candidates = np.flatnonzero(attained.any(axis=1))
        rows = {*candidates[values[candidates].argmin(axis=0)], *candidates[values[candidates].argmax(axis=0)]}
        rows.update(row for row in polling_in_batches(candidates.tolist()) if _has_long_number(self.rows[row].text))
        found: list[dict[str, int]] = [{} for _ in columns]
        for row in polling(rows):
            cells = self.cells(row)
            for n in np.flatnonzero(attained[row]).tolist():
                found[n][cells[columns[n]]] = row
        numbers = [[self._exact(cell, row, n) for cell, row in cells.items()] for n, cells in zip(columns, found)]
        return tuple(map(min, numbers)), tuple(map(max, numbers))

    def _numbers(self, columns: Sequence[int]) -> Array:
        """numpy reads plain numbers, whole ones several times as fast. Other spellings are read cell by cell."""
        lines = [row.text for row in self.rows]
        if self.marks != ".":  # A cell that is in doubt must not pass for a plain number.
            lines = [
                line.replace(".", "?").replace(",", "." if self.marks == "," else "?")
                for line in polling_in_batches(lines)
            ]
        read = partial(np.loadtxt, delimiter="\t", usecols=columns, comments=None, ndmin=2)
        for dtype in (np.int64, np.float64):
            with suppress(ValueError, DeprecationWarning), warnings.catch_warnings(action="error"):
                if np.isfinite(values := read(polling_in_batches(lines), dtype=dtype)).all():
                    return values
        known: dict[str, float] = {}
        values = np.empty((len(self), len(columns)))
        for row in polling(range(len(self))):
            cells = self.cells(row)
            for column in columns:
                if cells[column] not in known:
                    known[cells[column]] = self._float(cells[column], row, column)
            values[row] = [known[cells[column]] for column in columns]
        return values

    def _float(self, cell: str, row: int, column: int) -> float:
        value = to_float(self._exact(cell, row, column))
        if not math.isfinite(value):
            raise FileError(f"{self.where(row, column)}: {cell!r:.40} is too large for a float. Rescale the column.")
        return value

    def _exact(self, cell: str, row: int, column: int) -> Fraction:
        if len(cell) < _SHORT_NUMBER and cell.isascii() and cell.isdecimal():
            return Fraction(int(cell))
        numbers = list(dict.fromkeys(number for mark, number in readings(cell).items() if mark in self.marks))
        if len(numbers) > 1:
            raise FileError(
                f"{self.where(row, column)}: {cell!r} may mean {numbers[0]} or {numbers[1]}. "
                'Give the decimal mark with --decimal . or --decimal , (in Python, decimal="." or decimal=",").'
            )
        if not numbers:
            raise FileError(
                f"{self.where(row, column)} is {f'{cell!r:.40}, not a finite number' if cell else 'empty'}. "
                f"Write a number such as -1234{self.marks[0]}5 there, or delete the row."
            )
        return exact(numbers[0], self.where(row, column), FileError)


def read_table(
    path: PathLike,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    total_row: bool | None = None,
    categories: Collection[str] = (),
) -> Table:
    """Read a table. The options settle what the file leaves in doubt, which is otherwise refused.

    `categories` are words that its cells are known to hold, so that a row called Average or #1 stays data.
    """
    if decimal not in (None, ".", ","):
        raise OptionError(f'decimal is {decimal!r:.40}. Give "." or ",".')
    if not all(option is None or isinstance(option, bool) for option in (header, total_row)):
        raise OptionError("header and total_row say whether the table has such a row. Give True or False.")
    file = readable(path, limits.TABLE_BYTES)
    text, words = read_text(file), {*map(folded, categories)}
    try:
        separator, names, width, numeric, rows, header_line = find_layout(text, header, decimal, words)
        numeric = [column for column in numeric if column < width]
        rows = without_total(rows, numeric, total_row, words)
        _check_widths(rows, width, separator)
    except csv.Error as error:
        raise FileError(f"{file} is not a table ({error}). Check its quotes, and save it as CSV.") from None
    except FileError as error:
        raise type(error)(f"{file}, {error}") from None
    if not rows:
        raise FileError(f"{file} has no rows of data. Check that it is the right file, and save it as CSV.")
    marks = decimal or decimal_marks(rows, numeric, separator)
    return Table(file, tuple(names) if names else None, width, tuple(numeric), rows, marks, header_line)


def _check_widths(rows: Sequence[TableRow], width: int, separator: str) -> None:
    for row in polling_in_batches(rows):
        if row.text.count("\t") != width - 1 and (len(row.cells) < width or any(row.cells[width:])):
            raise FileError(
                f"line {row.line} has {len(row.cells)} cells, but the table has {width} columns. "
                f"Complete or delete the row, and put quotes around any cell that holds {separator!r}."
            )


def _has_long_number(text: str) -> bool:
    """Only a number of more than 15 digits, or a tiny one, can share its float with a different number."""
    outline = text.encode().translate(_DIGITS_AS_ZEROS)
    return b"0" * 16 in outline or b"e-000" in outline or "/" in text or not text.isascii()
