"""The columns that tables are made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array

Columns = dict[str, Any]


def class_column(network: Network, labels: Any) -> Array:
    return np.array(network.class_names or range(network.classes))[np.asarray(labels, int)]


def float_column(values: Sequence[Any]) -> Array:
    return np.array([np.nan if value is None else to_float(value) for value in values])


def point_columns(prefix: str, box: Domain, points: Sequence[Sequence[Any] | None]) -> Columns:
    """One column for each input."""
    return {
        f"{prefix}_{name}": float_column([None if point is None else point[i] for point in points])
        for i, name in enumerate(box.input_names)
    }
