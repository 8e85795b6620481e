"""Tables in memory: a DataFrame, an array, or records as dicts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError, InputError
from sdn_exact.model.columns import cell_text, is_missing
from sdn_exact.model.numbers import exact, to_float
from sdn_solvers.matrix import Array, Vector


@dataclass(frozen=True, eq=False)
class Frame:
    """An array for each column, and a label for each row. It answers what a `Table` from a file does.

    `numeric` lists the columns that hold numbers.
    """

    title: str
    header: tuple[str, ...] | None
    series: Sequence[Array]
    lines: Any
    numeric: tuple[int, ...]

    @staticmethod
    def of(data: Any) -> Frame:
        """Take a DataFrame, an array or nested lists, a list of dicts, or one record as a dict or a Series."""
        if is_record(data):
            data = [data]
        if hasattr(data, "columns"):
            series = (
                [data.iloc[:, n] for n in range(data.shape[1])]
                if hasattr(data, "iloc")
                else [data[name] for name in data.columns]
            )
            labels = getattr(data, "index", range(len(data)))
            numeric = tuple(n for n, one in enumerate(series) if _kind(one) in "biuf")
            frame = Frame("The DataFrame", tuple(map(str, data.columns)), [*map(_values, series)], labels, numeric)
        elif isinstance(data, Sequence) and len(data) and all(map(is_record, data)):
            frame = _of_records([dict(record.items()) for record in data])
        else:
            frame = _of_array(data)
        if not frame.width or not len(frame):
            raise DomainError("The data is empty. Give at least one sample.")
        return frame

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def header_title(self) -> str:
        return self.title

    @property
    def width(self) -> int:
        return len(self.series)

    def where(self, row: int, column: int | None = None) -> str:
        """Name a place for a message."""
        place = f"{self.title}'s row {self.lines[row]!s}"
        return place if column is None else f"{place}, column {self.header[column] if self.header else column!r}"

    def take(self, rows: Array) -> Frame:
        lines = self.lines[rows] if hasattr(self.lines, "take") else np.array(self.lines)[rows]
        return replace(self, series=[values[rows] for values in self.series], lines=lines)

    def texts(self, column: int) -> list[str]:
        """Return a column's cells, with "" for those that have no value."""
        return [cell if isinstance(cell, str) else _text_or_empty(cell) for cell in self.series[column]]

    def coded(self, columns: Iterable[int]) -> list[tuple[list[str], Array]]:
        """Return for each column its distinct cells, and the place of each row's among them."""
        return [_coded(self.series[column]) for column in columns]

    def numbers(self, row: int, columns: Iterable[int]) -> list[Fraction]:
        """Return some cells of a row exactly."""
        return [self._number(row, column) for column in columns]

    def _number(self, row: int, column: int) -> Fraction:
        cell = self.series[column][row]
        with suppress(InputError):
            return exact(cell)
        if is_missing(cell_text(cell)):
            raise DomainError(f"{self.where(row, column)} is missing. Drop or fill in that row.")
        return exact(cell, self.where(row, column), DomainError)

    def floats(self, columns: Iterable[int]) -> Array:
        """Return these columns as (rows, columns) of finite float64."""
        return np.stack([self._finite(column) for column in columns], axis=1, dtype=np.float64)

    def extremes(self, columns: Sequence[int]) -> tuple[Vector, Vector]:
        """Return the exact least and greatest value of each column."""
        lower, upper = [], []
        for column in columns:
            values = self._finite(column)
            rows = [int(values.argmin()), int(values.argmax())]
            if self.series[column].dtype.kind not in "biuf":  # Different numbers can round to one float.
                rows = np.flatnonzero(np.isin(values, values[rows])).tolist()
            numbers = [self._number(row, column) for row in rows]
            lower.append(min(numbers))
            upper.append(max(numbers))
        return tuple(lower), tuple(upper)

    def _finite(self, column: int) -> Array:
        values = self.series[column]
        if values.dtype.kind not in "biuf":
            try:
                values = values.astype(object).astype(np.float64)
            except (TypeError, ValueError, OverflowError):
                values = np.array([to_float(self._number(row, column)) for row in range(len(self))])
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            self._number(row, column)
            raise DomainError(f"{self.where(row, column)} is too large for a float. Rescale the column.")
        return values


def is_record(value: Any) -> bool:
    """Tell whether a value gives cells by name, as a dict or a DataFrame's row does."""
    is_series = hasattr(value, "iloc") and value.ndim == 1
    return isinstance(value, Mapping) or (is_series and all(isinstance(name, str) for name in value.index))


def _kind(series: Any) -> str:
    return str(getattr(series.dtype, "kind", None) or np.asarray(series).dtype.kind)


def _values(series: Any) -> Array:
    """Copy a column, since a result must not change with the DataFrame. Some types would change as numpy's."""
    is_pandas_type = hasattr(series, "iloc") and (not isinstance(series.dtype, np.dtype) or series.dtype.kind in "mM")
    return np.array(series.astype(object) if is_pandas_type else series)


def _of_records(records: Sequence[dict[Any, Any]]) -> Frame:
    names = [*dict.fromkeys(name for record in records for name in record)]
    for row, record in enumerate(records):
        if len(record) < len(names):
            absent = next(name for name in names if name not in record)
            raise DomainError(f"Record {row} has no {absent!r:.80}, which another has. Give each the same keys.")
    series = [np.fromiter((record[name] for record in records), object, len(records)) for name in names]
    return _of_series(tuple(map(str, names)), series, len(records))


def _of_array(data: Any) -> Frame:
    try:
        array = np.asarray(data)
    except ValueError:
        raise DomainError("The rows of the data differ in length. Give each a value for every column.") from None
    if not hasattr(data, "dtype") and array.dtype.kind in "US":  # numpy has written the numbers among them as text.
        array = np.array(data, dtype=object)
    if array.dtype.names and array.ndim == 1:
        return _of_series(array.dtype.names, [array[name].copy() for name in array.dtype.names], len(array))
    if array.ndim < 2:
        raise DomainError(f"The data has shape {array.shape}. Give one row a sample.")
    series = list(array.reshape(len(array), -1).T.copy()) if array.size else []
    return _of_series(None, series, len(array))


def _of_series(header: tuple[str, ...] | None, series: Sequence[Array], count: int) -> Frame:
    numeric = tuple(n for n, values in enumerate(series) if _is_numeric(values))
    return Frame("The data", header, series, range(count), numeric)


def _is_numeric(values: Array) -> bool:
    if values.dtype != object:
        return values.dtype.kind in "biuf"
    present = next((cell for cell in values if isinstance(cell, str) or _text_or_empty(cell)), None)
    return hasattr(present, "as_integer_ratio") or isinstance(present, np.number)


def _text_or_empty(cell: Any) -> str:
    text = cell_text(cell)
    return "" if is_missing(text) else text


def _coded(values: Array) -> tuple[list[str], Array]:
    if values.dtype != object:
        distinct, codes = np.unique(values, return_inverse=True)
        return [*map(cell_text, distinct)], codes
    places: dict[str, int] = {}
    texts = (cell if type(cell) is str else cell_text(cell) for cell in values)
    codes = np.fromiter((places.setdefault(text, len(places)) for text in texts), np.intp, len(values))
    return [*places], codes
