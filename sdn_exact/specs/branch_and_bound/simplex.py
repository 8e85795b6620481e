"""The compiled relaxation of a branch, and a dual simplex method for it. It only proposes weights and points.

The rows are never listed: each is read from the node bounds when it is broken. A tight row of an ancestor stays valid,
so a child starts from its parent's optimum and needs a few pivots. The objective is the depth inside the goal: the
least share of its reach by which a pre-activation z has the sign that the goal needs.
"""

from __future__ import annotations

from sdn_exact.specs.branch_and_bound.flat_circuit import FlatCircuit
from sdn_exact.specs.branch_and_bound.workspace import TIED, BranchStack, NodeBounds, RelaxationStack, Scratch
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.tableau import exchange, set_rates
from sdn_solvers.vectors import add_multiple, clear, copy, dot

OPTIMAL, INFEASIBLE, STALLED = range(3)
_TOLERANCE = 1e-9
_NOISE = 1e-2  # times the tolerance and a node's size: a little above the allowance for rounding
_SMALLEST_PIVOT = 1e-9
_SLIMMEST_TIE = 1e-5  # A difference neuron this small beside its neurons would drown in their rounding errors.
_NO_NODE = -1  # A row without a node has the rate 0, so it adds no weight.


@inlined
def is_tied(flat: FlatCircuit, bounds: NodeBounds, k: int) -> bool:
    """Decide whether a node is a difference neuron that the relaxation should read from its link."""
    link = flat.link[k]
    if link < k or bounds.is_linear[k]:
        return False
    return (bounds.greatest[k] - bounds.least[k]) * abs(flat.weights[link, k]) > _SLIMMEST_TIE * bounds.size[link]


@subroutine
def next_layout(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, lower: Array, upper: Array, level: int
) -> None:
    """Give a level the next layout, whose variables are the inputs and the nodes that are neither linear nor tied."""
    layout = lp.layout[level] = lp.layout[level] + 1
    column, middle, half, length = lp.column[layout], lp.middle[layout], lp.half[layout], lp.length[layout]
    count = 1
    for k in range(len(lower)):
        is_input, is_zero, link = k < len(flat.steps), bounds.least[k] == bounds.greatest[k] == 0, flat.link[k]
        middle[k], half[k] = (bounds.greatest[k] + bounds.least[k]) / 2, (bounds.greatest[k] - bounds.least[k]) / 2
        lp.reach[layout, k].above, lp.reach[layout, k].below = upper[k], -lower[k]
        length[k], column[k] = -1, -1
        if 0 <= link < k and (column[link] == TIED or bounds.is_linear[link]):
            continue  # The link's equation holds by construction.
        lp.center[layout, k] = (lower[k] + upper[k]) / 2
        is_idle = is_input or (is_zero and (lower[k] > 0 or upper[k] < 0) and not bounds.goal_signs[k])
        if is_tied(flat, bounds, k):
            column[k], is_idle = TIED, True
            lp.span[layout, k] = _express(flat, bounds, scratch, lp, layout, link, k, -1 / flat.weights[link, k], count)
            # A difference neuron adds nothing once both of its neurons are linear.
            for j in range(flat.starts[link], k):
                is_idle = is_idle and (flat.weights[link, j] == 0 or bounds.is_linear[j])
        if not is_idle:
            length[k] = _express(flat, bounds, scratch, lp, layout, k, flat.stops[k], 1.0, count)
        if half[k] > 0 and (is_input or not bounds.is_linear[k]) and column[k] != TIED:
            column[k], count = count, count + 1
    lp.size[layout] = count
    for j in range(count):
        # Unequal small costs break the ties that would make the method stall.
        lp.costs[level, j] = 1.0 if j == 0 else 1e-8 * (1 + (j * 0.6180339887) % 1)
        lp.point[level, j] = 1.0 if j == 0 else -1.0
        clear(lp.inverse[level, j, :count])
        lp.inverse[level, j, j], lp.row_node[level, j] = -lp.point[level, j], _NO_NODE
        lp.row_on_z[level, j] = lp.row_on_value[level, j] = 0.0
    for k in range(len(flat.steps)):
        if column[k] >= 0:
            lp.row_node[level, column[k]] = k


@subroutine
def _express(
    flat: FlatCircuit,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    layout: int,
    k: int,
    stop: int,
    scale: float,
    count: int,
) -> int:
    """Write a multiple of a node's form, up to the value `stop`, in the variables. Return how many it reads."""
    column, middle, half, forms = lp.column[layout], lp.middle[layout], lp.half[layout], lp.forms[layout]
    row, center, length = forms[k], scale * flat.bias[k], 0
    clear(row[:count])
    for j in range(flat.starts[k], stop):
        weight = scale * flat.weights[k, j]
        if weight == 0:
            continue
        if column[j] >= 0:
            row[column[j]] += weight * half[j]
            center, length = center + weight * middle[j], max(length, column[j] + 1)
        elif half[j] == 0:
            center += weight * middle[j]
        else:
            source, used = (flat.link[j], lp.span[layout, j]) if column[j] == TIED else (j, lp.length[layout, j])
            weight *= 1.0 if column[j] == TIED else bounds.above[j].slope
            add_multiple(row[:used], forms[source], weight)
            center, length = center + weight * lp.center[layout, source], max(length, used)
    lp.center[layout, k], lp.norm[layout, k] = center, dot(row[:length], row) ** 0.5
    scratch.spent.nanoseconds += (stop - flat.starts[k]) * (3 + 0.1 * count)
    return length


@subroutine
def duplicate(stack: BranchStack, lp: RelaxationStack, source: int) -> None:
    """Copy a branch, with the optimum of its relaxation, to the next level."""
    target = source + 1
    copy(stack.lower[target], stack.lower[source])
    copy(stack.upper[target], stack.upper[source])
    copy(stack.known[target], stack.known[source])
    stack.priority[target], lp.layout[target] = stack.priority[source], lp.layout[source]
    count = lp.size[lp.layout[source]] if lp.layout[source] >= 0 else 0
    for j in range(count):
        lp.point[target, j], lp.costs[target, j] = lp.point[source, j], lp.costs[source, j]
        lp.row_node[target, j], lp.row_on_z[target, j] = lp.row_node[source, j], lp.row_on_z[source, j]
        lp.row_on_value[target, j] = lp.row_on_value[source, j]
        copy(lp.inverse[target, j], lp.inverse[source, j, :count])


@subroutine
def solve(
    flat: FlatCircuit,
    bounds: NodeBounds,
    scratch: Scratch,
    lp: RelaxationStack,
    lower: Array,
    upper: Array,
    level: int,
    pivots: int,
) -> int:
    """Leave the multipliers of the optimum, or of the contradiction, in `scratch.weight`."""
    layout, count = lp.layout[level], lp.size[lp.layout[level]]
    status, multipliers, sign = STALLED, lp.costs[level], 1.0
    clear(scratch.weight)
    clear(scratch.tied_adjoint)
    for _ in range(pivots):
        k, on_z, on_value, shortfall = _most_broken(flat, bounds, scratch, lp, lower, upper, level)
        scratch.spent.nanoseconds += 0.5 * count * (count + 60)
        if shortfall == 0:
            status = OPTIMAL
            break
        column = _pivot(lp, lower, upper, level, len(flat.steps), shortfall)
        if column < 0:
            status, multipliers, sign = INFEASIBLE, lp.rates, -1.0
            scratch.weight[k], scratch.tied_adjoint[k] = on_z, -on_value
            break
        lp.row_node[level, column], lp.row_on_z[level, column], lp.row_on_value[level, column] = k, on_z, on_value
    for j in range(count):
        scratch.weight[lp.row_node[level, j]] += sign * multipliers[j] * lp.row_on_z[level, j]
        scratch.tied_adjoint[lp.row_node[level, j]] -= sign * multipliers[j] * lp.row_on_value[level, j]
    if status == OPTIMAL:
        for k in range(len(lower)):
            scratch.preactivations[k], scratch.relaxed[k] = _read(flat, lp, layout, lp.point[level], k)
    return status


@inlined
def _read(flat: FlatCircuit, lp: RelaxationStack, layout: int, point: Array, k: int) -> tuple[float, float]:
    """Return a node's pre-activation and, if it has a variable, its value."""
    value = lp.middle[layout, k] + (
        lp.half[layout, k] * point[lp.column[layout, k]] if lp.column[layout, k] >= 0 else 0.0
    )
    if k < len(flat.steps):
        return value, value
    if lp.column[layout, k] == TIED:
        value = lp.center[layout, flat.link[k]] + dot(lp.forms[layout, flat.link[k], : lp.span[layout, k]], point)
    return lp.center[layout, k] + dot(lp.forms[layout, k, : max(lp.length[layout, k], 0)], point), value


@subroutine
def _most_broken(
    flat: FlatCircuit, bounds: NodeBounds, scratch: Scratch, lp: RelaxationStack, lower: Array, upper: Array, level: int
) -> tuple[int, float, float, float]:
    """Put the most broken row, scaled, in `lp.row`. Return its node, its rates on z and value, and its shortfall."""
    layout, point = lp.layout[level], lp.point[level]
    worst, node, on_z, on_value, on_depth = max(_TOLERANCE, -point[0]), _NO_NODE, 0.0, 0.0, 1.0
    for k in range(len(lower)):
        has_value, has_sign = lp.column[layout, k] != -1, lower[k] == 0 or upper[k] == 0 or bounds.goal_signs[k] != 0
        if lp.column[layout, k] < 0 and not ((has_value or has_sign) and lp.length[layout, k] >= 0):
            continue
        z, value = _read(flat, lp, layout, point, k)
        half, norm, noise = lp.half[layout, k], lp.norm[layout, k], _NOISE * bounds.size[k]
        if lp.column[layout, k] == TIED:
            noise += _NOISE * bounds.size[flat.link[k]] / abs(flat.weights[flat.link[k], k])
        for side in (1.0, -1.0):
            if k < len(flat.steps):
                short = value - upper[k] if side > 0 else lower[k] - value
                if short > worst * half:
                    worst, node, on_z, on_value, on_depth = short / half, k, 0.0, -side / half, 0.0
                continue
            if has_sign and (bounds.goal_signs[k] == side or (lower[k] if side > 0 else upper[k]) == 0):
                reach = lp.reach[layout, k].above if side > 0 else lp.reach[layout, k].below
                depth = reach if bounds.goal_signs[k] == side and lower[k] < upper[k] else 0.0
                short, scale = depth * point[0] - side * z, norm + depth + noise
                if short > worst * scale:
                    worst, node, on_z, on_value, on_depth = short / scale, k, side / scale, 0.0, -depth / scale
            if not has_value:
                continue
            lines = bounds.above[k] if side > 0 else bounds.below[k]
            for slope in (lines.slope, lines.other_slope):
                short, scale = side * (value - slope * z - lines.offset), abs(slope) * norm + half + noise
                if short > worst * scale:
                    worst, node, on_z, on_value, on_depth = short / scale, k, side * slope / scale, -side / scale, 0.0
    _set_row(flat, lp, layout, node, on_z, on_value, on_depth)
    return node, on_z, on_value, worst if worst > _TOLERANCE else 0.0


@inlined
def _set_row(
    flat: FlatCircuit, lp: RelaxationStack, layout: int, node: int, on_z: float, on_value: float, on_depth: float
) -> None:
    """Write a row in the variables, given its coefficients on a node's pre-activation and value, and on the depth."""
    clear(lp.row[: lp.size[layout]])
    lp.row[0] = on_depth
    if on_z != 0:
        add_multiple(lp.row[: lp.length[layout, node]], lp.forms[layout, node], on_z)
    if on_value != 0 and lp.column[layout, node] == TIED:
        add_multiple(lp.row[: lp.span[layout, node]], lp.forms[layout, flat.link[node]], on_value)
    elif on_value != 0:
        lp.row[lp.column[layout, node]] += on_value * lp.half[layout, node]


@subroutine
def _pivot(lp: RelaxationStack, lower: Array, upper: Array, level: int, inputs: int, shortfall: float) -> int:
    """Make `lp.row` tight in place of the row that is cheapest to release. Return its place, or -1 if none helps."""
    count = lp.size[lp.layout[level]]
    inverse, costs, point, rates = lp.inverse[level], lp.costs[level], lp.point[level], lp.rates[:count]
    set_rates(rates, lp.row, inverse)
    column, shortfall = _ratio_test(lp, lower, upper, level, inputs, shortfall)
    if column >= 0:
        exchange(inverse, costs, point, rates, column, shortfall)
    return column


@inlined
def _ratio_test(
    lp: RelaxationStack, lower: Array, upper: Array, level: int, inputs: int, shortfall: float
) -> tuple[int, float]:
    """Return the cheapest row to release, and the shortfall left after moving cheaper inputs from bound to bound."""
    layout = lp.layout[level]
    inverse, costs, point, rates = lp.inverse[level], lp.costs[level], lp.point[level], lp.rates[: lp.size[layout]]
    while True:
        column, best = -1, 0.0
        for j in range(len(rates)):
            if rates[j] > _SMALLEST_PIVOT and rates[j] > best * (costs[j] + 1e-13):
                column, best = j, rates[j] / (costs[j] + 1e-13)
        k = lp.row_node[level, column] if column >= 0 else _NO_NODE
        if not 0 <= k < inputs:
            return column, shortfall
        variable = lp.column[layout, k]
        far = upper[k] if inverse[variable, column] > 0 else lower[k]
        step = ((far - lp.middle[layout, k]) / lp.half[layout, k] - point[variable]) / inverse[variable, column]
        if not 0 < step * rates[column] < shortfall - _TOLERANCE:
            return column, shortfall
        for i in range(len(rates)):
            point[i] += step * inverse[i, column]
            inverse[i, column] = -inverse[i, column]
        shortfall -= step * rates[column]
        rates[column], costs[column] = -rates[column], -costs[column]
