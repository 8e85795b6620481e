"""Finding two nearly equal networks inside one circuit, by their weights. This affects only the speed."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_exact.encoding.query import Query
from sdn_exact.encoding.twins import Twin, can_be_tied
from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit, depths_of
from sdn_exact.specs.branch_and_bound.sampling import Margins
from sdn_exact.specs.branch_and_bound.tasks import flat_of
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY
from sdn_solvers.stopping import polling

_FEWEST_HINGES, _MOST_NODES, _SAMPLES = 8, 6000, 8
_MOST_MISMATCH = 0.25  # of the squared length of a neuron's weights
_LEAST_PAIRED_SHARE, _MOST_LEFT_BY_CANCELLING = 0.6, 0.5
_MOST_EXPONENT = 60


def find_twins(query: Query) -> list[Twin]:
    """Return pairs of nearly equal hinges, if most hinges have one and some node reads the two sets' difference."""
    circuit = query.circuit
    hinges = np.array([k for k, node in enumerate(circuit.nodes) if node.is_hinge and node.rising != node.falling])
    if circuit.links or not circuit.inputs or len(hinges) < _FEWEST_HINGES or len(circuit.nodes) > _MOST_NODES:
        return []
    flat, twins = flat_of(query), list[Twin]()
    depths, spreads = depths_of(circuit)[hinges], _spreads(flat)
    allowed = (1 - _LEAST_PAIRED_SHARE) * len(hinges)
    for depth in polling(np.unique(depths)):
        layer = hinges[depths == depth]
        found = _pairs(query, layer, _folded(flat.weights[layer], twins) * spreads, flat.bias[layer])
        twins, allowed = twins + found, allowed - (len(layer) - 2 * len(found))
        if allowed < 0:
            return []
    before, after = (np.linalg.norm(rows * spreads, axis=1) for rows in (flat.weights, _folded(flat.weights, twins)))
    return twins if (after < _MOST_LEFT_BY_CANCELLING * before).any() else []


def _spreads(flat: FlatCircuit) -> Array:
    """Return the usual size of each node's pre-activation, since the circuit scales every node in its own way."""
    values = Margins(flat, np.random.default_rng(0).random((len(flat.steps), _SAMPLES))).values
    spreads = abs(flat.weights @ values + flat.bias[:, None]).mean(axis=1)
    spreads[: len(flat.steps)] = 0.5
    return spreads


def _folded(rows: Array, twins: list[Twin]) -> Array:
    """Put the earlier twin in place of each later one."""
    rows, earlier, later = rows.copy(), [twin.earlier for twin in twins], [twin.later for twin in twins]
    rows[:, earlier] += rows[:, later] * [float(twin.ratio) for twin in twins]
    rows[:, later] = 0
    return rows


def _pairs(query: Query, layer: Array, rows: Array, bias: Array) -> list[Twin]:
    """Match the neurons of a layer, the closest first. The circuit's scales differ by powers of two."""
    products = rows @ rows.T
    squares = products.diagonal() + TINY
    exponents = np.rint(np.log2(squares / squares[:, None]) / 2).clip(-_MOST_EXPONENT, _MOST_EXPONENT)
    ratios = np.copysign(np.exp2(exponents), products)
    mismatch = (squares - 2 * ratios * products + ratios**2 * squares[:, None]) / squares
    mismatch += (bias - ratios * bias[:, None]) ** 2 / (squares + bias**2)
    firsts, seconds = np.nonzero(np.triu(mismatch < _MOST_MISMATCH, 1))
    order = np.argsort(mismatch[firsts, seconds], kind="stable")
    twins, taken = [], set[int]()
    for first, second in zip(firsts[order].tolist(), seconds[order].tolist()):
        if first not in taken and second not in taken:
            twin = Twin(int(layer[first]), int(layer[second]), Fraction(ratios[first, second]))
            if can_be_tied(query.circuit, twin):
                twins.append(twin)
                taken.update((first, second))
    return sorted(twins, key=lambda twin: twin.later)
