"""The compiled relaxation of a branch's peaks, and its dual simplex method. It only proposes weights and points.

At a peak the margin equals the *height*: the greatest value, on the whole domain, of the affine piece that the gates
give. The objective is the depth by which the margin is above 0 and the height, and the height below its limit. Rows
are read from the bounds when they are broken, and a child starts from its parent's optimum.
"""

from __future__ import annotations

import math

import numpy as np

from sdn_exact.islands.peaks.bounds import adjoint_high_at, pass_back, pass_on
from sdn_exact.islands.peaks.workspace import (
    NO_NODE,
    FlatMargin,
    NodeRange,
    Progress,
    Relaxations,
    Row,
    Scratch,
    Variables,
)
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import add_multiple
from sdn_exact.specs.branch_and_bound.propagation import clear, copy

OPTIMAL, INFEASIBLE, STALLED = range(3)
_TOLERANCE, _SMALLEST_PIVOT, _FLAT = 1e-7, 1e-9, 1e-6
_NEGLIGIBLE = 1e-8
_ON_Z, _ON_VALUE, _ON_ADJOINT, _ON_PRODUCT, _ON_SHARE, _SLACK, _SCALE = range(7)


@inlined
def is_negligible(flat: FlatMargin, scratch: Scratch, k: int) -> bool:
    """Decide whether a hinge hardly moves the margin, as those do that training has let die."""
    node = scratch.ranges[k]
    effect = max(-node.adjoint_low, node.adjoint_high) - flat.error
    return k >= flat.inputs and (effect < _NEGLIGIBLE * _unit(flat, scratch) or max(-node.low, node.high) < 2 * flat.error > -node.low > 0)


@inlined
def _unit(flat: FlatMargin, scratch: Scratch) -> float:
    """Return a length on the scale of the margin's range."""
    node = scratch.ranges[len(flat.bias) - 1]
    return max(node.high, node.high - node.free_low) + flat.error


@subroutine
def count_variables(flat: FlatMargin, scratch: Scratch) -> int:
    count = 1
    for k in range(len(flat.bias)):
        node = scratch.ranges[k]
        if not is_negligible(flat, scratch, k):
            count += int(node.low < 0 < node.high) + int(node.gate_low < node.gate_high)
    return count


@subroutine
def next_layout(flat: FlatMargin, scratch: Scratch, lp: Relaxations, level: int) -> None:
    """Give a level the next layout, with a variable for each value and each product that is not linear."""
    layout, place, count = lp.layout[level] + 1, lp.place[level], 1
    for k in range(len(flat.bias)):
        node, own = scratch.ranges[k], lp.variables[layout, k]
        own.is_negligible, own.value_column, own.product_column = is_negligible(flat, scratch, k), 0, 0
        own.slope, own.gate = 1.0 if node.high > -node.low else 0.0, node.gate_low
        if node.low == node.high == 0:
            own.slope = 0.0
        own.value_middle = own.value_half = max(node.high, 0.0) / 2
        own.product_middle = (node.product_high + node.product_low) / 2
        own.product_half = (node.product_high - node.product_low) / 2
        free_low = min(node.free_low, node.low)
        own.z_scale = max(node.high - free_low, -free_low if node.high == 0 else 0.0) / 2 + 1e4 * flat.error
        own.adjoint_scale = (node.adjoint_high - node.adjoint_low) / 2 + 1e4 * flat.error
        if node.low < 0 < node.high and not own.is_negligible:
            own.value_column, count = count, count + 1
        if node.gate_low < node.gate_high and not own.is_negligible:
            own.product_column, count = count, count + 1
    lp.layout[level], lp.size[layout] = layout, count
    for j in range(count):
        # Unequal small costs break the ties that would make the method stall.
        lp.costs[place, j] = 1.0 if j == 0 else flat.knobs[3] * (1 + (j * 0.6180339887) % 1)
        lp.point[place, j] = 1.0 if j == 0 else -1.0
        clear(lp.inverse[place, j, :count])
        lp.inverse[place, j, j] = -lp.point[place, j]
        _set_row(lp.tight[place, j], NO_NODE, 0.0, 0.0, 0.0)
    lp.point[place, 0] = 1000.0


@inlined
def _set_row(row: Row, node: int, on_z: float, on_height: float, on_depth: float) -> None:
    row.node, row.on_z, row.on_height, row.on_depth = node, on_z, on_height, on_depth
    row.on_value = row.on_adjoint = row.on_product = 0.0


@subroutine
def inherit(lp: Relaxations, level: int) -> None:
    """Copy a level's optimum, if it has one, to the next level."""
    source, layout = lp.place[level], lp.layout[level]
    lp.layout[level + 1], lp.place[level + 1] = layout, source if layout < 0 else source + 1
    if layout >= 0:
        count = lp.size[layout]
        for j in range(count):
            lp.point[source + 1, j], lp.costs[source + 1, j] = lp.point[source, j], lp.costs[source, j]
            lp.tight[source + 1, j] = lp.tight[source, j]
            copy(lp.inverse[source + 1, j], lp.inverse[source, j, :count])


@subroutine
def solve(flat: FlatMargin, scratch: Scratch, progress: Progress, lp: Relaxations, level: int, pivots: int) -> int:
    """Leave the optimum in `scratch`; or, if its depth is negative, the weights that show it."""
    layout, place = lp.layout[level], lp.place[level]
    count, variables, point, entering = lp.size[layout], lp.variables[layout], lp.point[place], lp.entering[0]
    progress.solves += 1
    for _ in range(pivots):
        if point[0] < -flat.knobs[4]:
            break
        progress.pivots += 1
        progress.nanoseconds += 0.1 * count * count + 60 * len(flat.bias)
        shortfall = _most_broken(flat, scratch, lp, variables, point)
        if shortfall == 0:
            if point[0] < 0:
                break
            return OPTIMAL
        _express(flat, scratch, lp, variables, count)
        column = _pivot(lp, place, count, shortfall)
        if column < 0:
            _state_weights(flat, scratch, lp, variables, place, lp.rates[:count], -1.0)
            return INFEASIBLE
        lp.tight[place, column] = entering
    if point[0] >= 0:
        return STALLED
    _set_row(entering, NO_NODE, 0.0, 0.0, 0.0)
    _state_weights(flat, scratch, lp, variables, place, lp.costs[place, :count], 1.0)
    return INFEASIBLE


@subroutine
def _evaluate(flat: FlatMargin, scratch: Scratch, variables: Array, point: Array) -> float:
    """Fill in every z, value, adjoint and product at a point of the relaxation, and return the height."""
    nodes, inputs, z, adjoint, height = len(flat.bias), flat.inputs, scratch.z, scratch.adjoint, 0.0
    copy(z, flat.bias)
    for k in range(nodes):
        own = variables[k]
        if k < inputs:
            passed = own.product_middle + own.product_half * point[own.product_column] if own.product_column else own.gate
            scratch.product[k] = passed
        else:
            passed = own.value_middle + own.value_half * point[own.value_column] if own.value_column else own.slope * z[k]
            scratch.value[k] = passed
        pass_on(flat, z, k, passed)
    clear(adjoint)
    adjoint[nodes - 1] = 1.0
    for k in range(nodes - 1, -1, -1):
        own = variables[k]
        if k < inputs:
            z[k], adjoint[k] = adjoint[k], 1.0
            passed = own.value_middle + own.value_half * point[own.value_column] if own.value_column else own.slope * z[k]
            scratch.value[k], height = passed, height + passed
        else:
            passed = own.product_middle + own.product_half * point[own.product_column] if own.product_column else own.gate * adjoint[k]
            scratch.product[k], height = passed, height + passed * flat.bias[k]
            pass_back(flat, adjoint, k, passed)
    return height


@subroutine
def _most_broken(flat: FlatMargin, scratch: Scratch, lp: Relaxations, variables: Array, point: Array) -> float:
    """Put the most broken row, scaled, in `lp.entering[0]`. Return its shortfall, or 0 if none is broken."""
    height, last, best = _evaluate(flat, scratch, variables, point), len(flat.bias) - 1, lp.entering[0]
    unit, margin, worst = variables[last].z_scale, scratch.z[last], _TOLERANCE
    for on_z, on_height, constant in ((1.0, -1.0, 0.0), (1.0, 0.0, 0.0), (0.0, -1.0, scratch.ranges[last].high)):
        short = point[0] - (on_z * margin + on_height * height + constant) / unit
        if short > worst and (flat.knobs[16] != 1 or on_z + on_height == 0):
            worst = short
            _set_row(best, last, on_z / unit, on_height / unit, -1.0)
    for k in range(last + 1):
        node, own, z = scratch.ranges[k], variables[k], scratch.z[k]
        if max(node.low - z, z - node.high) > worst * own.z_scale and not (flat.knobs[16] == 2 and k == last):
            worst = max(node.low - z, z - node.high) / own.z_scale
            _set_row(best, k, (1.0 if z < node.low else -1.0) / own.z_scale, 0.0, 0.0)
        if own.value_column or own.product_column:
            worst = _separate(scratch, lp, k, k < flat.inputs, node, own, worst)
    return worst if worst > _TOLERANCE else 0.0


@inlined
def _separate(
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
    _set_bound(hull[4], 0.0, 0.0, node.gate_high, -1.0, width * node.adjoint_low, beneath - width * node.adjoint_low, scale)
    _set_bound(hull[5], 0.0, 0.0, -node.gate_high, 1.0, -width * top_at_low, width * top_at_low - beneath, scale)
    _set_bound(hull[6], 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0)
    _set_bound(hull[7], 0.0, 0.0, 0.0, 0.0, -1.0, 1.0, 0.0)
    for n in range(6):
        rate, slack = hull[n, _ON_SHARE], hull[n, _SLACK] + _TOLERANCE * hull[n, _SCALE]
        if abs(rate) <= _FLAT * hull[n, _SCALE]:
            worst = _offer(lp, k, own, hull[n], 1.0, hull[7] if rate > 0 else hull[6], abs(rate), worst)
        elif rate > 0 and -slack > least * rate:
            least, lower = -slack / rate, n
        elif rate < 0 and slack < most * -rate:
            most, upper = slack / -rate, n
    if least > most:
        worst = _offer(lp, k, own, hull[lower], -hull[upper, _ON_SHARE], hull[upper], hull[lower, _ON_SHARE], worst)
    if min(value, value - z) < -worst * z_scale:
        _set_bound(hull[0], 0.0 if z < 0 else -1.0, 1.0, 0.0, 0.0, 0.0, min(value, value - z), z_scale)
        worst = _offer(lp, k, own, hull[0], 1.0, hull[6], 0.0, worst)
    return worst


@inlined
def _set_bound(
    bound: Array, z: float, value: float, adjoint: float, product: float, share: float, slack: float, scale: float
) -> None:
    bound[_ON_Z], bound[_ON_VALUE], bound[_ON_ADJOINT], bound[_ON_PRODUCT] = z, value, adjoint, product
    bound[_ON_SHARE], bound[_SLACK], bound[_SCALE] = share, slack, scale


@subroutine
def _offer(
    lp: Relaxations, k: int, own: Variables, one: Array, first: float, other: Array, second: float, worst: float
) -> float:
    """Take a weighted sum of two inequalities as the entering row, if it is broken by more than `worst`."""
    scale = first * one[_SCALE] + second * other[_SCALE]
    short = -(first * one[_SLACK] + second * other[_SLACK]) / scale
    if not short > worst:
        return worst
    first, second, row = first / scale, second / scale, lp.entering[0]
    _set_row(row, k, first * one[_ON_Z] + second * other[_ON_Z], 0.0, 0.0)
    row.on_value = first * one[_ON_VALUE] + second * other[_ON_VALUE]
    row.on_adjoint = first * one[_ON_ADJOINT] + second * other[_ON_ADJOINT]
    row.on_product = first * one[_ON_PRODUCT] + second * other[_ON_PRODUCT]
    if not own.value_column:
        row.on_z, row.on_value = row.on_z + own.slope * row.on_value, 0.0
    if not own.product_column:
        row.on_adjoint, row.on_product = row.on_adjoint + own.gate * row.on_product, 0.0
    return short


@inlined
def _add_weights(flat: FlatMargin, weights: Array, row: Row, multiplier: float) -> None:
    """Add a row's share to the weights of the equations that give its z, its adjoint and the height."""
    weights[0] += multiplier * row.on_height
    if row.node >= flat.inputs:
        weights[row.node] += multiplier * row.on_z
        weights[len(flat.bias) + row.node] += multiplier * row.on_adjoint
    elif row.node != NO_NODE:
        weights[len(flat.bias) + row.node] += multiplier * row.on_z


@subroutine
def _substitute_linear(flat: FlatMargin, scratch: Scratch, variables: Array) -> None:
    """Add the weights that leave only variables in the sum of the equations, with coefficients `pull` and `push`."""
    nodes, weights, pull, push = len(flat.bias), scratch.weights, scratch.pull, scratch.push
    clear(pull)
    clear(push)
    add_multiple(push, flat.bias, weights[0])
    for k in range(nodes - 1, flat.inputs - 1, -1):
        if not variables[k].value_column:
            weights[k] += variables[k].slope * pull[k]
        pass_back(flat, pull, k, weights[k])
    for k in range(nodes):
        if k < flat.inputs and not variables[k].value_column:
            weights[nodes + k] += variables[k].slope * weights[0]
        elif k >= flat.inputs and not variables[k].product_column:
            weights[nodes + k] += variables[k].gate * push[k]
        pass_on(flat, push, k, weights[nodes + k])


@subroutine
def _express(flat: FlatMargin, scratch: Scratch, lp: Relaxations, variables: Array, count: int) -> None:
    """Write the entering row in the variables."""
    entering = lp.entering[0]
    clear(scratch.weights)
    _add_weights(flat, scratch.weights, entering, 1.0)
    _substitute_linear(flat, scratch, variables)
    for k in range(len(flat.bias)):
        own, is_input = variables[k], k < flat.inputs
        on_value, on_product = (scratch.weights[0], scratch.pull[k]) if is_input else (scratch.pull[k], scratch.push[k])
        if k == entering.node:
            on_value, on_product = on_value + entering.on_value, on_product + entering.on_product
        lp.row[own.value_column], lp.row[own.product_column] = on_value * own.value_half, on_product * own.product_half
    lp.row[0] = entering.on_depth


@subroutine
def _pivot(lp: Relaxations, place: int, count: int, shortfall: float) -> int:
    """Make `lp.row` tight in place of the row that is cheapest to release. Return its place, or -1 if none helps."""
    inverse, costs, point, rates = lp.inverse[place], lp.costs[place], lp.point[place], lp.rates[:count]
    clear(rates)
    for i in range(count):
        if lp.row[i] != 0:
            add_multiple(rates, inverse[i], lp.row[i])
    column, best = -1, 0.0
    for j in range(count):
        if rates[j] > _SMALLEST_PIVOT and rates[j] > best * (costs[j] + 1e-11):
            column, best = j, rates[j] / (costs[j] + 1e-11)
    if column < 0:
        return -1
    reciprocal = 1 / rates[column]
    for i in range(count):
        factor = inverse[i, column] * reciprocal
        if factor != 0:
            add_multiple(inverse[i, :count], rates, -factor)
            inverse[i, column] = factor
            point[i] += factor * shortfall
    factor = costs[column] * reciprocal
    for j in range(count):
        costs[j] = max(costs[j] - factor * rates[j], 0.0)
    costs[column] = factor
    return column


@subroutine
def optimal_rates(flat: FlatMargin, scratch: Scratch, lp: Relaxations, level: int) -> None:
    """Leave in `pull` and `push` the rates of the optimum in each value and product."""
    layout, place = lp.layout[level], lp.place[level]
    _set_row(lp.entering[0], NO_NODE, 0.0, 0.0, 0.0)
    _state_weights(flat, scratch, lp, lp.variables[layout], place, lp.costs[place, : lp.size[layout]], 1.0)


@subroutine
def _state_weights(
    flat: FlatMargin, scratch: Scratch, lp: Relaxations, variables: Array, place: int, multipliers: Array, sign: float
) -> None:
    """Turn the multipliers of the tight rows, with the entering row, into weights as a proof states them."""
    weights, nodes, is_stated = scratch.weights, len(flat.bias), scratch.active
    clear(weights)
    _add_weights(flat, weights, lp.entering[0], 1.0)
    for j in range(len(multipliers)):
        _add_weights(flat, weights, lp.tight[place, j], sign * multipliers[j])
    for k in range(nodes):
        is_stated[k] = weights[k] != 0
    _substitute_linear(flat, scratch, variables)
    # The checker reads the height's equation with the margin's z, and not with its form.
    for k in range(nodes):
        node, own = scratch.ranges[k], variables[k]
        if k and (k < flat.inputs or not (is_stated[k] or own.value_column or node.low == 0 or node.high == 0)):
            weights[k] = math.nan
        if k >= flat.inputs and not own.product_column:
            weights[nodes + k] = math.nan
    for slot in range(2 * nodes):
        weights[slot] = np.float32(weights[slot])
