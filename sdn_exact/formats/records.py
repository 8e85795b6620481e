"""The records of a file, a DataFrame, an array or a list of dicts, as inputs of a network."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sdn_exact.errors import DomainError, FileError
from sdn_exact.formats import limits
from sdn_exact.formats.input_order import ColumnChoice, input_columns, names_of, without_labels
from sdn_exact.formats.layout import UnclearHeader
from sdn_exact.formats.tables import read_table
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.frames import Frame
from sdn_exact.model.names import folded, indices_of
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
        if network and data.inputs != network.inputs:
            raise DomainError("The records were read for another network. Give the table itself.")
        return data
    schema = _schema(network, domain) if network else None
    table = open_table(data, schema, **layout)
    chosen = None if columns is None else indices_of(columns, table.header, table.width, "column")
    if schema is None:
        return Records(table, [(Column(f"x{i}", (i,)), n) for i, n in enumerate(chosen or input_columns(table, None))])
    has_names = names_of(network) or (domain and domain.names)
    if chosen is None and not (has_names and schema.is_named_in(table.header)):
        chosen = _unnamed_columns(table, schema)
    return Records(table, schema.sources(table, chosen))


def _schema(network: Network, domain: Domain | None) -> Schema:
    """A pipeline without names of its own takes those that a table gave its domain."""
    schema, box = network.schema(domain), network.domain if domain is None else network.box(domain)
    if box and schema.is_raw and schema.is_numbered:
        own, read = box.schema.columns, [column for column in schema.columns if column.inputs]
        if [column.inputs for column in own] == [column.inputs for column in read]:
            return schema.renamed([column.name for column in own])
    return schema


def _unnamed_columns(table: Cells, schema: Schema) -> list[int] | None:
    """Choose the columns of a table that lacks the network's names. None stands for all, in their order."""
    columns, inputs = schema.columns, len(schema.names)
    is_one_to_one = len(columns) == inputs and not schema.groups
    may_be_encoded = is_one_to_one or (table.width != len(columns) and not schema.is_numbered)
    if not schema.is_raw or (may_be_encoded and len(table.numeric) >= inputs):
        return input_columns(table, inputs)
    if not table.header and schema.groups and len(table.numeric) == table.width == inputs == len(columns):
        raise DomainError(
            f"{table.title} may hold the {inputs} raw columns, or the {inputs} inputs that they become. "
            f"Give it a header, such as {','.join(column.name for column in columns):.300}."
        )
    if not schema.is_numbered or not table.header:
        return None
    kept = without_labels(range(table.width), [*map(folded, table.header)], len(columns))
    if table.width == len(columns) and all(n in kept for n, column in enumerate(columns) if column.inputs):
        return None
    return kept if len(kept) == len(columns) else input_columns(table, len(columns))


def some_rows(data: Rows, network: Network, columns: ColumnChoice | None = None, **layout: Any) -> Array:
    """Return the rows as floats, or an even spread of very many, for a search to start from."""
    return thinned(records_of(data, network, columns=columns, **layout)).floats


def thinned(records: Records) -> Records:
    """Return the records, or an even spread of very many."""
    step = 1 + (len(records) - 1) // _MOST_ROWS
    return records.take(slice(None, None, step)) if step > 1 else records


def open_table(data: Any, schema: Schema | None = None, **layout: Any) -> Cells:
    """A first row that may be the header is one if it has the network's names."""
    if not isinstance(data, str | os.PathLike):
        return Frame.of(data)
    if Path(data).suffix.lower() == ".npy":
        try:
            return Frame.of(read_array(data))
        except DomainError as error:
            raise DomainError(f"{data}: {error}") from None
    layout["categories"] = [category for column in schema.columns for category in column.categories] if schema else []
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
