"""Compiled heuristics: which position to cut, and where. They affect only the speed."""

from __future__ import annotations

from sdn_exact.islands.peaks.bounds import gate_at
from sdn_exact.islands.peaks.relaxation import is_negligible
from sdn_exact.islands.peaks.workspace import NO_NODE, FlatMargin, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import clear

_NARROWEST = 2.0**-20
_NARROWEST_GATE = 2.0**-6
_LEAST_EXCESS, _LATER_LAYERS = 1e-4, 2.0
_PASSED_SHARE = 0.5


@subroutine
def forced_face(flat: FlatMargin, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return an input that the sign of its slope puts on a face, though its position does not say so; or NO_NODE."""
    for j in range(flat.inputs):
        node = scratch.ranges[j]
        if node.gate_low == node.gate_high and gate_at(lower[j]) < gate_at(upper[j]):
            return j
    return NO_NODE


@subroutine
def loosest_input(flat: FlatMargin, scratch: Scratch, lower: Array, upper: Array) -> int:
    """Return the input that does most to leave hinges unstable, or NO_NODE if all that matter are narrow."""
    scores, first_stop = scratch.scores[: flat.inputs], flat.blocks[1]
    clear(scores)
    for k in range(flat.inputs, len(flat.bias)):
        node = scratch.ranges[k]
        if node.low < 0 < node.high:
            rates = flat.weights[k] if k < first_stop else scratch.input_rates[k]
            cost = node.product_high - node.product_low
            for j in range(flat.inputs):
                scores[j] += cost * abs(rates[j])
    best, chosen = 0.0, NO_NODE
    for j in range(flat.inputs):
        width = gate_at(upper[j]) - gate_at(lower[j])
        if width > _NARROWEST and scores[j] * width > best:
            best, chosen = scores[j] * width, j
    return chosen


@subroutine
def undecided_hinge(flat: FlatMargin, scratch: Scratch) -> int:
    """Return the first of the network's hinges whose sign is open, or NO_NODE."""
    for k in range(flat.inputs, flat.first_lead):
        node = scratch.ranges[k]
        if node.low < 0 < node.high and node.high - node.low > 3 * flat.error:
            return k
    return NO_NODE


@subroutine
def loosest_gate(flat: FlatMargin, scratch: Scratch, objective: float) -> int:
    """Return the node whose gate does most for the relaxed margin's excess over the height, or NO_NODE if none does."""
    scores, ranges = scratch.scores, scratch.ranges
    clear(scores)
    for k in range(flat.inputs, len(scores) - 1):
        excess = scratch.adjoint[k] * scratch.value[k] - scratch.product[k] * scratch.z[k]
        if excess > _LEAST_EXCESS * objective + flat.error and not is_negligible(flat, scratch, k):
            scores[k] += excess
            _pass_blame(flat, scratch, k, excess)
    best, chosen = 0.0, NO_NODE
    for k in range(len(scores)):
        score = scores[k] if k < flat.blocks[1] else _LATER_LAYERS * scores[k]
        if score > best and ranges[k].gate_high - ranges[k].gate_low > _NARROWEST_GATE:
            best, chosen = score, k
    return chosen


@inlined
def _pass_blame(flat: FlatMargin, scratch: Scratch, k: int, excess: float) -> None:
    """Put parts of a hinge's excess down to the gates that widen its adjoint, and to the inputs that widen its z."""
    ranges, node = scratch.ranges, scratch.ranges[k]
    share = _PASSED_SHARE * excess / (max(node.adjoint_high, 0.0) - min(node.adjoint_low, 0.0))
    for reader in range(flat.readers[k].start, flat.readers[k].stop):
        spread = ranges[reader].product_high - ranges[reader].product_low
        scratch.scores[reader] += share * abs(flat.weights[reader, k]) * spread
    rates = flat.weights[k] if k < flat.blocks[1] else scratch.input_rates[k]
    share = _PASSED_SHARE * excess / (max(node.high, 0.0) - min(node.free_low, 0.0))
    for j in range(flat.inputs):
        scratch.scores[j] += share * abs(rates[j]) * (ranges[j].gate_high - ranges[j].gate_low)
