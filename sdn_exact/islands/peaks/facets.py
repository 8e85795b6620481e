"""The facets of the convex hull of one node's staircase, which are the rows of the relaxation."""

from __future__ import annotations

from sdn_exact.islands.peaks.bounds import adjoint_high_at
from sdn_exact.islands.peaks.workspace import Inequality, NodeRange, Relaxations, Row, Scratch, Variables
from sdn_solvers.compiled import inlined, subroutine

TOLERANCE = 1e-7
_FLAT = 1e-6


@inlined
def set_row(row: Row, node: int, on_z: float, on_height: float, on_objective: float) -> None:
    row.node, row.on_z, row.on_height, row.on_objective = node, on_z, on_height, on_objective
    row.on_value = row.on_adjoint = row.on_product = 0.0


@inlined
def separate(
    scratch: Scratch, lp: Relaxations, k: int, is_input: bool, node: NodeRange, own: Variables, worst: float
) -> float:
    """Find a facet of the hull of a node's two ends that is broken by more than `worst`, and return the new worst.

    With s the share of the upper end, the hull is six inequalities. Each bounds s, and a pair that clash is a facet.
    """
    z, value, adjoint, product = scratch.z[k], scratch.value[k], scratch.adjoint[k], scratch.product[k]
    width, z_scale = node.gate_high - node.gate_low, own.z_scale
    top_at_low = 1.0 if is_input else adjoint_high_at(node, node.gate_low)
    top_at_high = 1.0 if is_input else adjoint_high_at(node, node.gate_high)
    positive, negative = max(node.high, 0.0), max(-node.low, 0.0)
    above, beneath = product - node.gate_low * adjoint, node.gate_high * adjoint - product
    least, most, hull, lower, upper = 0.0, 1.0, lp.hull, 6, 7
    scale = own.product_half + own.adjoint_scale
    _set_bound(hull[0], 0.0, -1.0, 0.0, 0.0, positive, -value, z_scale)
    _set_bound(hull[1], 1.0, -1.0, 0.0, 0.0, -negative, negative + z - value, z_scale)
    _set_bound(hull[2], 0.0, 0.0, -node.gate_low, 1.0, -width * node.adjoint_low, above, scale)
    _set_bound(hull[3], 0.0, 0.0, node.gate_low, -1.0, width * top_at_high, -above, scale)
    _set_bound(
        hull[4], 0.0, 0.0, node.gate_high, -1.0, width * node.adjoint_low, beneath - width * node.adjoint_low, scale
    )
    _set_bound(hull[5], 0.0, 0.0, -node.gate_high, 1.0, -width * top_at_low, width * top_at_low - beneath, scale)
    _set_bound(hull[6], 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0)
    _set_bound(hull[7], 0.0, 0.0, 0.0, 0.0, -1.0, 1.0, 0.0)
    for n in range(6):
        rate, slack = hull[n].on_share, hull[n].slack + TOLERANCE * hull[n].scale
        if abs(rate) <= _FLAT * hull[n].scale:
            worst = _offer(lp, k, own, hull[n], 1.0, hull[7] if rate > 0 else hull[6], abs(rate), worst)
        elif rate > 0 and -slack > least * rate:
            least, lower = -slack / rate, n
        elif rate < 0 and slack < most * -rate:
            most, upper = slack / -rate, n
    if least > most:
        worst = _offer(lp, k, own, hull[lower], -hull[upper].on_share, hull[upper], hull[lower].on_share, worst)
    if min(value, value - z) < -worst * z_scale:
        _set_bound(hull[0], 0.0 if z < 0 else -1.0, 1.0, 0.0, 0.0, 0.0, min(value, value - z), z_scale)
        worst = _offer(lp, k, own, hull[0], 1.0, hull[6], 0.0, worst)
    return worst


@inlined
def _set_bound(
    bound: Inequality, z: float, value: float, adjoint: float, product: float, share: float, slack: float, scale: float
) -> None:
    bound.on_z, bound.on_value, bound.on_adjoint, bound.on_product = z, value, adjoint, product
    bound.on_share, bound.slack, bound.scale = share, slack, scale


@subroutine
def _offer(
    lp: Relaxations,
    k: int,
    own: Variables,
    one: Inequality,
    first: float,
    other: Inequality,
    second: float,
    worst: float,
) -> float:
    """Take a weighted sum of two inequalities as the entering row, if it is broken by more than `worst`."""
    scale = first * one.scale + second * other.scale
    short = -(first * one.slack + second * other.slack) / scale
    if not short > worst:
        return worst
    first, second, row = first / scale, second / scale, lp.entering[0]
    set_row(row, k, first * one.on_z + second * other.on_z, 0.0, 0.0)
    row.on_value = first * one.on_value + second * other.on_value
    row.on_adjoint = first * one.on_adjoint + second * other.on_adjoint
    row.on_product = first * one.on_product + second * other.on_product
    if not own.value_column:
        row.on_z, row.on_value = row.on_z + own.slope * row.on_value, 0.0
    if not own.product_column:
        row.on_adjoint, row.on_product = row.on_adjoint + own.gate * row.on_product, 0.0
    return short
