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
        terms, read = node.form.terms, node.form.variables
        bias[index] = rounded(terms.get(ONE, 0), node.form.denominator)
        if read:
            weights[index, read] = [rounded(terms[variable], node.form.denominator) for variable in read]
            starts[index], stops[index] = read[0], read[-1] + 1
    return weights, bias, starts, stops
