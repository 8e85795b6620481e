"""What a network or a domain knows of the raw table behind its inputs, and records and bounds in those terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.model.columns import Column, input_names_of
from sdn_exact.model.frames import Frame, is_record
from sdn_exact.model.names import bare, places
from sdn_exact.model.records import Cells, Flag, Records, Source, sources_by_name, sources_in_order
from sdn_solvers.matrix import Array, Vector


@dataclass(frozen=True)
class Schema:
    """The raw columns, and the names of the inputs that they become."""

    columns: tuple[Column, ...]
    names: tuple[str, ...]

    @staticmethod
    def of(columns: Iterable[Column], names: Sequence[str], bits: Collection[int] = ()) -> Schema:
        """Among the `bits`, the inputs that are 0 or 1, a lone one called `sex=m` is a flag for a column `sex`."""
        prefixes = Counter(name.partition("=")[0] for name in names)

        def meant(column: Column) -> Column:
            name, _, word = column.name.partition("=")
            is_flag = name and word and not column.categories and column.inputs[0] in bits and prefixes[name] == 1
            return Flag(name, column.inputs, (word,)) if is_flag else column

        return Schema(tuple(map(meant, columns) if bits else columns), tuple(names))

    @cached_property
    def is_raw(self) -> bool:
        """Whether a row of the table can differ from the inputs."""
        return any(column.categories or column.fills or not column.inputs for column in self.columns)

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """The one-hot groups."""
        return [column.inputs for column in self.columns if column.categories and not isinstance(column, Flag)]

    def of_numbers(self, values: list[Any], otherwise: Any) -> list[Any]:
        """Spread one value, or one for each column of numbers, over the inputs. Any other list stays as it is."""
        numbers = [column.inputs[0] for column in self.columns if column.inputs and not column.categories]
        if len(values) not in (1, len(numbers)):
            return values
        given = dict(zip(numbers, cycle(values)))
        return [given.get(i, otherwise) for i in range(len(self.names))]

    @property
    def is_numbered(self) -> bool:
        """Whether the columns are only called x0, x1, ..., since the model has no names for them."""
        return all(column.name == f"x{n}" for n, column in enumerate(self.columns))

    def renamed(self, names: Sequence[str]) -> Schema:
        """Give the columns that are read other names, if those are distinct."""
        given = iter(names)
        columns = tuple(replace(column, name=next(given)) if column.inputs else column for column in self.columns)
        is_distinct = len({column.name for column in columns}) == len(columns)
        return Schema(columns, input_names_of(columns)) if is_distinct else self

    def is_named_in(self, header: Sequence[str] | None) -> bool:
        """Tell whether a header has any of the names; or all, if they are only numbered."""
        found = places([column.name for column in self.columns if column.inputs], header or ())
        if self.is_numbered:
            return None not in found
        ours = {*map(bare, self.names), *(bare(column.name) for column in self.columns)}
        return any(place is not None for place in found) or not ours.isdisjoint(map(bare, header or ()))

    def sources(self, table: Cells, chosen: Sequence[int] | None = None) -> list[Source]:
        """Match a table's columns by name; or else take them, or the `chosen` ones, in order."""
        if chosen is None and self.is_named_in(table.header):
            return sources_by_name(table, self.columns, self.names)
        has_own_names = chosen is None and table.header and not all(map(str.isdecimal, table.header))
        has_own_names = has_own_names and not self.is_numbered
        sources = sources_in_order(table, self.columns, range(table.width) if chosen is None else chosen)
        if sources is None or has_own_names:
            wanted = [column.name for column in self.columns]
            problem = (
                f"{table.title} has {table.width} columns, and none has the name of an input"
                if chosen is None
                else f"--columns chooses {len(chosen)} of the columns"
            )
            raise DomainError(
                f"{problem}. The network reads {len(wanted)}: {', '.join(wanted):.300}. "
                "Use these names, or give the columns in that order with --columns."
            )
        return sources

    def point(self, values: Any) -> Vector | None:
        """Read one raw record, by name or in order. Return None for what can only be a list of the inputs."""
        records = self._records(values)
        if records is not None and len(records) > 1:
            raise DomainError(f"{records.table.title} has {len(records):,} rows. Give one record.")
        return None if records is None else records.point(0)

    def floats(self, data: Any) -> Any:
        """Read raw records as (rows, inputs), or one as (inputs,). What can only be the inputs comes back as it is."""
        records = self._records(data)
        if records is None:
            return data
        is_one = is_record(data) or (not _is_named(data) and np.array(data, dtype=object).ndim == 1)
        return records.floats[0] if is_one else records.floats

    def _records(self, data: Any) -> Records | None:
        if _is_named(data):
            table = Frame.of(data)
            if hasattr(data, "iloc") and not self._is_meant(table):
                return None
            if not hasattr(data, "columns") and self.is_numbered and not self.is_named_in(table.header):
                raise DomainError(
                    f"The network has no names for its columns, but got {', '.join(table.header or ()):.200}. "
                    "Call them x0, x1, ..., or give the values as a list, in order."
                )
        elif self.is_raw:
            cells = np.atleast_2d(data if hasattr(data, "dtype") else np.array(data, dtype=object))
            widths = len(self.columns), sum(1 for column in self.columns if column.inputs)
            if cells.ndim != 2 or cells.shape[1] not in widths or self._is_encoded(cells):
                return None
            table = Frame.of(cells)
        else:
            return None
        return Records(table, self.sources(table))

    def _is_meant(self, table: Frame) -> bool:
        """A DataFrame of numbers is an array like any other, unless its names say otherwise."""
        is_array = table.width == len(self.names) == len(table.numeric)
        has_every_name = None not in places(self.names, table.header or ())
        return not is_array or has_every_name or (self.is_raw and self.is_named_in(table.header))

    def _is_encoded(self, cells: Array) -> bool:
        """Tell whether there is a number for each input."""
        if cells.shape[-1] != len(self.names):
            return False
        try:
            return bool(np.isfinite(cells.astype(np.float64)).all())
        except (TypeError, ValueError, OverflowError):
            return False


def is_plain(values: Any, inputs: int, has_names: bool = True) -> bool:
    """Tell quickly, of most arrays and points, that they are a network's inputs and no raw records."""
    if not has_names:
        return not _is_named(values)
    if isinstance(values, np.ndarray):
        return values.dtype.kind in "biuf" and values.shape[-1:] == (inputs,)
    return isinstance(values, tuple | list) and len(values) == inputs and {*map(type, values)} <= {Fraction, float, int}


def _is_named(data: Any) -> bool:
    is_listed = isinstance(data, Sequence) and len(data) > 0 and is_record(data[0])
    return is_listed or is_record(data) or hasattr(data, "columns")
