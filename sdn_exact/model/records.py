"""The rows of a raw table as a network's inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from sdn_exact.errors import DomainError, InputError
from sdn_exact.model.columns import Column, is_missing
from sdn_exact.model.frames import Frame
from sdn_exact.model.names import folded, index_of, places, suggestion
from sdn_exact.model.numbers import exact_text, to_float
from sdn_solvers.matrix import Array, Vector

_ZERO, _ONE = Fraction(0), Fraction(1)


class Cells(Protocol):
    """A table from a file, or a `Frame`."""

    @property
    def title(self) -> str: ...
    @property
    def header_title(self) -> str: ...
    @property
    def header(self) -> tuple[str, ...] | None: ...
    @property
    def width(self) -> int: ...
    @property
    def numeric(self) -> tuple[int, ...]: ...
    @property
    def lines(self) -> Sequence[Any]: ...
    def __len__(self) -> int: ...
    def where(self, row: int, column: int | None = None) -> str: ...
    def take(self, rows: Array) -> Cells: ...
    def texts(self, column: int) -> list[str]: ...
    def coded(self, columns: Iterable[int]) -> list[tuple[list[str], Array]]: ...
    def numbers(self, row: int, columns: Iterable[int]) -> list[Fraction]: ...
    def floats(self, columns: Iterable[int]) -> Array: ...
    def extremes(self, columns: Sequence[int]) -> tuple[Vector, Vector]: ...


Source = tuple[Column, int]
"""A column of the network, and the column of a table that holds it."""


class Flag(Column):
    """A lone 0/1 input that says whether a column of two words holds the one in `categories`."""

    def remedy(self, text: str) -> str:
        name = f"{self.name}={self.categories[0]}"
        return f"The network knows only {self.categories[0]!r}. For the other word, give its input: --fix {name}=0."


class Records:
    """Rows of a table, as inputs of one network. Rows count from 0.

    Attributes
    ----------
    table : Table or Frame
        Every cell, also of the columns that are no inputs.
    sources : list of (Column, int)
        Each column that the network reads, with its place in the table.
    """

    def __init__(self, table: Cells, sources: Sequence[Source]) -> None:
        self.table, self.sources = table, list(sources)
        self.inputs = sum(len(column.inputs) for column, _ in sources)
        self._choices: list[tuple[Column, Array]] = []
        self._plain = [(column.inputs[0], n) for column, n in sources if not column.categories and not column.fills]
        self._filled: list[tuple[int, int, Fraction, Array]] = []  # input, table column, fill, which rows take it
        worded = [(column, n) for column, n in sources if column.categories or column.fills]
        for (column, n), (texts, codes) in zip(worded, table.coded(n for _, n in worded)):
            if column.categories:
                self._choices.append((column, self._category_places(column, n, texts, codes)[codes]))
            elif any(is_filled := [column.fill(text) is not None for text in texts]):
                self._filled.append((column.inputs[0], n, Fraction(column.fills[0][1]), np.array(is_filled)[codes]))
            else:
                self._plain.append((column.inputs[0], n))

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Records: {len(self):,} rows of {len(self.sources):,} columns>"

    @property
    def lines(self) -> Sequence[Any]:
        """Each row's line in its file, or its label in its DataFrame."""
        return self.table.lines

    @property
    def has_categories(self) -> bool:
        """Whether the table names categories, and does not give their inputs."""
        return bool(self._choices)

    def where(self, row: int) -> str:
        """Name a row within a sentence, as in "applicants.csv, line 7"."""
        if isinstance(self.table, Frame):
            return f"row {self.lines[row]!s} of {self.table.title.replace('The', 'the')}"
        return self.table.where(row)

    def texts(self, column: int | str) -> list[str]:
        """Return any column of the table, such as a label or an id, as text."""
        return self.table.texts(index_of(column, self.table.header, self.table.width, "column"))

    def take(self, rows: Any) -> Records:
        """Return some of the rows, by index or slice. They keep their lines."""
        return Records(self.table.take(np.arange(len(self))[rows]), self.sources)

    @cached_property
    def floats(self) -> Array:
        """(rows, inputs) of float64: the nearest to each exact value."""
        values = np.zeros((len(self), self.inputs))
        if self._plain:
            values[:, [i for i, _ in self._plain]] = self.table.floats(n for _, n in self._plain)
        for i, n, fill, is_filled in self._filled:
            values[:, i] = to_float(fill)
            if len(given := np.flatnonzero(~is_filled)):
                values[given, i] = self.table.take(given).floats([n])[:, 0]
        for column, chosen in self._choices:
            rows = np.flatnonzero(chosen >= 0)
            values[rows, np.array(column.inputs)[chosen[rows]]] = 1
        return values

    def point(self, row: int) -> Vector:
        """Return one row's inputs exactly, as they were typed."""
        point = [_ZERO] * self.inputs
        for (i, _), number in zip(self._plain, self.table.numbers(row, [n for _, n in self._plain])):
            point[i] = number
        for i, n, fill, is_filled in self._filled:
            point[i] = fill if is_filled[row] else self.table.numbers(row, [n])[0]
        for column, chosen in self._choices:
            if chosen[row] >= 0:
                point[column.inputs[chosen[row]]] = _ONE
        return tuple(point)

    def extremes(self) -> tuple[list[Fraction], list[Fraction]]:
        """Return each number's exact least and greatest value; and 0 and 1 for each category, present or not."""
        lower, upper = [_ZERO] * self.inputs, [_ONE] * self.inputs
        if self._plain:
            for (i, _), low, high in zip(self._plain, *self.table.extremes([n for _, n in self._plain])):
                lower[i], upper[i] = low, high
        for i, n, fill, is_filled in self._filled:
            given = np.flatnonzero(~is_filled)
            (low,), (high,) = self.table.take(given).extremes([n]) if len(given) else ((fill,), (fill,))
            lower[i], upper[i] = min(low, fill), max(high, fill)
        return lower, upper

    def _category_places(self, column: Column, n: int, texts: Sequence[str], codes: Array) -> Array:
        """Return the category of each distinct cell, or -1 for the other word of a flag."""
        found = [column.find(text) for text in texts]
        with_commas = [code for code, place in enumerate(found) if place is None and "," in texts[code]]
        for code in with_commas[: len(column.inputs)]:
            with suppress(InputError):  # The table knows which number 0,5 or 1,000 is.
                found[code] = column.find(exact_text(*self.table.numbers(int((codes == code).argmax()), [n])))
        if isinstance(column, Flag):
            counts = np.bincount(codes, minlength=len(texts))
            others = [code for code, text in enumerate(texts) if found[code] is None and not is_missing(text)]
            other = folded(texts[max(others, key=counts.__getitem__)]) if others else None
            found = [-1 if folded(text) == other else place for text, place in zip(texts, found)]
            column = Column(column.name, (), (*column.categories, *filter(None, [other])))
        if None in found:
            row = int(np.array([place is None for place in found])[codes].argmax())
            text, where = texts[codes[row]], self.table.where(row, n)
            if is_missing(text):
                what = f"{text!r}, a missing value" if text.strip() else "empty"
                raise DomainError(f"{where} is {what}, and the model fills in none. {column.remedy('')}")
            raise DomainError(f"{where} is {text!r:.80}, which is no category of the model. {column.remedy(text)}")
        return np.array(found, dtype=np.int32)


def sources_by_name(table: Cells, columns: Sequence[Column], names: Sequence[str]) -> list[Source]:
    """Find each column in a table's header. A group may also stand there as its inputs, which have these `names`."""
    header, read = table.header or (), [column for column in columns if column.inputs]
    of_inputs, sources = places(names, header), list[Source]()
    for column, place in zip(read, places([column.name for column in read], header)):
        encoded = [(Column(names[i], (i,)), n) for i in column.inputs if (n := of_inputs[i]) is not None]
        if column.categories and len(encoded) == len(column.inputs):
            sources += encoded
        elif place is not None:
            sources.append((column, place))
        else:
            raise _absent(table, column, [other.name for other in columns])
    return sources


def _absent(table: Cells, column: Column, wanted: Sequence[str]) -> DomainError:
    header = table.header or ()
    unused = [name for name in header if folded(name) not in {*map(folded, wanted)}]
    is_repeated = [*map(folded, header)].count(folded(column.name)) > 1
    hint = "It has several. " if is_repeated else suggestion(column.name, unused, "Is it {!r:.80}? ")
    return DomainError(
        f"{table.header_title} needs exactly one column called {column.name!r}, an input of the network. "
        f"{hint}Rename its columns, or give the inputs in the network's order with --columns."
    )


def sources_in_order(table: Cells, columns: Sequence[Column], chosen: Sequence[int]) -> list[Source] | None:
    """Pair the columns with a table's, if it has one for each of them, or for each that is read, or for each input."""
    read, numeric = [column for column in columns if column.inputs], {*table.numeric}
    for listed in (columns, read):
        if len(listed) == len(chosen):
            return [
                (Column(column.name, column.inputs) if isinstance(column, Flag) and n in numeric else column, n)
                for column, n in zip(listed, chosen)
                if column.inputs
            ]
    if len(chosen) == sum(len(column.inputs) for column in columns):
        return [(Column(f"x{i}", (i,)), n) for i, n in enumerate(chosen)]
    return None
