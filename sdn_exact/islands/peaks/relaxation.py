"""The compiled relaxation of a branch's peaks, and its dual simplex method. It only proposes weights and points.

At a peak the margin equals the *height*: the greatest value, on the whole domain, of the affine piece that the gates
give. The objective is the margin's excess over the height, so a negative optimum rules a peak out. Rows are read from
the bounds when they are broken, and a child starts from its parent's optimum.
"""

from __future__ import annotations

import math

import numpy as np

from sdn_exact.islands.peaks.bounds import pass_back, pass_on
from sdn_exact.islands.peaks.facets import TOLERANCE, separate, set_row
from sdn_exact.islands.peaks.workspace import (
    NO_NODE,
    FlatMargin,
    Progress,
    Relaxations,
    Row,
    Scratch,
    Variables,
)
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.tableau import exchange, set_rates
from sdn_solvers.vectors import add_multiple, clear, copy

OPTIMAL, INFEASIBLE, STALLED = range(3)
_SMALLEST_PIVOT = 1e-9
_TIE_BREAK, _LEAST_COST = 1e-9, 1e-11
_CLEARLY = 1e-6  # more than the tie-breaking costs can add to the objective
_NEGLIGIBLE, _LEAST_SCALE, _HIGHEST_OBJECTIVE = 1e-8, 1e4, 1e3


@inlined
def is_negligible(flat: FlatMargin, scratch: Scratch, k: int) -> bool:
    """Decide whether a hinge is always 0, or hardly moves the margin, as those do that training has let die."""
    node = scratch.ranges[k]
    effect = max(-node.adjoint_low, node.adjoint_high) - flat.error
    is_zero = -2 * flat.error < node.low < 0 < node.high < 2 * flat.error
    return k >= flat.inputs and (is_zero or effect < _NEGLIGIBLE * _unit(flat, scratch))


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
        matters, own.value_column, own.product_column = not is_negligible(flat, scratch, k), 0, 0
        own.slope, own.gate = 1.0 if node.high > -node.low else 0.0, node.gate_low
        own.value_middle = own.value_half = max(node.high, 0.0) / 2
        own.product_middle = (node.product_high + node.product_low) / 2
        own.product_half = (node.product_high - node.product_low) / 2
        own.z_scale = (node.high - min(node.free_low, node.low)) / 2 + _LEAST_SCALE * flat.error
        own.adjoint_scale = (node.adjoint_high - node.adjoint_low) / 2 + _LEAST_SCALE * flat.error
        if node.low < 0 < node.high and matters:
            own.value_column, count = count, count + 1
        if node.gate_low < node.gate_high and matters:
            own.product_column, count = count, count + 1
    lp.layout[level], lp.size[layout] = layout, count
    for j in range(count):
        # Unequal small costs break the ties that would make the method stall.
        lp.costs[place, j] = 1.0 if j == 0 else _TIE_BREAK * (1 + (j * 0.6180339887) % 1)
        lp.point[place, j] = 1.0 if j == 0 else -1.0
        clear(lp.inverse[place, j, :count])
        lp.inverse[place, j, j] = -lp.point[place, j]
        set_row(lp.tight[place, j], NO_NODE, 0.0, 0.0, 0.0)
    lp.point[place, 0] = _HIGHEST_OBJECTIVE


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
def solve(flat: FlatMargin, scratch: Scratch, progress: Progress, lp: Relaxations, level: int) -> int:
    """Leave the optimum in `scratch`; or, if it is negative, the weights that show it."""
    layout, place = lp.layout[level], lp.place[level]
    count, variables, point, entering = lp.size[layout], lp.variables[layout], lp.point[place], lp.entering[0]
    for _ in range(200 + 30 * count):
        if point[0] < -_CLEARLY:
            break
        progress.nanoseconds += 0.1 * count * count + 60 * len(flat.bias)
        shortfall = _most_broken(flat, scratch, lp, variables, point)
        if shortfall == 0:
            if point[0] < 0:
                break
            return OPTIMAL
        _express(flat, scratch, lp, variables)
        column = _pivot(lp, place, count, shortfall)
        if column < 0:
            _state_weights(flat, scratch, lp, variables, place, lp.rates[:count], -1.0)
            return INFEASIBLE
        lp.tight[place, column] = entering
    if point[0] >= 0:
        return STALLED
    set_row(entering, NO_NODE, 0.0, 0.0, 0.0)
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
            passed = scratch.product[k] = _product(own, point, 1.0)
        else:
            passed = scratch.value[k] = _value(own, point, z[k])
        pass_on(flat, z, k, passed)
    clear(adjoint)
    adjoint[nodes - 1] = 1.0
    for k in range(nodes - 1, -1, -1):
        own = variables[k]
        if k < inputs:
            z[k], adjoint[k] = adjoint[k], 1.0
            scratch.value[k] = _value(own, point, z[k])
            height += scratch.value[k]
        else:
            scratch.product[k] = _product(own, point, adjoint[k])
            height += scratch.product[k] * flat.bias[k]
            pass_back(flat, adjoint, k, scratch.product[k])
    return height


@inlined
def _value(own: Variables, point: Array, z: float) -> float:
    return own.value_middle + own.value_half * point[own.value_column] if own.value_column else own.slope * z


@inlined
def _product(own: Variables, point: Array, adjoint: float) -> float:
    if own.product_column:
        return own.product_middle + own.product_half * point[own.product_column]
    return own.gate * adjoint


@subroutine
def _most_broken(flat: FlatMargin, scratch: Scratch, lp: Relaxations, variables: Array, point: Array) -> float:
    """Put the most broken row, scaled, in `lp.entering[0]`. Return its shortfall, or 0 if none is broken."""
    height, last, best = _evaluate(flat, scratch, variables, point), len(flat.bias) - 1, lp.entering[0]
    unit, margin, worst = variables[last].z_scale, scratch.z[last], TOLERANCE
    if point[0] - (margin - height) / unit > worst:
        worst = point[0] - (margin - height) / unit
        set_row(best, last, 1 / unit, -1 / unit, -1.0)
    for k in range(last + 1):
        node, own, z = scratch.ranges[k], variables[k], scratch.z[k]
        if max(node.low - z, z - node.high) > worst * own.z_scale:
            worst = max(node.low - z, z - node.high) / own.z_scale
            set_row(best, k, (1.0 if z < node.low else -1.0) / own.z_scale, 0.0, 0.0)
        if own.value_column or own.product_column:
            worst = separate(scratch, lp, k, k < flat.inputs, node, own, worst)
    return worst if worst > TOLERANCE else 0.0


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
def _express(flat: FlatMargin, scratch: Scratch, lp: Relaxations, variables: Array) -> None:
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
    lp.row[0] = entering.on_objective


@subroutine
def _pivot(lp: Relaxations, place: int, count: int, shortfall: float) -> int:
    """Make `lp.row` tight in place of the row that is cheapest to release. Return its place, or -1 if none helps."""
    inverse, costs, point, rates = lp.inverse[place], lp.costs[place], lp.point[place], lp.rates[:count]
    set_rates(rates, lp.row, inverse)
    column, best = -1, 0.0
    for j in range(count):
        if rates[j] > _SMALLEST_PIVOT and rates[j] > best * (costs[j] + _LEAST_COST):
            column, best = j, rates[j] / (costs[j] + _LEAST_COST)
    if column >= 0:
        exchange(inverse, costs, point, rates, column, shortfall)
    return column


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
    for k in range(nodes):
        node, own = scratch.ranges[k], variables[k]
        if k and (k < flat.inputs or not (is_stated[k] or own.value_column or node.low == 0 or node.high == 0)):
            weights[k] = math.nan
        if k >= flat.inputs and not own.product_column:
            weights[nodes + k] = math.nan
    for slot in range(2 * nodes):
        weights[slot] = np.float32(weights[slot])
