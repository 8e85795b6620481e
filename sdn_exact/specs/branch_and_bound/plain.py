"""A step of the plain branch and bound: bounds by back-substitution in numpy, and then a cut or an LP by HiGHS.

The bounds are the checker's own, and the LP's answer is checked in rationals. Nothing is compiled.
"""

from __future__ import annotations

import numpy as np

from sdn_exact.checker.float_bounds import Enclosure, FloatCircuit
from sdn_exact.encoding.branch import Branch
from sdn_exact.specs.branch_and_bound.exact import ExactStep, Record, take_bounds
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import polling

_SLACK = 4  # times the allowance for rounding, since the checker's sums may round the other way
_WORTH_RECORDING = 0.02  # of a node's range
_OPEN_SIGNS_AN_INPUT, _NARROWEST = 2, 2.0**-6
_GRID = 2.0**60  # Bounds of a few digits keep the exact LP's numbers short.


def tighten(floats: FloatCircuit, branch: Branch, excess: int = -1) -> list[Record]:
    """Narrow a branch stage by stage, until it is contradicted at the latest, and return the steps of that proof.

    The node `excess` gets no lower bound, which would not outlast a rise of the threshold.
    """
    records: list[Record] = []
    for number, stage in polling([*enumerate(floats.stages)][1:]):
        if not branch.settle():
            break
        record: Record = {"lower": [], "upper": []}
        for node, low, high in zip(range(stage.nodes.start, stage.nodes.stop), *_bounds(floats, branch, number)):
            old_low, old_high = branch.lower[node], branch.upper[node]
            enough = _WORTH_RECORDING * (min(high, old_high) - max(low, old_low))
            if low > old_low and (low - old_low > enough or old_low <= 0 <= low) and node != excess:
                record["lower"].append([node, low])
            if high < old_high and (old_high - high > enough or high <= 0 <= old_high):
                record["upper"].append([node, high])
        take_bounds(branch, record)
        if record["lower"] or record["upper"]:
            records.append(record)
    return records


def halved(branch: Branch, inputs: int) -> ExactStep | None:
    """Halve the widest of the first `inputs`, while so many signs are open that an LP would decide little."""
    circuit = branch.circuit
    owners = {node.owner for node in circuit.nodes[circuit.inputs :]}
    open_signs = sum(branch.lower[owner] < 0 < branch.upper[owner] for owner in owners)
    width, index = max(((branch.upper[j] - branch.lower[j], j) for j in range(inputs)), default=(0, 0))
    if open_signs <= _OPEN_SIGNS_AN_INPUT * inputs or width < _NARROWEST:
        return None
    at = (branch.lower[index] + branch.upper[index]) / 2
    return ExactStep({"cut": index, "at": at, "first": "below"}, branch.cut(index, at))


def _bounds(floats: FloatCircuit, branch: Branch, number: int) -> tuple[list[float], list[float]]:
    """Return lower and upper bounds on the pre-activations of one stage."""
    enclosure = Enclosure.of_branches(floats, [branch.lower], [branch.upper], [branch.known])
    enclosure.enclose_before(number)
    [least], [most] = enclosure.interval(number)
    nodes = np.arange(len(most))
    (upper, negated_lower), _ = enclosure.substituted(number, np.zeros_like(nodes), nodes)
    slack = _SLACK * floats.error * sum(sizes.max() for sizes in enclosure.sizes.values())
    low, high = -_rounded_up(np.minimum(-least, negated_lower) + slack), _rounded_up(np.minimum(most, upper) + slack)
    return low.tolist(), high.tolist()


def _rounded_up(bounds: Array) -> Array:
    return np.ceil(bounds * _GRID) / _GRID
