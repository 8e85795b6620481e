"""Domains from files and data: JSON, a table of bounds, or the range of some samples."""

from __future__ import annotations

import difflib
import os
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from sdn_exact.errors import DomainError, FileError, OptionError
from sdn_exact.files import PathLike, readable
from sdn_exact.formats import limits
from sdn_exact.formats.tables import Table, read_table
from sdn_exact.formats.text import read_json, read_text
from sdn_exact.model.box import Box, exact_vector
from sdn_exact.model.names import folded, index_of, indices_of
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Vector

_KEYS = ("lower", "upper", "names", "integer", "one_hot")
_NAME = ("name", "names", "input", "feature", "variable", "column", "")
_LOWER = ("lower", "min", "minimum", "low", "lo", "lb", "lower bound", "lower_bound", "from")
_UPPER = ("upper", "max", "maximum", "high", "hi", "ub", "upper bound", "upper_bound", "to")
_TRUE, _FALSE = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")
_NOT_INPUTS = ("", "unnamed: 0", "index", "id", "label", "target", "class", "y")


def load_domain(path: PathLike, network: Network | None = None) -> Box:
    """Read a JSON domain, or a table of name, lower and upper. Its numbers are exact decimals."""
    file = readable(path, limits.DOMAIN_BYTES)
    text = read_text(file)
    try:
        is_json = file.suffix.lower() == ".json" or text.lstrip().startswith("{")
        box = _json_box(file, text) if is_json else _table_box(read_table(file, keep_total=True), network)
        return box if network is None else network.box(box)
    except (DomainError, OptionError) as error:
        raise DomainError(f"{file}: {error}") from None


def data_range(data: Any, network: Network | None = None, *, columns: Any = None) -> Box:
    """Return the smallest box that holds every row of a data file, a DataFrame or an array.

    The inputs are `columns`; or else the columns with the network's input names; or else the numeric ones.
    """
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() != ".npy":
        table = read_table(data)
        chosen = _input_columns(str(table.file), table.header, table.width, table.numeric, network, columns)
        box = Box(*table.extremes(chosen), _names(table.header, chosen))
    else:
        box = _array_range(_read_array(data) if isinstance(data, str | os.PathLike) else data, network, columns)
    return box if network is None else network.box(box)


def read_point(path: PathLike, network: Network, *, columns: Any = None) -> Vector:
    """Read one input from a `.npy` file, or from a table with one row or one column."""
    if Path(path).suffix.lower() == ".npy":
        return network.point(_read_array(path))
    table = read_table(path)
    if len(table) > 1 and table.width == 1:
        return network.point(table.exact(0))
    if len(table) > 1:
        raise DomainError(f"{table.file} has {len(table)} rows. Keep only the row of the input to look around.")
    return data_range(path, network, columns=columns).lower


def _json_box(file: Path, text: str) -> Box:
    content = read_json(file, text)
    if isinstance(content, dict) and isinstance(content.get("domain"), dict):
        content = content["domain"]  # an earlier result
    entries = {folded(key): value for key, value in content.items()} if isinstance(content, dict) else {}
    if {"lower", "upper"} <= entries.keys():
        return _box_of_entries(entries)
    pairs = list(content.values()) if entries and not {"lower", "upper"} & entries.keys() else []
    if pairs and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        return Box([low for low, _ in pairs], [high for _, high in pairs], [name.strip() for name in content])
    raise DomainError('it lacks "lower" or "upper". Write it like {"lower": [0, -1], "upper": [1, 1]}.')


def _box_of_entries(entries: dict[str, Any]) -> Box:
    for key in entries.keys() - set(_KEYS):
        if meant := difflib.get_close_matches(key, _KEYS, 1, 0.75):
            raise DomainError(f"the key {key!r} is unknown. Write {meant[0]!r}.")
    names, integer, one_hot = (entries.get(key) or [] for key in _KEYS[2:])
    if not all(isinstance(part, list) for part in (names, integer, one_hot)):
        raise DomainError("names, integer and one_hot must be lists. Put square brackets around them.")
    if not all(isinstance(group, list | str) for group in one_hot):
        raise DomainError('one_hot must be a list of groups. Write it like "one_hot": [[3, 4, 5]].')
    lower, upper = (exact_vector(entries[side], f"A{'n' * (side == 'upper')} {side} bound") for side in _KEYS[:2])
    groups = [_json_inputs(group if isinstance(group, list) else [group]) for group in one_hot]
    return Box(lower, upper, [str(name).strip() for name in names] or None, _json_inputs(integer), groups)


def _json_inputs(items: list[Any]) -> list[Any]:
    """JSON does not tell 3.0 from 3."""
    return [str(item).removesuffix(".0") if isinstance(item, Decimal | list | dict) else item for item in items]


def _table_box(table: Table, network: Network | None) -> Box:
    name, lower, upper = _bound_columns(table)
    names = None if name is None else table.texts(name)
    count = len(table)
    if network and names and count == network.inputs + 1 and folded(names[-1]) == "total":
        count -= 1
    lows, highs = (table.exact(column)[:count] for column in (lower, upper))
    if names and any(names) and not all(names):
        raise FileError(f"{table.where(names.index(''), name)} is empty. Give every input a name.")
    names = names[:count] if names and any(names) else None
    if names and sorted(names) == sorted(map(str, range(count))):  # indices, which then decide the order
        lows, highs = ([bounds[names.index(str(i))] for i in range(count)] for bounds in (lows, highs))
        integer, one_hot = _discrete(table, [*map(int, names)])
        return Box(lows, highs, None, integer, one_hot)
    return Box(lows, highs, names, *_discrete(table, range(count)))


def _bound_columns(table: Table) -> tuple[int | None, int, int]:
    lower, upper = table.find(*_LOWER), table.find(*_UPPER)
    if lower is not None and upper is not None:
        name = table.find(*_NAME)
        if name is None and 0 not in (*table.numeric, lower, upper, table.find("integer"), table.find("one_hot")):
            name = 0
        return name, lower, upper
    if table.width == 3 and 0 not in table.numeric and lower is None and upper is None and not table.header:
        return 0, 1, 2
    if table.width == 2 and not table.header:
        return None, 0, 1
    raise DomainError(
        f"it has no columns called lower and upper, only {', '.join(table.names):.200}. Start the table with the "
        "line name,lower,upper; or, if it holds samples, take their range with --data (in Python, data_range)."
    )


def _discrete(table: Table, inputs: Sequence[int]) -> tuple[list[int], list[list[int]]]:
    """Read the optional columns `integer` (yes or no) and `one_hot` (the name of a group)."""
    integer: list[int] = []
    groups: dict[str, list[int]] = {}
    if (column := table.find("integer")) is not None:
        for row, (index, cell) in enumerate(zip(inputs, table.texts(column))):
            if folded(cell) not in (*_TRUE, *_FALSE):
                raise FileError(f"{table.where(row, column)} is {cell!r:.40}. Write yes or no.")
            integer += [index] * (folded(cell) in _TRUE)
    if (column := table.find("one_hot", "one-hot", "one hot")) is not None:
        for index, cell in zip(inputs, table.texts(column)):
            groups.setdefault(folded(cell), []).append(index)
    return integer, [group for name, group in groups.items() if name not in ("", "no", "false")]


def _input_columns(
    source: str, header: Sequence[str] | None, width: int, numeric: Sequence[int], network: Network | None, columns: Any
) -> list[int]:
    if columns is not None:
        return indices_of(columns, header, width, "column")
    wanted = network and (network.input_names or (network.domain.names if network.domain else None))
    if wanted and header and set(map(folded, wanted)) & set(map(folded, header)):
        return [index_of(name, header, width, f"column of {source} called") for name in wanted]
    chosen = [n for n in numeric if not header or folded(header[n]) not in _NOT_INPUTS[:2]]
    if network and header and len(chosen) > network.inputs:
        chosen = [n for n in chosen if folded(header[n]) not in _NOT_INPUTS]
    if not chosen or (network and len(chosen) != network.inputs):
        listed = f" ({', '.join(header[n] for n in chosen):.200})" if header and chosen else ""
        raise DomainError(
            f"{source} has {len(chosen)} numeric columns{listed}"
            f"{f', but the network has {network.inputs} inputs' if network else ''}. Choose the inputs with --columns."
        )
    return chosen


def _names(header: Sequence[str] | None, chosen: Sequence[int]) -> list[str] | None:
    names = [header[n] for n in chosen] if header else []
    return names if all(names) and not all(name.isdecimal() for name in names) else None


def _read_array(path: PathLike) -> Any:
    file = readable(path, limits.TABLE_BYTES)
    try:
        return np.lib.format.open_memmap(file, mode="r")
    except (ValueError, OSError) as error:
        raise FileError(f"{file} is not an array of numbers ({error}). Write it with numpy.save.") from None


def _array_range(data: Any, network: Network | None, columns: Any) -> Box:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        header = [str(name) for name in data.columns]
        series = [np.asarray(data.iloc[:, n]) for n in range(len(header))]
    else:
        array = np.asarray(data)
        if array.ndim < 2:
            raise DomainError(f"The data has shape {array.shape}. Give one row a sample.")
        header, series = None, list(array.reshape(len(array), -1).T) if array.size else []
    if not series or not len(series[0]):
        raise DomainError("The data is empty. Give at least one sample.")
    numeric = [n for n, values in enumerate(series) if values.dtype.kind in "biuf"]
    chosen = _input_columns("The data", header, len(series), numeric, network, columns)
    for n in chosen:
        if n not in numeric or not np.isfinite(series[n]).all():
            raise DomainError(
                f"Column {header[n] if header else n!r} has a value that is missing, infinite or not a number. "
                "Drop or fill in those rows."
            )
    return Box(
        [series[n].min().item() for n in chosen], [series[n].max().item() for n in chosen], _names(header, chosen)
    )
