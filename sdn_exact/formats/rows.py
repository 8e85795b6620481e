"""Some of a user's samples as floats, for a search to start from."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.formats.domains import array_columns, read_array
from sdn_exact.formats.input_order import ColumnChoice, input_columns
from sdn_exact.formats.tables import read_table
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array

_MOST_ROWS = 50_000


def some_rows(data: Any, network: Network, columns: ColumnChoice | None = None, **layout: Any) -> Array:
    """Return the rows, or an even spread of very many, with a column for each input, as `data_range` reads them."""
    is_file = isinstance(data, str | os.PathLike)
    if is_file and Path(data).suffix.lower() != ".npy":
        table = read_table(data, **layout)
        chosen = input_columns(str(table.file), table.header, table.width, table.numeric, table.texts, network, columns)
        rows = replace(table, rows=_spread(table.rows)).floats(chosen)
    else:
        _, chosen, series = array_columns(read_array(data) if is_file else data, network, columns)
        rows = np.column_stack([_spread(series[n]) for n in chosen]).astype(np.float64)
    if rows.shape[1] != network.inputs:
        raise DomainError(f"--columns chooses {len(chosen)} columns. Give one for each of {network.inputs} inputs.")
    return rows


def _spread(rows: Any) -> Any:
    return rows[:: 1 + (len(rows) - 1) // _MOST_ROWS]
