"""The steps of scikit-learn that read a raw table, and samples of such a table for the model to predict."""

from __future__ import annotations

import importlib.util
import warnings
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.agreement import probes
from sdn_exact.formats.tracing.raw_table import Fill, RawTable, is_absent, table_of
from sdn_exact.formats.tracing.trace import Value
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array


def encoder(step: Any, x: Value) -> Value:
    """An encoder looks each column up alone. It is asked for the row of every category, whatever its settings."""
    known = step.categories_
    widths = getattr(step, "_n_features_outs", None) or [len(step.get_feature_names_out()) // len(known)] * len(known)
    ends, title = [*accumulate(widths, initial=0)], f"The {type(step).__name__}"

    def codes(column: int, values: list[Any]) -> Array:
        rows = np.empty((len(values), len(known)), dtype=object)
        rows[:] = [categories[0] for categories in known]
        rows[:, column] = values
        try:
            with warnings.catch_warnings(action="ignore"):
                found = step.transform(rows)
        except ValueError as error:
            raise ModelError(
                f"it fails on a category that another encoder of the column knows ({error!s:.200}). "
                "Give both the same categories, or set handle_unknown."
            ) from None
        own = slice(ends[column], ends[column + 1])
        return found.tocsc()[:, own].toarray() if hasattr(found, "tocsc") else np.asarray(found)[:, own]

    try:
        parts = [table_of(x).encoded(x[n : n + 1], [*known[n]], partial(codes, n)) for n in range(len(known))]
    except ModelError as error:
        raise ModelError(f"{title}: {error}") from None
    return algebra.move(lambda *arrays: np.concatenate(arrays), *parts)


def imputer(step: Any, x: Value) -> Value:
    """Note what is filled in. The columns that were empty in training are left out."""
    is_kept = np.array([step.keep_empty_features or not is_absent(value) for value in step.statistics_])
    if step.add_indicator and len(step.indicator_.features_):
        raise ModelError(
            "The SimpleImputer adds indicators of missing values, which no number of a domain can set. Fit it without "
            "add_indicator, on a table that has each indicator as a column of its own."
        )
    fills = [Fill(step.missing_values, value) for value in step.statistics_[is_kept]]
    return table_of(x).filled(x[is_kept], fills)


def samples(table: RawTable, names: list[str] | None) -> tuple[Array, Any]:
    """Return some inputs of the network, and the same as the model's raw rows.

    They meet every category. In the last, each cell is missing that the model is taken to fill in.
    """
    points = probes(table.input_count)
    count = max(len(points), *(len(column.categories) for column in table.columns)) + 1
    points, random = np.resize(points, (count, table.input_count)), np.random.default_rng(0)
    series = []
    for n, column in enumerate(table.columns):
        fill, inputs = dict(column.fills).get(""), list(column.inputs)
        if column.categories:
            chosen = random.permutation(np.arange(count - 1) % len(inputs))
            chosen = np.append(chosen, 0 if fill is None else column.categories.index(str(fill)))
            points[:, inputs] = chosen[:, None] == np.arange(len(inputs))
            cells = np.array(table.categories[n], dtype=object)[chosen]
        else:
            cells = points[:, inputs[0]].copy() if inputs else np.zeros(count)
            if fill is not None and not isinstance(fill, str):
                points[-1, inputs[0]] = to_float(fill)
        if fill is not None and not is_absent(cells[-1]) and table.fills_nan(n):
            cells[-1] = np.nan
        series.append(cells.astype(np.float64) if all(isinstance(cell, float) for cell in cells) else cells)
    if names and importlib.util.find_spec("pandas"):
        pandas = importlib.import_module("pandas")
        columns = {name: pandas.Series(cells, dtype=cells.dtype) for name, cells in zip(names, series)}
        return points, pandas.DataFrame(columns)
    return points, np.stack(series, axis=1)
