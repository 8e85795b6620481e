"""A circuit's forms, rounded to floats."""

from __future__ import annotations

import numpy as np

from sdn_exact.encoding.circuit import Node
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.limits import MAX_NODES
from sdn_exact.errors import ModelError
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.stopping import polling


def rounded(numerator: int, denominator: int) -> float:
    """Return the nearest float, but keep the sign of a number that would underflow."""
    value = numerator / denominator
    return value if abs(value) >= TINY or not numerator else TINY if numerator > 0 else -TINY


def rounded_forms(nodes: list[Node]) -> tuple[Array, Array, Array, Array]:
    """Return the weights (nodes, nodes), the biases, and where each row's nonzero weights start and stop."""
    count = len(nodes)
    if count > MAX_NODES:
        raise ModelError(
            f"The specification needs {count:,} inputs, neurons and comparisons, above the limit of {MAX_NODES:,}. "
            "Fix some inputs, or use a smaller network."
        )
    weights, bias, (starts, stops) = np.zeros((count, count)), np.zeros(count), np.zeros((2, count), np.int64)
    for index, node in enumerate(polling(nodes)):
        terms, denominator = node.form.terms, node.form.denominator
        read = np.fromiter(terms, np.intp, len(terms))
        values = np.array([term / denominator for term in terms.values()])
        values = np.copysign(np.maximum(abs(values), TINY), values)  # As in `rounded`: no term is 0.
        bias[index], values, read = values[read == ONE].sum(), values[read != ONE], read[read != ONE]
        if len(read):
            weights[index, read], starts[index], stops[index] = values, read.min(), read.max() + 1
    return weights, bias, starts, stops
