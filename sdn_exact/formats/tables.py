"""The one reader of delimited tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from sdn_exact.errors import FileError
from sdn_exact.files import PathLike, readable
from sdn_exact.formats import limits
from sdn_exact.formats.layout import Row, find_layout, is_total, split
from sdn_exact.formats.spelling import decimal_marks, readings
from sdn_exact.formats.text import read_text
from sdn_exact.model.names import index_of
from sdn_exact.model.numbers import exact, to_float
from sdn_solvers.matrix import Array, Vector


@dataclass(frozen=True)
class Table:
    """Rows of data under an optional header. Cells stay text until they are asked for.

    `numeric` lists the columns that hold mostly numbers. Rows and columns count from 0; messages give the file's line.
    """

    file: Path
    separator: str
    header: tuple[str, ...] | None
    width: int
    numeric: tuple[int, ...]
    rows: Sequence[Row]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> tuple[str, ...]:
        """The header, or else x0, x1, ..."""
        return self.header or tuple(f"x{n}" for n in range(self.width))

    def find(self, *names: str) -> int | None:
        """Return the column of the first of these names that the header has, in any letter case."""
        folded = [name.casefold() for name in self.header or ()]
        return next((folded.index(name.casefold()) for name in names if name.casefold() in folded), None)

    def column(self, item: int | str) -> int:
        """Return a column given by name or by index."""
        return index_of(item, self.header, self.width, f"column of {self.file} called")

    def where(self, row: int, column: int | None = None) -> str:
        """Name a place for a message."""
        name = None if column is None else repr(self.header[column]) if self.header else column + 1
        return f"{self.file}, line {self.rows[row].line}" + ("" if name is None else f", column {name}")

    def cells(self, row: int) -> list[str]:
        return split(self.rows[row].text, self.separator)[: self.width]

    def texts(self, column: int) -> list[str]:
        if self._quoted or self.separator == " ":
            return [self.cells(row)[column] for row in range(len(self))]
        if column > self.width // 2:  # Splitting from the nearer end spares a wide table most of the work.
            tails = (text.rsplit(self.separator, text.count(self.separator) - column + 1) for _, text in self.rows)
            return [tail[1].strip() for tail in tails]
        return [text.split(self.separator, column + 1)[column].strip() for _, text in self.rows]

    def exact(self, column: int) -> list[Fraction]:
        return [self._exact(cell, row, column) for row, cell in enumerate(self.texts(column))]

    def floats(self, columns: Iterable[int]) -> Array:
        """Return these columns as (rows, columns) of finite float64."""
        columns = list(columns)
        with suppress(ValueError):
            values = self._plain_floats(columns)
            if np.isfinite(values).all():
                return values
        known: dict[str, float] = {}
        values = np.empty((len(self), len(columns)))
        for row in range(len(self)):
            cells = self.cells(row)
            for column in columns:
                if cells[column] not in known:
                    known[cells[column]] = self._float(cells[column], row, column)
            values[row] = [known[cells[column]] for column in columns]
        return values

    def extremes(self, columns: Sequence[int]) -> tuple[Vector, Vector]:
        """Return the exact least and greatest value of each column. Floats only say which cells to look at."""
        values = self.floats(columns)
        attained = (values == values.min(axis=0)) | (values == values.max(axis=0))
        rows = {*values.argmin(axis=0), *values.argmax(axis=0)}
        candidates = np.flatnonzero(attained.any(axis=1)).tolist()
        rows.update(row for row in candidates if self._has_long_number(row))
        found: list[dict[str, int]] = [{} for _ in columns]
        for row in rows:
            cells = self.cells(row)
            for n in np.flatnonzero(attained[row]).tolist():
                found[n][cells[columns[n]]] = row
        numbers = [[self._exact(cell, row, n) for cell, row in cells.items()] for n, cells in zip(columns, found)]
        return tuple(map(min, numbers)), tuple(map(max, numbers))

    def _has_long_number(self, row: int) -> bool:
        """Only a number of more than 15 digits, or a tiny one, can share its float with a different number."""
        marks = b"123456789." + (b"," if self.separator != "," or self._quoted else b"")
        outline = self.rows[row].text.encode().translate(bytes.maketrans(marks + b"E", b"0" * len(marks) + b"e"))
        return b"0" * 16 in outline or b"e-000" in outline or "/" in self.rows[row].text

    @cached_property
    def _quoted(self) -> bool:
        return any('"' in text for _, text in self.rows)

    @cached_property
    def _marks(self) -> set[str]:
        if self.separator != ",":
            return decimal_marks([text for _, text in self.rows]) if any("," in t for _, t in self.rows) else {"."}
        return decimal_marks([";".join(self.cells(row)) for row in range(len(self))]) if self._quoted else {"."}

    def _plain_floats(self, columns: Sequence[int]) -> Array:
        """The fast way, which raises ValueError at any number that is not spelled plainly."""
        lines = [text for _, text in self.rows]
        if self.separator != "," and "," in self._marks:
            lines = [line.replace(".", "?").replace(",", ".") for line in lines]
        elif self._quoted and any(re.search(r'"[-+]?[\d.]+,\d+"', line) for line in lines):
            raise ValueError("commas inside numbers")
        elif self._quoted and any(' "' in line for line in lines):
            raise ValueError("numpy would not see a quote behind a space")
        delimiter = self.separator.strip(" ") or None
        read = partial(np.loadtxt, lines, delimiter=delimiter, usecols=columns, quotechar='"', comments=None, ndmin=2)
        with suppress(ValueError, DeprecationWarning), warnings.catch_warnings(action="error"):
            return read(dtype=np.int64).astype(np.float64)  # several times as fast, for pixels and counts
        return read()

    def _float(self, cell: str, row: int, column: int) -> float:
        value = to_float(self._exact(cell, row, column))
        if not math.isfinite(value):
            raise FileError(f"{self.where(row, column)}: {cell!r:.40} is too large for a float. Rescale the column.")
        return value

    def _exact(self, cell: str, row: int, column: int) -> Fraction:
        found = readings(cell)
        if len(found) == 2 and found["."] != found[","]:
            marks = self._marks or ({"."} if "." in cell else set())
            if len(marks) != 1:
                raise FileError(
                    f"{self.where(row, column)}: {cell!r} may mean {found['.']} or {found[',']}. "
                    "Save the table with decimal points and no marks between thousands."
                )
            found = {mark: found[mark] for mark in marks}
        if not found:
            raise FileError(
                f"{self.where(row, column)} is {f'{cell!r:.40}, not a finite number' if cell else 'empty'}. "
                "Write a number such as -1234.5 there, or delete the row."
            )
        return exact(next(iter(found.values())), self.where(row, column), FileError)


def read_table(path: PathLike, *, keep_total: bool = False) -> Table:
    """Read a table, leaving out titles, comments, empty rows, a row of units and a last row called Total."""
    file = readable(path, limits.TABLE_BYTES)
    try:
        separator, header, width, numeric, rows = find_layout(read_text(file))
        if not rows:
            raise FileError(f"{file} has no rows of data. Check that it is the right file, and save it as CSV.")
        if not keep_total and is_total(rows, separator):
            rows = rows[:-1]
        width = _checked_width(file, rows, separator, len(header) if header else width)
    except csv.Error as error:
        raise FileError(f"{file} is not a table ({error}). Check its quotes, and save it as CSV.") from None
    return Table(
        file, separator, tuple(header) if header else None, width, tuple(n for n in numeric if n < width), rows
    )


def _checked_width(file: Path, rows: Sequence[Row], separator: str, width: int) -> int:
    for line, text in rows:
        if text.count(separator) != width - 1 or '"' in text or separator == " ":
            cells = split(text, separator)
            if len(cells) < width or any(cells[width:]):
                raise FileError(
                    f"{file}, line {line} has {len(cells)} cells, but the table has {width} columns. "
                    f"Complete or delete the row, and put quotes around any cell that holds {separator!r}."
                )
    return width
