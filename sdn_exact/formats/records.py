"""The records of a file, a DataFrame, an array or a list of dicts, as inputs of a network."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sdn_exact.errors import DomainError, FileError
from sdn_exact.formats import limits
from sdn_exact.formats.input_order import ColumnChoice, input_columns, names_of
from sdn_exact.formats.layout import UnclearHeader
from sdn_exact.formats.tables import read_table
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.frames import Frame
from sdn_exact.model.names import indices_of
from sdn_exact.model.network import Network
from sdn_exact.model.records import Cells, Records
from sdn_exact.model.schema import Schema
from sdn_exact.runtime.files import PathLike, readable
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame

__all__ = ["Records", "Rows", "open_table", "read_array", "read_records", "records_of", "some_rows"]

Rows: TypeAlias = "PathLike | DataFrame | ArrayLike | Mapping[str, Any] | Iterable[Mapping[str, Any]] | Records"

_MOST_ROWS = 50_000


def read_records(
    data: Rows, network: Network, domain: Domain | None = None, *, columns: ColumnChoice | None = None, **layout: Any
) -> Records:
    """Read every row, or name the first cell that is no number or category of the network's.

    Columns are matched by name, and others are ignored. A `domain` adds its names and one-hot groups to those that the
    network knows; the rows need not lie in it. `layout` has the options of `read_table`.
    """
    records = records_of(data, network, domain, columns=columns, **layout)
    _ = records.floats  # A bad number is refused now.
    return records


def records_of(
    data: Rows,
    network: Network | None,
    domain: Domain | None = None,
    *,
    columns: ColumnChoice | None = None,
    **layout: Any,
) -> Records:
    """Like `read_records`, but leave the numbers unread. Without a network, the inputs are the numeric columns."""
    if isinstance(data, Records):
        return data
    schema = network.schema(domain) if network else None
    table = open_table(data, schema, **layout)
    chosen = None if columns is None else indices_of(columns, table.header, table.width, "column")
    is_named = schema and (names_of(network) or (domain and domain.names)) and schema.is_named_in(table.header)
    if schema and (is_named or chosen or (schema.is_raw and not _is_encoded(table, schema))):
        return Records(table, schema.sources(table, chosen))
    chosen = chosen or input_columns(table, network.inputs if network else None)
    return Records(table, [(Column(f"x{i}", (i,)), n) for i, n in enumerate(chosen)])


def some_rows(data: Rows, network: Network, columns: ColumnChoice | None = None, **layout: Any) -> Array:
    """Return the rows as floats, or an even spread of very many, for a search to start from."""
    records = records_of(data, network, columns=columns, **layout)
    step = 1 + (len(records) - 1) // _MOST_ROWS
    return (records if step == 1 else records.take(slice(None, None, step))).floats


def open_table(data: Any, schema: Schema | None = None, **layout: Any) -> Cells:
    """A first row that may be the header is one if it has the network's names."""
    if not isinstance(data, str | os.PathLike):
        return Frame.of(data)
    if Path(data).suffix.lower() == ".npy":
        try:
            return Frame.of(read_array(data))
        except DomainError as error:
            raise DomainError(f"{data}: {error}") from None
    try:
        return read_table(data, **layout)
    except UnclearHeader:
        layout["header"] = True
        table = read_table(data, **layout)
        if schema is None or not schema.is_named_in(table.header):
            raise
        return table


def read_array(path: PathLike) -> Any:
    file = readable(path, limits.TABLE_BYTES)
    try:
        return np.lib.format.open_memmap(file, mode="r")
    except (ValueError, OSError) as error:
        raise FileError(f"{file} is not an array of numbers ({error}). Write it with numpy.save.") from None


def _is_encoded(table: Cells, schema: Schema) -> bool:
    """Tell whether a table without the network's names has a number for each input, and so is not the raw table."""
    return len(table.numeric) >= len(schema.names) and table.width != len(schema.columns)
